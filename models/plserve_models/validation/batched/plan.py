"""Choose the cheapest kind of view by shape, and cut the folds into blocks that bound memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plserve_models.numerics.arrays import Integers, blocks
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.validation.batched.covariance import CovarianceView
from plserve_models.validation.batched.spaces import cells_in_slabs
from plserve_models.validation.batched.views import CentredView, FoldView, GramView, RowView
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet

BLOCK_CELLS = 12_000_000
"""About how many numbers the arrays of one block hold, beside its copy of X."""

_MOST_FOLDS = 256
_STREAMING = 20
"""How many operations of a matrix product take as long as reading one number from memory."""
_STEP = 150
"""How many take as long as learning and applying a step, for one number."""
_CALLS = 4e7
"""How many take as long as the Python calls of one view and its fit."""
_QUICK = 2e8
"""Operations that take a few milliseconds. Smaller jobs avoid Z'Z and XX', which lose digits."""


@dataclass(frozen=True)
class FoldBlock:
    """A run of folds in one repeat, and the kind of view that fits them together."""

    kind: type[FoldView]
    repeat: int
    folds: slice
    lone_kind: type[FoldView]
    """The kind for each fold, if they cannot share a view."""

    def views(self, training_set: TrainingSet, folds: Folds) -> Iterator[tuple[FoldView, Integers]]:
        """Yield the block's views, each with the original column numbers of its features.

        One view serves all folds, unless their steps give them matrices too unlike to be held as
        `Variants`, or their variances would lose digits about a shared origin.
        """
        fold_of, numbers = folds.assignment[self.repeat], range(self.folds.start, self.folds.stop)
        if together := self._together(training_set, fold_of):
            yield together
            return
        for fold in numbers:
            chain = training_set.prepared(fold_of != fold)
            alone = self.lone_kind(training_set, chain.X, fold_of, slice(fold, fold + 1))
            yield alone, chain.columns

    def _together(
        self, training_set: TrainingSet, fold_of: Integers
    ) -> tuple[FoldView, Integers] | None:
        chain, numbers = training_set.chain, np.arange(self.folds.start, self.folds.stop)
        X, columns, variants = chain.X, chain.columns, None
        if chain.pending:
            if len(numbers) == 1 or (self.kind is CovarianceView and not _only_fills(chain)):
                return None
            variants = chain.variants(training_set.sample_weight * (fold_of != numbers[:, None]))
            if variants is None:
                return None
            X, columns = variants.matrices.X, variants.columns
        view = self.kind(training_set, X, fold_of, self.folds, variants)
        return (view, columns) if view.moments.precise else None

    def share(self, view: FoldView) -> tuple[float, float]:
        """The fractions of the block at which one of its views starts and ends."""
        first, count = view.folds.start - self.folds.start, self.folds.stop - self.folds.start
        return first / count, (first + view.count) / count


@dataclass(frozen=True, kw_only=True)
class Workload:
    """The size of the fit in each fold, by which `plan` prices the views."""

    components: int
    responses: int = 1
    draws: int = 1
    sparse: bool = False


def plan(
    training_set: TrainingSet, folds: Folds, load: Workload, most_folds: int = _MOST_FOLDS
) -> list[FoldBlock]:
    """Blocks that together cover every fold of every repeat."""
    chain = training_set.chain
    lone_cost, lone_kind, _ = _cheapest(training_set, folds, load, 1)
    cost, kind, size = _cheapest(training_set, folds, load, min(folds.count, most_folds))
    if chain.pending and cost > lone_cost + _CALLS + _STEP * chain.X.size:
        kind, size = lone_kind, 1
    return [
        FoldBlock(kind, repeat, span, lone_kind)
        for repeat in range(folds.repeats)
        for span in blocks(folds.count, size)
    ]


def _cheapest(
    training_set: TrainingSet, folds: Folds, load: Workload, most_folds: int
) -> tuple[float, type[FoldView], int]:
    """The operations per fold of the cheapest kind of view, that kind, and its folds per block."""
    n, p = training_set.chain.X.shape
    count, m, draws = load.components, load.responses, load.draws
    strata = int(training_set.strata.max()) + 1
    vectors = 5 * count + 4 * m
    varied = bool(training_set.chain.pending) and most_folds > 1

    def folds_per_block(cells_per_fold: int) -> int:
        return max(1, min(most_folds, BLOCK_CELLS // cells_per_fold))

    # The vector work of orthogonalising grows with the coordinates' length.
    algebra = draws * count * (20 * count + 100 * m)
    differences = varied * _cells_of_differences(n, p)
    by_rows = folds_per_block(_cells_by_rows(n, p, load, varied))
    by_gram = folds_per_block(3 * p + n * n + differences)
    side = p * (1 + varied)  # with the marks of the gaps
    by_cells = folds_per_block(side * side * (1 + strata + varied) + vectors * p + differences)
    products = 2 * (count + m) * n * p * max(2 * draws, _STREAMING / by_rows)
    costs: dict[type[FoldView], tuple[float, int]] = {RowView: (products + algebra * n, by_rows)}
    if varied and n > p:  # The long scores of a whole block leave the cache, unlike one fold's.
        costs[RowView] = (products + 8 * algebra * n, by_rows)
    slow = folds.count * costs[RowView][0] > _QUICK
    if not load.sparse and n * n <= BLOCK_CELLS:
        if draws > 1:
            gram = n * p * (n + 3 * _STREAMING) + 2 * count * n * n * draws
            costs[GramView] = (gram + algebra * n, by_gram)
        if slow and n <= p and training_set.scale == "center" and not varied:
            by_centres = folds_per_block(2 * p + vectors * n)
            gram = n * n * p / by_centres + products * n / (2 * p)
            costs[CentredView] = (gram + algebra * n, by_centres)
    if slow and n > p and (not varied or _only_fills(training_set.chain)):
        passes = n * side * (side + 6 * _STREAMING + 2 * draws * m) / by_cells
        squares = side * side * (2 * by_cells + 4 * _STREAMING)
        squares += p * p * count * max(2 * draws, _STREAMING)
        costs[CovarianceView] = (passes + squares + algebra * p, by_cells)

    kind = min(costs, key=lambda kind: costs[kind][0])
    return costs[kind][0], kind, costs[kind][1]


def _cells_by_rows(n: int, p: int, load: Workload, varied: bool) -> int:
    """The numbers that one fold of a `RowView` holds throughout its fit."""
    count, m = load.components, load.responses
    vectors = (5 * count + 4 * m) * n + (count + 4 * m) * p * load.sparse
    return 4 * p + vectors + m * cells_in_slabs(n, p) + varied * _cells_of_differences(n, p)


def _cells_of_differences(n: int, p: int) -> int:
    """The numbers by which one fold's version of X usually differs from the shared one."""
    return 6 * p + 4 * n


