"""Estimate the memory that a service must reserve before it trains or compares."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.engines import ENGINES, panel
from plserve_models.engines.base import Shape
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.threads import cores
from plserve_models.options import CompareOptions, TrainOptions
from plserve_models.preprocessing.gaps import Impute
from plserve_models.preprocessing.variants import MOST_FILTERED_GAPS
from plserve_models.training.automatic import runs_in_turn
from plserve_models.training.cost import likely_candidates, shape_of
from plserve_models.training.sample_selection import count_left_out
from plserve_models.validation.batched import principal
from plserve_models.validation.batched.plan import Folding
from plserve_models.validation.folds import MOST_FOR_LEAVE_ONE_OUT, USUAL_FOLDS
from plserve_models.validation.subspace import SHOWN_COMPONENTS

_BASE_BYTES = 2**23
_NUMBERS_PER_GAP = 7
"""The folds list the gaps by row and by column."""
_GROUPS_THAT_OUTWEIGH_LEAVE_ONE_OUT = MOST_FOR_LEAVE_ONE_OUT**2 // USUAL_FOLDS
"""The usual folds of so many groups take more memory than any default leave-one-out."""


def memory_needed(data: Dataset, options: TrainOptions | CompareOptions) -> int:
    """An upper bound on the bytes that training or comparing takes, beside X itself.

    `python -m benchmarks.reliability memory` sets it beside measured peaks.
    """
    if isinstance(options, CompareOptions):
        shape, candidates = likely_candidates(data, options, tested=False)
        parts = [_memory(data, shape, candidate, in_outer_folds=True) for candidate in candidates]
        predictions = sum(part.predictions for part in parts)
        largest = max(part.model + max(part.block, part.limits) for part in parts)
        return 8 * data.X.size + predictions + cores() * largest
    return _training(data, options, in_outer_folds=bool(options.nested))


def _training(data: Dataset, options: TrainOptions, *, in_outer_folds: bool) -> int:
    copy = 8 * data.X.size
    part = _memory(data, shape_of(data, options), options, in_outer_folds=in_outer_folds)
    if options.engine == "auto":
        at_once = 1 if runs_in_turn(*data.X.shape) else cores()
        # The baseline is trained once the searches have ended.
        plain = options.as_pls()
        if options.folds_given:
            plain = plain.model_copy(update={"cv": options.cv})
        baseline, copies = _training(data, plain, in_outer_folds=True), part.model - _BASE_BYTES
        return copies + max(_BASE_BYTES + at_once * (copies + part.block), baseline)
    if options.nested:
        return copy + max(cores() * (part.model + part.block), part.model + part.limits)
    # The default outer folds run one after another, each on its own copy of the rows.
    part = part._replace(model=part.model + copy * options.nests)
    refits = ENGINES[options.engine].refits and options.cv is not None
    if refits or options.permutations:
        own_copies = 2 * copy * bool(options.preprocess or options.class_weight)
        return part.model + max(cores() * (part.block + own_copies), part.limits)
    return part.model + max(part.block, part.limits)


class _Memory(NamedTuple):
    model: int
    """Copies of X, and what is found for each sample and feature."""
    block: int
    """What the engine needs on one thread."""
    limits: int
    """What the T2 and Q limits need afterwards, if the engine has no components of its own."""
    predictions: int
    """One held-out prediction per sample and repeat."""


def _memory(data: Dataset, shape: Shape, options: TrainOptions, *, in_outer_folds: bool) -> _Memory:
    n, p, m = shape.n, shape.p, max(shape.m, shape.classes)
    engine, gaps = ENGINES[options.engine], _count_gaps(data.X, options)
    repeats = options.cv.repeats if options.cv else 1
    folds = _most_folds(data, shape.groups, options, in_outer_folds=in_outer_folds)
    folding = _folding(options, folds, repeats, gaps)
    copies = 3 + 2 * bool(options.preprocess or gaps) + bool(gaps)
    results = (n * repeats + p) * (8 * m + 30) + min(n, p) ** 2
    block = engine.memory_needed(n, p, m, options, folding)
    if options.panel is not None:
        block += panel.memory_needed(n, p, m, options.panel, repeats)
    return _Memory(
        model=_BASE_BYTES + 8 * (copies * n * p + _NUMBERS_PER_GAP * gaps + results),
        block=block,
        limits=principal.memory_needed(n, p, SHOWN_COMPONENTS, folding) * engine.refits,
        predictions=8 * n * m * repeats,
    )


def _most_folds(data: Dataset, groups: int, options: TrainOptions, *, in_outer_folds: bool) -> int:
    """The most folds in one repeat of any cross-validation, on all rows or in an outer fold."""
    if options.cv is None:
        return 0
    fewest = groups
    if options.cv.folds == "auto":
        # It means leave-one-out on few groups, which may be all that is left of many.
        if MOST_FOR_LEAVE_ONE_OUT < groups < _GROUPS_THAT_OUTWEIGH_LEAVE_ONE_OUT:
            with suppress(UnusableInput):  # Training refuses these data itself.
                fewest -= count_left_out(data, options)
        fewest //= 1 + in_outer_folds
    match (options.cv_for(fewest) or options.cv).folds:
        case list(ids):
            return len(set(ids))
        case int(count):
            return min(count, groups)
        case "loo":
            return groups
        case "auto" if fewest <= MOST_FOR_LEAVE_ONE_OUT:
            return min(groups, MOST_FOR_LEAVE_ONE_OUT)
        case _:
            return USUAL_FOLDS


def _folding(options: TrainOptions, folds: int, repeats: int, gaps: int) -> Folding:
    """Each step may add a term, and a filter adds one for every feature that has gaps."""
    steps = [step for step in options.preprocess if not isinstance(step, Impute)]
    varied = gaps > 0 or any(step.scope != "one_row" for step in steps)
    filtered = min(gaps, MOST_FILTERED_GAPS) * any(not step.per_feature for step in steps)
    terms = varied * (1 + len(steps) + filtered)
    return Folding(folds=folds, repeats=repeats, varied=varied, terms=terms)


def _count_gaps(X: Floats, options: TrainOptions) -> int:
    zeros = any(isinstance(step, Impute) and step.zeros for step in options.preprocess)
    fill = Impute(step="impute", zeros=zeros)
    return int(np.count_nonzero(fill.gaps(X))) if fill.has_gaps(X) else 0
