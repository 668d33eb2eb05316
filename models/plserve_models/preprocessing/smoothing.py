"""Smoothing and derivatives (Savitzky and Golay 1964, Analytical Chemistry 36:1627)."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from plserve_models.errors import UnusableInput, counted, quoted
from plserve_models.numerics.arrays import Floats
from plserve_models.preprocessing.averages import has_nan
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants

_BLOCK = 48
"""Points filtered by one matrix product."""


class Savgol(Step):
    """Savitzky-Golay smoothing or derivative along each row."""

    scope: ClassVar[Scope] = "one_row"
    spectral = True

    step: Literal["savgol"] = Field(description="The step's name.")
    window: int = Field(
        default=11, ge=3, le=1001, description="Odd number of points in each local fit."
    )
    order: int = Field(default=2, ge=0, le=10, description="Degree of the local polynomial.")
    derivative: int = Field(
        default=0, ge=0, le=10, description="Derivative to take; 0 only smooths."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.window % 2 == 0:
            raise ValueError("`window` must be odd")
        if not self.derivative <= self.order < self.window:
            raise ValueError("`order` must be below `window` and at least `derivative`")
        return self

    @property
    def fewest_features(self) -> int:
        return self.window

    def fit(self, training: TrainingRows) -> Stage:
        for columns, _ in training.axis.stretches:
            if len(columns) <= self.derivative:
                raise UnusableInput(
                    f"The spectrum has a piece of only {counted(len(columns), 'point')} at "
                    f"{quoted(training.axis.names[columns[0]])}, too short for this derivative. "
                    "Leave that piece out, or put `savgol` before the step that cuts it.",
                    field="preprocess",
                )
        return Stage.along(self, training.axis)

    def transform(self, X: Floats, stage: Stage) -> Floats:
        if has_nan(X):
            parts = [_bridged(X[:, part], x) for part, x in stage.stretches(X.shape[1])]
            return np.where(np.isnan(X), np.nan, self.transform(np.hstack(parts), stage))
        result = np.empty(X.shape)
        for inputs, outputs, weights in self._blocks(stage, X.shape[1]):
            np.matmul(X[:, inputs], weights, out=result[:, outputs])
        return result

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        return variants.filtered(self.stage_for(training).transform)

    def transposed(self, B: Floats, stage: Stage) -> Floats:
        """The p x k matrix that gives from unfiltered rows what B gives from filtered ones."""
        result = np.zeros(B.shape)
        for inputs, outputs, weights in self._blocks(stage, len(B)):
            result[inputs] += weights @ B[outputs]
        return result

    def level_after(self, level: Level, X: Floats) -> Level:
        return Level("contrasts") if self.derivative else level

    def _blocks(self, stage: Stage, p: int) -> Iterator[tuple[slice, slice, Floats]]:
        """The filter's banded matrix, as dense blocks: their inputs, outputs and weights."""
        for part, positions in stage.stretches(p):
            length, half, at = len(positions), self.window // 2, part.start
            for start in range(0, length, _BLOCK):
                stop = min(start + _BLOCK, length)
                first = max(0, min(start - half, length - self.window))
                last = min(length, max(stop + half, self.window))
                near = (positions[first:last] - positions[first]).tobytes()
                weights = _weights(
                    near, start - first, stop - first, self.window, self.order, self.derivative
                )
                yield slice(at + first, at + last), slice(at + start, at + stop), weights


@lru_cache(maxsize=512)
def _weights(
    near: bytes, start: int, stop: int, window: int, order: int, derivative: int
) -> Floats:
    """What each of the positions `near` adds to the filtered points from `start` to `stop`.

    Each point has a least-squares fit of its own. A stretch that is shorter than the window is
    fitted as a whole.
    """
    positions, points = np.frombuffer(near), np.arange(start, stop)
    window = min(window, len(positions))
    powers = np.arange(min(order, window - 1) + 1)
    columns = np.clip(points - window // 2, 0, len(positions) - window)[:, None] + np.arange(window)
    # Each window is centred and given a span of 2, to keep the fit well conditioned.
    x = positions[columns]
    middle, half = x.mean(axis=1, keepdims=True), np.ptp(x, axis=1, keepdims=True) / 2 + 1e-300
    design = ((x - middle) / half)[..., None] ** powers
    # The coefficient and the power that each term of the polynomial has after differentiation.
    factors = np.array([math.perm(power, derivative) for power in powers.tolist()])
    lowered = np.maximum(powers - derivative, 0)
    wanted = factors * ((positions[points, None] - middle) / half) ** lowered / half**derivative
    weights = np.zeros((len(positions), len(points)))
    weights[columns, points[:, None] - start] = (wanted[:, None] @ np.linalg.pinv(design))[:, 0]
    return weights


def _bridged(X: Floats, positions: Floats) -> Floats:
    """X with a straight line across each gap, which keeps it from spreading over the window."""
    missing = np.isnan(X)
    bridged = np.where(missing, 0.0, X)
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        bridged[row] = np.interp(positions, positions[~missing[row]], X[row, ~missing[row]])
    return bridged
