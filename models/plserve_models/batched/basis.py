"""Orthonormal vectors that grow by one at a time, for F folds by D draws at once."""

import numpy as np

from plserve_models.arrays import Booleans, Floats, divide
from plserve_models.batched.spaces import Space
from plserve_models.compiled import compiled


class Basis:
    """F x D x A x L vectors and their duals. A fold that has run out of rank gets zeros."""

    def __init__(self, batch: tuple[int, ...], count: int, length: int) -> None:
        self.vectors = np.empty((*batch, count, length))
        self.duals = np.empty((*batch, count, length))
        self.count = 0

    def orthogonalise(self, vectors: Floats) -> Floats:
        """Take out, in place, what the basis already spans. Gives the F x D x count overlaps."""
        overlaps = np.zeros((*vectors.shape[:2], self.count))
        _orthogonalise(vectors, self.vectors, self.duals, overlaps)
        return overlaps

    def append(self, vectors: Floats, duals: Floats, factors: Floats) -> None:
        """Add the vectors and their duals, each times its factor."""
        _store(vectors, factors, self.vectors, self.count)
        _store(duals, factors, self.duals, self.count)
        self.count += 1

    def extend(self, space: Space, scores: Floats, alive: Booleans) -> Floats:
        """Add what is new in `scores`, and give their F x D x count coordinates in the basis.

        Clears `alive` where nothing but rounding error is new.
        """
        overlaps = self.orthogonalise(scores)
        duals = space.dual(scores)
        squares = np.vecdot(scores, duals)
        alive &= squares > space.noise(scores) + 1e-20 * np.vecdot(overlaps, overlaps)
        lengths = np.sqrt(np.where(alive, squares, 0.0))
        self.append(scores, duals, divide(1.0, lengths))
        return np.concatenate([overlaps, lengths[..., None]], axis=-1)

    @property
    def last(self) -> Floats:
        return self.vectors[:, :, self.count - 1]

    @property
    def last_dual(self) -> Floats:
        return self.duals[:, :, self.count - 1]


@compiled
def _orthogonalise(vectors: Floats, basis: Floats, duals: Floats, overlaps: Floats) -> None:
    folds, draws, count = overlaps.shape
    length = vectors.shape[2]
    for f in range(folds):
        for d in range(draws):
            # Twice, since one sweep leaves errors as large as what it cancelled.
            for _sweep in range(2):
                for a in range(count):
                    overlap = 0.0
                    for i in range(length):
                        overlap += duals[f, d, a, i] * vectors[f, d, i]
                    for i in range(length):
                        vectors[f, d, i] -= overlap * basis[f, d, a, i]
                    overlaps[f, d, a] += overlap


@compiled
def _store(vectors: Floats, factors: Floats, basis: Floats, place: int) -> None:
    for f in range(vectors.shape[0]):
        for d in range(vectors.shape[1]):
            factor = factors[f, d]
            for i in range(vectors.shape[2]):
                basis[f, d, place, i] = factor * vectors[f, d, i]
