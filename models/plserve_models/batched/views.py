"""A block of folds as a recurrence sees it: scaled, each on its own training rows alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve_models.arrays import Floats, Integers, blocks
from plserve_models.batched.spaces import CovarianceSpace, GramSpace, RowSpace, Space
from plserve_models.compiled import compiled
from plserve_models.problem import Problem, balancing_factors
from plserve_models.scaling import Moments, degrees_of_freedom, origin_of


@dataclass(frozen=True)
class Responses:
    """D draws of m responses, centred in each of F folds."""

    duals: Floats
    """F x D x m x L."""
    means: Floats
    """F x D x m."""
    squares: Floats
    """F x D x m weighted sums of squares."""


class View(ABC):
    """F folds that share one X.

    Rows fall into cells, by the fold that holds them out (or none of these) and by stratum. Each
    fold weighs each cell by one factor, which is 0 for the cells that it holds out.
    """

    space: Space
    moments: Moments

    def __init__(self, problem: Problem, X: Floats, fold_of: Integers, folds: slice) -> None:
        self.problem, self.folds = problem, folds
        self.count = folds.stop - folds.start
        inside = (fold_of >= folds.start) & (fold_of < folds.stop)
        local = np.where(inside, fold_of - folds.start, self.count)
        strata = int(problem.strata.max()) + 1
        self._cells = local * strata + problem.strata
        # Narrow integers sort in linear time.
        self._order = np.argsort(
            self._cells.astype(np.min_scalar_type(self._cells.max())), kind="stable"
        )
        self.rows: Integers = self._order[: np.count_nonzero(inside)]
        """The held-out rows, fold by fold."""
        self.row_folds: Integers = local[self.rows]

        masses = np.bincount(self._cells, problem.sample_weight, (self.count + 1) * strata)
        trains = 1 - np.eye(self.count, self.count + 1)
        factors = balancing_factors(trains @ masses.reshape(-1, strata))
        self._factors = (trains[:, :, None] * factors[:, None]).reshape(self.count, -1)
        self.totals = self._factors @ masses
        self.dof = degrees_of_freedom(self.totals, len(X) - np.bincount(self.row_folds))
        # A lone fold measures from its own training rows, which keeps its variances exact.
        self._origin = origin_of(X, np.flatnonzero(~inside | (self.count > 1)))
        self._build(X)

    @abstractmethod
    def _build(self, X: Floats) -> None:
        """Set `moments` and `space`."""

    @abstractmethod
    def responses(self, Y: Floats) -> Responses:
        """Centre D x m x n responses in each fold."""

    @abstractmethod
    def held_out(self, scores: Floats) -> Floats:
        """From F x D x A x L scores, each held-out row's own: D x A x rows."""

    @abstractmethod
    def squared_norms(self) -> Floats:
        """Each held-out row's squared length, as its fold scales it."""

    def _learn_scaling(self, sums: Floats, squares: Floats) -> None:
        self.moments = Moments.from_sums(
            sums, squares, self.totals, self.dof, self._origin, self.problem.scale
        )


class RowView(View):
    """For wide data: a fold is a row of weights over the samples."""

    def _build(self, X: Floats) -> None:
        self._X = X - self._origin
        self._weights = self._factors.take(self._cells, axis=1) * self.problem.sample_weight
        squares = np.empty((self.count, X.shape[1]))
        for slab in blocks(X.shape[1], 2048):
            np.matmul(self._weights, np.square(self._X[:, slab]), out=squares[:, slab])
        self._learn_scaling(self._weights @ self._X, squares)
        self.space = RowSpace(self.moments.sizes, self._X, self._weights, self.moments.precisions)

    def responses(self, Y: Floats) -> Responses:
        shares = self._weights / self.totals[:, None]
        means = (shares @ Y.reshape(-1, Y.shape[-1]).T).reshape(-1, *Y.shape[:-1])
        centred = Y - means[..., None]
        duals = self.space.dual(centred)
        return Responses(duals, means, np.vecdot(duals, centred))

    def held_out(self, scores: Floats) -> Floats:
        return np.moveaxis(scores[self.row_folds, :, :, self.rows], 0, -1)

    def squared_norms(self) -> Floats:
        moments = self.moments
        return _squared_norms(self._X, self.rows, self.row_folds, moments.means, moments.precisions)


class GramView(RowView):
    """For wide data with many draws: each fold's Gram matrix is formed once for all of them."""

    def _build(self, X: Floats) -> None:
        super()._build(X)
        grams = np.empty((self.count, len(X), len(X)))
        for fold, gram in enumerate(grams):
            Z = self._X - self.moments.means[fold]
            Z *= np.sqrt(self.moments.precisions[fold])
            np.matmul(Z, Z.T, out=gram)
        self.space = GramSpace(self.moments.sizes, grams, self._weights)


