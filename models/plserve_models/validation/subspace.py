"""PLS or principal components of the scaled data, and the distances that they define.

Hotelling's T2 is the distance from the centre within the components. Q, the squared prediction
error of Jackson and Mudholkar (1979), is the squared distance from them.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from plserve_models.numerics.arrays import Axes, Floats, largest_entry_signs
from plserve_models.numerics.threads import over_rows
from plserve_models.preprocessing.scaling import Scaled

SHOWN_COMPONENTS = 3
"""Components kept for plots, even where a model uses fewer."""


@dataclass(frozen=True)
class Distances:
    """The scores, T2 and Q of n samples. Held-out ones have a leading axis of repeats."""

    scores: Floats
    """n x A."""
    t2: Floats
    q: Floats


@dataclass(frozen=True, kw_only=True)
class Subspace:
    """A components: the scores are T = (Z - `center`) R', and T P reconstructs Z - `center`.

    R is `rotations` and P is `loadings`, both A x p. They are equal for principal components.
    """

    center: Annotated[Floats | None, Axes("p", optional=True)] = None
    """None where scaled X is centred already."""
    rotations: Annotated[Floats, Axes("A p")]
    loadings: Annotated[Floats, Axes("A p")]
    score_variance: Annotated[Floats, Axes("A")]
    explained: Annotated[Floats, Axes("A")]
    """The fraction of the variance of scaled X per component."""

    def __post_init__(self) -> None:
        if not (self.score_variance > 0).all():
            raise ValueError("`score_variance` must be above 0")

    def __len__(self) -> int:
        return len(self.rotations)

    @property
    def leaves_residual(self) -> bool:
        return bool(self.explained.sum() < 1 - 1e-11)

    def first(self, count: int) -> Self:
        return replace(
            self,
            rotations=self.rotations[:count],
            loadings=self.loadings[:count],
            score_variance=self.score_variance[:count],
            explained=self.explained[:count],
        )

    def scores(self, Z: Floats) -> Floats:
        parts = over_rows(lambda rows: self._centred(Z[rows]) @ self.rotations.T, Z)
        return np.concatenate(parts)

    def distances(self, Z: Floats) -> Distances:
        scores, t2, q = np.empty((len(Z), len(self))), np.empty(len(Z)), np.empty(len(Z))

        def place(rows: slice) -> None:
            centred = self._centred(Z[rows])
            own = np.matmul(centred, self.rotations.T, out=scores[rows])
            np.vecdot(own, own / self.score_variance, out=t2[rows])
            residual = own @ self.loadings
            residual -= centred
            np.vecdot(residual, residual, out=q[rows])

        over_rows(place, Z)
        return Distances(scores, t2, q)

    def residuals(self, Z: Floats) -> Floats:
        """The n x p X residuals. The squares in a row sum to its Q."""
        centred = self._centred(Z)
        explained = centred @ self.rotations.T @ self.loadings
        return np.subtract(centred, explained, out=explained)

    def _centred(self, Z: Floats) -> Floats:
        return Z if self.center is None else Z - self.center


def principal_components(data: Scaled, count: int, *, centred: bool = True) -> Subspace:
    """The first `count` principal components, or as many as the rank allows."""
    center = None
    if not centred:
        center = data.weights @ data.Z / data.weights.sum()
        data = Scaled(data.Z - center, data.weights)
    values, vectors = _leading_eigenpairs(data.cross_product, count)
    real = values > 1e-13 * values[0]
    values, vectors = values[real], vectors[:, real]
    if not data.tall:
        vectors = ((vectors.T * np.sqrt(data.weights)) @ data.Z).T / np.sqrt(values)
    loadings = np.ascontiguousarray((vectors * largest_entry_signs(vectors)).T)
    return Subspace(
        center=center,
        rotations=loadings,
        loadings=loadings,
        score_variance=values / data.dof,
        explained=values / np.trace(data.cross_product),
    )


def _leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    if len(matrix) <= max(300, 20 * count):
        values, vectors = np.linalg.eigh(matrix)
    else:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).standard_normal(len(matrix))
        size = np.trace(matrix)  # ARPACK's tolerance has an absolute floor
        values, vectors = eigsh(matrix / size, count, which="LA", v0=start, tol=1e-11)
        values *= size
    order = np.argsort(values)[::-1][:count]
    return values[order], vectors[:, order]
