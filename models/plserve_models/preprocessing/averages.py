"""Means and medians of rows and columns that pass over missing values."""

import math

import numpy as np

from plserve_models.numerics.arrays import Floats, divide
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


def column_means(X: Floats, weights: Floats) -> Floats:
    sums, masses = np.sum(over_rows(lambda rows: _present_sums(X[rows], weights[rows]), X), axis=0)
    return divide(sums, masses)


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
    """The p weighted medians of the columns, without their gaps; 0 for an empty column."""
    columns, weights = np.ascontiguousarray(X[weights > 0].T), weights[weights > 0]
    if weights.min() == weights.max():
        return np.nan_to_num(row_medians(columns))
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    below = np.cumsum(weights[order] * ~np.isnan(ordered), axis=1)
    half, rows = below[:, -1:] / 2, np.arange(len(columns))
    lower, upper = (below >= half).argmax(axis=1), (below > half).argmax(axis=1)
    return np.asarray(np.nan_to_num((ordered[rows, lower] + ordered[rows, upper]) / 2))