class CovarianceView(View):
    """For tall data: one pass gives each cell's sums, and a fold adds up those that it trains on.

    Adding never cancels digits, as taking a fold's share from the total would.
    """

    def _build(self, X: Floats) -> None:
        self._X = _gather(X, self._order, self._origin, np.empty(X.shape))
        self._weights = self.problem.sample_weight[self._order]
        cells, starts = np.unique(self._cells[self._order], return_index=True)
        self._spans = list(map(slice, starts, [*starts[1:], len(X)]))
        self._factors = self._factors[:, cells]

        p = X.shape[1]
        products = np.empty((len(cells), p, p))
        for span, product in zip(self._spans, products, strict=True):
            rows = self._X[span] if self._unweighted else self._X[span] * self._roots[span]
            np.matmul(rows.T, rows, out=product)
        covariances = self._add_cells(products)
        sums = self._add_cells(np.array([self._weights[s] @ self._X[s] for s in self._spans]))
        self._learn_scaling(sums, np.diagonal(covariances, axis1=1, axis2=2).copy())
        self._multipliers = np.sqrt(self.moments.precisions)
        _standardise(covariances, self.moments.means, self.totals, self._multipliers)
        self.space = CovarianceSpace(self.moments.sizes, covariances)

    @cached_property
    def _unweighted(self) -> bool:
        return bool((self._weights == 1).all())

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self._weights)[:, None]

    def _add_cells(self, per_cell: Floats) -> Floats:
        summed = self._factors @ per_cell.reshape(len(per_cell), -1)
        return summed.reshape(self.count, *per_cell.shape[1:])

    def responses(self, Y: Floats) -> Responses:
        columns = Y.reshape(-1, Y.shape[-1])
        origin = origin_of(columns.T, self._order)
        shifted = columns.take(self._order, axis=1) - origin[:, None]
        weighted, starts = shifted * self._weights, [span.start for span in self._spans]
        sums = self._add_cells(np.add.reduceat(weighted, starts, axis=1).T)
        squares = self._add_cells(np.add.reduceat(weighted * shifted, starts, axis=1).T)
        duals = self._add_cells(np.array([weighted[:, s] @ self._X[s] for s in self._spans]))
        duals -= sums[:, :, None] * self.moments.means[:, None]
        duals *= self._multipliers[:, None]
        means, shape = sums / self.totals[:, None], (self.count, *Y.shape[:-1])
        return Responses(
            duals.reshape(*shape, -1),
            (origin + means).reshape(shape),
            np.maximum(squares - sums * means, 0).reshape(shape),
        )

    def held_out(self, scores: Floats) -> Floats:
        rotations = scores.reshape(self.count, -1, scores.shape[-1]) * self._multipliers[:, None]
        offsets = rotations @ self.moments.means[:, :, None]
        ends = np.cumsum(np.bincount(self.row_folds)).tolist()
        held = np.empty((rotations.shape[1], len(self.rows)))
        for fold, span in enumerate(map(slice, [0, *ends], ends)):
            np.subtract(rotations[fold] @ self._X[span].T, offsets[fold], out=held[:, span])
        return held.reshape(*scores.shape[1:3], -1)

    def squared_norms(self) -> Floats:
        moments, rows = self.moments, np.arange(len(self.rows))
        return _squared_norms(self._X, rows, self.row_folds, moments.means, moments.precisions)


@compiled
def _gather(X: Floats, order: Integers, origin: Floats, gathered: Floats) -> Floats:
    for i, row in enumerate(order):
        for j in range(len(origin)):
            gathered[i, j] = X[row, j] - origin[j]
    return gathered


@compiled
def _standardise(products: Floats, means: Floats, totals: Floats, multipliers: Floats) -> None:
    folds, p = means.shape
    for f in range(folds):
        for i in range(p):
            total, multiplier = totals[f] * means[f, i], multipliers[f, i]
            for j in range(p):
                centred = products[f, i, j] - total * means[f, j]
                products[f, i, j] = centred * (multiplier * multipliers[f, j])


@compiled
def _squared_norms(
    X: Floats, rows: Integers, folds: Integers, means: Floats, precisions: Floats
) -> Floats:
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        row, fold, norm = rows[i], folds[i], 0.0
        for j in range(X.shape[1]):
            norm += (X[row, j] - means[fold, j]) ** 2 * precisions[fold, j]
        norms[i] = norm
    return norms
