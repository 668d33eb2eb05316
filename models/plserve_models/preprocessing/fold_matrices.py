"""The versions of X that F folds have, held as one shared matrix and their differences from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.threads import CACHED_CELLS
from plserve_models.preprocessing import fold_loops
from plserve_models.preprocessing.fold_loops import LooseFills, LooseMatrices
from plserve_models.preprocessing.scaling import origin_of


def times(vectors: Floats, matrix: Floats) -> Floats:
    """Multiply all vectors of all folds by one matrix, or by each fold's own, in one product."""
    stacked = vectors.reshape(*matrix.shape[:-2], -1, vectors.shape[-1])
    return (stacked @ matrix).reshape(*vectors.shape[:-1], matrix.shape[-1])


@dataclass(frozen=True)
class Fills:
    """Each fold adds its value for a feature to that feature's gaps, which are listed by row."""

    rows: Integers
    columns: Integers
    shares: Floats
    """How much of the fold's value each gap gets."""
    values: Floats
    """F x p."""

    @cached_property
    def by_column(self) -> LooseFills:
        order = np.argsort(self.columns, kind="stable")
        starts = np.searchsorted(self.columns[order], np.arange(self.values.shape[1] + 1))
        return starts, self.rows[order], self.shares[order], np.ascontiguousarray(self.values)

    def by_row(self, n: int) -> LooseFills:
        starts = np.searchsorted(self.rows, np.arange(n + 1))
        return starts, self.columns, self.shares, np.ascontiguousarray(self.values)


@dataclass(frozen=True)
class Terms:
    """Each fold adds its own amounts of K fixed rows, such as a row of ones for an offset."""

    amounts: Floats
    """F x K x n."""
    directions: Floats
    """K x p."""


