"""A block of folds as a recurrence sees it: scaled, each on its own training rows alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve_models.arrays import Floats, Integers, blocks
from plserve_models.batched.spaces import SLAB, CovarianceSpace, GramSpace, RowSpace, Space, times
from plserve_models.compiled import compiled
from plserve_models.problem import Problem, balancing_factors
from plserve_models.scaling import Moments, cross_product, degrees_of_freedom, origin_of
from plserve_models.work import CELLS_WORTH_A_THREAD, over_rows, side_by_side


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

    def unscaler(self, *, of_duals: bool) -> Callable[[Floats], Floats]:
        """Leads from F x m x ... weights, or their duals, to coefficients of the unscaled features.

        It may outlive the view, so it holds on to no copy of X.
        """
        precisions = self.moments.precisions[:, None]
        return lambda weights: np.asarray(weights * np.sqrt(precisions))

    def _norms_of(self, X: Floats, rows: Integers) -> Floats:
        """`squared_norms`, with the held-out rows at the places `rows` of a shifted X."""
        folds, scaling = self.row_folds, (self.moments.means, self.moments.precisions)
        parts = over_rows(
            lambda some: _squared_norms(X, rows[some], folds[some], *scaling), X[: len(rows)]
        )
        return np.concatenate(parts)

    def _learn_scaling(self, sums: Floats, squares: Floats) -> None:
        self.moments = Moments.from_sums(
            sums, squares, self.totals, self.dof, self._origin, self.problem.scale
        )


class RowView(View):
    """For wide data: a fold is a row of weights over the samples."""

    def _build(self, X: Floats) -> None:
        self._source, self._X = X, X - self._origin
        self._weights = self._factors.take(self._cells, axis=1) * self.problem.sample_weight
        squares = np.empty((self.count, X.shape[1]))
        for slab in blocks(X.shape[1], SLAB):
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

    def unscaler(self, *, of_duals: bool) -> Callable[[Floats], Floats]:
        if not of_duals:
            return super().unscaler(of_duals=False)
        X, origin, precisions = self._source, self._origin, self.moments.precisions[:, None]

        def unscale(duals: Floats) -> Floats:
            coefficients = np.empty((*duals.shape[:2], X.shape[1]))
            for slab in blocks(X.shape[1], SLAB):
                sums = times(duals, X[:, slab] - origin[slab])
                np.multiply(sums, precisions[..., slab], out=coefficients[..., slab])
            return coefficients

        return unscale

    def squared_norms(self) -> Floats:
        return self._norms_of(self._X, self.rows)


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
        self._X, self._weights = np.empty(X.shape), self.problem.sample_weight[self._order]
        cells, starts = np.unique(self._cells[self._order], return_index=True)
        self._spans = list(map(slice, starts.tolist(), [*starts[1:].tolist(), len(X)]))
        self._factors = self._factors[:, cells]
        p = X.shape[1]
        sums, products = np.zeros((len(cells), p)), np.zeros((len(cells), p, p))

        def add_up(cell: int) -> None:
            span = self._spans[cell]
            rows, weights = self._X[span], self._weights[span]
            _gather(X, self._order[span], self._origin, weights, rows, sums[cell])
            products[cell] = cross_product(rows, weights)

        self._each(add_up, len(cells))
        covariances = self._add_cells(products)
        diagonals = np.diagonal(covariances, axis1=1, axis2=2).copy()
        self._learn_scaling(self._add_cells(sums), diagonals)
        self._multipliers = np.sqrt(self.moments.precisions)
        _standardise(covariances, self.moments.means, self.totals, self._multipliers)
        self.space = CovarianceSpace(self.moments.sizes, covariances)

    def _each(self, function: Callable[[int], None], count: int) -> None:
        """Call `function` for each cell or fold; side by side if they are large and alike."""
        large = self._X.size > count * CELLS_WORTH_A_THREAD and len(self.rows) == len(self._X)
        parts = blocks(count, 1 if large else count)
        side_by_side(lambda part: list(map(function, range(count)[part])), parts)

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
        held = np.empty((rotations.shape[1], len(self.rows)))

        def project(fold: int) -> None:
            span = self._fold_spans[fold]
            np.matmul(rotations[fold], self._X[span].T, out=held[:, span])
            held[:, span] -= offsets[fold]

        self._each(project, self.count)
        return held.reshape(*scores.shape[1:3], -1)

    @cached_property
    def _fold_spans(self) -> list[slice]:
        ends = np.cumsum(np.bincount(self.row_folds)).tolist()
        return list(map(slice, [0, *ends], ends))

    def squared_norms(self) -> Floats:
        return self._norms_of(self._X, np.arange(len(self.rows)))


@compiled
def _gather(
    X: Floats, order: Integers, origin: Floats, weights: Floats, gathered: Floats, sums: Floats
) -> None:
    for i, row in enumerate(order):
        weight = weights[i]
        for j in range(len(origin)):
            gathered[i, j] = value = X[row, j] - origin[j]
            sums[j] += weight * value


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
