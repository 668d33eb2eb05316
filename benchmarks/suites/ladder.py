"""Shapes on both sides of each point where the method switches, which is found by bisection.

The two shapes next to a switch race each other, so that a cliff either way is a missed target.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks import study
from benchmarks.data import COMPONENTS, dealt_folds
from benchmarks.race import Race
from benchmarks.stage import Row, Stage
from plserve_models.data.dataset import Dataset
from plserve_models.options import CrossValidation, PlsOptions
from plserve_models.training import sample_selection
from plserve_models.validation.batched import plan
from plserve_models.validation.folds import split

TITLE = "Where the method switches"

_LARGEST_STEP = 1.5


@dataclass(frozen=True)
class _Shape:
    n: int
    p: int
    folds: int | None
    permutations: int = 0

    def blocks(self) -> list[plan.FoldBlock]:
        numbers = np.arange(self.n * self.p, dtype=np.float64).reshape(self.n, self.p)
        samples = sample_selection.select_samples(
            Dataset(X=numbers, y=numbers[:, 0] + 0.5), PlsOptions()
        )
        scheme = CrossValidation(folds=dealt_folds(self.n, self.folds))
        folds, _ = split(samples.training_set, scheme, 0, samples.fitted)
        load = plan.Workload(components=COMPONENTS, draws=1 + self.permutations)
        return plan.plan(samples.training_set, folds, load)

    def race(self, stage: Stage) -> Race:
        variant = study.Study(options={"permutations": self.permutations})
        return study.race(stage, variant, self.n, self.p, self.folds)

    def __str__(self) -> str:
        permutations = f", {self.permutations} permutations" * bool(self.permutations)
        return f"{self.n:,} x {self.p:,}{permutations}"


def _view(shape: _Shape) -> str:
    return shape.blocks()[0].kind.__name__


def _blocking(shape: _Shape) -> str:
    return "one block" if len(shape.blocks()) == 1 else "several blocks"


def _final_fit(shape: _Shape) -> str:
    covariance = plan.single_fit_prefers_covariance(shape.n, shape.p, COMPONENTS)
    return f"final fit by {'covariance' if covariance else 'rows'}"


@dataclass(frozen=True)
class _Ladder:
    shape_at: Callable[[int], _Shape]
    least: int
    most: int
    method: Callable[[_Shape], str] = _view


_LADDERS = {
    "More rows, 10 folds": _Ladder(lambda n: _Shape(n, 200, 10), 100, 50_000),
    "More rows, leave-one-out": _Ladder(lambda n: _Shape(n, 40, None), 40, 3000),
    "More features, 10 folds": _Ladder(lambda p: _Shape(3000, p, 10), 200, 3000),
    "More features, leave-one-out": _Ladder(lambda p: _Shape(100, p, None), 500, 10**5, _blocking),
    "More permutations": _Ladder(lambda draws: _Shape(150, 1000, 10, draws), 1, 200),
    "More rows, final fit": _Ladder(lambda n: _Shape(n, 30, 10), 100, 100_000, _final_fit),
}


def rows() -> Iterator[Row]:
    for name, ladder in _LADDERS.items():
        yield Row(f"{name}: half way to the switch", _rung, ladder, 0.5)
        yield Row(f"{name}: just before the switch", _step, ladder, -1, 0)
        yield Row(f"{name}: just after the switch", _step, ladder, 0, -1)
        yield Row(f"{name}: twice as far", _rung, ladder, 2)


@cache
def _switch(ladder: _Ladder) -> int:
    """The first size with another method than the least one has."""

    def method(size: int) -> str:
        return ladder.method(ladder.shape_at(size))

    first, sizes = method(ladder.least), range(ladder.least, ladder.most)
    place = bisect_left(sizes, True, key=lambda size: method(size) != first)
    if place == len(sizes):
        raise LookupError("The method no longer switches within this ladder's sizes.")
    return sizes[place]


def _described(ladder: _Ladder, shape: _Shape) -> str:
    return f"{shape}, {ladder.method(shape)}"


def _rung(stage: Stage, ladder: _Ladder, factor: float) -> Race:
    shape = ladder.shape_at(math.ceil(factor * _switch(ladder)))
    race = shape.race(stage)
    return replace(race, note="; ".join(filter(None, [_described(ladder, shape), race.note])))


def _step(stage: Stage, ladder: _Ladder, *offsets: int) -> Race:
    shape, neighbour = (ladder.shape_at(_switch(ladder) + offset) for offset in offsets)
    return Race(
        ours=shape.race(stage).ours,
        peers={f"plserve, {_described(ladder, neighbour)}": neighbour.race(stage).ours},
        tolerance=None,
        target=1 / _LARGEST_STEP,
        note=_described(ladder, shape),
    )
