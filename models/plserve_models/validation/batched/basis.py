"""Gram-Schmidt orthogonalisation of score vectors, for F folds by D draws at once."""

import numpy as np

from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.numerics.compiled import compiled
from plserve_models.validation.batched.spaces import Space

_ROUNDING = 1e-20
"""A squared length below this share of what was subtracted from the vector is rounding error."""


class Basis:
    """An orthonormal basis that grows by one vector at a time, and its QR factor.

    `vectors` and `duals` are F x D x A x L. A fold whose rank is used up is no longer `alive`, and
    gets zeros.
    """

    last: Floats
    """F x D x L: the newest vectors, as one unbroken array."""
    last_dual: Floats

    def __init__(self, batch: tuple[int, ...], count: int, length: int) -> None:
        self.vectors, self.duals = np.empty((2, *batch, count, length))
        self.triangle = np.zeros((*batch, count, count))
        """F x D x A x A, lower triangular: the vectors given are `triangle` times `vectors`."""
        self.alive = np.ones(batch, dtype=np.bool_)
        self.count = 0

    def extend(self, space: Space, scores: Floats) -> None:
        """Orthonormalise F x D x L `scores`, which are overwritten, and add them."""
        self.orthogonalise(scores)
        self.append(scores, space.dual(scores), space.noise(scores))

    def orthogonalise(self, vectors: Floats) -> None:
        """Subtract from F x D x L `vectors`, in place, their projection on the basis."""
        _orthogonalise(vectors, self.vectors, self.duals, self.triangle, self.count)

    def append(self, vectors: Floats, duals: Floats, noise: Floats) -> None:
        """Scale orthogonalised vectors to unit length, in place, and add them.

        One whose squared length is below its `noise` (F x D, or F x 1) becomes 0.
        """
        _append(
            vectors, duals, noise, self.vectors, self.duals, self.triangle, self.alive, self.count
        )
        self.last, self.last_dual = vectors, duals
        self.count += 1


@compiled
def _orthogonalise(
    vectors: Floats, basis: Floats, duals: Floats, triangle: Floats, count: int
) -> None:
    folds, draws, length = vectors.shape
    overlaps = np.empty(count)
    for f in range(folds):
        for d in range(draws):
            # Classical Gram-Schmidt must run twice, unless a sweep removes next to nothing (Daniel,
            # Gragg, Kaufman and Stewart 1976). With one response, a score overlaps only the one
            # before it, so a short sweep over that one comes first.
            negligible = 0.0
            for sweep in range(3):
                first, removed = max(count - 1, 0) if sweep == 0 else 0, 0.0
                # All overlaps first, so that no sum waits for the subtraction before it.
                for a in range(first, count):
                    overlap = 0.0
                    for i in range(length):
                        overlap += duals[f, d, a, i] * vectors[f, d, i]
                    overlaps[a] = overlap
                for a in range(first, count):
                    overlap = overlaps[a]
                    removed += overlap * overlap
                    for i in range(length):
                        vectors[f, d, i] -= overlap * basis[f, d, a, i]
                    triangle[f, d, count, a] += overlap
                if sweep and removed <= negligible:
                    break
                negligible += _ROUNDING * removed


@compiled
def _append(
    vectors: Floats,
    duals: Floats,
    noise: Floats,
    basis: Floats,
    basis_duals: Floats,
    triangle: Floats,
    alive: Booleans,
    place: int,
) -> None:
    folds, draws, length = vectors.shape
    for f in range(folds):
        for d in range(draws):
            square, floor = 0.0, noise[f, min(d, noise.shape[1] - 1)]
            for i in range(length):
                square += vectors[f, d, i] * duals[f, d, i]
            for a in range(place):
                floor += _ROUNDING * triangle[f, d, place, a] ** 2
            alive[f, d] &= square > floor
            triangle[f, d, place, place] = np.sqrt(square) if alive[f, d] else 0.0
            factor = 1 / np.sqrt(square) if alive[f, d] else 0.0
            for i in range(length):
                basis[f, d, place, i] = vectors[f, d, i] = factor * vectors[f, d, i]
            for i in range(length):
                basis_duals[f, d, place, i] = duals[f, d, i] = factor * duals[f, d, i]
