"""Warn where the batch predicts the target, so that a model could learn the batch instead."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from plserve_models.numerics.arrays import Floats, Integers, codes_of, divide, picked
from plserve_models.results import Notice
from plserve_models.training.univariate import means_by
from plserve_models.validation.training_set import TrainingSet

_SIGNIFICANCE = 0.005
_LEAST_SHARE = 0.1
"""In a large study, a harmless imbalance is significant too."""


def on_batches(training_set: TrainingSet, batches: Sequence[str | None]) -> list[Notice]:
    """`batches` has an entry for each fitted row. Rows without a batch are not counted."""
    known = np.array([batch is not None for batch in batches])
    targets = training_set.targets
    if not (targets.Y.size and known.any()):
        return []
    shares, p_values = explained_by(
        codes_of(picked(batches, known)), targets.Y[known], training_set.groups[known]
    )
    share = shares[p_values * len(p_values) <= _SIGNIFICANCE].max(initial=0)
    if share < _LEAST_SHARE:
        return []
    what = "class" if targets.classes else "target"
    message = (
        f"The batch alone explains {share:.0%} of the variation in the {what}, so the model may "
        "have learnt the batches' differences, and its held-out figures would not show it. Test "
        "it on a new batch. If there are enough batches, send them as the groups too, so that "
        "validation holds out whole batches."
    )
    return [Notice("confounded", message)]


def explained_by(batches: Integers, Y: Floats, groups: Integers) -> tuple[Floats, Floats]:
    """One-way ANOVA of each column of the n x m Y by batch: its adjusted R2 and its p-value.

    Each group has a total weight of 1, shared among the batches that it was measured in.
    """
    count, n_groups = int(batches.max()) + 1, len(np.unique(groups))
    if not 1 < count < n_groups:
        return np.zeros(Y.shape[1]), np.ones(Y.shape[1])
    cells, cell_of = np.unique(groups * count + batches, return_inverse=True)
    Y, (groups, batches) = means_by(cell_of, Y), np.divmod(cells, count)
    weights = 1 / np.bincount(groups)[groups]
    centred = Y - np.average(Y, axis=0, weights=weights)
    sums = np.array([np.bincount(batches, weights * column) for column in centred.T])
    total = weights @ centred**2
    r2 = np.minimum(divide(sums**2 @ (1 / np.bincount(batches, weights)), total), 1 - 1e-12)
    between, within = count - 1, n_groups - count
    p_values = fdtrc(between, within, r2 / (1 - r2) * within / between)
    return 1 - (1 - r2) * (n_groups - 1) / within, p_values
