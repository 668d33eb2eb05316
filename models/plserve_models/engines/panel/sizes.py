"""Held-out error against a panel's size, for the real targets and for permuted ones.

PLS judges the sizes whatever the engine, since it fits thousands of folds in one call.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from plserve_models.engines.panel.fits import HeldOutFits, RankedBlock, ranked_blocks
from plserve_models.engines.pls.selection import response_shares, total_squares
from plserve_models.engines.pls.settings import PlsSettings, most_components
from plserve_models.numerics.arrays import Floats, Integers, blocks
from plserve_models.numerics.threads import cores
from plserve_models.numerics.work import Work
from plserve_models.options import PlsOptions, PredictorOptions
from plserve_models.results import PanelSize
from plserve_models.validation.folds import Folds
from plserve_models.validation.metrics import measure
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet

USUAL_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30)
"""The sizes that "auto" tries, and that every curve shows."""


def sizes_to_try(options: PredictorOptions, p: int) -> list[int]:
    """The sizes that the options allow for p features, the smallest first."""
    assert options.panel is not None
    sizes = USUAL_SIZES if options.panel == "auto" else [options.panel]
    return sorted({min(size, p) for size in sizes})


@dataclass(frozen=True)
class SizeCurve:
    """The cross-validation of S panel sizes, each at its best number of components."""

    training_set: TrainingSet
    sizes: list[int]
    rankings: list[Integers]
    """For each fold, column numbers in the matrix that was sent, the first choice first."""
    values: Floats
    """S x repeats x n x m held-out predictions."""
    losses: Floats
    """S x groups: each group's part of 1 - Q2."""

    @property
    def standard_errors(self) -> Floats:
        """S standard errors of the paired difference in Q2 between each size and the best."""
        differences = self.losses - self.losses[self.losses.sum(axis=1).argmin()]
        return np.asarray(differences.std(axis=1, ddof=1) * np.sqrt(differences.shape[1]))

    @property
    def smallest_as_good(self) -> int:
        """The smallest size within one standard error of the best."""
        errors = self.losses.sum(axis=1)
        return self.sizes[int((errors <= errors.min() + self.standard_errors + 1e-12).argmax())]

    def points(self) -> list[PanelSize]:
        found = [measure(self.training_set.targets, values, True) for values in self.values]
        q2, errors = (1 - self.losses.sum(axis=1)).tolist(), self.standard_errors.tolist()
        return [
            PanelSize(
                size=size,
                q2=q2[place],
                q2_se=errors[place],
                auc=found[place].auc,
                balanced_accuracy=found[place].balanced_accuracy,
            )
            for place, size in enumerate(self.sizes)
        ]


def size_curve(
    training_set: TrainingSet, folds: Folds, sizes: list[int], options: PredictorOptions, work: Work
) -> SizeCurve:
    """Cross-validate each size, with the features ranked anew in each fold."""
    Y, as_sent = training_set.targets.Y, np.arange(len(training_set))[None]
    scorer = _Scorer.of(training_set, folds, as_sent, options)
    rankings, fits, errors = [], [], np.zeros((len(sizes), scorer.settings.count))
    for block in ranked_blocks(training_set, folds, as_sent, sizes[-1], work):
        rankings += list(block.columns[block.ranking])
        by_size = [scorer.fit(block, size) for size in sizes]
        errors += [scorer.errors(block, fit).sum(axis=0) for fit in by_size]
        fits.append((block.repeats, block.rows, block.held, by_size))

    values = np.empty((len(sizes), folds.repeats, *Y.shape))
    for repeats, rows, held, by_size in fits:
        places = np.broadcast_to(repeats[:, None], rows.shape)[held], rows[held]
        for into, fit, best in zip(values, by_size, errors.argmin(axis=1), strict=True):
            *_, at_best = islice(fit.values(), best + 1)
            into[places] = at_best.swapaxes(1, 2)[held]
    by_row = ((values - Y) ** 2 @ scorer.shares[0]).sum(axis=1) * scorer.weights[0]
    losses = np.array([np.bincount(training_set.groups, row) for row in by_row], dtype=np.float64)
    return SizeCurve(training_set, sizes, rankings, values, losses)


def null_q2(
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles,
    options: PredictorOptions,
    work: Work,
) -> Floats:
    """For each draw, the best Q2 over every size and count that validation may choose."""
    most = min(-(-shuffles.count // cores()), 2**20 // training_set.targets.Y.size, 512)
    run = partial(_draws, training_set, folds, shuffles, options)
    return np.concatenate(list(work.map(run, blocks(shuffles.count, most))))


def _draws(
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles,
    options: PredictorOptions,
    draws: slice,
    work: Work,
) -> Floats:
    sizes, orders = sizes_to_try(options, len(training_set.chain.columns)), shuffles.orders(draws)
    scorer = _Scorer.of(training_set, folds, orders, options)
    errors = np.zeros((len(sizes), len(orders), scorer.settings.count))
    for block in ranked_blocks(training_set, folds, orders, sizes[-1], work):
        for into, size in zip(errors, sizes, strict=True):
            np.add.at(into, block.draws, scorer.errors(block, scorer.fit(block, size)))
    return np.asarray(1 - errors.min(axis=(0, 2)))


@dataclass(frozen=True, kw_only=True)
class _Scorer:
    """Fits PLS to panels, and turns its held-out errors in D draws into parts of 1 - Q2."""

    settings: PlsSettings
    fixed_count: bool
    weights: Floats
    """D x n row weights, divided by the number of repeats."""
    shares: Floats
    """D x m factors that turn each response's PRESS into its part of 1 - Q2."""

    @classmethod
    def of(
        cls, training_set: TrainingSet, folds: Folds, orders: Integers, options: PredictorOptions
    ) -> "_Scorer":
        pls = options if isinstance(options, PlsOptions) else PlsOptions()
        draws = [training_set.shuffled(order) for order in orders]
        weights = np.array([draw.weights() for draw in draws])
        totals = [total_squares(d.targets.Y.T, row) for d, row in zip(draws, weights, strict=True)]
        return cls(
            settings=PlsSettings.of(pls, most_components(pls, *training_set.chain.X.shape), None),
            fixed_count=pls.n_components != "auto",
            weights=weights / folds.repeats,
            shares=response_shares(np.array(totals), pls.scale_y),
        )

    def fit(self, block: RankedBlock, size: int) -> HeldOutFits:
        return block.held_out(size, replace(self.settings, count=min(self.settings.count, size)))

    def errors(self, block: RankedBlock, fit: HeldOutFits) -> Floats:
        """B x A: each fit's part of 1 - Q2; infinite for a count that may not be chosen."""
        observed = np.take_along_axis(block.Y, block.rows[:, None], axis=2)
        weights = self.weights[block.draws[:, None], block.rows] * block.held
        weights = weights[:, None] * self.shares[block.draws, :, None]
        errors = np.full((len(weights), self.settings.count), np.inf)
        for a, values in enumerate(fit.values()):
            if not self.fixed_count or a + 1 == fit.scores.shape[1]:
                errors[:, a] = np.einsum("bmh,bmh->b", (values - observed) ** 2, weights)
        return errors
