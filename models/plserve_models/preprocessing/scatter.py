"""Steps that take out a row's overall size: light scatter in spectra, dilution in metabolites."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plserve_models.numerics.arrays import Floats
from plserve_models.preprocessing.averages import (
    column_means,
    column_medians,
    has_nan,
    mean_products,
    row_means,
    row_medians,
)
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows


class Snv(Step):
    """Standard normal variate: give each row mean 0 and standard deviation 1."""

    # Barnes, Dhanoa and Lister 1989, Applied Spectroscopy 43:772.
    scope: ClassVar[Scope] = "one_row"
    spectral = True

    step: Literal["snv"] = Field(description="The step's name.")

    def transform(self, X: Floats, stage: Stage) -> Floats:
        means = row_means(X)
        centred = X - means[:, None]
        deviations = np.sqrt(mean_products(centred, centred) * X.shape[1] / (X.shape[1] - 1))
        return _divide_rows(centred, np.where(deviations > 1e-14 * np.abs(means), deviations, 0))


class Normalize(Step):
    """Divide each row by its own size."""

    scope: ClassVar[Scope] = "one_row"
    spectral = True

    step: Literal["normalize"] = Field(description="The step's name.")
    by: Literal["sum", "mean", "median"] = Field(
        default="sum", description="The measure of a row's size."
    )

    def transform(self, X: Floats, stage: Stage) -> Floats:
        if self.by == "median":
            return _divide_rows(X, row_medians(X))
        return _divide_rows(X, row_means(X) * (X.shape[1] if self.by == "sum" else 1))

    def level_after(self, level: Level, X: Floats) -> Level:
        return Level("shares" if level.proportional else "contrasts")


class Msc(Step):
    """Multiplicative scatter correction against the mean training spectrum."""

    # Geladi, MacDougall and Martens 1985, Applied Spectroscopy 39:491.
    scope: ClassVar[Scope] = "several_rows"
    spectral = True

    step: Literal["msc"] = Field(description="The step's name.")

    def fit(self, training: TrainingRows) -> Stage:
        return Stage(self, reference=column_means(training.X, training.weights))

    def transform(self, X: Floats, stage: Stage) -> Floats:
        """Regress each row on the reference, then take out that offset and slope."""
        reference = stage.reference
        assert reference is not None
        means = row_means(X)[:, None]
        centred = X - means
        seen = np.where(np.isnan(X), np.nan, reference) if has_nan(X) else reference[None]
        levels = row_means(seen)[:, None]
        slopes = row_means(centred * (seen - levels)) / row_means((seen - levels) ** 2)
        corrected = centred / slopes[:, None] + levels
        corrected[~(np.abs(slopes) * np.ptp(reference) > 1e-14 * np.abs(means[:, 0]))] = np.inf
        return corrected

    def level_after(self, level: Level, X: Floats) -> Level:
        return level  # rows come out on the scale of their mean


class Pqn(Step):
    """Probabilistic quotient normalisation against the median training spectrum."""

    # Dieterle, Ross, Schlotterbeck and Senn 2006, Analytical Chemistry 78:4281.
    scope: ClassVar[Scope] = "several_rows"
    spectral = True

    step: Literal["pqn"] = Field(description="The step's name.")

    def fit(self, training: TrainingRows) -> Stage:
        return Stage(self, reference=column_medians(training.X, training.weights))

    def transform(self, X: Floats, stage: Stage) -> Floats:
        assert stage.reference is not None
        usable = (X > 0) & (stage.reference > 0)
        return _divide_rows(X, row_medians(np.where(usable, X / stage.reference, np.nan)))

    def level_after(self, level: Level, X: Floats) -> Level:
        return level if level.proportional else Level("contrasts")


def _divide_rows(X: Floats, sizes: Floats) -> Floats:
    result = X / sizes[:, None]
    result[~(sizes > 0)] = np.inf
    return result
