"""Means and medians of rows and columns that pass over missing values."""

import math

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers, divide
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import over_rows


def has_nan(X: Floats) -> bool:
    return math.isnan(np.vdot(X, X))


def row_means(X: Floats) -> Floats:
    means = X.sum(axis=1) / X.shape[1]
    if (incomplete := np.isnan(means)).any():
        rows = X[incomplete]
        means[incomplete] = np.nansum(rows, axis=1) / (~np.isnan(rows)).sum(axis=1)
    return np.asarray(means)


def mean_products(A: Floats, B: Floats) -> Floats:
    """The row means of A times B, in one pass where no value is missing."""
    means = np.vecdot(A, B) / A.shape[1]
    return row_means(A * B) if np.isnan(means).any() else np.asarray(means)


def row_medians(X: Floats) -> Floats:
    """Each row's median, without its gaps. Sorting is many times quicker than `nanmedian`."""
    ordered, count = np.sort(X, axis=1), (~np.isnan(X)).sum(axis=1)
    rows = np.arange(len(X))
    return np.asarray((ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2)


def median_quotients(X: Floats, divisors: Floats) -> Floats:
    """F x n row medians of X over each of F x p `divisors`. All values are positive or NaN."""
    gaps = np.isnan(divisors)
    if len(divisors) < 20 or divisors.size < 10_000 or (gaps != gaps[0]).any():
        return np.array([row_medians(X / divisor) for divisor in divisors])
    # Many folds have similar divisors, so most quotients are on one side of the median in them all.
    medians, by_column = np.full((len(divisors), len(X)), np.nan), divisors.T.copy()
    least, most = divisors.min(axis=0), divisors.max(axis=0)
    for i, row in enumerate(X):
        low, high = row / most, row / least
        if count := np.count_nonzero(~np.isnan(low)):
            middle = np.array([(count - 1) // 2, count // 2])
            under = high < np.sort(low)[middle[0]]
            near = np.flatnonzero(~under & (low <= np.sort(high)[middle[1]]))
            quotients = np.sort(row[near] / by_column[near].T, axis=1)
            medians[:, i] = quotients[:, middle - np.count_nonzero(under)].sum(axis=1) / 2
    return medians


def column_means(X: Floats, weights: Floats) -> Floats:
    """F x p means, without the gaps, for each of F x n `weights`; 0 for an empty column."""
    if len(weights) == 1:  # This takes no copy of X.
        parts = over_rows(lambda rows: _present_sums(X[rows], weights[0, rows]), X)
        return divide(*np.sum(parts, axis=0))[None]
    if not has_nan(X):
        return np.asarray(weights @ X / weights.sum(axis=1, keepdims=True))
    present = ~np.isnan(X)
    return divide(weights @ np.where(present, X, 0.0), weights @ present.astype(np.float64))


@compiled
def _present_sums(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted sum, and the weight of its values that are not missing."""
    sums, masses = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for i, weight in enumerate(weights):
        for j in range(len(sums)):
            present = not np.isnan(X[i, j])
            sums[j] += weight * X[i, j] if present else 0.0
            masses[j] += weight if present else 0.0
    return sums, masses


def column_medians(X: Floats, weights: Floats) -> Floats:
    """F x p medians, without the gaps, for each of F x n `weights`; 0 for an empty column."""
    if len(weights) == 1 and np.ptp(weights[weights > 0]) == 0:
        return np.nan_to_num(row_medians(np.ascontiguousarray(X[weights[0] > 0].T)))[None]
    lower, upper = _quantiles(X, weights, 0.5)
    return np.asarray((lower + upper) / 2)


def column_minima(X: Floats, weights: Floats) -> Floats:
    """F x p: the least value among the rows that each of F x n `weights` does not set to 0."""
    if len(weights) == 1:
        return np.asarray(np.fmin.reduce(X[weights[0] > 0])[None])
    return _quantiles(X, weights, 0.0)[1]


def _quantiles(X: Floats, weights: Floats, share: float) -> tuple[Floats, Floats]:
    """The F x p first values at which the weight so far reaches, and passes, `share` of it all."""
    columns = np.ascontiguousarray(X.T)
    missing = np.isnan(columns)
    # NumPy's quick sort takes no NaN.
    order = np.argsort(np.where(missing, np.inf, columns), axis=1)
    limits = share * (~missing @ weights.T)
    lengths, by_row = len(X) - missing.sum(axis=1), np.ascontiguousarray(weights.T)
    # Sums that differ only by rounding are a tie.
    places = _places(order, lengths, by_row, limits * (1 - 1e-12), limits * (1 + 1e-12))
    rows = np.take_along_axis(order[None], np.minimum(places, len(X) - 1), axis=2)
    lower, upper = np.nan_to_num(np.take_along_axis(columns[None], rows, axis=2))
    return lower.T, upper.T


@compiled
def _places(
    order: Integers, lengths: Integers, weights: Floats, lower: Floats, upper: Floats
) -> Integers:
    """2 x p x F: how many rows of `order` go by before n x F `weights` reach or pass a limit."""
    p, folds = lower.shape
    places, so_far = np.zeros((2, p, folds), dtype=np.intp), np.empty(folds)
    for j in range(p):
        so_far[:] = 0.0
        reach, exceed, low, high = places[0, j], places[1, j], lower[j], upper[j]
        for row in order[j, : lengths[j]]:
            for f in range(folds):
                so_far[f] += weights[row, f]
                reach[f] += so_far[f] < low[f]
                exceed[f] += so_far[f] <= high[f]
    return places
