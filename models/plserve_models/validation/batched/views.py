"""Centre and scale a block of folds, each by its own training rows, without a copy per fold."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import over_rows, side_by_side
from plserve_models.preprocessing.fold_matrices import FoldMatrices, times
from plserve_models.preprocessing.scaling import (
    Moments,
    degrees_of_freedom,
    inner_products,
    origin_of,
)
from plserve_models.preprocessing.variants import Variants
from plserve_models.validation.batched.spaces import GramSpace, RowSpace, Space, slabs
from plserve_models.validation.training_set import TrainingSet, balancing_factors


@dataclass(frozen=True)
class Responses:
    """D draws of m responses, centred in each of F folds."""

    duals: Floats
    """F x D x m x L duals of the centred responses."""
    means: Floats
    """F x D x m."""
    squares: Floats
    """F x D x m weighted sums of squares."""


class FoldView(ABC):
    """F folds that share one X, with their scaling and their `Space`.

    A *cell* is the set of rows with one held-out fold (or none in this block) and one stratum. A
    fold gives all rows of a cell one factor: 0 if it holds them out, else their class weight. Sums
    over X are thus made once per cell, and each fold adds up its cells.
    """

    space: Space
    moments: Moments
    scatter: Floats | None = None
    """X'ΩX of all rows about their mean, if formed here. The final fit reuses it."""

    def __init__(
        self,
        training_set: TrainingSet,
        X: Floats,
        fold_of: Integers,
        folds: slice,
        variants: Variants | None = None,
    ) -> None:
        """`variants` say how each fold's X differs from `X`."""
        self._variants = variants
        self.training_set, self.folds, self._X = training_set, folds, X
        self.count = folds.stop - folds.start
        inside = (fold_of >= folds.start) & (fold_of < folds.stop)
        local = np.where(inside, fold_of - folds.start, self.count)
        strata = int(training_set.strata.max()) + 1
        cells = local * strata + training_set.strata
        # Narrow integers sort in linear time.
        self._order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
        self.rows: Integers = self._order[: np.count_nonzero(inside)]
        """The held-out rows, fold by fold."""
        self.row_folds: Integers = local[self.rows]

        masses = np.bincount(cells, training_set.sample_weight, (self.count + 1) * strata)
        # A last fold, which holds nothing out, stands for the final fit.
        trains = 1 - np.eye(self.count + 1)
        trains[-1] = 1
        factors = balancing_factors(trains @ masses.reshape(-1, strata))
        factors = (trains[:, :, None] * factors[:, None]).reshape(len(trains), -1)
        filled = masses > 0
        self._cells = (filled.cumsum() - 1)[cells]
        factors = factors.compress(filled, axis=1)
        self._factors, self._final_factors = factors[:-1], factors[-1]
        self.totals = self._factors @ masses[filled]
        self.dof = degrees_of_freedom(self.totals, len(X) - np.bincount(self.row_folds))
        # A single fold takes the origin from its training rows, so its variances stay exact.
        self._origin = origin_of(X, np.flatnonzero(~inside | (self.count > 1)))
        self._build()

    @property
    def terms(self) -> int:
        """The number of `Terms` by which the folds' matrices differ."""
        terms = self._variants and self._variants.matrices.terms
        return len(terms.directions) if terms else 0

    @abstractmethod
    def _build(self) -> None:
        """Set `moments` and `space`."""

    @abstractmethod
    def responses(self, Y: Floats) -> Responses:
        """Centre D x m x n responses in each fold."""

    @abstractmethod
    def held_out(self, scores: Floats, norms: Floats | None = None) -> Floats:
        """The D x A x rows scores of the held-out rows, from the folds' F x D x A x L scores.

        `norms`, if given, is filled with each row's squared length after its fold's scaling.
        """

    def own_responses(self) -> Responses:
        """The unshuffled targets of the training set, as one draw."""
        return self.responses(self._own_draw)

    @property
    def _own_draw(self) -> Floats:
        return np.ascontiguousarray(self.training_set.targets.Y.T)[None]

    def unscaler(self, *, of_duals: bool) -> Callable[[Floats, slice], Floats]:
        """A function that gives folds x m x p regression coefficients in the units of X.

        It takes the coefficients for Z, or with `of_duals` the duals that give them, and a slice of
        the folds. It may outlive the view, so it keeps a copy of X only if steps made one.
        """
        precisions = self.moments.precisions[:, None]
        return lambda weights, folds: np.asarray(weights * np.sqrt(precisions[folds]))

    def _learn_scaling(self, sums: Floats, squares: Floats, cancelled: bool = False) -> None:
        """`cancelled` says that the folds' differences have already cost the sums their digits."""
        if self._variants and self._variants.kept is not None:
            sums *= self._variants.kept
            squares *= self._variants.kept
        moments = Moments.from_sums(
            sums, squares, self.totals, self.dof, self._origin, self.training_set.scale
        )
        self.moments = replace(moments, precise=False) if cancelled else moments


