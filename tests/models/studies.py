"""The simulations of docs/trust.md. benchmarks/trust.py prints them, and slow tests hold them."""

from collections import defaultdict
from functools import cache, partial

import numpy as np
from scipy.interpolate import CubicSpline

from plserve_models.model import inspection
from plserve_models.options import CompareOptions
from plserve_models.training.comparison import compare
from plserve_models.validation import uncertainty
from tests.datasets import LOG_SNV, load, reference
from tests.models.helpers import classes_of, latent, noise, predict, rows_of, train, warnings_of

SIZES = {
    "wide": (15, 31, 100),
    "tall": (20, 50, 200, 2000),
    "gasoline": (20, 30, 45),
    "colon": (20, 31, 50),
    "srbct": (40, 60),
}
SHARES = ("over_q", "flagged", "covered", "caught")
UNSUPERVISED = (("colon", 31), ("gasoline", 30), ("tall", 50))
SCHEMES = ("loo", "stratified", "groups")
CLASSIFIED = (("wide", 31), ("weak", 30), ("tall", 50), ("colon", 31), ("srbct", 40))
BATCHES = (3, 10, 100, "named", "unnamed", "one class")
BATCH_SOURCES = (
    ("wide", 31, {}),
    ("tall", 50, {}),
    ("gasoline", 30, {}),
    ("colon", 31, {}),
    ("srbct", 40, {}),
    ("tall", 200, {"engine": "perceptron", "max_epochs": 20, "cv": {"folds": 5}}),
    ("colon", 31, {"engine": "perceptron"}),
)
COUNT_SHAPES = ((20, 100), (40, 1000), (200, 300))
COUNT_STEPS = {"raw": [], "log": [{"step": "log", "offset": 1}]}
ENGINES = {
    "pls": {},
    "sparse pls": {"keep": "auto", "max_components": 5},
    "perceptron": {"engine": "perceptron"},
    "svm": {"engine": "svm"},
}


def draw(name, n, seed, labelled=False):
    """Training X and y of n samples, and new ones from the same source."""
    if name in ("wide", "tall", "weak"):
        p, error = {"wide": (2000, 1), "tall": (8, 1), "weak": (200, 8)}[name]
        X, y = latent(n + 200, p, seed=seed, noise=error)
        y = classes_of(y) if labelled else y
    else:
        X, y = load(name).X, np.array(load(name).y)
        if name == "colon":
            X = np.log10(X)
            X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
    order = np.random.default_rng([seed, n]).permutation(len(X))
    while y.ndim == 1 and min((y[order[:n]] == label).sum() for label in set(y)) < 3:
        order = np.roll(order, 1)
    return X[order[:n]], y[order[:n]], X[order[n:]], y[order[n:]]