@dataclass(frozen=True)
class FoldMatrices:
    """Fold f's matrix is diag(factors[f]) (X + its fills) + its terms, and is never formed."""

    X: Floats
    """n x p."""
    fills: Fills | None = None
    factors: Floats | None = None
    """F x n."""
    terms: Terms | None = None

    @property
    def alike(self) -> bool:
        """Whether all folds have X itself."""
        return self.fills is None and self.factors is None and self.terms is None

    def of_fold(self, fold: int) -> Floats:
        """A copy of one fold's n x p matrix."""
        X = self.X.copy()
        if fills := self.fills:
            X[fills.rows, fills.columns] += fills.shares * fills.values[fold, fills.columns]
        if self.factors is not None:
            X *= self.factors[fold, :, None]
        if terms := self.terms:
            X += np.dot(terms.amounts[fold].T, terms.directions)
        return X

    def some(self, folds: slice | Integers) -> Self:
        fills, terms = self.fills, self.terms
        return replace(
            self,
            fills=fills and replace(fills, values=fills.values[folds]),
            factors=None if self.factors is None else self.factors[folds],
            terms=terms and replace(terms, amounts=terms.amounts[folds]),
        )

    def plus(self, amounts: Floats, directions: Floats) -> Self:
        """With more terms."""
        if terms := self.terms:
            amounts = np.concatenate([terms.amounts, amounts], axis=1)
            directions = np.concatenate([terms.directions, directions])
        return replace(self, terms=Terms(np.ascontiguousarray(amounts), directions))

    def shifted(self) -> tuple[Self, Floats]:
        """The same matrices less a robust centre, and that centre.

        The new X is a typical fold's matrix. The differences from it are then small, so that no
        sum over them cancels digits.
        """
        fills, factors, terms = self.fills, self.factors, self.terms
        typical = FoldMatrices(
            self.X,
            fills and replace(fills, values=_typical(fills.values)),
            None if factors is None else _typical(factors),
            terms and replace(terms, amounts=_typical(terms.amounts)),
        )
        X = typical.of_fold(0)
        X -= (origin := origin_of(X, np.arange(len(X))))
        if fills and typical.fills:
            fills = replace(fills, values=fills.values - typical.fills.values)
        if factors is not None and typical.factors is not None:
            factors = factors / typical.factors
            fills = fills and replace(fills, shares=fills.shares * typical.factors[0, fills.rows])
        if terms and typical.terms:
            carried = typical.terms.amounts * (1.0 if factors is None else factors[:, None])
            terms = replace(terms, amounts=terms.amounts - carried)
        shifted = type(self)(X, fills, factors, terms)
        if factors is not None:
            shifted = shifted.plus(factors[:, None] - 1, origin[None])
        return shifted, origin

    def beside_gaps(self) -> tuple[Floats, Integers, Floats]:
        """For matrices that differ only by fills: a typical one, with g more columns.

        Those mark the gaps of the g features that have any. Also returns these features, and F x g
        multiples of the marks that each fold adds to them.
        """
        fills, (n, p) = self.fills, self.X.shape
        assert fills and self.factors is None and self.terms is None
        gappy = np.flatnonzero(np.bincount(fills.columns))
        wider, typical = np.zeros((n, p + len(gappy))), _typical(fills.values)
        wider[:, :p] = self.X
        wider[fills.rows, fills.columns] += fills.shares * typical[0, fills.columns]
        wider[fills.rows, p + np.searchsorted(gappy, fills.columns)] = fills.shares
        return wider, gappy, (fills.values - typical)[:, gappy]

    def sums(self, vectors: Floats, slab: slice) -> Floats:
        """F x k x n `vectors` times a slab of the columns of their fold's matrix."""
        scaled = vectors if self.factors is None else vectors * self.factors[:, None]
        sums = times(scaled, self.X[:, slab])
        if self.fills:
            fold_loops.add_filled_sums(
                self.fills.by_column, np.ascontiguousarray(scaled), slab.start, sums
            )
        if terms := self.terms:
            sums += times(vectors @ terms.amounts.swapaxes(1, 2), terms.directions[:, slab])
        return sums

    def scores(self, weights: Floats, slab: slice) -> Floats:
        """F x k x n: a slab of each fold's matrix times that fold's k `weights` for the slab."""
        scores = times(weights, self.X[:, slab].T)
        if self.fills:
            fold_loops.add_filled_scores(
                self.fills.by_column, np.ascontiguousarray(weights), slab.start, scores
            )
        if self.factors is not None:
            scores *= self.factors[:, None]
        if terms := self.terms:
            scores += times(weights, terms.directions[:, slab].T) @ terms.amounts
        return scores

    def add_moments(self, weights: Floats, slab: slice, sums: Floats, squares: Floats) -> None:
        """Add a slab's values and their squares, with F x n `weights`, to two F x p arrays."""
        parts, rows = self._parts(len(weights)), CACHED_CELLS // 2 // (slab.stop - slab.start)
        fold_loops.add_moments(parts, weights, slab.start, slab.stop, max(rows, 16), sums, squares)

    def squared_norms(
        self, rows: Integers, folds: Integers, means: Floats, precisions: Floats
    ) -> Floats:
        """The squared length of each of `rows`, centred and scaled as in its entry of `folds`."""
        return fold_loops.squared_norms(self._parts(len(means)), rows, folds, means, precisions)

    def _parts(self, count: int) -> LooseMatrices:
        """Every part as an array, with neutral ones for those that are absent."""
        n, p = self.X.shape
        fills = self.fills or Fills(np.arange(0), np.arange(0), np.empty(0), np.empty((count, 0)))
        terms = self.terms or Terms(np.empty((count, 0, n)), np.empty((0, p)))
        factors = np.ones((count, n)) if self.factors is None else self.factors
        arrays = self.X, factors, terms.amounts, terms.directions
        X, factors, amounts, directions = map(np.ascontiguousarray, arrays)
        return X, fills.by_row(n), factors, amounts, directions


def _typical(by_fold: Floats) -> Floats:
    """A median over the folds, since one wild value can set a single fold apart."""
    return origin_of(by_fold, np.arange(len(by_fold)))[None]
