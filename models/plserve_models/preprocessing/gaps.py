"""The filling of missing values."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.preprocessing.averages import column_means, column_medians, has_nan
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows


class Impute(Step):
    """Fill missing values from each feature's training values."""

    scope: ClassVar[Scope] = "several_rows"
    per_feature = True

    step: Literal["impute"] = Field(description="The step's name.")
    by: Literal["mean", "median", "half_min"] = Field(
        default="mean",
        description="The fill value; `half_min` suits values under a detection limit.",
    )
    zeros: bool = Field(default=False, description="Treat 0 as missing.")
    max_missing: float = Field(
        default=1.0,
        ge=0,
        le=1,
        description="Drop features that lack a larger share of their values.",
    )

    def gaps(self, X: Floats) -> Booleans:
        return np.isnan(X) | (X == 0) if self.zeros else np.isnan(X)

    def has_gaps(self, X: Floats, *, complete: bool = False) -> bool:
        """Whether X has a value to fill. `complete` says that it is known to have no NaN."""
        return (not complete and has_nan(X)) or (self.zeros and not X.all())

    def fit(self, training: TrainingRows) -> Stage:
        X, weights, columns = training.X, training.weights, None
        if self.zeros or not training.complete:
            missing = self.gaps(X)
            lacking = weights @ missing / weights.sum()
            kept = (lacking <= self.max_missing + 1e-12) & ~missing[weights > 0].all(axis=0)
            if not kept.any():
                raise UnusableInput(
                    "The `impute` step leaves no feature, since all lack too many values. "
                    "Raise `max_missing` or send more complete data.",
                    field="preprocess",
                )
            X = np.where(missing, np.nan, X) if self.zeros else X
            if not kept.all():
                columns, X = np.flatnonzero(kept), X[:, kept]
        if self.by == "half_min":
            return Stage(self, columns, _halved(np.fmin.reduce(X[weights > 0]), training.level))
        average = column_means if self.by == "mean" else column_medians
        return Stage(self, columns, average(X, weights))

    def transform(self, X: Floats, stage: Stage) -> Floats:
        assert stage.reference is not None
        return np.where(self.gaps(X), stage.reference, X)

    def level_after(self, level: Level, X: Floats) -> Level:
        zero_stays_zero = level.proportional or (level.kind == "logs" and level.offset == 1)
        if self.zeros and not zero_stays_zero:
            raise _too_late("`zeros`", "a value of 0 is no longer 0")
        if self.by == "half_min" and level.kind == "contrasts":
            raise _too_late("`half_min`", "half of a value is no longer half of the amount")
        return level


def _halved(least: Floats, level: Level) -> Floats:
    """The p fill values of `half_min`, on the values' scale. A negative minimum is not halved."""
    if level.kind == "logs":
        # log(amount / 2 + offset), where least = log(amount + offset).
        with np.errstate(all="ignore"):
            share = np.log((1 + level.offset * level.base**-least) / 2) / math.log(level.base)
        return np.asarray(np.fmin(least + share, least))
    return np.asarray(np.minimum(least / 2, least))


def _too_late(option: str, reason: str) -> UnusableInput:
    return UnusableInput(
        f"An `impute` step with {option} cannot follow the steps before it, after which {reason}. "
        "Make it the first step.",
        field="preprocess",
    )