def contaminated(X, deviations, seed):
    """A tenth of each row's features, and at least one, raised by 15 standard deviations."""
    ranks = noise(*X.shape, seed).argsort(axis=1)
    return X + 15 * deviations * (ranks < max(1, X.shape[1] // 10))


def verdicts(name, n, trials, **given):
    """Shares of new samples. Each is a pair: calibrated on held-out rows, and on training rows."""
    found = {key: [] for key in SHARES}
    for seed in range(trials):
        X, y, new, truth = draw(name, n, seed)
        model = train(X, y, **given)
        seen, good = inspection.samples(model), predict(model, new)
        bad = predict(model, contaminated(new, X.std(axis=0, ddof=1), seed))
        if good.q is not None:
            limits = train(X, y, alpha=0.05, **given).uncertainty.limits.q, _limit(seen.q, 0.05)
            found["over_q"].append([np.mean(good.q > limit) for limit in limits])
        found["flagged"].append(_flagged(good, seen))
        found["caught"].append(_flagged(bad, seen))
        if good.lower is not None:
            dof = model.uncertainty.dof
            errors = (seen.fitted - y) / uncertainty.widening(seen.t2, dof)
            widths = uncertainty.half_widths(errors, 0.95, n) * uncertainty.widening(good.t2, dof)
            pair = good.upper - good.values, widths
            found["covered"].append([np.mean(np.abs(good.values - truth) <= w) for w in pair])
    return {key: np.mean(shares, axis=0) for key, shares in found.items() if shares}


def _limit(distances, alpha):
    return uncertainty.limit(distances, alpha, len(distances))


def _flagged(result, seen):
    naive = (result.t2 > _limit(seen.t2, 0.01)) | ["range" in flags for flags in result.flags]
    if result.q is not None:
        naive |= result.q > _limit(seen.q, 0.01)
    return np.mean([bool(set(flags) - {"weak_model"}) for flags in result.flags]), naive.mean()


def _shifted(model, X, **given):
    return "batch_shift" in warnings_of(predict(model, X, **given))


def batch_alarms(name, n, trials, **given):
    """For each kind in `BATCHES`, the share of batches from the training set's own source that get
    `batch_shift`. Each model meets five batches of a kind."""
    found = defaultdict(list)
    for seed in range(trials):
        X, y, new, truth = draw(name, n, seed, labelled=bool(given))
        model, random = train(X, y, **given), np.random.default_rng(seed)
        if model.limits.q is None:
            continue
        for _ in range(5):
            order = random.permutation(len(new))
            for size in (3, 10, 100):
                found[size].append(_shifted(model, new[order[:size]]))
            samples = np.repeat(order[:5], 4)
            # Scans of one sample differ by a fifth of what the model leaves of any two samples.
            others = new[random.integers(len(new), size=20)]
            predictor = model.predictor
            residuals = predictor.subspace.residuals(predictor.scaled(others).X)
            residuals /= predictor.scaling.multiplier
            scans = new[samples] + 0.2 * residuals * random.choice([-1, 1], (20, 1))
            found["named"].append(_shifted(model, scans, sample_ids=list(map(str, samples))))
            found["unnamed"].append(_shifted(model, scans))
        for label in model.summary.classes or ():
            if (truth == label).any():
                found["one class"].append(_shifted(model, new[truth == label]))
    return {kind: np.mean(alarms) for kind, alarms in found.items()}


def wavelength_error(nm, trials):
    """Gasoline, with 40 training samples and 20 new ones on an axis that is off by `nm`: the share
    of samples that stay `ok`, and of batches that get `batch_shift`."""
    axis, found = np.arange(900, 1701, 2), []
    for seed in range(trials):
        X, y, new, _ = draw("gasoline", 40, seed)
        result = predict(train(X, y), CubicSpline(axis, new, axis=1)(axis + nm))
        found.append([result.status.count("ok") / len(new), "batch_shift" in warnings_of(result)])
    return np.mean(found, axis=0)


def sparse_counts(n, p, seed):
    """Overdispersed counts, with means from 0.001 to 1,000 and depths that differ, and classes."""
    random, y = np.random.default_rng([seed, n]), np.arange(n) % 2
    means = 10 ** random.uniform(-3, 3, p) * random.lognormal(0, 0.3, (n, 1))
    means[:, : p // 5] *= 1 + 3 * y[:, None]
    return random.poisson(means * random.gamma(2, 0.5, (n, p))).astype(float), y


def unseen_counts(n, p, trials, **given):
    """Shares of 200 new samples: with a count in a feature that had none, flagged for it, and
    flagged once that count is 1,000,000."""
    found = []
    for seed in range(trials):
        X, y = sparse_counts(n + 200, p, seed)
        model, new, unseen = train(X[:n], y[:n], **given), X[n:], ~X[:n].any(axis=0)
        spiked = new.copy()
        spiked[:, unseen.argmax()] = 1e6
        flags = (predict(model, rows).flags for rows in (new, spiked))
        flagged = [np.mean(["range" in own for own in each]) for each in flags]
        found.append([new[:, unseen].any(axis=1).mean(), *flagged])
    return np.mean(found, axis=0)


def pure_noise(scheme, seed, n=20, p=60):
    """Fields of /train for labels that have nothing to do with X."""
    if scheme == "groups":
        groups = np.arange(n) // 2
        X = noise(n, p, seed)[groups] + 0.2 * noise(n, p, seed + 10**6)
        return {"X": X, "y": groups % 2, "groups": groups.tolist(), "seed": seed}
    cv = {"folds": 5 if scheme == "stratified" else "loo"}
    return {"X": noise(n, p, seed), "y": np.arange(n) % 2, "cv": cv, "seed": seed}


def p_values(engine, scheme, trials):
    given = ENGINES[engine] | {"permutations": 19}
    models = (train(**pure_noise(scheme, seed), **given) for seed in range(trials))
    return np.array([model.summary.permutation.p_value for model in models])


def accuracies_on_noise(engine, trials):
    """trials x 3: training, validated and nested accuracy."""
    given = ENGINES[engine] | {"nested": True}
    found = (train(**pure_noise("stratified", s, 30, 300), **given).summary for s in range(trials))
    return np.array(
        [[part.metrics.accuracy for part in (s.training, s.validation, s.nested)] for s in found]
    )


@cache
def colon_splits():
    """Each candidate's test accuracy in the 200 half-splits, tuned on the training half alone."""
    candidates = [
        {},
        {"keep": "auto"},
        {"engine": "svm"},
        {"name": "svm at C = 1", "engine": "svm", "C": 1.0},
    ]
    options = CompareOptions.model_validate({"preprocess": LOG_SNV, "candidates": candidates})
    data, found = load("colon"), {}
    for rows in reference("colon_splits")["train_rows"]:
        test = rows_of(data, np.setdiff1d(np.arange(62), rows))
        for result in compare(rows_of(data, rows), options, test).results:
            found.setdefault(result.name, []).append(result.metrics.accuracy)
    return {name: np.array(accuracies) for name, accuracies in found.items()}


def replicated(seed, spread, p):
    groups = np.arange(36) // 3
    return {"X": noise(12, p, seed)[groups] + spread * noise(36, p, seed + 10**6), "y": groups % 2}


def _drawn(name, n):
    return lambda seed: dict(zip("Xy", draw(name, n, seed), strict=False))


def _labelled_noise(n, p, **given):
    return lambda seed: pure_noise("loo", seed, n, p) | given


def _numeric_noise(n, p, m):
    return lambda seed: {"X": noise(n, p, seed), "y": noise(n, m, seed + 10**6)}


NOISE = {
    "noise 20 x 1000, classes": _labelled_noise(20, 1000),
    "noise 20 x 20, classes": _labelled_noise(20, 20),
    "noise 20 x 20, a quantity": _numeric_noise(20, 20, 1),
    "noise 16 x 5, six quantities": _numeric_noise(16, 5, 6),
    "noise 60 x 5, a quantity": _numeric_noise(60, 5, 1),
    **{f"noise 20 x 200, {e}": _labelled_noise(20, 200, **ENGINES[e]) for e in list(ENGINES)[1:]},
}
SIGNAL = {
    f"{name}, {n} samples": _drawn(name, n)
    for name, n in [("wide", 31), ("tall", 50), ("gasoline", 20), ("colon", 50)]
}
REPLICATES = {
    f"triplicates 36 x {p}, spread {spread}": partial(replicated, spread=spread, p=p)
    for spread, p in [(0.1, 300), (0.7, 300), (0.02, 5)]
}


def shares_warned(make, trials):
    """How often `no_signal` and `replicates` fire."""
    found = [warnings_of(train(**make(seed))) for seed in range(trials)]
    return np.mean([["no_signal" in codes, "replicates" in codes] for codes in found], axis=0)


def reliability(name, n, trials, **given):
    """For each new sample, the probability of its predicted class, and whether that is right."""
    claimed, right = [], []
    for seed in range(trials):
        X, y, new, truth = draw(name, n, seed, labelled=True)
        result = predict(train(X, y, **given), new)
        claimed.extend(result.probabilities.max(axis=1))
        right.extend(result.labels == truth)
    return np.array(claimed), np.array(right)
