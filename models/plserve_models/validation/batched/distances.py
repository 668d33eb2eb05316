"""Held-out scores, T2 and Q, from products that a recurrence has made already."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.compiled import compiled
from plserve_models.validation.batched.views import FoldView
from plserve_models.validation.subspace import Distances


@dataclass(frozen=True)
class HeldOutRows:
    """The rows that one view holds out, in each fold's own components."""

    rows: Integers
    folds: Integers
    """For each row, its fold within the view."""
    dof: Floats
    """F."""
    scores: Floats
    """A x rows, where training scores have unit length."""
    pulls: Floats
    """A x rows: times `scores`, what each component takes off Q."""
    norms: Floats
    """rows: Q with no component."""

    @classmethod
    def of(cls, view: FoldView, scores: Floats, duals: Floats, images: Floats) -> Self:
        """Take F x 1 x A x L orthonormal scores t, their duals, and their images under the kernel.

        With loadings P, Q = |z|² - 2 t·P'z + t'P'Pt. The images hold P'z, and give P'P.
        """
        overlaps = duals @ images.swapaxes(-1, -2)
        overlaps *= np.tri(overlaps.shape[-1]) - np.eye(overlaps.shape[-1]) / 2
        halves = overlaps @ scores
        np.subtract(images, halves, out=halves)
        norms = np.empty(len(view.rows))
        held = view.held_out(np.concatenate([scores, halves], axis=1), norms)
        held[1] *= 2
        return cls(view.rows, view.row_folds, view.dof, held[0], held[1], norms)

    def write(self, into: Distances, repeat: int, count: int, factors: Floats) -> None:
        """Fill in the rows for `count` components. F x A `factors` size and sign the scores."""
        scores, factors = np.ascontiguousarray(self.scores), np.ascontiguousarray(factors)
        _place(scores, factors, self.folds, self.rows, into.scores[repeat])
        used = scores[:count]
        into.t2[repeat, self.rows] = self.dof[self.folds] * np.einsum("ar,ar->r", used, used)
        explained = np.einsum("ar,ar->r", used, self.pulls[:count])
        into.q[repeat, self.rows] = np.maximum(self.norms - explained, 0)


@compiled
def _place(scores: Floats, factors: Floats, folds: Integers, rows: Integers, into: Floats) -> None:
    for i, row in enumerate(rows):
        for a in range(into.shape[1]):
            into[row, a] = scores[a, i] * factors[folds[i], a]


def blank_distances(repeats: int, n: int, shown: int) -> Distances:
    return Distances(np.empty((repeats, n, shown)), np.empty((repeats, n)), np.empty((repeats, n)))
