"""Nested cross-validation of PLS where the inner folds are the other outer folds.

The fit without folds i and j is then both inner fold j of outer fold i, and inner fold i of outer
fold j, so it is made once. Round r pairs fold i with fold r - i, modulo their number. Each round
thus splits the rows as any cross-validation does, and the rounds meet every pair once. Where a fold
meets itself, the fit is that of the outer fold.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from plserve_models.engines.pls.selection import choose
from plserve_models.engines.pls.settings import PlsSettings, keeps_to_try, most_components
from plserve_models.engines.pls.validation import HeldOutErrors
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.work import Work
from plserve_models.options import PlsOptions
from plserve_models.validation.batched.plan import BLOCK_CELLS, plan
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet


@dataclass(frozen=True)
class _InnerErrors(HeldOutErrors):
    """The cross-validation inside one outer fold."""

    errors: Floats
    """n x (A + 1) x m predictions less the true values."""
    ranks: Integers
    """For each row, the components that its fit found."""

    @property
    def rank(self) -> int:
        return int(self.ranks.max())

    def press_of_sets(self, sets: Integers) -> Floats:
        members = sets == np.arange(sets.max() + 1)[:, None]
        return np.tensordot(members * self.training_set.weights(), self.errors**2, 1)

    def biases(self) -> Floats:
        return np.average(self.errors, axis=0, weights=self.training_set.weights())[None]


def nested_by_pairs(
    training_set: TrainingSet, folds: Folds, options: PlsOptions, work: Work
) -> Floats | None:
    """n x m values, each tuned and fitted without its fold; None if that takes too much memory."""
    (n, p), Y, fold_of = training_set.chain.X.shape, training_set.targets.Y, folds.assignment[0]
    count = most_components(options, n, p)
    candidates = [PlsSettings.of(options, count, keep) for keep in keeps_to_try(options, p)]
    if len(candidates) * folds.count * (count + 1) * Y.size > BLOCK_CELLS:
        return None
    # Indexed by candidate, by the fold that is left out beside the row's own, and by row.
    values = np.empty((len(candidates), folds.count, n, count + 1, Y.shape[1]))
    ranks = np.empty(values.shape[:3], dtype=np.intp)
    partners = [(number - fold_of) % folds.count for number in range(folds.count)]
    rounds = work.map(partial(_round, training_set, folds, candidates), partners)
    for partner, found in zip(partners, rounds, strict=True):
        values[:, partner, np.arange(n)], ranks[:, partner, np.arange(n)] = found

    nested = np.empty(Y.shape)
    for fold in range(folds.count):
        work.check()
        rows, held = np.flatnonzero(fold_of != fold), fold_of == fold
        part, others = training_set.rows(rows), fold_of[rows] - (fold_of[rows] > fold)
        inner = Folds(others[None], folds.count - 1, folds.scheme)
        errors = values[:, fold, rows] - Y[rows, None]
        tried = map(partial(_InnerErrors, part, inner), candidates, errors, ranks[:, fold, rows])
        curve, chosen = choose(tried, options)
        nested[held] = values[
            candidates.index(curve.validated.settings), fold, held, min(chosen, count)
        ]
    return nested


def _round(
    training_set: TrainingSet,
    folds: Folds,
    candidates: list[PlsSettings],
    partner: Integers,
    work: Work,
) -> tuple[Floats, Integers]:
    """Each candidate's n x (A + 1) x m values and n ranks, with each row's `partner` out too."""
    (n, m), count = training_set.targets.Y.shape, candidates[0].count
    pair_of = np.unique(np.minimum(folds.assignment[0], partner), return_inverse=True)[1]
    pairs = Folds(pair_of[None], int(pair_of.max()) + 1, folds.scheme)
    steps = np.empty((len(candidates), n, count + 1, m))
    ranks = np.empty((len(candidates), n), dtype=np.intp)
    for block in plan(training_set, pairs, candidates[0].workload(m)):
        for view, _columns in block.views(training_set, pairs):
            responses, rows, own = view.own_responses(), view.rows, view.row_folds
            steps[:, rows, 0] = responses.means[own, 0]
            for index, settings in enumerate(candidates):
                found, loadings = settings.run(
                    view.space, responses, work.unreported(), details=False
                )
                scores = view.held_out(found.scores.vectors)[0].T
                steps[index, rows, 1:] = scores[..., None] * loadings[own, 0]
                ranks[index, rows] = np.count_nonzero(found.score_lengths[own, 0], axis=1)
    return steps.cumsum(axis=2), ranks
