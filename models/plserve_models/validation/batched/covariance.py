"""The `FoldView` for tall data: p x p covariance matrices, and no copy of X."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve_models.numerics.arrays import Floats, Integers, blocks
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import CACHED_CELLS, CELLS_WORTH_A_THREAD, side_by_side
from plserve_models.preprocessing.scaling import LEAST_SPREAD, cross_product, origin_of
from plserve_models.validation.batched.spaces import CovarianceSpace, per_fold
from plserve_models.validation.batched.views import FoldView, Responses, squared_norms


@dataclass(frozen=True)
class _ResponseSums:
    """D draws of m responses as (D m) x n matrices, with the samples sorted by cell."""

    shape: tuple[int, ...]
    origin: Floats
    shifted: Floats
    weighted: Floats
    products: Floats
    """cells x (D m) x p: each cell's Y'ΩX, with X and Y measured from their origins."""

    def add(self, cell: int, places: slice, rows: Floats) -> None:
        self.products[cell] += self.weighted[:, places] @ rows


class CovarianceView(FoldView):
    """One pass gives X'ΩX for each cell, and a fold adds up the cells that it trains on.

    Subtracting the held-out cells from the total would be quicker, but can cancel digits.

    Folds may differ by their fills. X then has further columns that mark the gaps, and each fold
    adds its own multiples of their sums to those of the features.
    """

    def _build(self) -> None:
        self._gappy, self._fills = np.arange(0), np.empty((self.count, 0))
        if self._variants and not self._variants.matrices.alike:
            self._X, self._gappy, self._fills = self._variants.matrices.beside_gaps()
            self._origin = origin_of(self._X[:, : len(self._origin)], self._order)
        self._shift = np.pad(self._origin, (0, len(self._gappy)))
        self._weights = self.training_set.sample_weight[self._order]
        self._spans, p = _spans_of(np.bincount(self._cells)), self._X.shape[1]
        sums, products = np.zeros((len(self._spans), p)), np.zeros((len(self._spans), p, p))
        self._own = self._begin(self._own_draw)

        def add_up(cell: int) -> None:
            # Each chunk makes a p x p product, so it should have many more rows than p.
            for places, rows in self._chunks(self._spans[cell], fewest=8 * p):
                sums[cell] += self._weights[places] @ rows
                products[cell] += cross_product(rows, self._weights[places])
                self._own.add(cell, places, rows)

        self._each(add_up, len(self._spans))
        raw = self._add_cells(products)
        covariances = self._filled(self._filled(raw).swapaxes(1, 2)) if self._gappy.size else raw
        diagonals = np.diagonal(covariances, axis1=1, axis2=2).copy()
        unfilled = np.diagonal(raw, axis1=1, axis2=2)[:, : len(self._origin)]
        cancelled = bool((diagonals < LEAST_SPREAD * unfilled).any())
        self._learn_scaling(self._filled(self._add_cells(sums)), diagonals, cancelled)
        self._multipliers = np.sqrt(self.moments.precisions)
        _standardise(covariances, self.moments.means, self.totals, self._multipliers)
        self.space = CovarianceSpace(self.moments.sizes, covariances)
        if not (self.folds.start or self.training_set.chain.pending):
            self.scatter = self._scatter_of_all(sums, products)

    def _scatter_of_all(self, sums: Floats, products: Floats) -> Floats | None:
        """The p x p scatter matrix of all rows; None if centring it would lose digits."""
        total, raw = self._final_factors @ sums, np.tensordot(self._final_factors, products, 1)
        scatter = raw - np.outer(total, total / self._weights.sum())
        return scatter if (scatter.diagonal() >= LEAST_SPREAD * raw.diagonal()).all() else None

    def own_responses(self) -> Responses:
        return self._centred(self._own)

    def responses(self, Y: Floats) -> Responses:
        draws = self._begin(Y)

        def add_up(cell: int) -> None:
            for places, rows in self._chunks(self._spans[cell]):
                draws.add(cell, places, rows)

        self._each(add_up, len(self._spans))
        return self._centred(draws)

    def _begin(self, Y: Floats) -> _ResponseSums:
        columns = Y.reshape(-1, Y.shape[-1])
        origin = origin_of(columns.T, self._order)
        shifted = columns.take(self._order, axis=1) - origin[:, None]
        products = np.zeros((len(self._spans), len(columns), self._X.shape[1]))
        return _ResponseSums(Y.shape[:-1], origin, shifted, shifted * self._weights, products)

    def _centred(self, draws: _ResponseSums) -> Responses:
        starts = [span.start for span in self._spans]
        sums = self._add_cells(np.add.reduceat(draws.weighted, starts, axis=1).T)
        squares = self._add_cells(np.add.reduceat(draws.weighted * draws.shifted, starts, axis=1).T)
        duals = self._filled(self._add_cells(draws.products))
        duals -= sums[:, :, None] * self.moments.means[:, None]
        duals *= self._multipliers[:, None]
        means, shape = sums / self.totals[:, None], (self.count, *draws.shape)
        return Responses(
            duals.reshape(*shape, -1),
            (draws.origin + means).reshape(shape),
            np.maximum(squares - sums * means, 0).reshape(shape),
        )

    def held_out(self, scores: Floats, norms: Floats | None = None) -> Floats:
        rotations = scores.reshape(self.count, -1, scores.shape[-1]) * self._multipliers[:, None]
        offsets = rotations @ self.moments.means[:, :, None]
        rotations = np.dstack([rotations, rotations[..., self._gappy] * self._fills[:, None]])
        held = np.empty((rotations.shape[1], len(self.rows)))
        scaling = self.moments.means, self.moments.precisions

        def project(fold: int) -> None:
            for places, rows in self._chunks(self._fold_spans[fold]):
                np.subtract(rotations[fold] @ rows.T, offsets[fold], out=held[:, places])
                if norms is not None:
                    folds = self.row_folds[places]
                    own = self._filled(rows[None], slice(fold, fold + 1))[0]
                    norms[places] = squared_norms(own, np.arange(len(own)), folds, *scaling)

        self._each(project, self.count)
        return held.reshape(*scores.shape[1:3], -1)

    @cached_property
    def _fold_spans(self) -> list[slice]:
        return _spans_of(np.bincount(self.row_folds))

    def _chunks(self, span: slice, fewest: int = 64) -> Iterator[tuple[slice, Floats]]:
        """Yield the rows of a span, less the origin, in one buffer that stays in cache."""
        length, p = span.stop - span.start, self._X.shape[1]
        size = max(fewest, CACHED_CELLS // p)
        buffer = np.empty((min(size, length), p))
        for part in blocks(length, size):
            places = slice(span.start + part.start, span.start + part.stop)
            yield places, _gather(self._X, self._order[places], self._shift, buffer)

    def _each(self, function: Callable[[int], None], count: int) -> None:
        """Call `function` for each cell or fold, on threads if they are large and even."""
        large = self._X.size > max(2 * CELLS_WORTH_A_THREAD, count * CACHED_CELLS)
        alike = len(self.rows) == len(self._X)
        parts = blocks(count, 1 if large and alike else count)
        side_by_side(lambda part: list(map(function, range(count)[part])), parts)

    def _filled(self, sums: Floats, folds: slice = slice(None)) -> Floats:
        """Turn folds x ... x (p + g) sums over the columns of X into those over the p features."""
        if not self._gappy.size:
            return sums
        own, marks = np.split(sums, [len(self._origin)], axis=-1)
        own = own.copy()
        own[..., self._gappy] += marks * per_fold(self._fills[folds], marks)
        return own

    def _add_cells(self, per_cell: Floats) -> Floats:
        """Sum an array of cells x ... into F x ..., with each fold's factor for each cell."""
        return np.tensordot(self._factors, per_cell, 1)


def _spans_of(lengths: Integers) -> list[slice]:
    ends = np.cumsum(lengths).tolist()
    return list(map(slice, [0, *ends], ends))


@compiled
def _gather(X: Floats, rows: Integers, origin: Floats, buffer: Floats) -> Floats:
    for i, row in enumerate(rows):
        for j in range(len(origin)):
            buffer[i, j] = X[row, j] - origin[j]
    return buffer[: len(rows)]


@compiled
def _standardise(products: Floats, means: Floats, totals: Floats, multipliers: Floats) -> None:
    """Centre and scale F x p x p cross products in place, which gives each fold's Z'ΩZ."""
    folds, p = means.shape
    for f in range(folds):
        for i in range(p):
            total, multiplier = totals[f] * means[f, i], multipliers[f, i]
            for j in range(p):
                centred = products[f, i, j] - total * means[f, j]
                products[f, i, j] = centred * (multiplier * multipliers[f, j])
