"""Three representations of score vectors, so that one PLS algorithm serves wide and tall data.

Z is a fold's scaled X, and Ω the diagonal matrix of its row weights (0 for held-out rows). A
*score* t = Zw is stored in L coordinates. Its *dual* turns the weighted inner product into a dot
product: dual(t) · s = t'Ωs. Its *image* is ZZ'Ωt. Arrays are F folds x any axes x L.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from plserve_models.numerics.arrays import Floats, blocks
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import cores, side_by_side
from plserve_models.preprocessing.fold_matrices import FoldMatrices, times

_Result = TypeVar("_Result")

_WIDEST_SLAB, _NARROWEST_SLAB = 2048, 128
_PRODUCTS_WORTH_A_THREAD = 3_000_000


def slabs(X: Floats, vectors: int) -> list[slice]:
    """Cut the columns of X into slabs that threads multiply in parallel and that stay in cache."""
    p = X.shape[1]
    # With few vectors, reading X takes longer than multiplying it.
    worth = X.size * max(vectors, 10) // _PRODUCTS_WORTH_A_THREAD
    threads = max(1, min(_most_threads(p), worth))
    count = threads * math.ceil(p / (threads * _WIDEST_SLAB))
    return blocks(p, math.ceil(p / count))


def cells_in_slabs(n: int, p: int) -> int:
    """An upper bound on the temporary numbers per vector in a product with an n x p X."""
    threads = _most_threads(p)
    return min(p, threads * _WIDEST_SLAB) + n * (threads + p // _WIDEST_SLAB)


def _most_threads(p: int) -> int:
    return max(1, min(cores(), p // _NARROWEST_SLAB))


def per_fold(values: Floats, like: Floats) -> Floats:
    """Shape an F or F x L array so that it broadcasts over the middle axes of `like`."""
    return values.reshape(len(values), *[1] * (like.ndim - 2), -1)


@dataclass(frozen=True)
class Space(ABC):
    """The products with Z that NIPALS, SIMPLS and Lanczos need, for F folds at once."""

    sizes: Floats
    """F: the total sum of squares of Z."""

    @abstractmethod
    def dual(self, scores: Floats) -> Floats:
        """The duals of the scores t: Ωt in row coordinates, Z'Ωt in feature coordinates."""

    @abstractmethod
    def kernel(self, duals: Floats) -> Floats:
        """The images ZZ'Ωt, from the duals of t."""

    def noise(self, scores: Floats) -> Floats:
        """The squared length below which a score is only rounding error: F x D, or F x 1."""
        return np.zeros((len(scores), 1))


@dataclass(frozen=True)
class FeatureSpace(Space):
    """A space that can also give vectors of length p, such as loadings and sparse weights."""

    @abstractmethod
    def to_features(self, duals: Floats) -> Floats:
        """Z'Ωt, from the duals of t."""

    @abstractmethod
    def from_features(self, weights: Floats) -> Floats:
        """The scores Zw."""


