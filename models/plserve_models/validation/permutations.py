"""The shuffles of a permutation test, which respect groups and stratified folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plserve_models.numerics.arrays import Integers, distinct_counts
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet


@dataclass(frozen=True)
class Shuffles:
    """Numbered reorderings of the targets. Draw 0 leaves them as they are.

    A draw depends on its number and the seed alone, so blocks of draws can run anywhere.
    """

    count: int
    """Draws, the unshuffled one included."""
    seed: int
    groups: Integers
    pools: Integers
    """For each group, a code that it shares with the groups that it may trade targets with."""
    uniform_groups: bool
    """All rows of a group have the same target."""

    @classmethod
    def plan(
        cls, training_set: TrainingSet, folds: Folds, draws: int, seed: int, *, given: bool = False
    ) -> tuple[Self, Folds]:
        """Plan the shuffles, and return the folds to use with them.

        Targets move only within a fold where the folds depend on the targets, as stratified ones do
        and `given` ones may.
        """
        groups, Y = training_set.groups, training_set.targets.Y
        first_rows = np.unique(groups, return_index=True)[1]
        uniform = bool((Y[first_rows][groups] == Y).all())
        # Groups with mixed targets trade them row for row, so only with groups of their size.
        pools = np.zeros_like(first_rows) if uniform else np.bincount(groups)
        units = len(first_rows) if uniform else len(groups)
        if _is_stratified(training_set, folds) or (
            given and _is_stratified_by_y(training_set, folds, units)
        ):
            # Free shuffles would unbalance the folds, which makes the null results worse and
            # p too small. No shuffle keeps several repeats balanced at once.
            folds = folds.first_repeat()
            pools = pools * folds.count + folds.assignment[0, first_rows]
        pools = np.unique(pools, return_inverse=True)[1]
        return cls(draws + 1, seed, groups, pools, uniform), folds

    def orders(self, draws: slice) -> Integers:
        """draws x n row numbers: in a draw, row i takes the target of row `order[i]`."""
        n, n_groups = len(self.groups), len(self.pools)
        width = n_groups if self.uniform_groups else n_groups + n
        source = np.random.PCG64([self.seed, 1]).advance(draws.start * width)
        keys = np.random.Generator(source).random((draws.stop - draws.start, width))
        places = np.argsort(self.pools, kind="stable").argsort()
        drawn = np.argsort(self.pools + keys[:, :n_groups], axis=1)
        if self.uniform_groups:
            first_rows = np.unique(self.groups, return_index=True)[1]
            orders = first_rows[drawn.take(places[self.groups], axis=1)]
        else:
            rows = np.argsort(drawn.argsort(axis=1)[:, self.groups] + keys[:, n_groups:], axis=1)
            orders = rows.take(np.argsort(places[self.groups], kind="stable").argsort(), axis=1)
        if draws.start == 0:
            orders[0] = np.arange(n)
        return orders


def _is_stratified(training_set: TrainingSet, folds: Folds) -> bool:
    """Whether most folds hold several classes, whether they were drawn or given."""
    if (codes := training_set.targets.codes) is None:
        return False
    return bool((distinct_counts(folds.assignment[0], codes) > 1).mean() > 0.5)


def _is_stratified_by_y(training_set: TrainingSet, folds: Folds, units: int) -> bool:
    """Whether the folds' means of y vary less than under a random split of `units` samples.

    Dealing samples out in the order of y ("venetian blinds") has this effect.
    """
    if training_set.targets.codes is not None:
        return False
    Y, fold_of = training_set.targets.Y, folds.assignment[0]
    standardised = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    sums = np.array([np.bincount(fold_of, response) for response in standardised.T])
    between = (sums**2 / np.bincount(fold_of)).sum(axis=1) / len(Y)
    return folds.count < units and bool(between.min() < (folds.count - 1) / (units - 1))