def _only_fills(chain: Chain) -> bool:
    """Whether the pending steps leave the folds' matrices alike outside the gaps."""
    return all(step.per_feature for step in chain.pending)


def single_fit_prefers_covariance(n: int, p: int, components: int) -> bool:
    """Whether one fit should use Z'Z, which the principal components need in any case."""
    return n > p and 2 * components * n * p * _STREAMING > _QUICK


@dataclass(frozen=True, kw_only=True)
class Folding:
    """Upper bounds on a cross-validation, known before its folds are drawn."""

    folds: int
    """In one repeat; 0 without validation."""
    repeats: int
    varied: bool
    """Whether each fold learns steps, and so has its own version of X."""
    terms: int
    """The K `Terms` by which those versions differ."""


def folds_at_once(n: int, p: int, load: Workload, folding: Folding) -> int:
    """The most folds that `plan` puts in one block of a `RowView`."""
    cells = _cells_by_rows(n, p, load, folding.varied)
    return min(folding.folds, _MOST_FOLDS, max(1, BLOCK_CELLS // cells))


def memory_needed(n: int, p: int, load: Workload, folding: Folding, *, final_fits: int) -> int:
    """Bytes beside the copies of X, for the largest block and `final_fits` times a fit's arrays."""
    count, m, side = min(load.components, n, p), load.responses, min(n, p)
    vectors = 5 * count + 4 * m
    by_features = vectors * p + 3 * side**2 + 3 * m * m + m * cells_in_slabs(n, p)
    # Blocks are sized by what they hold throughout. At its peak, a fold has also the projections
    # of its held-out rows, several copies of its terms, and the arrays that find its medians.
    passing = (3 * count + 2 * m + 3 * folding.terms) * n + 6 * count**2 + 8 * p * folding.varied
    by_rows = _cells_by_rows(n, p, load, folding.varied) + passing
    block = folds_at_once(n, p, load, folding) * by_rows
    if n > p:  # A fold of a `CovarianceView` has a p x p matrix for each class, and more with gaps.
        per_fold = (2 + m + 10 * folding.varied) * p * p + 8 * (count + m) * p
        block = max(block, min(2 * BLOCK_CELLS, min(folding.folds, _MOST_FOLDS) * per_fold))
    return 8 * (max(block, final_fits * vectors * n) + final_fits * by_features)
