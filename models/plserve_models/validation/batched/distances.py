"""Scores, Hotelling's T2 and Q of held-out rows, from products that the fit has made already."""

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
    """F degrees of freedom of the folds' training rows."""
    scores: Floats
    """A x rows held-out scores, on the scale that gives training scores unit length."""
    q_factors: Floats
    """A x rows. Component a lowers a row's Q by `q_factors[a]` times `scores[a]`."""
    norms: Floats
    """Each row's squared length after scaling, which is its Q with no component."""

    @classmethod
    def of(cls, view: FoldView, scores: Floats, duals: Floats, images: Floats) -> Self:
        """Project the held-out rows, given F x 1 x A x L unit scores, their duals and images.

        A row z with scores t has Q = |z|² - 2 t'P'z + t'P'Pt. The images ZP hold P'z for every row,
        and their products with the duals are P'P, so the loadings P are never formed.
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
        explained = np.einsum("ar,ar->r", used, self.q_factors[:count])
        into.q[repeat, self.rows] = np.maximum(self.norms - explained, 0)


@compiled
def _place(scores: Floats, factors: Floats, folds: Integers, rows: Integers, into: Floats) -> None:
    """Write A x rows `scores`, times their folds' `factors`, into the n x A array `into`."""
    for i, row in enumerate(rows):
        for a in range(into.shape[1]):
            into[row, a] = scores[a, i] * factors[folds[i], a]


def blank_distances(repeats: int, n: int, shown: int) -> Distances:
    return Distances(np.empty((repeats, n, shown)), np.empty((repeats, n)), np.empty((repeats, n)))
