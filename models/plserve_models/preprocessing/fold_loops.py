"""The compiled loops of `FoldMatrices`, whose methods of like names describe them.

Those that take `first` work on the slab of columns that begins there.
"""

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.compiled import compiled

LooseFills = tuple[Integers, Integers, Floats, Floats]
"""`Fills` as a compressed sparse matrix: each line's start, the gaps' places and shares, values."""
LooseMatrices = tuple[Floats, LooseFills, Floats, Floats, Floats]


# The next two lay the vectors of all folds side by side, so that one quick loop serves a gap.


@compiled
def add_filled_sums(gaps: LooseFills, vectors: Floats, first: int, sums: Floats) -> None:
    starts, rows, shares, values = gaps
    folds, count, width = sums.shape
    by_row, own = vectors.reshape(folds * count, -1).T.copy(), np.empty(folds * count)
    for j in range(width):
        start, stop = starts[first + j], starts[first + j + 1]
        if start < stop:
            own[:] = 0.0
            for gap in range(start, stop):
                row, share = rows[gap], shares[gap]
                for v in range(len(own)):
                    own[v] += share * by_row[row, v]
            for k in range(count):
                for f in range(folds):
                    sums[f, k, j] += own[f * count + k] * values[f, first + j]


@compiled
def add_filled_scores(gaps: LooseFills, weights: Floats, first: int, scores: Floats) -> None:
    starts, rows, shares, values = gaps
    folds, count, n = scores.shape
    by_row, own = np.zeros((n, folds * count)), np.empty(folds * count)
    for j in range(weights.shape[2]):
        start, stop = starts[first + j], starts[first + j + 1]
        if start < stop:
            for k in range(count):
                for f in range(folds):
                    own[f * count + k] = weights[f, k, j] * values[f, first + j]
            for gap in range(start, stop):
                row, share = rows[gap], shares[gap]
                for v in range(len(own)):
                    by_row[row, v] += share * own[v]
    for f in range(folds):
        for k in range(count):
            for i in range(n):
                scores[f, k, i] += by_row[i, f * count + k]


@compiled
def _write_row(parts: LooseMatrices, fold: int, i: int, first: int, row: Floats) -> None:
    """Write row i of a fold's matrix, from column `first` on, into `row`."""
    X, fills, factors, amounts, directions = parts
    starts, columns, shares, values = fills
    shared, factor = X[i, first:], factors[fold, i]
    for j in range(len(row)):
        row[j] = factor * shared[j]
    for gap in range(starts[i], starts[i + 1]):
        j = columns[gap] - first
        if 0 <= j < len(row):
            row[j] += factor * shares[gap] * values[fold, first + j]
    for k in range(len(directions)):
        amount, direction = amounts[fold, k, i], directions[k, first:]
        if amount:
            for j in range(len(row)):
                row[j] += amount * direction[j]


@compiled
def add_moments(
    parts: LooseMatrices,
    weights: Floats,
    first: int,
    last: int,
    cached_rows: int,
    sums: Floats,
    squares: Floats,
) -> None:
    folds, n = weights.shape
    row = np.empty(last - first)
    for start in range(0, n, cached_rows):
        for fold in range(folds):
            own_sums, own_squares = sums[fold, first:], squares[fold, first:]
            for i in range(start, min(start + cached_rows, n)):
                weight = weights[fold, i]
                if weight > 0:
                    _write_row(parts, fold, i, first, row)
                    for j in range(len(row)):
                        own_sums[j] += weight * row[j]
                        own_squares[j] += weight * row[j] * row[j]


@compiled
def squared_norms(
    parts: LooseMatrices, rows: Integers, folds: Integers, means: Floats, precisions: Floats
) -> Floats:
    norms, row = np.empty(len(rows)), np.empty(means.shape[1])
    for i, fold in enumerate(folds):
        _write_row(parts, fold, rows[i], 0, row)
        norm = 0.0
        for j in range(len(row)):
            norm += (row[j] - means[fold, j]) ** 2 * precisions[fold, j]
        norms[i] = norm
    return norms
