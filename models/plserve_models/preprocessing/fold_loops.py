"""The compiled loops of `FoldMatrices`, whose methods of like names describe them.

Those that take `first` work on the slab of columns that begins there.
"""

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.compiled import compiled

LooseFills = tuple[Integers, Integers, Floats, Floats]
LooseMatrices = tuple[Floats, Integers, LooseFills, Floats, Floats, Floats]
"""The arrays of `Fills` and of `FoldMatrices`, as compiled loops can take them."""


@compiled
def add_filled_sums(fills: LooseFills, vectors: Floats, first: int, sums: Floats) -> None:
    rows, columns, shares, values = fills
    folds, count, width = sums.shape
    by_column = _across_gaps(
        vectors.reshape(folds * count, -1), rows, columns - first, shares, width
    )
    for f in range(folds):
        for k in range(count):
            for j in range(width):
                sums[f, k, j] += by_column[j, f * count + k] * values[f, first + j]


@compiled
def add_filled_scores(fills: LooseFills, weights: Floats, first: int, scores: Floats) -> None:
    rows, columns, shares, values = fills
    folds, count, n = scores.shape
    filled = np.empty((folds * count, weights.shape[2]))
    for f in range(folds):
        own = values[f, first:]
        for k in range(count):
            for j in range(weights.shape[2]):
                filled[f * count + k, j] = weights[f, k, j] * own[j]
    by_row = _across_gaps(filled, columns - first, rows, shares, n)
    for f in range(folds):
        for k in range(count):
            for i in range(n):
                scores[f, k, i] += by_row[i, f * count + k]


@compiled
def _across_gaps(
    vectors: Floats, sources: Integers, targets: Integers, shares: Floats, length: int
) -> Floats:
    """length x V: the product of V `vectors` with a sparse matrix, without entries out of range."""
    # With the vectors side by side, each gap serves all of them in one quick loop.
    count, width = vectors.shape
    turned, result = np.empty((width, count)), np.zeros((length, count))
    for place in range(width):
        for v in range(count):
            turned[place, v] = vectors[v, place]
    for gap in range(len(shares)):
        source, target, share = sources[gap], targets[gap], shares[gap]
        if 0 <= source < width and 0 <= target < length:
            into, added = result[target], turned[source]
            for v in range(count):
                into[v] += share * added[v]
    return result


@compiled
def _write_row(parts: LooseMatrices, fold: int, i: int, first: int, row: Floats) -> None:
    """Write row i of a fold's matrix, from column `first` on, into `row`."""
    X, starts, fills, factors, amounts, directions = parts
    _, columns, shares, values = fills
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
