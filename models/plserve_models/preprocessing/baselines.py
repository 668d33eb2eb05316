"""Steps that take a smooth background out of each spectrum."""

from dataclasses import replace
from functools import lru_cache
from typing import ClassVar, Literal

import numpy as np
from numpy.polynomial.legendre import legvander
from pydantic import Field

from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.compiled import library_with_loops
from plserve_models.preprocessing.averages import column_means, has_nan, mean_products
from plserve_models.preprocessing.fold_matrices import FoldMatrices
from plserve_models.preprocessing.scatter import slopes_on
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants

_ORDER = "Degree of the polynomial along the axis."
_MOST_BASELINE_STEPS = 2000
"""The penalty grows with the fourth power of their number, until rounding would spoil the fit."""


class Detrend(Step):
    """Subtract each spectrum's least-squares polynomial."""

    # Barnes, Dhanoa and Lister 1989, Applied Spectroscopy 43:772.
    scope: ClassVar[Scope] = "one_row"
    spectral = True

    step: Literal["detrend"] = Field(description="The step's name.")
    order: int = Field(default=2, ge=0, le=6, description=_ORDER)

    @property
    def fewest_features(self) -> int:
        return self.order + 2

    def fit(self, training: TrainingRows) -> Stage:
        return Stage.along(self, training.axis)

    def transform(self, X: Floats, stage: Stage) -> Floats:
        return _detrended(X, _polynomials(stage, X.shape[1], self.order))

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        return variants.filtered(self.stage_for(training).transform)


class Emsc(Step):
    """Extended multiplicative signal correction: MSC with a polynomial in place of the offset."""

    # Martens and Stark 1991, Journal of Pharmaceutical and Biomedical Analysis 9:625.
    scope: ClassVar[Scope] = "several_rows"
    spectral = True
    passes = 3

    step: Literal["emsc"] = Field(description="The step's name.")
    order: int = Field(default=2, ge=0, le=6, description=_ORDER)

    @property
    def fewest_features(self) -> int:
        return self.order + 3

    def fit(self, training: TrainingRows) -> Stage:
        reference = column_means(training.X, training.weights[None])[0]
        return replace(Stage.along(self, training.axis), reference=reference)

    def transform(self, X: Floats, stage: Stage) -> Floats:
        """Fit each row as slope * reference + polynomial, and take out both terms.

        Detrending both sides first gives the slope of that joint fit (Frisch and Waugh).
        """
        reference = stage.reference
        assert reference is not None
        polynomials = _polynomials(stage, X.shape[1], self.order)
        seen = np.where(np.isnan(X), np.nan, reference) if has_nan(X) else reference[None]
        bands, reference_bands = _detrended(X, polynomials), _detrended(seen, polynomials)
        shared, corrected = mean_products(bands, reference_bands), bands
        corrected *= (mean_products(reference_bands, reference_bands) / shared)[:, None]
        corrected += seen - reference_bands
        # Where either side is only a polynomial, the slope is a ratio of rounding errors.
        sizes = np.sqrt(mean_products(X, X)) * np.abs(reference).mean()
        corrected[~(np.abs(shared) > 1e-14 * sizes)] = np.inf
        return corrected

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        X = variants.matrices.X
        if not variants.matrices.alike or variants.kept is not None or training.has_covariates:
            return None
        bands = Detrend(step="detrend", order=self.order).stage_for(training).transform(X)
        slopes = slopes_on(column_means(bands, variants.weights), bands, X)
        matrices = FoldMatrices(bands, factors=1 / slopes)
        return replace(variants, matrices=matrices, exact=False)

    def level_after(self, level: Level, X: Floats) -> Level:
        return level  # rows come out on the scale of their mean

    def refusal(self, sample: str, feature: str) -> str:
        return (
            f"The `emsc` step cannot take {sample}, which shares no bands with the mean spectrum. "
            "Correct it, name it in `exclude_samples`, or lower the step's `order`."
        )


class RemoveBaseline(Step):
    """Subtract a smooth baseline from under the peaks of a Raman or infrared spectrum."""

    # Asymmetric least squares (Eilers 2003, Analytical Chemistry 75:3631). Unlike its adaptive
    # variants it has one solution, which does not jump with the spectrum's level of noise.
    scope: ClassVar[Scope] = "one_row"
    spectral = True
    passes = 50

    step: Literal["remove_baseline"] = Field(description="The step's name.")
    stiffness: float = Field(
        default=0.02,
        ge=0.001,
        le=0.1,
        description="The share of the axis over which the baseline stays nearly straight.",
    )
    asymmetry: float = Field(
        default=0.01,
        ge=0.001,
        le=0.999,
        description="The weight of points above the baseline; 0.99 suits peaks that point down.",
    )

    @property
    def fewest_features(self) -> int:
        return 4

    def fit(self, training: TrainingRows) -> Stage:
        return Stage.along(self, training.axis)

    def transform(self, X: Floats, stage: Stage) -> Floats:
        stretches = stage.stretches(X.shape[1])
        length = max(1.0, sum(x[-1] - x[0] for _, x in stretches))
        n_steps = min(X.shape[1] - len(stretches), _MOST_BASELINE_STEPS)
        penalty = (self.stiffness * n_steps) ** 4
        result = X.copy()
        for part, x in stretches:
            grid = np.linspace(x[0], x[-1], round(n_steps * (x[-1] - x[0]) / length) + 1)
            self._subtract(result[:, part], x, grid, penalty)
        return result

    def _subtract(self, X: Floats, positions: Floats, grid: Floats, penalty: float) -> None:
        """Correct one stretch in place. The fit on an even `grid` bridges gaps and uneven steps."""
        fitter = library_with_loops("pybaselines").Baseline(check_finite=False)
        for row in X:
            if not (present := ~np.isnan(row)).any():
                continue
            # Starting from 0 keeps a large offset from costing digits.
            row -= row[present].min()
            if len(grid) > 3:
                on_grid = np.interp(grid, positions[present], row[present])
                baseline, _ = fitter.asls(on_grid, lam=penalty, p=self.asymmetry)
                row -= np.interp(positions, grid, baseline)


def _polynomials(stage: Stage, width: int, order: int) -> Floats:
    """width x (order + 1): orthonormal polynomials over the whole axis, across any cuts."""
    x = np.arange(float(width)) if stage.positions is None else stage.positions
    return _orthonormal(x.tobytes(), order)


@lru_cache(maxsize=16)
def _orthonormal(positions: bytes, order: int) -> Floats:
    x = np.frombuffer(positions)
    return np.linalg.qr(legvander(2 * (x - x.min()) / (np.ptp(x) or 1) - 1, order)).Q


def _detrended(X: Floats, polynomials: Floats) -> Floats:
    """Each row less its least-squares fit, which uses only the values that the row has."""
    coefficients = X @ polynomials
    for row in np.flatnonzero(np.isnan(coefficients[:, 0])):
        present = ~np.isnan(X[row])
        coefficients[row] = np.linalg.lstsq(polynomials[present], X[row, present])[0]
    fitted = coefficients @ polynomials.T
    return np.subtract(X, fitted, out=fitted)
