"""A blend as it is stored. Members that share their non-linear steps are summed into one term."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from plserve_models.engines.auto.kernels import gaussian
from plserve_models.numerics.arrays import Axes, Booleans, Floats
from plserve_models.preprocessing import pipeline
from plserve_models.preprocessing.logarithm import Cpm, Log
from plserve_models.preprocessing.pipeline import Processed
from plserve_models.preprocessing.step import Stage


@dataclass(frozen=True, kw_only=True)
class KernelTerm:
    """The kernel members that share one Gaussian kernel, times their weights."""

    projection: Annotated[Floats, Axes("p _")]
    origin: Annotated[Floats, Axes("_")]
    """The kernel compares the r-long points x `projection` - `origin`."""
    centres: Annotated[Floats, Axes("_ _")]
    """c x r: the points of up to `MOST_CENTRES` training samples."""
    coefficients: Annotated[Floats, Axes("_ _")]
    intercept: Annotated[Floats, Axes("_")]
    """An output is a member's estimate of one response. `coefficients` is c x outputs."""
    squared: Annotated[Floats, Axes("_")]
    """1 for an output that estimates the root of y, else 0."""
    shares: Annotated[Floats, Axes("_ m")]
    """Each output's weight in each response."""

    def __post_init__(self) -> None:
        outputs, (centres, length) = len(self.shares), self.centres.shape
        if not (
            self.projection.shape[1] == len(self.origin) == length
            and self.coefficients.shape == (centres, outputs)
            and len(self.intercept) == len(self.squared) == outputs
        ):
            raise ValueError("the arrays of a kernel must fit each other")

    def values(self, X: Floats) -> Floats:
        similarities = gaussian(X @ self.projection - self.origin, self.centres)
        outputs = similarities @ self.coefficients + self.intercept
        return np.where(self.squared, np.maximum(outputs, 0) ** 2, outputs) @ self.shares


@dataclass(frozen=True, kw_only=True)
class Branch:
    """The members that share their non-linear steps."""

    stages: list[Stage]
    coefficients: Annotated[Floats, Axes("p m")]
    """The linear members' weighted sum, with their filters, scalings and regions multiplied in."""
    kernels: list[KernelTerm]

    def __post_init__(self) -> None:
        width = len(self.coefficients)
        if any(stage.checked_width(width) != width for stage in self.stages):
            raise ValueError("the stages of a branch must keep every feature")

    def begins(self, stages: Sequence[Stage]) -> bool:
        """Whether `stages`, learnt from the same rows, start with this branch's steps."""
        return [each.step for each in self.stages] == [s.step for s in stages[: len(self.stages)]]


@dataclass(frozen=True, kw_only=True)
class Blend:
    """Values are `intercept` plus the terms of every branch."""

    shared_stages: int
    """How many of the predictor's stages every branch runs first."""
    intercept: Annotated[Floats, Axes("m")]
    branches: list[Branch]

    @property
    def holds_samples(self) -> bool:
        """Whether it keeps points from which training rows can be largely rebuilt."""
        return any(branch.kernels for branch in self.branches)

    @property
    def takes_logarithms(self) -> bool:
        return any(_takes_logarithms(branch.stages) for branch in self.branches)

    def shared(self, stages: Sequence[Stage], X: Floats) -> Processed:
        """Rows as sent, after those of the predictor's `stages` that all members run."""
        return pipeline.run(stages[: self.shared_stages], X)

    def run(self, stages: Sequence[Stage], X: Floats) -> tuple[Processed, Floats, Booleans]:
        """Raw rows after all `stages`, their n x m values, and which had a negative set to 0."""
        shared, own = self.shared(stages, X), stages[self.shared_stages :]
        treated, lead = [_treated(branch.stages, shared.X) for branch in self.branches], shared
        # The lead is a member, so one of the branches has done its first steps already.
        for branch, rows in zip(self.branches, treated, strict=True):
            if branch.stages and branch.begins(own):
                own, lead = own[len(branch.stages) :], rows
                break
        last = _treated(own, lead.X) if own else lead
        rejected = shared.rejected | lead.rejected | last.rejected
        negative = shared.X.min(axis=1) < 0 if self.takes_logarithms else np.zeros(len(X), np.bool_)
        return Processed(last.X, shared.imputed, rejected), self._sum(treated, len(X)), negative

    def values(self, X: Floats) -> Floats:
        """n x m for rows that have been through the shared stages; NaN where a step fails."""
        return self._sum((_treated(branch.stages, X) for branch in self.branches), len(X))

    def _sum(self, treated: Iterable[Processed], n: int) -> Floats:
        values = np.tile(self.intercept, (n, 1))
        for branch, processed in zip(self.branches, treated, strict=True):
            values += processed.X @ branch.coefficients
            for term in branch.kernels:
                values += term.values(processed.X)
            values[processed.rejected] = np.nan
        return values


def _takes_logarithms(stages: Sequence[Stage]) -> bool:
    return any(isinstance(stage.step, Log | Cpm) for stage in stages)


def _treated(stages: Sequence[Stage], X: Floats) -> Processed:
    """Run a member's own stages. The search chose them, so they must not reject a good sample.

    It tries logarithms only where no training value is negative, and gives them an offset. A
    negative value, as from subtracting a blank, is therefore read as 0.
    """
    return pipeline.run(stages, np.maximum(X, 0) if _takes_logarithms(stages) else X)
