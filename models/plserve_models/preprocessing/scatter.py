"""Steps that take out a row's overall size: light scatter in spectra, dilution in metabolites."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plserve_models.numerics.arrays import Floats
from plserve_models.preprocessing.averages import (
    column_means,
    column_medians,
    has_nan,
    mean_products,
    median_quotients,
    row_means,
    row_medians,
)
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants


class _Rescaling(Step):
    """A step that turns each row x into (x - offset) / size."""

    spectral = True

    @abstractmethod
    def lines(self, X: Floats, weights: Floats) -> tuple[Floats | None, Floats]:
        """The rows' offsets, if any, and sizes, for each of F x n training `weights` or for all.

        X has no gaps. A size is NaN where the step may not be able to take the row.
        """

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        return None if training.has_covariates else variants.rescaled(self.lines)


class Snv(_Rescaling):
    """Standard normal variate: give each row mean 0 and standard deviation 1."""

    # Barnes, Dhanoa and Lister 1989, Applied Spectroscopy 43:772.
    scope: ClassVar[Scope] = "one_row"

    step: Literal["snv"] = Field(description="The step's name.")

    def transform(self, X: Floats, stage: Stage) -> Floats:
        _, centred, deviations = _spreads(X)
        return _divide_rows(centred, deviations)

    def lines(self, X: Floats, weights: Floats) -> tuple[Floats | None, Floats]:
        means, _, deviations = _spreads(X)
        return means, _positive(deviations)


class Normalize(_Rescaling):
    """Divide each row by its own size."""

    scope: ClassVar[Scope] = "one_row"

    step: Literal["normalize"] = Field(description="The step's name.")
    by: Literal["sum", "mean", "median"] = Field(
        default="sum", description="The measure of a row's size."
    )

    def transform(self, X: Floats, stage: Stage) -> Floats:
        return _divide_rows(X, self._sizes(X))

    def lines(self, X: Floats, weights: Floats) -> tuple[Floats | None, Floats]:
        return None, _positive(self._sizes(X))

    def _sizes(self, X: Floats) -> Floats:
        if self.by == "median":
            return row_medians(X)
        return row_means(X) * (X.shape[1] if self.by == "sum" else 1)

    def level_after(self, level: Level, X: Floats) -> Level:
        return Level("shares" if level.proportional else "contrasts")


class Msc(_Rescaling):
    """Multiplicative scatter correction against the mean training spectrum."""

    # Geladi, MacDougall and Martens 1985, Applied Spectroscopy 39:491.
    scope: ClassVar[Scope] = "several_rows"

    step: Literal["msc"] = Field(description="The step's name.")

    def fit(self, training: TrainingRows) -> Stage:
        return Stage(self, reference=column_means(training.X, training.weights[None])[0])

    def transform(self, X: Floats, stage: Stage) -> Floats:
        """Regress each row on the reference, then take out that offset and slope."""
        reference = stage.reference
        assert reference is not None
        means = row_means(X)[:, None]
        centred = X - means
        seen = np.where(np.isnan(X), np.nan, reference) if has_nan(X) else reference[None]
        levels = row_means(seen)[:, None]
        bands, corrected = seen - levels, centred
        slopes = mean_products(centred, bands) / mean_products(bands, bands)
        corrected /= slopes[:, None]
        corrected += levels
        corrected[~(np.abs(slopes) * np.ptp(reference) > 1e-14 * np.abs(means[:, 0]))] = np.inf
        return corrected

    def lines(self, X: Floats, weights: Floats) -> tuple[Floats | None, Floats]:
        references, means = column_means(X, weights), row_means(X)
        levels = references.mean(axis=1, keepdims=True)
        slopes = slopes_on(references - levels, X - means[:, None], X)
        return means - slopes * levels, slopes

    def level_after(self, level: Level, X: Floats) -> Level:
        return level  # rows come out on the scale of their mean


class Pqn(_Rescaling):
    """Probabilistic quotient normalisation against the median training spectrum."""

    # Dieterle, Ross, Schlotterbeck and Senn 2006, Analytical Chemistry 78:4281.
    scope: ClassVar[Scope] = "several_rows"

    step: Literal["pqn"] = Field(description="The step's name.")

    def fit(self, training: TrainingRows) -> Stage:
        return Stage(self, reference=column_medians(training.X, training.weights[None])[0])

    def transform(self, X: Floats, stage: Stage) -> Floats:
        assert stage.reference is not None
        return _divide_rows(X, _dilutions(X, stage.reference[None])[0])

    def lines(self, X: Floats, weights: Floats) -> tuple[Floats | None, Floats]:
        return None, _dilutions(X, column_medians(X, weights))

    def level_after(self, level: Level, X: Floats) -> Level:
        return level if level.proportional else Level("contrasts")


def slopes_on(references: Floats, bands: Floats, X: Floats) -> Floats:
    """F x n slopes of the `bands` of X on F `references`; NaN where one may be rounding error."""
    shared, squares = references @ bands.T, np.vecdot(X, X)
    certain = np.abs(shared) > 1e-11 * np.sqrt(squares * squares.max())
    return np.where(certain, shared / np.vecdot(references, references)[:, None], np.nan)


def _dilutions(X: Floats, references: Floats) -> Floats:
    """F x n medians of the positive values' quotients with each of F `references`."""
    return median_quotients(_positive(X), _positive(references))


def _spreads(X: Floats) -> tuple[Floats, Floats, Floats]:
    """The rows' means, the rows less those, and their standard deviations; 0 for a flat row."""
    means = row_means(X)
    centred = X - means[:, None]
    deviations = np.sqrt(mean_products(centred, centred) * X.shape[1] / (X.shape[1] - 1))
    return means, centred, np.where(deviations > 1e-14 * np.abs(means), deviations, 0)


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _divide_rows(X: Floats, sizes: Floats) -> Floats:
    result = X / sizes[:, None]
    result[~(sizes > 0)] = np.inf
    return result
