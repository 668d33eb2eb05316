"""Marker panels: a few features for any engine, selected again in every fold.

Selecting them once, on all rows, would bias the validation (Ambroise and McLachlan 2002).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import SkipValidation

from plserve_models.data.axis import Axis
from plserve_models.engines.panel.fits import CELLS_IN_FLIGHT, ranked_blocks
from plserve_models.engines.panel.sizes import USUAL_SIZES, SizeCurve, size_curve, sizes_to_try
from plserve_models.numerics.arrays import Booleans, Floats, Integers, picked
from plserve_models.numerics.work import Work
from plserve_models.options import CrossValidation, PredictorOptions
from plserve_models.preprocessing.regions import Select
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.validation.folds import NESTED_FOLDS, Folds, inner_folds
from plserve_models.validation.training_set import TrainingSet

_SIZE_WITHOUT_FOLDS = 3


@dataclass(frozen=True)
class PanelChoice:
    """Chooses panels from the `candidates`. A panel is a sorted array of columns of the raw X."""

    candidates: TrainingSet
    folds: Folds | None
    options: PredictorOptions
    work: Work

    @cached_property
    def curve(self) -> SizeCurve:
        assert self.folds is not None
        p = len(self.candidates.chain.columns)
        sizes = {*sizes_to_try(self.options, p), *(min(size, p) for size in USUAL_SIZES)}
        return size_curve(self.candidates, self.folds, sorted(sizes), self.options, self.work)

    @cached_property
    def columns(self) -> Integers:
        """The panel of all rows."""
        size = self.options.panel
        if not isinstance(size, int):
            size = (
                self.curve.smallest_as_good if self.folds else self._size_without(None, self.work)
            )
        n = len(self.candidates)
        all_rows = Folds(np.ones((1, n), dtype=np.intp), 1, CrossValidation())
        (ranking,) = _rankings(self.candidates, all_rows, size, self.work)
        return np.sort(ranking)

    @cached_property
    def by_fold(self) -> list[Integers]:
        """The panel of each fold's training rows. Under "auto" each chooses its size too."""
        assert self.folds is not None
        if isinstance(size := self.options.panel, int):
            return list(map(np.sort, _rankings(self.candidates, self.folds, size, self.work)))
        sizes = self.work.in_turn().map(self._size_without, self.folds.pairs())
        return [np.sort(r[:size]) for r, size in zip(self.curve.rankings, sizes, strict=True)]

    @cached_property
    def fixed(self) -> TrainingSet:
        """The training set cut to the final panel. Its held-out errors have a selection bias."""
        rows = _narrowed(self.candidates, self.columns)
        return replace(rows, chain=rows.chain.advance(rows.sample_weight, shared_only=True))

    @cached_property
    def in_folds(self) -> TrainingSet:
        """The training set with a pending step that cuts each fold to its own panel."""
        assert self.folds is not None
        everyone = np.ones(len(self.candidates), dtype=np.bool_)
        masks = [everyone, *(self.folds.training(*pair) for pair in self.folds.pairs())]
        panels = [self.columns, *self.by_fold]
        rows = _narrowed(self.candidates, np.unique(np.concatenate(panels)))
        places = map(partial(np.searchsorted, rows.chain.columns), panels)
        step = _FoldPanels(panels=dict(zip(map(_key, masks), places, strict=True)))
        return replace(rows, chain=replace(rows.chain, pending=[step, *rows.chain.pending]))

    def _size_without(self, pair: tuple[int, int] | None, work: Work) -> int:
        """The panel size that inner folds choose on the training rows of `pair`, or on all rows."""
        part, given = self.candidates, None
        if pair is not None and self.folds is not None:
            training = self.folds.training(*pair)
            part = part.rows(np.flatnonzero(training))
            if self.options.folds_given:
                given = self.folds.assignment[pair[0], training]
        folds = inner_folds(part, CrossValidation(folds=NESTED_FOLDS), self.options.seed, given)
        if folds is None:
            return _SIZE_WITHOUT_FOLDS
        sizes = sizes_to_try(self.options, len(part.chain.columns))
        return size_curve(part, folds, sizes, self.options, work).smallest_as_good


def memory_needed(n: int, p: int, m: int, size: int | Literal["auto"], repeats: int) -> int:
    """Bytes that choosing a panel needs on one thread."""
    most = min(max(USUAL_SIZES[-1], 0 if size == "auto" else size), p)
    one_fit = (m + 4) * p + (3 * most + 3 * m) * n + 4 * most**2
    curve = (len(USUAL_SIZES) + 1) * repeats * n * (15 + 3 * m)
    return 8 * (6 * n * p + 3 * max(CELLS_IN_FLIGHT, n * p, one_fit) + curve)


class _FoldPanels(Step):
    """Keep the features that were chosen from exactly the rows that a fold trains on."""

    scope: ClassVar[Scope] = "several_rows"

    step: Literal["panel"] = "panel"
    panels: SkipValidation[Mapping[bytes, object]]

    def fit(self, training: TrainingRows) -> Stage:
        return Stage(self, np.asarray(self.panels[_key(training.weights > 0)]))

    def transform(self, X: Floats, stage: Stage) -> Floats:
        return X

    def level_after(self, level: Level, X: Floats) -> Level:
        return level


def _key(training: Booleans) -> bytes:
    return np.packbits(training).tobytes()


def _rankings(training_set: TrainingSet, folds: Folds, size: int, work: Work) -> list[Integers]:
    as_sent = np.arange(len(training_set))[None]
    found = ranked_blocks(training_set, folds, as_sent, size, work)
    return [ranking for block in found for ranking in block.columns[block.ranking]]


def _narrowed(training_set: TrainingSet, columns: Integers) -> TrainingSet:
    """The training set cut to `columns` of the raw X, which have passed every `select` step."""
    chain = training_set.chain
    places = np.searchsorted(chain.columns, columns)
    names = picked(chain.names, places)
    chain = replace(
        chain,
        X=chain.X.take(places, axis=1),
        axis=Axis(names),  # A few wavelengths are no spectrum.
        columns=columns,
        stages=(*chain.stages, Stage(Select(step="select", keep=[*names]), places)),
        pending=[step for step in chain.pending if not isinstance(step, Select)],
    )
    return replace(training_set, chain=chain)
