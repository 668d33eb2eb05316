"""NIPALS (Wold, Sjöström and Eriksson 2001) and SIMPLS (de Jong 1993), for F folds by D draws.

Both take the weight vector w from the leading left singular vector of S = Z'ΩE, and make the score
Zw orthogonal to earlier scores. Only the responses E are deflated (Dayal and MacGregor 1997): by
NIPALS against the scores, by SIMPLS so that S becomes orthogonal to the loadings. Since S'S =
dual(E) · kernel(E), neither needs a vector of length p, unless the weights are to be sparse.
`validation.batched.spaces` defines duals and images.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plserve_models.numerics.arrays import Floats, divide
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.work import Work
from plserve_models.validation.batched.basis import Basis
from plserve_models.validation.batched.spaces import FeatureSpace, Space

_EXHAUSTED = 1e-28
"""The ratio |S|² / |Z|² at which only rounding error is left, for unit responses."""
_CANCELLED = 1e-6
"""Images are computed afresh once deflation has shrunk |S|² to this share."""


@dataclass(frozen=True)
class Extraction:
    """A components for each of F folds by D draws. Those past a fold's rank are zero."""

    scores: Basis
    """The unit scores T. With the weights W by row, (ZW')' = `scores.triangle` times T."""
    y_loadings: Floats
    """F x D x A x m."""
    weight_lengths: Floats
    """F x D x A."""
    sources: Floats | None
    """F x D x A x L duals whose `to_features` are the weights; if sparse, the weights."""
    images: Floats | None
    """F x D x A x L images of T, from which held-out Q is computed."""

    @property
    def score_lengths(self) -> Floats:
        """F x D x A: the length of each score for a weight vector of unit length."""
        return divide(np.diagonal(self.scores.triangle, axis1=-2, axis2=-1), self.weight_lengths)


def invert_triangle(triangle: Floats) -> Floats:
    """Invert ... x A x A lower triangles. The inverse times the weights W is the rotations R."""
    lengths = np.diagonal(triangle, axis1=-2, axis2=-1)[..., None]
    # The weights shrink by many digits, so the diagonal is scaled to 1 for accuracy.
    unit = np.tril(divide(triangle, lengths), -1) + np.eye(lengths.shape[-2])
    return divide(np.tril(np.linalg.inv(unit)), lengths.swapaxes(-1, -2))


def extract(
    space: Space,
    responses: Floats,
    count: int,
    work: Work,
    *,
    simpls: bool = False,
    keep: int | None = None,
    details: bool = True,
) -> Extraction:
    """Extract `count` components from the F x D x m x L duals of responses of about unit length.

    Without `details`, only what predictions need is kept.
    """
    *batch, m, length = responses.shape
    scores = Basis(tuple(batch), count, length)
    residual = _Residual(space, responses.copy(), space.kernel(responses))
    deflate = _simpls(residual, count) if simpls and m > 1 else residual.deflate_by_score
    y_loadings, strengths = np.empty((*batch, count, m)), np.empty((*batch, count))
    exhausted, sources, images = _EXHAUSTED * space.sizes[:, None], [], []

    for a in range(count):
        work.check(a / count)
        source, score, strengths[..., a] = residual.leading()
        scores.alive &= strengths[..., a] > exhausted
        if keep is not None:
            assert isinstance(space, FeatureSpace)
            source = _soft_threshold(space.to_features(source), keep, strengths[..., a])
            score = space.from_features(source)
        scores.extend(space, score)
        explained = responses if simpls and m > 1 else residual.duals
        y_loadings[..., a, :] = loadings = np.vecdot(explained, scores.last[..., None, :])
        if details:
            sources.append(source.copy())
            images.append(deflate(scores.last_dual, loadings)())
        elif a + 1 < count:
            deflate(scores.last_dual, loadings)

    stacked = [np.stack(part, axis=-2) if details else None for part in (sources, images)]
    return Extraction(scores, y_loadings, np.sqrt(np.abs(strengths)), *stacked)


_Deflation = Callable[[Floats, Floats], Callable[[], Floats]]
"""Deflates by a score's dual and Y loadings. Returns a function for that score's image."""


