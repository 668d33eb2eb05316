"""Choose the cheapest kind of view by shape, and cut the folds into blocks that bound memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from plserve_models.numerics.arrays import Integers, blocks
from plserve_models.validation.batched.covariance import CovarianceView
from plserve_models.validation.batched.spaces import cells_in_slabs
from plserve_models.validation.batched.views import FoldView, GramView, RowView
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet

BLOCK_CELLS = 12_000_000
"""About how many numbers the arrays of one block hold, beside its copy of X."""

_MOST_FOLDS = 256
_STREAMING = 20
"""How many operations of a matrix product take as long as reading one number from memory."""
_QUICK = 2e8
"""Operations that take a few milliseconds. Smaller jobs avoid Z'Z, which loses more digits."""


@dataclass(frozen=True)
class FoldBlock:
    """A run of folds in one repeat, and the kind of view that fits them together."""

    kind: type[FoldView]
    repeat: int
    folds: slice

    def views(self, training_set: TrainingSet, folds: Folds) -> Iterator[tuple[FoldView, Integers]]:
        """Yield the block's views, each with the original column numbers of its features.

        One view serves all folds, unless they learn steps of their own or their variances would
        lose digits about a shared origin. Then each fold gets a view.
        """
        fold_of = folds.assignment[self.repeat]
        if not training_set.chain.pending:
            view = self.kind(training_set, training_set.chain.X, fold_of, self.folds)
            if view.moments.precise:
                yield view, training_set.chain.columns
                return
        for fold in range(self.folds.start, self.folds.stop):
            chain = training_set.prepared(fold_of != fold)
            yield self.kind(training_set, chain.X, fold_of, slice(fold, fold + 1)), chain.columns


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
    n, p = training_set.chain.X.shape
    count, m, draws = load.components, load.responses, load.draws
    strata = int(training_set.strata.max()) + 1
    vectors = 5 * count + 4 * m

    def folds_per_block(cells_per_fold: int) -> int:
        fitting = max(1, min(folds.count, most_folds, BLOCK_CELLS // cells_per_fold))
        return 1 if training_set.chain.pending else fitting

    # Operations per fold. The vector work of orthogonalising grows with the coordinates' length.
    algebra = draws * count * (20 * count + 100 * m)
    sparse_weights = (count + 4 * m) * p * load.sparse
    by_rows = folds_per_block(4 * p + vectors * n + m * cells_in_slabs(n, p) + sparse_weights)
    by_gram = folds_per_block(3 * p + n * n)
    by_cells = folds_per_block(p * p * (1 + strata) + vectors * p)
    products = 2 * (count + m) * n * p * max(2 * draws, _STREAMING / by_rows)
    costs: dict[type[FoldView], tuple[float, int]] = {RowView: (products + algebra * n, by_rows)}
    if not load.sparse and draws > 1 and n * n <= BLOCK_CELLS:
        gram = n * p * (n + 3 * _STREAMING) + 2 * count * n * n * draws
        costs[GramView] = (gram + algebra * n, by_gram)
    if n > p and folds.count * costs[RowView][0] > _QUICK:
        passes = n * p * (p + 6 * _STREAMING + 2 * draws * m) / by_cells
        squares = p * p * (2 * by_cells + 4 * _STREAMING + count * max(2 * draws, _STREAMING))
        costs[CovarianceView] = (passes + squares + algebra * p, by_cells)

    kind = min(costs, key=lambda kind: costs[kind][0])
    spans = blocks(folds.count, costs[kind][1])
    return [FoldBlock(kind, repeat, span) for repeat in range(folds.repeats) for span in spans]


def single_fit_prefers_covariance(n: int, p: int, components: int) -> bool:
    """Whether one fit should use Z'Z, which the principal components need in any case."""
    return n > p and 2 * components * n * p * _STREAMING > _QUICK


def memory_needed(n: int, p: int, m: int, components: int) -> int:
    """Bytes for a block and for the held-out results, beside the copy of X."""
    count = min(components, n, p)
    one_fold = (5 * count + 4 * m) * (n + p) + 3 * min(n, p) ** 2 + 3 * m * m
    one_fold += m * cells_in_slabs(n, p)
    each_more = one_fold - 4 * count * p  # a further fold has fewer vectors of length p
    return 8 * (min(BLOCK_CELLS, each_more * min(n, _MOST_FOLDS)) + one_fold)
