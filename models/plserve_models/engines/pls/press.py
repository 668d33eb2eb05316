"""PRESS, the sum of squared held-out errors, for every number of components in one pass."""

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
    """Add weighted squared errors to `press`, which is D draws x S sets of rows x (A + 1) x m.

    `scores` is D x A x rows, `y_loadings` F x D x A x m, `y_means` F x D x m and `Y` D x m x rows.
    `folds`, `sets` and `weights` have an entry for each held-out row.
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