class RowView(FoldView):
    """The view for wide data, in which a fold is one row of sample weights."""

    def _build(self) -> None:
        self._weights = self._factors.take(self._cells, axis=1) * self.training_set.sample_weight
        self._matrices = self._varied(self._variants) if self._variants else self._shared()
        precisions = self.moments.precisions
        self.space = RowSpace(self.moments.sizes, self._matrices, self._weights, precisions)

    def _shared(self) -> FoldMatrices:
        """Shift X to the origin, and learn the scaling from sums by cell."""
        X, shifted = self._X, np.empty(self._X.shape)
        sums, squares = np.empty((self.count, X.shape[1])), np.empty((self.count, X.shape[1]))
        cells, weights = self._cells, self.training_set.sample_weight

        def add_up(slab: slice) -> None:
            by_cell = np.zeros((2, self._factors.shape[1], slab.stop - slab.start))
            _shift_and_add(X, slab.start, self._origin, cells, weights, shifted, by_cell)
            np.matmul(self._factors, by_cell[0], out=sums[:, slab])
            np.matmul(self._factors, by_cell[1], out=squares[:, slab])

        side_by_side(add_up, slabs(X, self.count))
        self._learn_scaling(sums, squares)
        return FoldMatrices(shifted)

    def _varied(self, variants: Variants) -> FoldMatrices:
        """Shift the folds' own matrices, and learn the scaling of each from its rows."""
        matrices, self._origin = variants.matrices.shifted()
        sums, squares = np.zeros((2, self.count, len(self._origin)))
        side_by_side(
            lambda slab: matrices.add_moments(self._weights, slab, sums, squares),
            slabs(self._X, 8 * self.count),
        )
        # Where only a held-out row makes a feature vary, the differences cancel to rounding error.
        cancelled = ((squares > 0) & (squares < 1e-16 * squares.max(axis=0))).any()
        self._learn_scaling(sums, squares, bool(cancelled))
        return matrices

    def responses(self, Y: Floats) -> Responses:
        shares = self._weights / self.totals[:, None]
        means = (shares @ Y.reshape(-1, Y.shape[-1]).T).reshape(-1, *Y.shape[:-1])
        centred = Y - means[..., None]
        duals = self.space.dual(centred)
        return Responses(duals, means, np.vecdot(duals, centred))

    def held_out(self, scores: Floats, norms: Floats | None = None) -> Floats:
        if norms is not None:
            np.concatenate(over_rows(self._norms, self._X[: len(self.rows)]), out=norms)
        return np.moveaxis(scores[self.row_folds, :, :, self.rows], 0, -1)

    def _norms(self, some: slice) -> Floats:
        scaling = self.moments.means, self.moments.precisions
        held = self.rows[some], self.row_folds[some], *scaling
        return (
            self._matrices.squared_norms(*held)
            if self._variants
            else squared_norms(self._matrices.X, *held)
        )

    def unscaler(self, *, of_duals: bool) -> Callable[[Floats, slice], Floats]:
        if not of_duals:
            return super().unscaler(of_duals=False)
        X, origin, precisions = self._X, self._origin, self.moments.precisions[:, None]
        varied = self._variants and self._matrices
        X = varied.X if varied else X

        def unscale(duals: Floats, folds: slice) -> Floats:
            coefficients = np.empty((*duals.shape[:2], X.shape[1]))

            own = varied and varied.some(folds)

            def fill(slab: slice) -> None:
                sums = own.sums(duals, slab) if own else times(duals, X[:, slab] - origin[slab])
                np.multiply(sums, precisions[folds, :, slab], out=coefficients[..., slab])

            side_by_side(fill, slabs(X, len(duals) * duals.shape[1]))
            return coefficients

        return unscale


class GramView(RowView):
    """For wide data with many draws: each fold's Gram matrix is formed once for all of them."""

    def _build(self) -> None:
        super()._build()
        grams = np.empty((self.count, len(self._X), len(self._X)))
        for fold, gram in enumerate(grams):
            Z = self._matrices.of_fold(fold)
            Z -= self.moments.means[fold]
            Z *= np.sqrt(self.moments.precisions[fold])
            np.matmul(Z, Z.T, out=gram)
        self.space = GramSpace(self.moments.sizes, grams, self._weights)


class CentredView(RowView):
    """For wide data that are only centred, so that one Gram matrix serves all folds."""

    def _build(self) -> None:
        super()._build()
        assert isinstance(self.space, RowSpace) and not self._variants
        self.space = replace(self.space, gram=inner_products(self._matrices.X.T))


@compiled
def _shift_and_add(
    X: Floats,
    first: int,
    origin: Floats,
    cells: Integers,
    weights: Floats,
    shifted: Floats,
    sums: Floats,
) -> None:
    """Write X - `origin` for a slab that starts at column `first`, and add it up by cell.

    `sums` is 2 x cells x slab width, for the weighted values and their squares.
    """
    slab = slice(first, first + sums.shape[2])
    for i, cell in enumerate(cells):
        row, start, into, weight = X[i, slab], origin[slab], shifted[i, slab], weights[i]
        for j in range(len(row)):
            into[j] = value = row[j] - start[j]
            sums[0, cell, j] += weight * value
            sums[1, cell, j] += weight * value * value


@compiled
def squared_norms(
    shifted: Floats, rows: Integers, folds: Integers, means: Floats, precisions: Floats
) -> Floats:
    """The squared length of each of `rows`, centred and scaled as in its entry of `folds`."""
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        row, fold, norm = rows[i], folds[i], 0.0
        for j in range(shifted.shape[1]):
            norm += (shifted[row, j] - means[fold, j]) ** 2 * precisions[fold, j]
        norms[i] = norm
    return norms
