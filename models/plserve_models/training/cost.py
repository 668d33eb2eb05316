"""Estimate how long training or comparing takes, from the data's shape and the options alone.

Each engine states the cost of one fit, one fold and one permuted fold. This module counts how
many of each a call needs. `python -m benchmarks.reliability cost` sets it beside measured times.
"""

from dataclasses import replace
from math import ceil

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.targets import MOST_RESPONSES
from plserve_models.engines import ENGINES
from plserve_models.engines.base import Cost, Shape
from plserve_models.engines.panel.sizes import USUAL_SIZES
from plserve_models.options import (
    CompareOptions,
    CrossValidation,
    PredictorOptions,
    SupervisedOptions,
    TrainOptions,
)
from plserve_models.training.comparison import candidates_with_folds
from plserve_models.validation.folds import MOST_FOR_LEAVE_ONE_OUT, NESTED_FOLDS, USUAL_FOLDS

_SECONDS_PER_FIT = 1e-3
_SECONDS_PER_CELL = 1.5e-8
"""The time to scale one value of X, or to put it through one step."""
_LABELS_READ = 2000


def seconds_needed(data: Dataset, options: TrainOptions | CompareOptions, tested: bool) -> float:
    """Rough seconds on one core. `tested` says that a comparison has a test set."""
    shape = _shape(data, options)
    if isinstance(options, CompareOptions):
        return _comparing(shape, options, tested)
    cost, cv = _cost(shape, options), options.cv_for(shape.groups)
    seconds = cost.fit + _count_folds(shape, cv) * cost.fold
    if cv is not None and isinstance(options, SupervisedOptions):
        if options.engine == "auto" or options.nested:
            seconds += _outer_folds(shape, options, cv, cv)
        elif options.nests:
            few = CrossValidation(folds=min(NESTED_FOLDS, max(2, _count_folds(shape, cv))))
            seconds += NESTED_FOLDS * _tuning_and_fit(shape, options, few)
        # Stratified folds are permuted in their first repeat only.
        permuted = cv.model_copy(update={"repeats": 1}) if shape.classes else cv
        seconds += options.permutations * _count_folds(shape, permuted) * cost.draw
    return seconds


def _comparing(shape: Shape, options: CompareOptions, tested: bool) -> float:
    task = "classification" if shape.classes else "regression"
    options = options.model_copy(update={"task": task})
    candidates = candidates_with_folds(options, tested=tested).values()
    if tested:
        return sum(_tuning_and_fit(shape, each, each.cv) for each in candidates)
    return sum(_outer_folds(shape, each, options.cv, each.cv) for each in candidates if options.cv)


def _outer_folds(
    shape: Shape, options: TrainOptions, outer: CrossValidation, inner: CrossValidation | None
) -> float:
    count = _count_folds(shape, outer)
    kept = 1 - 1 / max(2, _count_folds(shape, outer.model_copy(update={"repeats": 1})))
    part = replace(shape, n=ceil(kept * shape.n), groups=ceil(kept * shape.groups))
    return count * _tuning_and_fit(part, options, inner)


def _tuning_and_fit(shape: Shape, options: TrainOptions, cv: CrossValidation | None) -> float:
    """Seconds to settle every "auto" on `cv` and then fit once."""
    cost = _cost(shape, options)
    return cost.fit + options.has_choices * _count_folds(shape, cv) * cost.fold


def _cost(shape: Shape, options: TrainOptions) -> Cost:
    """The engine's cost, with that of preparing X."""
    if isinstance(options, PredictorOptions) and options.panel is not None:
        return _with_panel(shape, options, options.model_copy(update={"panel": None}))
    own = ENGINES[options.engine].cost(shape, options)
    one_pass = _SECONDS_PER_CELL * shape.n * shape.p
    steps = options.preprocess
    passes = sum(step.passes for step in steps)
    relearnt = one_pass * passes * any(step.scope != "one_row" for step in steps)
    fit = own.fit + _SECONDS_PER_FIT + one_pass * (1 + passes)
    return replace(own, fit=fit, fold=own.fold + relearnt)


def _with_panel(shape: Shape, options: SupervisedOptions, plain: TrainOptions) -> Cost:
    """The cost of choosing a panel, and of the engine, with `plain` options, on it."""
    size = min(options.panel if isinstance(options.panel, int) else USUAL_SIZES[-1], shape.p)
    own, whole = _cost(replace(shape, p=size), plain), _SECONDS_PER_CELL * shape.n * shape.p
    ranking = size * (shape.p * (1.5e-10 * shape.n + 3e-9 * shape.m) + 2e-9 * shape.n * size)
    sizes = len(USUAL_SIZES) if options.panel == "auto" else 1
    draw = ranking + sizes * (2e-5 + 3e-8 * shape.n) * shape.m
    fold = (3 * draw + whole) * (1 + NESTED_FOLDS * (options.panel == "auto"))
    return Cost(fit=own.fit + fold + whole, fold=2 * own.fold + fold, draw=draw)


def _count_folds(shape: Shape, cv: CrossValidation | None) -> int:
    """The number of folds in all repeats together."""
    if cv is None:
        return 0
    if isinstance(cv.folds, list):
        return len(set(cv.folds))
    if cv.folds == "loo" or (cv.folds == "auto" and shape.groups <= MOST_FOR_LEAVE_ONE_OUT):
        return shape.groups
    if cv.folds == "venetian":
        return min(USUAL_FOLDS, shape.groups)
    asked = USUAL_FOLDS if cv.folds == "auto" else cv.folds
    return cv.repeats * min(asked, shape.groups // max(1, shape.classes))


def _shape(data: Dataset, options: TrainOptions | CompareOptions) -> Shape:
    n, p = data.X.shape
    units = data.sample_ids if data.groups is None else data.groups
    responses, classes = 1, 0
    if data.y is not None and len(data.y):
        if isinstance(first := data.y[0], list | tuple | np.ndarray) and len(first) > 1:
            responses = len(first)
        else:
            classes = _count_classes(data, options)
            responses = classes if classes > 2 else 1
    groups = n if units is None else len(set(units))
    return Shape(n=n, p=p, m=responses, classes=classes, groups=groups)


def _count_classes(data: Dataset, options: TrainOptions | CompareOptions) -> int:
    """The number of classes in a sample of the labels; 0 for quantities."""
    assert data.y is not None
    rows = np.random.default_rng(0).permutation(len(data.y))[:_LABELS_READ]
    labels = np.ravel(np.array([data.y[row] for row in rows.tolist()], dtype=object)).tolist()
    labels = [each for each in labels if each is not None and each not in options.exclude_labels]
    count, task = len(set(map(str, labels))), getattr(options, "task", None)
    implied = getattr(options, "predicts", None) == "decisions" or any(
        getattr(options, name, None) for name in ("classes", "class_weight")
    )
    guessed = count == 2 or any(isinstance(label, str) for label in labels)
    is_classes = task == "classification" if task else implied or guessed
    return min(count, MOST_RESPONSES) if is_classes else 0
