"""Products with the Gram matrices of several candidates, on which screening spends most time."""

from collections.abc import Callable

import numpy as np

from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.compiled import compiled

Product = Callable[[Floats], Floats]
"""Multiplies C x k x n vectors by the n x n Gram matrices of C candidates."""

_Five = tuple[float, float, float, float, float]


def through_features(Z: Floats, masks: Floats, vectors: Floats) -> Floats:
    """A `Product` for the regions of Z that the C x p `masks` mark with 1."""
    n, p = Z.shape
    weights = (vectors.reshape(-1, n) @ Z).reshape(len(masks), -1, p) * masks[:, None]
    return np.asarray(weights.reshape(-1, p) @ Z.T).reshape(vectors.shape)


@compiled
def through_grams(grams: Floats, vectors: Floats) -> Floats:
    """`vectors @ grams.swapaxes(1, 2)`: C x k x n from C x n x n `grams` and C x k x n `vectors`.

    k is the number of folds times the responses, usually 5 or 10, which is too few for BLAS to be
    quick. The loop is unrolled to multiply 4 rows of a Gram matrix by 5 vectors at once, so that
    the 20 sums stay in registers and each number that is loaded serves 4 or 5 of them. Training
    on 500 x 700 takes a fifth more processor time with a plain loop, and two fifths more with BLAS.
    Where n or k is no multiple of 4 or 5, the last block repeats the last row or vector.
    """
    candidates, count, n = vectors.shape
    products = np.empty(vectors.shape)
    for c in range(candidates):
        gram, x = grams[c], vectors[c]
        for r0 in range(0, n, 4):
            r1, r2, r3 = min(r0 + 1, n - 1), min(r0 + 2, n - 1), min(r0 + 3, n - 1)
            for v0 in range(0, count, 5):
                v1, v2 = min(v0 + 1, count - 1), min(v0 + 2, count - 1)
                v3, v4 = min(v0 + 3, count - 1), min(v0 + 4, count - 1)
                s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0, 0.0)
                for i in range(n):
                    entries = x[v0, i], x[v1, i], x[v2, i], x[v3, i], x[v4, i]
                    s0, s1 = _plus(s0, gram[r0, i], entries), _plus(s1, gram[r1, i], entries)
                    s2, s3 = _plus(s2, gram[r2, i], entries), _plus(s3, gram[r3, i], entries)
                for j in range(min(5, count - v0)):
                    out = products[c, v0 + j]
                    out[r0], out[r1], out[r2], out[r3] = s0[j], s1[j], s2[j], s3[j]
    return products


@compiled
def _plus(s: _Five, a: float, x: _Five) -> _Five:
    return s[0] + a * x[0], s[1] + a * x[1], s[2] + a * x[2], s[3] + a * x[3], s[4] + a * x[4]
