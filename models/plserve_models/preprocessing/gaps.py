"""The filling of missing values."""

import math
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.preprocessing.averages import (
    column_means,
    column_medians,
    column_minima,
    has_nan,
)
from plserve_models.preprocessing.fold_matrices import Fills, FoldMatrices
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants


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
            kept = self._kept(missing, weights[None])[0]
            if not kept.any():
                raise UnusableInput(
                    "The `impute` step leaves no feature, since all lack too many values. "
                    "Raise `max_missing` or send more complete data.",
                    field="preprocess",
                )
            X = np.where(missing, np.nan, X) if self.zeros else X
            if not kept.all():
                columns, X = np.flatnonzero(kept), X[:, kept]
        return Stage(self, columns, self._fills(X, weights[None], training.level)[0])

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        X, weights = variants.matrices.X, variants.weights
        if not variants.matrices.alike or variants.kept is not None:
            return None if self.zeros else variants
        missing = self.gaps(X)
        if not (gappy := np.flatnonzero(missing.any(axis=0))).size:
            return variants
        gaps = missing.take(gappy, axis=1)
        kept, values = np.ones((2, len(weights), X.shape[1]))
        kept[:, gappy] = self._kept(gaps, weights)
        known = np.where(gaps, np.nan, X.take(gappy, axis=1))
        values[:, gappy] = self._fills(known, weights, training.level)
        # A fold's value for a feature that it drops only has to be harmless.
        rows, columns = np.divmod(np.flatnonzero(missing), X.shape[1])
        fills = Fills(rows, columns, np.ones(len(rows)), np.where(kept, values, 1.0))
        filled = replace(variants, matrices=FoldMatrices(np.where(missing, 0.0, X), fills))
        if not kept.all():
            filled = replace(filled, kept=kept > 0)
        return filled if kept.any(axis=1).all() else None

    def _kept(self, missing: Booleans, weights: Floats) -> Booleans:
        """F x p: the features that have enough values under each of F x n `weights`."""
        present = weights @ (~missing).astype(np.float64) / weights.sum(axis=1, keepdims=True)
        return np.asarray((1 - present <= self.max_missing + 1e-12) & (present > 0))

    def _fills(self, X: Floats, weights: Floats, level: Level) -> Floats:
        """F x p fill values for F x n `weights`."""
        if self.by == "half_min":
            return _halved(column_minima(X, weights), level)
        return (column_means if self.by == "mean" else column_medians)(X, weights)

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
    """The fill values of `half_min`, on the values' scale. A negative minimum is not halved."""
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