@dataclass(frozen=True)
class RowSpace(FeatureSpace):
    """Scores with one entry per row (L = n), held-out rows included. Z is never formed."""

    matrices: FoldMatrices
    """Each fold's n x p X, roughly centred."""
    weights: Floats
    """F x n: each fold's diagonal of Ω."""
    precisions: Floats
    """F x p squared scaling factors, which are 1 / variance under autoscaling."""
    gram: Floats | None = None
    """XX', if formed. It serves all folds where they have the same X and do not scale it."""

    def dual(self, scores: Floats) -> Floats:
        return scores * per_fold(self.weights, scores)

    def kernel(self, duals: Floats) -> Floats:
        zero_sum = self._zero_sum(duals)
        if self.gram is not None:
            return self._centred([times(zero_sum, self.gram)]).reshape(duals.shape)

        def through(slab: slice) -> Floats:
            between = self.matrices.sums(zero_sum, slab)
            between *= self.precisions[:, None, slab]
            return self.matrices.scores(between, slab)

        return self._centred(self._by_slab(through, zero_sum)).reshape(duals.shape)

    def noise(self, scores: Floats) -> Floats:
        return super().noise(scores) if self.gram is None else gram_noise(self.sizes)

    def to_features(self, duals: Floats) -> Floats:
        zero_sum = self._zero_sum(duals)
        features = np.empty((*zero_sum.shape[:2], self.precisions.shape[1]))

        def fill(slab: slice) -> None:
            sums = self.matrices.sums(zero_sum, slab)
            np.multiply(sums, self._multipliers[..., slab], out=features[..., slab])

        self._by_slab(fill, zero_sum)
        return features.reshape(*duals.shape[:-1], -1)

    def from_features(self, weights: Floats) -> Floats:
        scaled = weights.reshape(len(weights), -1, weights.shape[-1]) * self._multipliers
        parts = self._by_slab(lambda slab: self.matrices.scores(scaled[..., slab], slab), scaled)
        return self._centred(parts).reshape(*weights.shape[:-1], -1)

    def _by_slab(self, function: Callable[[slice], _Result], vectors: Floats) -> list[_Result]:
        return side_by_side(function, slabs(self.matrices.X, len(vectors) * vectors.shape[1]))

    @cached_property
    def _multipliers(self) -> Floats:
        return np.sqrt(self.precisions[:, None])

    @cached_property
    def _shares_and_ones(self) -> tuple[Floats, Floats]:
        return self.weights / self.weights.sum(axis=1, keepdims=True), np.ones(self.weights.shape)

    def _zero_sum(self, duals: Floats) -> Floats:
        """F x k x n duals that sum to 0, so that their product with X needs no centring."""
        shares, ones = self._shares_and_ones
        return _project_out(duals.copy().reshape(len(ones), -1, ones.shape[1]), ones, shares)

    def _centred(self, parts: list[Floats]) -> Floats:
        """The sum of the slabs' F x k x n scores, centred in each fold."""
        return _project_out(reduce(iadd, parts), *self._shares_and_ones)


@compiled
def _project_out(vectors: Floats, coefficients: Floats, directions: Floats) -> Floats:
    """v -= (v · c) d in place, for F x k x n vectors v and each fold's F x n c and d."""
    folds, count, length = vectors.shape
    for f in range(folds):
        for k in range(count):
            amount = 0.0
            for i in range(length):
                amount += vectors[f, k, i] * coefficients[f, i]
            for i in range(length):
                vectors[f, k, i] -= amount * directions[f, i]
    return vectors


@dataclass(frozen=True)
class GramSpace(Space):
    """Scores as in `RowSpace`, with each fold's Gram matrix ZZ' formed, for many draws.

    This is the kernel PLS of Rännar, Lindgren, Geladi and Wold (1994).
    """

    grams: Floats
    """F x n x n."""
    weights: Floats

    def dual(self, scores: Floats) -> Floats:
        return scores * per_fold(self.weights, scores)

    def kernel(self, duals: Floats) -> Floats:
        return times(duals, self.grams)

    def noise(self, scores: Floats) -> Floats:
        return gram_noise(self.sizes)


def gram_noise(sizes: Floats) -> Floats:
    """F x 1: the `noise` of scores that come from a Gram matrix."""
    return (1e-14 * sizes[:, None]) ** 2


@dataclass(frozen=True)
class CovarianceSpace(FeatureSpace):
    """The score Zw stored as w (L = p), with each fold's Z'ΩZ formed, for tall data.

    Like the kernel algorithm of Dayal and MacGregor (1997), it needs X only to form that matrix.
    """

    covariances: Floats
    """F x p x p."""

    def dual(self, scores: Floats) -> Floats:
        return times(scores, self.covariances)

    def kernel(self, duals: Floats) -> Floats:
        return duals.copy()

    def noise(self, scores: Floats) -> Floats:
        diagonals = np.diagonal(self.covariances, axis1=1, axis2=2)
        return np.asarray(1e-13 * np.vecdot(scores**2, per_fold(diagonals, scores)))

    def to_features(self, duals: Floats) -> Floats:
        return duals.copy()

    def from_features(self, weights: Floats) -> Floats:
        return weights.copy()
