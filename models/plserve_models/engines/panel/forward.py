"""Rank features by forward selection under a ridge penalty, for B fits at once.

Each step adds the feature that most lowers the penalised squared error (greedy regularised least
squares). Without the penalty, noise soon wins. With a very large one, the ranking is that of each
feature's own correlation, and a panel fills up with features that repeat each other.
"""

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers, divide
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.scaling import origin_of

PENALTY = 0.7
"""The ridge λ, for features of variance 1. From 0.5 to 1 did equally well on clinical studies."""


class FeatureRows:
    """The p x n values of the features, measured from a robust centre of the training `rows`."""

    def __init__(self, X: Floats, rows: Integers) -> None:
        origin = origin_of(X, rows)
        self.values: Floats = np.subtract(X.T, origin[:, None], order="C")
        self._last_digits = 1e-29 * origin**2 + 1e-200

    def variances(self, means: Floats, squares: Floats, which: Integers | slice) -> Floats:
        """Variances from means and mean squares; 0 where only rounding error is left."""
        variances = squares - means**2
        variances *= variances > 1e-12 * squares + self._last_digits[which]
        return variances


def forward_selection(
    features: FeatureRows, shares: Floats, Y: Floats, size: int, work: Work
) -> Integers:
    """B x `size` feature numbers, the first choice first.

    `shares` are B x n row weights that sum to 1 and are 0 for held-out rows, and Y is B x m x n.
    This is a Cholesky factorisation of Z'ΩZ + λI with the best feature as each pivot. It keeps
    the orthogonalised features instead of the factor, so each step is one product with X.
    """
    X, (fits, m, n) = features.values, Y.shape
    means = shares @ X.T
    factors = divide(1.0, np.sqrt(features.variances(means, shares @ (X**2).T, slice(None))))
    centred = Y - Y @ shares[..., None]
    duals = divide(centred, np.sqrt(centred**2 @ shares[..., None])) * shares[:, None]
    covariances = (duals.reshape(-1, n) @ X.T).reshape(fits, m, -1) * factors[:, None]
    # Each feature's residual variance plus λ, given those selected, which are marked with -1.
    left = np.full(means.shape, 1 + PENALTY)
    each, basis = np.arange(fits), np.empty((fits, size, n))
    ranking = np.empty((fits, size), dtype=np.intp)
    products, loadings = np.zeros(means.shape), np.zeros((fits, m))
    for step in range(size):
        work.check()
        best = ranking[:, step] = _update(covariances, left, products, factors, loadings)
        if step + 1 == size:
            break
        length = np.sqrt(left[each, best])[:, None]
        z = (X[best] - means[each, best, None]) * factors[each, best, None]
        overlaps = basis[:, :step] @ (z * shares)[..., None]
        basis[:, step] = (z - (overlaps.swapaxes(1, 2) @ basis[:, :step])[:, 0]) / length
        loadings, left[each, best] = covariances[each, :, best] / length, -1
        np.matmul(basis[:, step] * shares, X.T, out=products)
    return ranking


@compiled
def _update(
    covariances: Floats, left: Floats, products: Floats, factors: Floats, loadings: Floats
) -> Integers:
    """Deflate by the last feature taken, in place, and return each fit's best next one."""
    fits, m, p = covariances.shape
    best, gains = np.zeros(fits, dtype=np.intp), np.empty(p)
    for b in range(fits):
        gains[:] = 0
        for k in range(m):
            loading = loadings[b, k]
            for j in range(p):
                covariances[b, k, j] -= products[b, j] * factors[b, j] * loading
                gains[j] += covariances[b, k, j] ** 2
        for j in range(p):
            left[b, j] -= (products[b, j] * factors[b, j]) ** 2
            # A feature that varies comes before a constant one, and one that is taken comes last.
            gains[j] = (gains[j] + 1e-300 * (factors[b, j] > 0) + 1e-305) / left[b, j]
        highest = 0.0
        for j in range(p):
            if gains[j] > highest:
                # Of features that differ only by rounding, the first wins.
                highest, best[b] = gains[j] * (1 + 1e-10), j
    return best
