"""What F folds make of X by learning the same steps, and the ways in which a step changes that.

A method returns None where its result has no form as `FoldMatrices`. Each fold then runs the steps
on a copy of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from plserve_models.numerics.arrays import LARGEST_VALUE, Booleans, Floats, Integers
from plserve_models.preprocessing.fold_matrices import Fills, FoldMatrices

RowLines: TypeAlias = Callable[[Floats, Floats], tuple[Floats | None, Floats]]
"""From an n x p X and k x n training weights: the k x n offsets, if any, and sizes of its rows."""

MOST_FILTERED_GAPS = 32
"""A filter spreads each column's fills, which makes a term for every column that has a gap."""


@dataclass(frozen=True)
class Variants:
    """Each fold's version of X after the steps so far."""

    matrices: FoldMatrices
    weights: Floats
    """F x n, and 0 for the rows that a fold holds out."""
    columns: Integers
    """Where the features stood in the matrix that was sent."""
    kept: Booleans | None = None
    """F x p: the features that each fold keeps; None if all keep all."""
    exact: bool = True
    """False once a fold's rows all lack the same spectrum, which centring would remove anyway."""

    @property
    def usable(self) -> bool:
        """Whether every number is finite and of a size that a model can take."""
        own = self.matrices
        parts = [own.X, own.factors, own.fills.values if own.fills else None]
        parts.append(own.terms.amounts if own.terms else None)
        return all(part is None or np.vdot(part, part) <= LARGEST_VALUE**2 for part in parts)

    def narrowed(self, columns: Integers) -> Self:
        own = self.matrices
        fills, terms = own.fills, own.terms
        if fills:
            stay = np.isin(fills.columns, columns)
            places = np.searchsorted(columns, fills.columns[stay])
            fills = Fills(fills.rows[stay], places, fills.shares[stay], fills.values[:, columns])
        terms = terms and replace(terms, directions=terms.directions.take(columns, 1))
        return replace(
            self,
            matrices=FoldMatrices(own.X.take(columns, 1), fills, own.factors, terms),
            columns=self.columns[columns],
            kept=None if self.kept is None else self.kept[:, columns],
        )

    def rescaled(self, lines: RowLines) -> Self | None:
        """Turn each row x into (x - offset) / size, with both numbers from its fold's matrix."""
        own = self.matrices
        if not self.exact or (self.kept is not None and self.kept.sum(axis=1).min() < 2):
            return None
        if own.alike and self.kept is None:
            found = [lines(own.X, self.weights)]
        else:
            found = [lines(self._of_fold(f), self.weights[[f]]) for f in range(len(self.weights))]
        sizes = np.broadcast_to(np.vstack([sizes for _, sizes in found]), self.weights.shape)
        terms = own.terms and replace(own.terms, amounts=own.terms.amounts / sizes[:, None])
        factors = (1.0 if own.factors is None else own.factors) / sizes
        own = replace(own, factors=factors, terms=terms)
        if offsets := [offsets for offsets, _ in found if offsets is not None]:
            own = own.plus(-(np.vstack(offsets) / sizes)[:, None], np.ones((1, len(self.columns))))
        return replace(self, matrices=own)

    def filtered(self, linear: Callable[[Floats], Floats]) -> Self | None:
        """Apply a linear map to each row."""
        own = self.matrices
        if self.kept is not None:
            return None
        if fills := own.fills:
            gappy, term_of = np.unique(fills.columns, return_inverse=True)
            if len(gappy) > MOST_FILTERED_GAPS:
                return None
            amounts = np.zeros((len(self.weights), len(gappy), len(own.X)))
            amounts[:, term_of, fills.rows] = fills.shares * fills.values[:, fills.columns]
            amounts *= 1.0 if own.factors is None else own.factors[:, None]
            if gappy.size:
                own = own.plus(amounts, 1.0 * (gappy[:, None] == np.arange(len(self.columns))))
        terms = own.terms and replace(own.terms, directions=linear(own.terms.directions))
        return replace(self, matrices=FoldMatrices(linear(own.X), None, own.factors, terms))

    def logged(self, log: Callable[[Floats], Floats], *, splits_products: bool) -> Self | None:
        """Take `log` of each value. If it `splits_products`, a row's factor becomes an offset."""
        own = self.matrices
        if not self.exact or own.terms or not (own.factors is None or splits_products):
            return None
        X, fills = log(own.X), own.fills
        if fills:
            X[fills.rows, fills.columns] = 0.0
            fills = replace(fills, values=log(fills.values))
        logs = FoldMatrices(X, fills)
        if own.factors is not None:
            logs = logs.plus(log(own.factors)[:, None], np.ones((1, X.shape[1])))
        return replace(self, matrices=logs)

    def _of_fold(self, fold: int) -> Floats:
        X = self.matrices.of_fold(fold)
        return X if self.kept is None else X.compress(self.kept[fold], axis=1)
