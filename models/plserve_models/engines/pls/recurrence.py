"""NIPALS and SIMPLS, written once for every space and for F folds by D draws at a time.

Both take the weight vector w from the leading left singular vector of S = Z'ΩE, and make Zw
orthogonal to earlier scores. They differ in how they deflate the responses E: NIPALS against the
scores, SIMPLS so that S becomes orthogonal to the loadings. Since S'S = dual(E) · kernel(E),
neither needs a vector of length p, unless the weights are to be sparse.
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
"""|S|² over |Z|² when only rounding error is left, for responses of unit length."""
_CANCELLED = 1e-6
"""How far a squared length may fall by subtraction before it is computed afresh."""


@dataclass(frozen=True)
class Extraction:
    """A components for each of F folds by D draws. Those past a fold's rank are zero."""

    scores: Basis
    """T, with unit length. Z times the weights is its `triangle` times T."""
    y_loadings: Floats
    """F x D x A x m."""
    weight_lengths: Floats
    """F x D x A."""
    sources: Floats | None
    """F x D x A x L duals from which `to_features` makes the weights; if sparse, the weights."""
    images: Floats | None
    """F x D x A x L: the kernel of T."""

    @property
    def score_lengths(self) -> Floats:
        """F x D x A: the length of each score for a weight vector of unit length."""
        return divide(np.diagonal(self.scores.triangle, axis1=-2, axis2=-1), self.weight_lengths)


def invert_triangle(triangle: Floats) -> Floats:
    """Invert triangles: times the weights, the result gives the rotations that lead from Z to T."""
    lengths = np.diagonal(triangle, axis1=-2, axis2=-1)[..., None]
    # Rows of unit diagonal keep the inverse exact while the weights shrink by many digits.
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
"""Takes a score's dual and its Y loadings, and gives a way to get the score's kernel."""


class _Residual:
    """The deflated responses E, as their duals and their images under the kernel."""

    def __init__(self, space: Space, duals: Floats, images: Floats) -> None:
        self.space, self.duals, self.images = space, duals, images
        self._several = duals.shape[-2] > 1
        self._fresh_size = self._size() if self._several else None

    def leading(self) -> tuple[Floats, Floats, Floats]:
        """For w, the leading singular direction of S: the dual that gives it, Zw, and |w|²."""
        if not self._several:
            source, score = self.duals[..., 0, :], self.images[..., 0, :]
            return source, score.copy(), np.vecdot(source, score)
        values, vectors = np.linalg.eigh(self.duals @ self.images.swapaxes(-1, -2))
        mix = np.ascontiguousarray(vectors[..., None, :, -1])
        return (mix @ self.duals)[..., 0, :], (mix @ self.images)[..., 0, :], values[..., -1]

    def deflate_by_score(self, dual: Floats, loadings: Floats) -> Callable[[], Floats]:
        if self._several:
            image = self.space.kernel(dual)
            self.subtract(loadings, dual, image)
            return lambda: image
        # For one response a fresh image costs the same, and the score's is the difference.
        _subtract_outer(self.duals, loadings, np.ascontiguousarray(dual))
        before, after = self.images, self.space.kernel(self.duals)
        self.images = after
        return lambda: _difference_per_unit(before, after, loadings)

    def subtract(self, amounts: Floats, dual: Floats, image: Floats) -> None:
        """Take F x D x m amounts of one vector out of the responses."""
        _subtract_outer(self.duals, amounts, np.ascontiguousarray(dual))
        _subtract_outer(self.images, amounts, np.ascontiguousarray(image))
        assert self._fresh_size is not None
        if (self._size() < _CANCELLED * self._fresh_size).any():
            self.images = self.space.kernel(self.duals)
            self._fresh_size = self._size()

    def _size(self) -> Floats:
        return np.asarray(np.abs(np.vecdot(self.duals, self.images).sum(axis=-1)))


def _simpls(residual: _Residual, count: int) -> _Deflation:
    """Deflate against an orthonormal basis of the loadings, each held as the dual that gives it."""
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
    """Shrink the entries until only the `keep` largest stay, then restore the vectors' lengths."""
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
