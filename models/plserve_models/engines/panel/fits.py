"""Rank the features in many folds and permutations at once, and fit PLS to the best few."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve_models.engines.panel.forward import FeatureRows, forward_selection
from plserve_models.engines.pls.settings import PlsSettings
from plserve_models.numerics.arrays import Booleans, Floats, Integers, blocks, divide
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.validation.batched.spaces import CovarianceSpace
from plserve_models.validation.batched.views import Responses
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet, balancing_factors

CELLS_IN_FLIGHT = 2**20
"""About how many numbers the fits of one block hold."""

_POWER_OF_VARIANCE = {"standard": 0.5, "pareto": 0.25, "center": 0.0, "none": 0.0}


@dataclass(frozen=True)
class HeldOutFits:
    """The PLS models of B fits, applied to the h rows that each holds out."""

    means: Floats
    """B x m."""
    scores: Floats
    """B x A x h."""
    y_loadings: Floats
    """B x A x m."""

    def values(self) -> Iterator[Floats]:
        """B x m x h predictions from 1, 2... A components."""
        values = self.means[..., None]
        for a in range(self.scores.shape[1]):
            values = values + self.y_loadings[:, a, :, None] * self.scores[:, a, None]
            yield values


@dataclass(frozen=True, kw_only=True)
class RankedBlock:
    """B feature rankings on one preprocessed X. Each is for one fold and one permutation of y."""

    repeats: Integers
    draws: Integers
    rows: Integers
    """B x h held-out rows, padded to one length."""
    held: Booleans
    """B x h: False for the padding."""
    Y: Floats
    """B x m x n."""
    shares: Floats
    """B x n row weights that sum to 1."""
    ranking: Integers
    """B x k indices into `features`, in the order of their selection."""
    features: FeatureRows
    columns: Integers
    """Where the features stood in the matrix that was sent."""
    power: float
    """Each feature is divided by this power of its variance."""

    def held_out(self, size: int, settings: PlsSettings) -> HeldOutFits:
        """Fit PLS to the first `size` features of each ranking."""
        covariances, duals, held_rows = self._products
        own = np.ascontiguousarray(covariances[:, :size, :size])
        space = CovarianceSpace(np.trace(own, axis1=1, axis2=2), own)
        means, squares = self._response_moments
        responses = Responses(duals[:, None, :, :size], means[:, None], squares[:, None])
        found, y_loadings = settings.run(space, responses, Work(), details=False)
        return HeldOutFits(
            means, found.scores.vectors[:, 0] @ held_rows[:, :size], y_loadings[:, 0]
        )

    @cached_property
    def _response_moments(self) -> tuple[Floats, Floats]:
        means = self.Y @ self.shares[..., None]
        return means[..., 0], ((self.Y - means) ** 2 @ self.shares[..., None])[..., 0]

    @cached_property
    def _products(self) -> tuple[Floats, Floats, Floats]:
        """Z'ΩZ (B x k x k), Y'ΩZ (B x m x k) and the held-out rows of Z (B x k x h)."""
        X = self.features.values[self.ranking]
        means = X @ self.shares[..., None]
        X -= means
        weighted = X * self.shares[:, None]
        covariances, means = weighted @ X.swapaxes(1, 2), means[..., 0]
        squares = np.diagonal(covariances, axis1=1, axis2=2) + means**2
        variances = self.features.variances(means, squares, self.ranking)
        factors = divide(np.sign(variances), variances**self.power)[:, None]
        centred = self.Y - self._response_moments[0][..., None]
        return (
            covariances * factors * factors.swapaxes(1, 2),
            centred @ weighted.swapaxes(1, 2) * factors,
            np.take_along_axis(X, self.rows[:, None], axis=2) * factors.swapaxes(1, 2),
        )


def ranked_blocks(
    training_set: TrainingSet, folds: Folds, orders: Integers, size: int, work: Work
) -> Iterator[RankedBlock]:
    """Rank `size` features in every fold, under each of the D x n permutations `orders` of y.

    A fold whose `impute` step leaves fewer features ranks those.
    """
    pairs, (n, m) = np.array(folds.pairs()), training_set.targets.Y.shape
    done, total = 0, len(pairs) * len(orders)
    for sharing in pairs[:, None] if training_set.chain.pending else [pairs]:
        first = folds.training(*sharing[0])
        chain = training_set.prepared(first)
        ranked = features = FeatureRows(chain.X, np.flatnonzero(first))
        if ranks_roots(training_set, chain):
            ranked = FeatureRows(np.sqrt(chain.X), np.flatnonzero(first))
        count = min(size, len(chain.columns))
        cells = (m + 4) * len(chain.columns) + (2 * count + 3 * m) * n + 3 * count**2
        for part in blocks(len(sharing) * len(orders), _fits_at_once(cells, chain.X.size)):
            which, draws = np.divmod(np.arange(part.start, part.stop), len(orders))
            training = folds.assignment[sharing[which, 0]] != sharing[which, 1:]
            shares = _shares(training_set, training, orders[draws])
            Y = np.ascontiguousarray(training_set.targets.Y[orders[draws]].swapaxes(1, 2))
            rows = np.argsort(training, axis=1, kind="stable")[:, : n - training.sum(axis=1).min()]
            yield RankedBlock(
                repeats=sharing[which, 0],
                draws=draws,
                rows=rows,
                held=~np.take_along_axis(training, rows, axis=1),
                Y=Y,
                shares=shares,
                ranking=forward_selection(ranked, shares, Y, count, work),
                features=features,
                columns=chain.columns,
                power=_POWER_OF_VARIANCE[training_set.scale],
            )
            done += len(draws)
            work.check(done / total)


def ranks_roots(training_set: TrainingSet, chain: Chain) -> bool:
    """Whether square roots are ranked, so that a few huge intensities cannot decide the choice."""
    return bool(training_set.targets.classes and chain.level.proportional and chain.X.min() >= 0)


def _fits_at_once(cells_per_fit: int, cells_of_x: int) -> int:
    """A block may grow to the size of X, since its fits share each pass over it."""
    return max(CELLS_IN_FLIGHT, cells_of_x) // cells_per_fit


def _shares(training_set: TrainingSet, training: Booleans, orders: Integers) -> Floats:
    """B x n row weights that sum to 1. Class weights move with the targets."""
    weights = training_set.sample_weight * training
    if training_set.balanced:
        strata, count = training_set.strata[orders], int(training_set.strata.max()) + 1
        cells = strata + count * np.arange(len(orders))[:, None]
        masses = np.bincount(cells.ravel(), weights.ravel()).reshape(-1, count)
        weights *= balancing_factors(masses.astype(np.float64)).take(cells)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