class _Residual:
    """The deflated responses E, as their duals and their images under the kernel."""

    def __init__(self, space: Space, duals: Floats, images: Floats) -> None:
        self.space, self.duals, self.images = space, duals, images
        self._several = duals.shape[-2] > 1
        self._fresh_size = self._size() if self._several else None

    def leading(self) -> tuple[Floats, Floats, Floats]:
        """For the leading singular vector w of S: the dual that gives w, the score Zw, and |w|²."""
        if not self._several:
            source, score = self.duals[..., 0, :], self.images[..., 0, :]
            return source, score.copy(), np.vecdot(source, score)
        values, vectors = np.linalg.eigh(self.duals @ self.images.swapaxes(-1, -2))
        mix = np.ascontiguousarray(vectors[..., None, :, -1])
        return (mix @ self.duals)[..., 0, :], (mix @ self.images)[..., 0, :], values[..., -1]

    def deflate_by_score(self, dual: Floats, loadings: Floats) -> Callable[[], Floats]:
        """NIPALS deflation: E -= t q'."""
        if self._several:
            image = self.space.kernel(dual)
            self.subtract(loadings, dual, image)
            return lambda: image
        # With one response, recompute E's image. The score's image is (old - new) / q.
        _subtract_outer(self.duals, loadings, dual)
        before, after = self.images, self.space.kernel(self.duals)
        self.images = after
        return lambda: _difference_per_unit(before, after, loadings)

    def subtract(self, amounts: Floats, dual: Floats, image: Floats) -> None:
        """Subtract a vector, times F x D x m `amounts`, from the duals and images of E."""
        _subtract_outer(self.duals, amounts, dual)
        _subtract_outer(self.images, amounts, image)
        assert self._fresh_size is not None
        if (self._size() < _CANCELLED * self._fresh_size).any():
            self.images = self.space.kernel(self.duals)
            self._fresh_size = self._size()

    def _size(self) -> Floats:
        return np.asarray(np.abs(np.vecdot(self.duals, self.images).sum(axis=-1)))


def _simpls(residual: _Residual, count: int) -> _Deflation:
    """SIMPLS deflation, against an orthonormal basis of the loadings, which is stored as duals."""
    basis = Basis(residual.duals.shape[:2], count, residual.duals.shape[-1])

    def deflate(dual: Floats, _y_loadings: Floats) -> Callable[[], Floats]:
        dual = dual.copy()
        basis.orthogonalise(dual)
        basis.append(dual, residual.space.kernel(dual), np.zeros(dual.shape[:2]))
        coordinates = basis.triangle[:, :, basis.count - 1, None, : basis.count]
        amounts = np.vecdot(residual.duals, basis.last_dual[..., None, :])
        residual.subtract(amounts, basis.last, basis.last_dual)
        return lambda: (coordinates @ basis.duals[:, :, : basis.count])[..., 0, :]

    return deflate


def _soft_threshold(weights: Floats, keep: int, squared_lengths: Floats) -> Floats:
    """Sparse PLS (Lê Cao et al. 2008): soft-threshold to `keep` entries, and restore the length."""
    if keep >= weights.shape[-1]:
        return weights
    magnitudes = np.abs(weights)
    magnitudes.partition(-keep - 1, axis=-1)
    # Where the largest entries tie, they all stay rather than none.
    cuts = np.minimum(magnitudes[..., -keep - 1], (1 - 1e-6) * magnitudes[..., -keep:].max(axis=-1))
    weights -= np.clip(weights, -cuts[..., None], cuts[..., None], out=magnitudes)
    weights *= np.sqrt(divide(np.abs(squared_lengths), np.vecdot(weights, weights)))[..., None]
    return weights


@compiled
def _difference_per_unit(before: Floats, after: Floats, amounts: Floats) -> Floats:
    """F x D x L: (`before` - `after`) / `amounts`, or 0 where the amount is 0."""
    folds, draws, _, length = before.shape
    difference = np.empty((folds, draws, length))
    for f in range(folds):
        for d in range(draws):
            per_unit = 1 / amounts[f, d, 0] if amounts[f, d, 0] else 0.0
            for i in range(length):
                difference[f, d, i] = (before[f, d, 0, i] - after[f, d, 0, i]) * per_unit
    return difference


@compiled
def _subtract_outer(vectors: Floats, amounts: Floats, direction: Floats) -> None:
    folds, draws, m, length = vectors.shape
    for f in range(folds):
        for d in range(draws):
            for j in range(m):
                amount = amounts[f, d, j]
                for i in range(length):
                    vectors[f, d, j, i] -= amount * direction[f, d, i]
