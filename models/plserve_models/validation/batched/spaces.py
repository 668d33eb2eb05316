"""Three ways to hold score vectors, so that one recurrence serves wide and tall data.

With Z a fold's scaled X and Ω its row weights (0 where held out), a *score* is a vector Zw in
some coordinates, and its *dual* gives inner products: dual(t) · s = t'Ωs. Arrays are
F folds x any axes x L coordinates.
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

_Result = TypeVar("_Result")

_WIDEST_SLAB, _NARROWEST_SLAB = 2048, 128
_PRODUCTS_WORTH_A_THREAD = 12_000_000


def slabs(X: Floats, vectors: int) -> list[slice]:
    """Runs of features to multiply side by side, each narrow enough to stay in cache."""
    p = X.shape[1]
    # With few vectors, reading X takes longer than multiplying it.
    worth = X.size * max(vectors, 10) // _PRODUCTS_WORTH_A_THREAD
    threads = max(1, min(_most_threads(p), worth))
    count = threads * math.ceil(p / (threads * _WIDEST_SLAB))
    return blocks(p, math.ceil(p / count))


def cells_in_slabs(n: int, p: int) -> int:
    """At most how many numbers each vector takes on its way through the slabs of an n x p X."""
    threads = _most_threads(p)
    return min(p, threads * _WIDEST_SLAB) + n * (threads + p // _WIDEST_SLAB)


def _most_threads(p: int) -> int:
    return max(1, min(cores(), p // _NARROWEST_SLAB))


def per_fold(values: Floats, like: Floats) -> Floats:
    """Shape an F or F x L array so that it broadcasts over the middle axes of `like`."""
    return values.reshape(len(values), *[1] * (like.ndim - 2), -1)


def times(vectors: Floats, matrix: Floats) -> Floats:
    """Multiply all vectors of all folds by one matrix, or by each fold's own, in one product."""
    stacked = vectors.reshape(*matrix.shape[:-2], -1, vectors.shape[-1])
    return (stacked @ matrix).reshape(*vectors.shape[:-1], matrix.shape[-1])


@dataclass(frozen=True)
class Space(ABC):
    """The products that a recurrence needs, for F folds at once."""

    sizes: Floats
    """F: the total sum of squares of Z."""

    @abstractmethod
    def dual(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def kernel(self, duals: Floats) -> Floats:
        """The scores ZZ'Ωt, from the duals of t."""

    def noise(self, scores: Floats) -> Floats:
        """The squared length below which each of these scores is only rounding error."""
        return np.zeros(scores.shape[:-1])


@dataclass(frozen=True)
class FeatureSpace(Space):
    """A space that also reaches the features, as loadings and sparse weights need."""

    @abstractmethod
    def to_features(self, duals: Floats) -> Floats:
        """Z'Ωt, from the duals of t."""

    @abstractmethod
    def from_features(self, weights: Floats) -> Floats:
        """The scores Zw."""


@dataclass(frozen=True)
class RowSpace(FeatureSpace):
    """Scores as one entry per row, held-out rows included. Z itself is never formed."""

    X: Floats
    """n x p, roughly centred."""
    weights: Floats
    """F x n."""
    precisions: Floats
    """F x p squared multipliers."""

    def dual(self, scores: Floats) -> Floats:
        return scores * per_fold(self.weights, scores)

    def kernel(self, duals: Floats) -> Floats:
        balanced = self._balanced(duals)

        def through(slab: slice) -> Floats:
            between = times(balanced, self.X[:, slab])
            between *= self.precisions[:, None, slab]
            return times(between, self.X[:, slab].T)

        return self._centred(self._by_slab(through, balanced)).reshape(duals.shape)

    def to_features(self, duals: Floats) -> Floats:
        balanced = self._balanced(duals)
        features = np.empty((*balanced.shape[:2], self.X.shape[1]))

        def fill(slab: slice) -> None:
            sums = times(balanced, self.X[:, slab])
            np.multiply(sums, self._multipliers[..., slab], out=features[..., slab])

        self._by_slab(fill, balanced)
        return features.reshape(*duals.shape[:-1], -1)

    def from_features(self, weights: Floats) -> Floats:
        scaled = weights.reshape(len(weights), -1, weights.shape[-1]) * self._multipliers
        parts = self._by_slab(lambda slab: times(scaled[..., slab], self.X[:, slab].T), scaled)
        return self._centred(parts).reshape(*weights.shape[:-1], -1)

    def _by_slab(self, function: Callable[[slice], _Result], vectors: Floats) -> list[_Result]:
        return side_by_side(function, slabs(self.X, len(vectors) * vectors.shape[1]))

    @cached_property
    def _multipliers(self) -> Floats:
        return np.sqrt(self.precisions[:, None])

    @cached_property
    def _shares_and_ones(self) -> tuple[Floats, Floats]:
        return self.weights / self.weights.sum(axis=1, keepdims=True), np.ones(self.weights.shape)

    def _balanced(self, duals: Floats) -> Floats:
        """F x k x n duals that sum to exactly 0, on which X acts as if centred in each fold."""
        shares, ones = self._shares_and_ones
        return _project_out(duals.copy().reshape(len(ones), -1, ones.shape[1]), ones, shares)

    def _centred(self, parts: list[Floats]) -> Floats:
        """The sum of the slabs' F x k x n scores, centred in each fold."""
        return _project_out(reduce(iadd, parts), *self._shares_and_ones)


@compiled
def _project_out(vectors: Floats, measures: Floats, directions: Floats) -> Floats:
    """From each of a fold's vectors take its direction, as much as its measure finds, in place."""
    folds, count, length = vectors.shape
    for f in range(folds):
        for k in range(count):
            amount = 0.0
            for i in range(length):
                amount += vectors[f, k, i] * measures[f, i]
            for i in range(length):
                vectors[f, k, i] -= amount * directions[f, i]
    return vectors


@dataclass(frozen=True)
class GramSpace(Space):
    """Scores as in `RowSpace`, with each fold's ZZ' formed: for many right-hand sides."""

    grams: Floats
    """F x n x n."""
    weights: Floats

    def dual(self, scores: Floats) -> Floats:
        return scores * per_fold(self.weights, scores)

    def kernel(self, duals: Floats) -> Floats:
        return times(duals, self.grams)

    def noise(self, scores: Floats) -> Floats:
        return np.repeat((1e-14 * self.sizes[:, None]) ** 2, scores.shape[1], axis=1)


@dataclass(frozen=True)
class CovarianceSpace(FeatureSpace):
    """The score Zw held as w, with each fold's Z'ΩZ formed: for tall data."""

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
