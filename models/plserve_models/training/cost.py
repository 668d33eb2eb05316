"""Estimate how long training or comparing takes, from the data's shape and the options.

Each engine states the cost of one fit, one fold and one permuted fold. This module counts how
many of each a call needs. `python -m benchmarks.reliability cost` sets it beside measured times.
"""

from dataclasses import replace
from math import ceil
from typing import Any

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
from plserve_models.options.candidates import shared_options
from plserve_models.preprocessing.gaps import Impute
from plserve_models.preprocessing.step import Step
from plserve_models.training.comparison import candidates_with_folds
from plserve_models.validation.folds import MOST_FOR_LEAVE_ONE_OUT, NESTED_FOLDS, USUAL_FOLDS

_SECONDS_PER_FIT = 1e-3
_SECONDS_PER_CELL = 1.5e-8
"""The time to scale one value of X, or to put it through one step."""
_BATCH_START, _BATCH_SHARE = 3, 0.1
"""Learning steps in all folds at once takes as long as 3 folds alone, and a tenth for each."""
_LABELS_READ = 2000


def seconds_needed(data: Dataset, options: TrainOptions | CompareOptions, tested: bool) -> float:
    """Rough seconds on one core. `tested` says that a comparison has a test set."""
    gaps = bool(np.isnan(data.X.max()))
    if isinstance(options, CompareOptions):
        return _comparing(data, options, tested, gaps)
    shape = shape_of(data, options)
    seconds, options = _shared_steps(shape, options, gaps)
    cost, cv = _cost(shape, options), options.cv_for(shape.groups)
    seconds += cost.fit + _count_folds(shape, cv) * cost.fold
    if cv is not None:
        if options.engine == "auto" or options.nested:
            seconds += _outer_folds(shape, options, cv)
        elif options.nests:
            few = CrossValidation(folds=min(NESTED_FOLDS, max(2, _count_folds(shape, cv))))
            seconds += NESTED_FOLDS * _tuning_and_fit(shape, options.model_copy(update={"cv": few}))
        # Stratified folds are permuted in their first repeat only.
        permuted = cv.model_copy(update={"repeats": 1}) if shape.classes else cv
        seconds += options.permutations * _count_folds(shape, permuted) * cost.draw
    return seconds


def likely_candidates(
    data: Dataset, options: CompareOptions, tested: bool
) -> tuple[Shape, list[PredictorOptions]]:
    """The shape of a comparison, and its candidates for the task that `y` suggests."""
    shape = shape_of(data, shared_options(options))
    options = options.model_copy(
        update={"task": "classification" if shape.classes else "regression"}
    )
    return shape, list(candidates_with_folds(options, tested=tested).values())


def _comparing(data: Dataset, options: CompareOptions, tested: bool, gaps: bool) -> float:
    (shape, candidates), seconds = likely_candidates(data, options, tested), 0.0
    for candidate in candidates:
        once, rest = _shared_steps(shape, candidate, gaps)
        if tested:
            seconds += once + _tuning_and_fit(shape, rest)
        elif options.cv is not None:
            seconds += once + _outer_folds(shape, rest, options.cv)
    return seconds


def _shared_steps(shape: Shape, options: TrainOptions, gaps: bool) -> tuple[float, TrainOptions]:
    """The seconds of the steps that run once for all folds, and the options without those steps."""
    steps, seconds = list(options.preprocess), 0.0
    if not gaps:
        steps = [step for step in steps if not isinstance(step, Impute) or step.zeros]
    elif not any(isinstance(step, Impute) for step in steps):
        steps.insert(0, Impute(step="impute"))
    while steps and steps[0].scope == "one_row":
        seconds += steps.pop(0).passes * _SECONDS_PER_CELL * shape.n * shape.p
    return seconds, options.model_copy(update={"preprocess": steps})


def _outer_folds(shape: Shape, options: TrainOptions, outer: CrossValidation) -> float:
    kept = 1 - 1 / max(2, _count_folds(shape, outer.model_copy(update={"repeats": 1})))
    part = replace(shape, n=ceil(kept * shape.n), groups=ceil(kept * shape.groups))
    return _count_folds(shape, outer) * _tuning_and_fit(part, options)


def _tuning_and_fit(shape: Shape, options: TrainOptions) -> float:
    """Seconds to settle every "auto" and then fit once."""
    cost, cv = _cost(shape, options), options.cv_for(shape.groups)
    return cost.fit + options.has_choices * _count_folds(shape, cv) * cost.fold


def _cost(shape: Shape, options: TrainOptions) -> Cost:
    """The engine's cost, with that of scaling X and of the steps that each fold learns."""
    if options.engine != "pca" and options.panel is not None:
        return _with_panel(shape, options, options.model_copy(update={"panel": None}))
    engine, steps = ENGINES[options.engine], options.preprocess
    own, one_pass = engine.cost(shape, options), _SECONDS_PER_CELL * shape.n * shape.p
    fit = fold = one_pass * sum(step.passes for step in steps)
    if not engine.refits and all(type(step).vary is not Step.vary for step in steps):
        fit, fold = _BATCH_START * fit, _BATCH_SHARE * fold
    # Class weights move with the labels, so each draw prepares its folds again.
    draw = own.draw + fold * bool(options.class_weight)
    return Cost(fit=own.fit + _SECONDS_PER_FIT + one_pass + fit, fold=own.fold + fold, draw=draw)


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


def shape_of(data: Dataset, options: TrainOptions) -> Shape:
    """The size of a request. It refuses no `y`, since training has the better messages."""
    n, p = data.X.shape
    responses, classes = 1, 0
    if data.y is not None and options.engine != "pca":
        if isinstance(first := data.y[0], list | tuple | np.ndarray) and len(first) > 1:
            responses = len(first)
        elif _holds_classes(data.y, options):
            classes = min(len(_labels(data.y, options)), MOST_RESPONSES)
            responses = classes if classes > 2 else 1
    groups = n if data.units is None else len(set(data.units))
    return Shape(n=n, p=p, m=responses, classes=classes, groups=groups)


def _holds_classes(y: Any, options: SupervisedOptions) -> bool:
    if options.task is not None:
        return options.task == "classification"
    if options.predicts == "decisions" or options.classes or options.class_weight:
        return True
    rows = np.random.default_rng(0).permutation(len(y))[:_LABELS_READ]
    labels = _labels([y[row] for row in rows.tolist()], options)
    # A stray word among numbers, such as "QC", does not make them classes.
    return len(labels) == 2 or 2 * sum(isinstance(label, str) for label in labels) > len(labels)


def _labels(y: Any, options: SupervisedOptions) -> list[Any]:
    """The distinct known values of a `y` with one column."""
    cells = np.ravel(np.array(y, dtype=object)).tolist()
    distinct = dict(zip(map(str, cells), cells, strict=True)).values()
    unused = [None, *options.exclude_labels]
    return [label for label in distinct if label == label and label not in unused]
