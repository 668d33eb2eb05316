"""Print the tables of docs/trust.md: `python -m benchmarks.trust [TABLE ...]`."""

import sys

import numpy as np

from tests.models import studies


def percent(*shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def verdicts():
    yield "Data", "Training samples", "Over Q limit", "Any flag", "Coverage", "Contaminated flagged"
    for name, sizes in studies.SIZES.items():
        for n in sizes:
            found = studies.verdicts(name, n, 40)
            yield name, n, *(percent(*found.get(key, ())) for key in studies.SHARES)


def principal_components():
    yield "Engine", "Data", "Over Q limit", "Any flag", "Contaminated flagged"
    for name, n in studies.UNSUPERVISED:
        found = studies.verdicts(name, n, 40, engine="pca")
        yield "pca", f"{name}, {n}", *(percent(*found[k]) for k in ("over_q", "flagged", "caught"))


def batches():
    yield "Engine", "Data", "3", "10", "Up to 100", "Named scans", "Unnamed scans", "One class"
    for name, n, given in studies.BATCH_SOURCES:
        found = studies.batch_alarms(name, n, 40, **given)
        cells = (percent(found[kind]) if kind in found else "" for kind in studies.BATCHES)
        yield given.get("engine", "pls"), f"{name}, {n}", *cells


def wavelengths():
    yield "Error in nm", "Samples `ok`", "Batches warned of"
    for nm in (0, 0.2, 0.5, 1):
        yield nm, *map(percent, studies.wavelength_error(nm, 40))


def counts():
    yield "Training set", "Values", "With a new count", "Flagged", "Flagged at 1,000,000"
    for n, p in studies.COUNT_SHAPES:
        for name, steps in studies.COUNT_STEPS.items():
            yield (
                f"{n} x {p}",
                name,
                *map(percent, studies.unseen_counts(n, p, 20, preprocess=steps)),
            )


def permutations():
    yield "Engine", *studies.SCHEMES
    for engine in studies.ENGINES:
        found = (studies.p_values(engine, scheme, 200) for scheme in studies.SCHEMES)
        yield (
            engine,
            *(percent(*(np.mean(p <= level) for level in (0.05, 0.25, 0.5))) for p in found),
        )


def nested():
    yield "Engine", "Training", "Validation", "Nested", "Standard error"
    for engine in studies.ENGINES:
        found = studies.accuracies_on_noise(engine, 60)
        yield engine, *map(percent, found.mean(axis=0)), percent(found[:, 2].std() / np.sqrt(59))


def warnings():
    yield "Data", "`no_signal`", "`replicates`"
    for name, make in (studies.NOISE | studies.SIGNAL | studies.REPLICATES).items():
        yield name, *map(percent, studies.shares_warned(make, 50))


def probabilities():
    yield "Engine", "Data", "All", "Under 0.7", "0.7 to 0.9", "Over 0.9"
    for engine in ("pls", "perceptron", "svm"):
        for name, n in studies.CLASSIFIED:
            claimed, right = studies.reliability(name, n, 20, engine=engine)
            bands = [claimed > 0, *(np.digitize(claimed, [0.7, 0.9]) == band for band in range(3))]
            cells = (
                percent(claimed[b].mean(), right[b].mean()) if b.sum() >= 30 else "" for b in bands
            )
            yield engine, f"{name}, {n}", *cells


def colon():
    yield "Model", "Test accuracy", "Lead over the SVM at C = 1"
    found = studies.colon_splits()
    for name, accuracies in found.items():
        yield name, percent(accuracies.mean()), percent((accuracies - found["svm at C = 1"]).mean())


TABLES = [
    verdicts,
    principal_components,
    batches,
    wavelengths,
    counts,
    permutations,
    nested,
    warnings,
    probabilities,
    colon,
]

if __name__ == "__main__":
    for table in TABLES:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"\n{table.__name__}\n")
            for number, cells in enumerate(table()):
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                if number == 0:
                    print("|---" * len(cells) + "|")
