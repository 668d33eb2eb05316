"""The three corrections of one response, each a regression of the parent's errors.

Rows U hold a sample's p scaled features and, last, the parent's value. A correction adds
U `weights` + `offset` to that value.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve_models.model.predictor import Predictor
from plserve_models.numerics.arrays import Floats, Integers, divide
from plserve_models.options.adjustment import Method

_STRENGTHS = np.logspace(-1.5, 4, 12)
"""The prior ratios of signal variance to noise variance (1 / λ) of the ridge regressions."""
_PRIOR_OF_NONE = 1 / 40
_TEMPERATURE = 2.0
"""Tempers the likelihoods. No view is the true model, so the posterior would be overconfident."""


@dataclass(frozen=True)
class Regression:
    """What the corrections of one response are fitted to, with one row for each standard."""

    predictor: Predictor
    response: int
    U: Floats
    errors: Floats
    """What should be added to each of the parent's values."""
    steadier_errors: Floats
    """The same, but towards the mean of the reference and the primary result, if both are given."""

    def fit(self, method: Method, rows: Integers) -> tuple[Floats, float]:
        """The p + 1 weights and the offset, from some of the standards."""
        weights = np.zeros(self.U.shape[1])
        if method == "slope_bias":
            values = self.U[rows, -1] - self.U[rows, -1].mean()
            if np.ptp(values) > 1e-9 * np.abs(self.U[rows, -1]).max():
                weights[-1] = values @ self.errors[rows] / (values @ values)
        elif method == "spectral":
            weights = self._ridge(rows)
        return weights, float(self.errors[rows].mean() - self.U[rows].mean(axis=0) @ weights)

    def _ridge(self, rows: Integers) -> Floats:
        """Ridge regressions on each view and on all together, averaged by marginal likelihood.

        The mean and the noise level are integrated out (Harville 1974), so nothing is tuned.
        """
        n, (directions, kernels) = len(rows), self._views
        contrasts = np.linalg.qr(np.ones((n, 1)), mode="complete")[0][:, 1:]
        errors = contrasts.T @ self.steadier_errors[rows]
        if not errors.any():
            return np.zeros(self.U.shape[1])
        errors, size = errors / np.linalg.norm(errors), np.linalg.norm(errors)
        kernels = contrasts.T @ kernels[:, rows][:, :, rows] @ contrasts
        variances = np.trace(kernels, axis1=1, axis2=2) / (n - 1)
        mixes = np.vstack([np.eye(len(kernels)), np.full(len(kernels), 1 / len(kernels))])
        mixes = mixes * divide(
            variances > 1e-12 * np.abs(self._views[1]).max(axis=(1, 2)), variances
        )
        spectra, bases = np.linalg.eigh(np.tensordot(mixes, kernels, 1))
        along = (errors @ bases)[:, None, :]
        # Mixes x strengths x eigenvectors.
        spread = 1 + _STRENGTHS[:, None] * np.maximum(spectra, 0)[:, None, :]
        evidence = -((n - 1) * np.log((along**2 / spread).sum(2)) + np.log(spread).sum(2)) / 2
        none = np.log(_PRIOR_OF_NONE * evidence.size)
        top = max(evidence.max(), none)
        shares = np.exp((evidence - top) / _TEMPERATURE)
        shares /= shares.sum() + np.exp((none - top) / _TEMPERATURE)
        solved = ((shares * _STRENGTHS)[:, :, None] * along / spread).sum(axis=1)
        duals = np.zeros(directions.shape[:2])
        duals[:, rows] = size * mixes.T @ np.matvec(bases, solved) @ contrasts.T
        return np.tensordot(duals, directions, 2)

    @cached_property
    def _views(self) -> tuple[Floats, Floats]:
        """Three feature sets F = UM, as 3 x n x (p + 1) directions FM' and 3 x n x n kernels FF'.

        They are each component's contribution to the prediction, each feature's contribution, and
        the first differences of the X residuals, in which a new instrument shows most.
        """
        subspace, hyperplane = self.predictor.subspace, self.predictor.fit.hyperplane
        assert hyperplane is not None
        R, P, b = subspace.rotations, subspace.loadings, hyperplane.coefficients[:, self.response]
        U = self.U - self.U.mean(axis=0)
        Z = U[:, :-1]
        scores, directions = Z @ R.T, np.zeros((3, *U.shape))
        directions[0, :, :-1] = scores * (P @ b) ** 2 @ R
        directions[1, :, :-1] = Z * b**2
        steps = np.diff(Z - scores @ P, axis=1)
        if np.linalg.norm(steps) > 1e-7 * np.linalg.norm(Z):
            back = -np.diff(steps, axis=1, prepend=0, append=0)
            directions[2, :, :-1] = back - back @ P.T @ R
        # What a blend or an earlier correction adds to the PLS model counts as one more component.
        beyond = np.append(-b, 1.0)
        directions[0] += np.outer(U @ beyond, beyond)
        return directions, directions @ U.T
