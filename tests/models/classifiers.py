"""What the tests of the perceptron and the SVM share: problems, plain refits and noise."""

from dataclasses import replace

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.engines import ENGINES
from plserve_models.numerics.work import Work
from plserve_models.options import train_options
from plserve_models.preprocessing import pipeline
from plserve_models.preprocessing.scaling import Scaled, Scaling
from plserve_models.validation import folds
from plserve_models.validation.metrics import class_scores
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet


def blobs(n, p, classes=2, gap=1.0, seed=0):
    random = np.random.default_rng(seed)
    codes = random.permutation(n) % classes
    return random.normal(size=(n, p)) + gap * random.normal(size=(classes, p))[codes], codes


def pose(X, codes, *, weights=None, groups=None, **fields):
    """A problem and its options, as `training` would give them to an engine."""
    options = train_options(fields)
    n, p = X.shape
    weights = np.ones(n) if weights is None else weights
    chain, _ = pipeline.start(X, list(map(str, range(p))), [""] * n, options.preprocess)
    training_set = TrainingSet(
        chain=chain.advance(weights, shared_only=True),
        targets=Targets.of_classes(list(range(codes.max() + 1)), codes),
        scale=options.scale,
        sample_weight=weights,
        balanced=options.class_weight == "balanced",
        groups=np.arange(n) if groups is None else groups,
    )
    return training_set, options


def split(training_set, options):
    return folds.split(
        training_set, options.cv, options.seed, np.ones(len(training_set), dtype=bool)
    )[0]


def fit(training_set, options, rows=None, work=None):
    """Fit on a copy of some rows. Gives what was learnt, and the values of all rows."""
    training = np.isin(
        np.arange(len(training_set)), range(len(training_set)) if rows is None else rows
    )
    X, weights = training_set.prepared(training).X, training_set.weights(training)[training]
    Z = Scaling.learn(X[training], weights, training_set.scale).apply(X)
    engine, data = ENGINES[options.engine], Scaled(Z[training], weights)
    targets = training_set.targets.rows(training)
    result = engine.fit(data, targets, engine.untuned(data, options), work or Work())
    return result, result.fit.values(Z)


def validate(training_set, options, plan=None, work=None):
    """The settled options, and the engine's held-out values."""
    work = work or Work()
    tuning = ENGINES[options.engine].tune(
        training_set, plan or split(training_set, options), options, work
    )
    return tuning.options, tuning.findings(None, work).values


def refitted(training_set, options, plan):
    """Held-out values from a plain fit per fold."""
    values = np.empty((plan.repeats, *training_set.targets.Y.shape))
    for repeat, fold in plan.pairs():
        training = plan.training(repeat, fold)
        values[repeat, ~training] = fit(training_set, options, np.flatnonzero(training))[1][
            ~training
        ]
    return values


def labels(values):
    return class_scores(values, estimates=False).argmax(axis=-1)


def accuracy(training_set, values):
    codes = training_set.targets.codes
    return np.mean([(labels(values)[..., codes == k] == k).mean() for k in np.unique(codes)])


def null_statistics(training_set, options, draws, work=None):
    shuffles, plan = Shuffles.plan(training_set, split(training_set, options), draws, options.seed)
    engine = ENGINES[options.engine]
    return engine.null_statistics(training_set, plan, shuffles, options, work or Work())


def null_statistics_one_by_one(training_set, options, draws):
    shuffles, plan = Shuffles.plan(training_set, split(training_set, options), draws, options.seed)
    shuffled = [training_set.shuffled(order) for order in shuffles.orders(slice(0, draws + 1))]
    return [accuracy(each, validate(each, options, plan)[1]) for each in shuffled]


def noise_p_values(scheme, trials, **fields):
    """Permutation p-values, from 19 draws, of labels that have nothing to do with X."""
    p_values = []
    for seed in range(trials):
        X, codes = blobs(16, 40, gap=0, seed=seed)
        groups = None
        if scheme == "groups":
            groups = np.arange(20) // 2
            X, codes = X[groups] + 0.1 * blobs(20, 40, gap=0, seed=trials + seed)[0], groups % 2
        cv = {"folds": 4 if scheme == "stratified" else "loo"}
        found = null_statistics(*pose(X, codes, groups=groups, cv=cv, seed=seed, **fields), 19)
        p_values.append((found >= found[0]).mean())
    return np.array(p_values)


def assert_not_too_small(p_values):
    """Ties in accuracy may make p-values too large, but not so large that none is ever small."""
    for level in (0.05, 0.1, 0.25, 0.5):
        error = np.sqrt(level * (1 - level) / len(p_values))
        assert level / 4 <= (p_values <= level).mean() <= level + 3 * error


def with_lone_class(plan, codes):
    """Two folds, one of which holds out the whole of class 0."""
    return replace(plan, assignment=(codes > 0).astype(np.intp)[None], count=2)


def cancelled_after(checks):
    answers = iter([False] * checks)
    return Work(cancelled=lambda: next(answers, True))
