"""Smoothing and derivatives (Savitzky and Golay 1964, Analytical Chemistry 36:1627)."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from plserve_models.errors import UnusableInput, counted, quoted
from plserve_models.numerics.arrays import Floats, blocks
from plserve_models.preprocessing.averages import has_nan
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows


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
        parts = [self._filter(X[:, part], x) for part, x in stage.stretches(X.shape[1])]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def level_after(self, level: Level, X: Floats) -> Level:
        return Level("contrasts") if self.derivative else level

    def _filter(self, X: Floats, positions: Floats) -> Floats:
        """Filter one stretch. One that is shorter than the window is fitted as a whole."""
        from scipy.signal import savgol_filter

        if has_nan(X):
            return np.where(np.isnan(X), np.nan, self._filter(_bridged(X, positions), positions))
        steps = np.diff(positions)
        if len(positions) >= self.window and np.ptp(steps) < 1e-9:
            return np.asarray(savgol_filter(X, self.window, self.order, self.derivative, steps[0]))
        window = min(self.window, len(positions))
        return _local_fits(X, positions, window, min(self.order, window - 1), self.derivative)


def _bridged(X: Floats, positions: Floats) -> Floats:
    """X with a straight line across each gap, which keeps it from spreading over the window."""
    missing = np.isnan(X)
    bridged = np.where(missing, 0.0, X)
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        bridged[row] = np.interp(positions, positions[~missing[row]], X[row, ~missing[row]])
    return bridged


def _local_fits(X: Floats, positions: Floats, window: int, order: int, derivative: int) -> Floats:
    """The filter for uneven positions: each point has a least-squares fit of its own."""
    p, powers = len(positions), np.arange(order + 1)
    # The coefficient and the power that each term of the polynomial has after differentiation.
    factors = np.array([math.perm(power, derivative) for power in powers.tolist()])
    lowered = np.maximum(powers - derivative, 0)
    result = np.zeros(X.shape)
    for part in blocks(p, 2**20 // (window * len(powers))):
        points = np.arange(p)[part]
        columns = np.clip(points - window // 2, 0, p - window)[:, None] + np.arange(window)
        # Each window is centred and given a span of 1, to keep the fit well conditioned.
        x = positions[columns]
        middle, span = x.mean(axis=1, keepdims=True), np.ptp(x, axis=1, keepdims=True) + 1e-300
        design = ((x - middle) / span)[..., None] ** powers
        wanted = factors * ((positions[points, None] - middle) / span) ** lowered / span**derivative
        weights = (design @ np.linalg.solve(design.mT @ design, wanted[..., None]))[..., 0]
        for k in range(window):
            result[:, part] += X.take(columns[:, k], axis=1) * weights[:, k]
    return result
