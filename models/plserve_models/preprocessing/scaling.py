"""Centring and scaling of the features, for one fit or for many folds at once."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Annotated, Self

import numpy as np

from plserve_models.numerics.arrays import Axes, Floats, Integers, blocks, evenly
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import (
    CELLS_WORTH_A_THREAD,
    large_product,
    over_rows,
    side_by_side,
)
from plserve_models.options import Scale

LEAST_SPREAD = 1e-5
"""A centred sum of squares below this share of the raw one has lost too many digits."""


def origin_of(X: Floats, rows: Integers) -> Floats:
    """A robust centre of `rows`: each column's median over five of them.

    Sums of squares are taken about it, so that a large offset does not cancel their digits.
    """
    few = np.sort(X[rows[evenly(len(rows), 5)]], axis=0)
    return np.array(few[2])


def degrees_of_freedom(total: Floats, count: Integers | int) -> Floats:
    """The n - 1 of weighted rows: a whole weight counts as that many repeats of its row."""
    return total - np.minimum(1.0, total / count)


@dataclass(frozen=True)
class Moments:
    """The means and scaling factors of p features in each of F folds."""

    means: Floats
    """F x p means, measured from the origin."""
    precisions: Floats
    """F x p squared scaling factors (1 / variance if autoscaled); 0 for a constant feature."""
    sizes: Floats
    """F: the total sum of squares after scaling."""
    precise: bool
    """False if a set lies so far from the origin that its variances lost digits."""

    @classmethod
    def from_sums(
        cls,
        sums: Floats,
        squares: Floats,
        totals: Floats,
        dof: Floats,
        origin: Floats,
        scale: Scale,
    ) -> Self:
        """Turn F x p weighted `sums` and `squares` into means and precisions, in place."""
        sizes, imprecise = _finish(
            sums, squares, totals, dof, origin, scale == "standard", scale == "pareto"
        )
        return cls(sums, squares, sizes, not imprecise)


@compiled
def _finish(
    sums: Floats,
    squares: Floats,
    totals: Floats,
    dof: Floats,
    origin: Floats,
    standard: bool,
    pareto: bool,
) -> tuple[Floats, int]:
    sizes = np.zeros(len(sums))
    imprecise = 0
    for f in range(len(sums)):
        size, per_total, per_dof = 0.0, 1 / totals[f], 1 / dof[f]
        for j in range(len(origin)):
            mean = sums[f, j] * per_total
            spread = squares[f, j] - mean * sums[f, j]
            imprecise += spread < LEAST_SPREAD * squares[f, j]
            variance = spread * per_dof
            divisor = variance if standard else np.sqrt(variance) if pareto else 1.0
            # A feature that varies only in its last digits is constant.
            varies = variance > 1e-29 * (mean + origin[j]) ** 2 + 1e-200
            precision = 1 / divisor if varies else 0.0
            size += spread * precision
            sums[f, j], squares[f, j] = mean, precision
        sizes[f] = size
    return sizes, imprecise


@dataclass(frozen=True)
class Scaling:
    """Scaled X is (X - `center`) times `multiplier`, which is 0 for a constant feature."""

    center: Annotated[Floats, Axes("p")]
    multiplier: Annotated[Floats, Axes("p")]

    @classmethod
    def learn(cls, X: Floats, weights: Floats, scale: Scale) -> Self:
        """Learn from the rows whose weight is not 0."""
        rows = np.flatnonzero(weights)
        origin, total = origin_of(X, rows), weights.sum(keepdims=True)
        dof = degrees_of_freedom(total, len(rows))

        def about(origin: Floats) -> Moments:
            return Moments.from_sums(*weighted_sums(X, origin, weights), total, dof, origin, scale)

        if not (moments := about(origin)).precise:
            origin = origin + moments.means[0]
            moments = about(origin)
        center = np.zeros_like(origin) if scale == "none" else origin + moments.means[0]
        return cls(center, np.sqrt(moments.precisions[0]))

    def apply(self, X: Floats) -> Floats:
        """A scaled copy of X."""
        Z = np.empty(X.shape)
        over_rows(lambda rows: _scale(X[rows], self.center, self.multiplier, Z[rows]), X)
        return Z


def weighted_sums(X: Floats, origin: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """1 x p sums of X - `origin` and of its squares, in one pass and with no copy."""
    parts = over_rows(lambda rows: _sums(X[rows], origin, weights[rows]), X)
    sums, squares = np.sum(parts, axis=0)
    return sums, squares


@compiled
def _sums(X: Floats, origin: Floats, weights: Floats) -> tuple[Floats, Floats]:
    sums, squares = np.zeros((1, len(origin))), np.zeros((1, len(origin)))
    for i in range(len(X)):
        weight = weights[i]
        for j in range(len(origin)):
            value = X[i, j] - origin[j]
            sums[0, j] += weight * value
            squares[0, j] += weight * value * value
    return sums, squares


@compiled
def _scale(X: Floats, center: Floats, multiplier: Floats, Z: Floats) -> None:
    for i in range(len(X)):
        for j in range(len(center)):
            Z[i, j] = (X[i, j] - center[j]) * multiplier[j]


def cross_product(X: Floats, weights: Floats) -> Floats:
    """X'ΩX, by the symmetric product that takes half the time."""
    rooted = _rooted(X, weights)
    with large_product(X.size * X.shape[1]):
        return rooted.T @ rooted


def inner_products(X: Floats) -> Floats:
    """X'X. If X has many more rows than columns, threads take blocks of them."""
    if len(X) < 20 * X.shape[1] or X.size < CELLS_WORTH_A_THREAD:
        with large_product(X.size * X.shape[1]):
            return X.T @ X
    parts = blocks(len(X), -(-len(X) // 8))
    return reduce(np.add, side_by_side(lambda rows: X[rows].T @ X[rows], parts))


def _rooted(X: Floats, weights: Floats) -> Floats:
    return X if (weights == 1).all() else np.asarray(X * np.sqrt(weights)[:, None])


@dataclass(frozen=True)
class Scaled:
    """The scaled training matrix Z and its row weights, with products that several fits share."""

    Z: Floats
    weights: Floats
    known_product: Floats | None = None

    @classmethod
    def of(cls, X: Floats, weights: Floats, scaling: Scaling, scatter: Floats | None) -> Self:
        """Scale X. If its p x p `scatter` matrix is known, Z'ΩZ follows without a pass over X."""
        multiplier = scaling.multiplier
        product = None if scatter is None else scatter * np.outer(multiplier, multiplier)
        return cls(scaling.apply(X), weights, product)

    @property
    def dof(self) -> float:
        return float(degrees_of_freedom(self.weights.sum(), len(self.weights)))

    @cached_property
    def sums_of_squares(self) -> Floats:
        """p: each feature's weighted sum of squares."""
        if self.known_product is not None:
            return self.known_product.diagonal()
        return weighted_sums(self.Z, np.zeros(self.Z.shape[1]), self.weights)[1].ravel()

    @cached_property
    def cross_product(self) -> Floats:
        """Z'Z (p x p) for tall data, else ZZ' (n x n), with rows times the root of their weight."""
        if self.known_product is not None:
            return self.known_product
        rooted = _rooted(self.Z, self.weights)
        return inner_products(rooted if self.tall else rooted.T)

    @property
    def tall(self) -> bool:
        return bool(self.Z.shape[0] > self.Z.shape[1])
