"""Sums of squared held-out errors, for every component count in one pass."""

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.compiled import compiled


def add_press(
    press: Floats,
    scores: Floats,
    y_loadings: Floats,
    y_means: Floats,
    folds: Integers,
    sets: Integers,
    Y: Floats,
    weights: Floats,
) -> None:
    """Add weighted squared errors to the D x S x (A + 1) x m `press`, by draw, set and count.

    Takes D x A x rows held-out scores, F x D x A x m Y loadings, F x D x m means, each row's
    fold and set, D x m x rows responses and the rows' weights.
    """
    scores, y_loadings, y_means, Y = map(np.ascontiguousarray, (scores, y_loadings, y_means, Y))
    _add(press, scores, y_loadings, y_means, folds, sets, Y, weights)


@compiled
def _add(
    press: Floats,
    scores: Floats,
    y_loadings: Floats,
    y_means: Floats,
    folds: Integers,
    sets: Integers,
    Y: Floats,
    weights: Floats,
) -> None:
    _, draws, count, m = y_loadings.shape
    for d in range(draws):
        for j in range(m):
            for row, fold in enumerate(folds):
                error, place = Y[d, j, row] - y_means[fold, d, j], sets[row]
                weight = weights[row]
                press[d, place, 0, j] += weight * error * error
                for a in range(count):
                    error -= scores[d, a, row] * y_loadings[fold, d, a, j]
                    press[d, place, a + 1, j] += weight * error * error
