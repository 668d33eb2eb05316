"""Print the tables of docs/panels.md: `python -m benchmarks.panels FOLDER [TABLE ...]`.

FOLDER holds `omics/`, with the eight workbooks that the page names.
"""

import time

import numpy as np
from scipy.special import ndtr
from scipy.stats import kstest

from benchmarks.auto import rows, studies, two_thirds
from benchmarks.pages import print_tables
from plserve_models.data.dataset import Dataset
from plserve_models.model.evaluation import evaluate
from plserve_models.options import train_options
from plserve_models.training import train

SPLITS = 30
RAW = {"preprocess": [{"step": "impute"}]}
LOG = {"preprocess": [{"step": "impute"}, {"step": "log"}]}
# Patients, features, the shift between the classes, rows per patient, and options.
SIMULATED = [
    (60, 50, 0.0, 1, {}),
    (40, 50, 0.6, 1, {}),
    (60, 10, 0.6, 1, {}),
    (60, 50, 1.0, 1, {}),
    (200, 20, 0.5, 1, {}),
    (30, 20, 0.7, 4, {}),
    (80, 100, 0.7, 1, {"panel": 5}),
    (80, 20, 0.7, 1, {"threshold": "youden"}),
]


def trained(data, **options):
    return train(data, train_options(options))


def tested(data, count, **options):
    """For each of some splits, a model of two thirds and its metrics on the other third."""
    for seed in range(count):
        mask = two_thirds(data.y, seed)
        model = trained(rows(data, mask), **options)
        yield model.summary, evaluate(model, rows(data, ~mask)).metrics


def shown(values, digits=3):
    return [f"{value:.{digits}f}" for value in values]


def by_study(folder, variants, figures):
    """A row for each variant: its mean figures over the studies, then the first by study."""
    named = dict(studies(folder))
    for title, (count, options) in variants.items():
        found = np.array(
            [
                np.mean([figures(*each) for each in tested(data, count, **options)], axis=0)
                for data in named.values()
            ]
        )
        yield title, *shown(found.mean(axis=0)), " ".join(shown(found[:, 0], 2))


def panels(folder):
    yield "Model", "Test AUC", "Validation AUC", "Features", "Test AUC by study"
    variants = {
        "All features, `log`": (SPLITS, LOG),
        "`panel: 10`": (SPLITS, RAW | {"panel": 10}),
        "`panel: 10`, `log`": (SPLITS, LOG | {"panel": 10}),
        '`panel: "auto"`, `log`': (SPLITS // 3, LOG | {"panel": "auto"}),
        "`panel: 10`, `log`, `auto`": (SPLITS // 3, LOG | {"panel": 10, "engine": "auto"}),
    }
    yield from by_study(
        folder, variants, lambda own, test: [test.auc, own.validation.metrics.auc, own.n_features]
    )


def thresholds(folder):
    yield "Model", "Test sensitivity", "Reported", "Test specificity", "Reported", "By study"
    aim = LOG | {"threshold": {"sensitivity": 0.9}}
    variants = {
        "90% sensitivity": (SPLITS, aim),
        "90% sensitivity, `panel: 10`": (SPLITS, aim | {"panel": 10}),
        "90% sensitivity, `svm`": (SPLITS // 3, aim | {"engine": "svm", "cv": 5}),
        '`"youden"`': (SPLITS, LOG | {"threshold": "youden"}),
    }

    def figures(own, test):
        reported = (own.nested or own.validation).metrics
        return [each.sensitivity[code] for code in (1, 0) for each in (test, reported)]

    yield from by_study(folder, variants, figures)


def noise(_folder):
    yield "Data", "Model", "Mean AUC", "p ≤ 0.05", "p ≤ 0.5", "Kolmogorov-Smirnov p", "`good`"
    for n, p, options in [
        (60, 200, {"panel": 10}),
        (30, 1000, {"panel": 5}),
        (60, 200, {"panel": "auto"}),
    ]:
        found = []
        for seed in range(200):
            data = Dataset(X=np.random.default_rng(seed).normal(size=(n, p)), y=np.arange(n) % 2)
            own = trained(data, permutations=39, seed=seed, **options).summary
            found.append([own.validation.metrics.auc, own.permutation.p_value])
            found[-1].append(own.verdict.level == "good")
        auc, p_values, good = np.transpose(found)
        # The p-values take 40 steps, so they are spread over them before the test.
        spread = p_values - np.random.default_rng(0).uniform(0, 1 / 40, len(p_values))
        shares = [auc.mean(), (p_values <= 0.05).mean(), (p_values <= 0.5).mean()]
        figures = [*shares, kstest(spread, "uniform").pvalue, good.mean()]
        yield f"{n} x {p:,}", f"panel {options['panel']}", *shown(figures)


def patients(random, count, p, shift, replicates):
    """Two equal classes that differ by `shift` in five features. A patient's rows are alike."""
    groups = np.arange(count).repeat(replicates)
    X = random.normal(size=(count, p))[groups]
    if replicates > 1:
        X = 0.8 * X + 0.6 * random.normal(size=X.shape)
    X[:, :5] += shift * (groups % 2)[:, None]
    return Dataset(X=X, y=groups % 2, groups=groups.tolist())


def true_figures(model, shift):
    """A linear model's exact AUC, accuracy, sensitivity and specificity on new `patients`."""
    (weights,), (intercept,) = (part.T for part in model.in_original_units())
    columns = np.array(model.summary.panel.columns) if model.summary.panel else model.used_columns
    spread = np.linalg.norm(weights)
    gap, cut = shift * weights[columns < 5].sum(), (model.cut or 0.5) - intercept
    shares = ndtr(np.array([gap - cut, cut]) / spread)
    return [ndtr(gap / spread / np.sqrt(2)), shares.mean(), *shares]


def coverage(_folder):
    """How often intervals hold the model's AUC, accuracy, sensitivity and specificity."""
    yield "Patients x features", "Rows each", "Model", "True AUC", "/train", "/evaluate"
    for count, p, shift, replicates, options in SIMULATED:
        covered, aucs = [], []
        for seed in range(300):
            random = np.random.default_rng(seed)
            model = trained(patients(random, count, p, shift, replicates), **options)
            test = evaluate(model, patients(random, count, p, shift, replicates)).metrics
            true = true_figures(model, shift)
            aucs.append(true[0])
            for metrics in (model.summary.validation.metrics, test):
                ends = zip(vars(metrics.intervals).values(), true, strict=True)
                covered.append([lower <= value <= upper for (lower, upper), value in ends])
        shares = (" / ".join(shown(100 * np.mean(covered[k::2], axis=0), 0)) for k in (0, 1))
        name = ", ".join(f"{key} {value}" for key, value in options.items()) or "pls"
        yield f"{count} x {p}", replicates, name, *shown([np.mean(aucs)], 2), *shares


def speed(_folder):
    yield "Data", "Panel", "No permutations", "1,000 permutations"
    trained(patients(np.random.default_rng(0), 30, 40, 1, 1), panel=3)  # loads compiled loops
    for n, p, size in [(184, 120, 10), (62, 2000, 10), (968, 189, 10), (184, 120, "auto")]:
        data, seconds = patients(np.random.default_rng(0), n, p, 0.7, 1), []
        for permutations in (0, 1000):
            start = time.process_time()
            trained(data, panel=size, permutations=permutations)
            seconds.append(time.process_time() - start)
        yield f"{n} x {p:,}", size, *shown(seconds, 2)


TABLES = [panels, noise, thresholds, coverage, speed]

if __name__ == "__main__":
    print_tables(TABLES, __doc__)
