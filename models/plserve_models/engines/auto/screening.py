"""Cross-validate hundreds of candidates, with all folds of a candidate on one Gram matrix.

Steps and scalings are learnt once from all of the search's rows here. That only ranks candidates:
the figures that a user sees come from outer folds, whose held-out rows the search never gets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.engines.auto import kernels
from plserve_models.engines.auto.candidates import (
    PARTS,
    Candidate,
    KernelShape,
    Region,
    Treatment,
    covariates,
)
from plserve_models.engines.auto.products import Product, through_features, through_grams
from plserve_models.engines.pls.recurrence import extract
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats, Integers, blocks, divide
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.scaling import Scaled, Scaling
from plserve_models.validation.batched.spaces import Space, gram_noise, per_fold
from plserve_models.validation.subspace import principal_components
from plserve_models.validation.training_set import TrainingSet

MOST_COMPONENTS, MOST_KERNEL_COMPONENTS = 25, 40
_CELLS_AT_ONCE = 2**19
_SKEWED = 0.3
"""The root of y is tried where its standard deviation is over this share of its mean."""


@dataclass(frozen=True)
class Trial:
    """A candidate at its best number of components."""

    candidate: Candidate
    count: int
    errors: Floats
    """n x k held-out predictions less the responses."""


@dataclass(frozen=True)
class Goal:
    """The k columns of Y that one blend predicts, with the folds that rank its candidates."""

    Y: Floats
    weights: Floats
    fold_of: Integers
    n_groups: int
    quantity: bool
    suits_root: bool

    @classmethod
    def all_of(cls, training_set: TrainingSet, fold_of: Integers) -> list[Self]:
        """One for each quantity, since each has its own best regions, or one for all classes."""
        Y, quantity = training_set.targets.Y, training_set.targets.classes is None
        weights, n_groups = training_set.weights(), training_set.n_groups
        return [
            cls(part, weights, fold_of, n_groups, quantity, quantity and _is_skewed(part))
            for part in np.hsplit(Y, Y.shape[1] if quantity else 1)
        ]

    def rows(self, rows: Integers, n_groups: int) -> Self:
        fold_of = np.unique(self.fold_of[rows], return_inverse=True)[1]
        Y, weights = self.Y[rows], self.weights[rows]
        return replace(self, Y=Y, weights=weights, fold_of=fold_of, n_groups=n_groups)

    @property
    def n_independent(self) -> float:
        """The effective sample size: between groups and rows, as a group may be a whole batch."""
        return float(np.sqrt(self.n_groups * len(self.Y)))

    @cached_property
    def fold_weights(self) -> Floats:
        """F x n, with 0 for the rows that a fold holds out."""
        return np.asarray(self.weights * (self.fold_of != np.unique(self.fold_of)[:, None]))

    def fold_means(self, Y: Floats) -> Floats:
        """F x k: the means of each fold's training rows."""
        weights = self.fold_weights
        return np.asarray(weights @ Y / weights.sum(axis=1, keepdims=True))

    @cached_property
    def errors_of_mean(self) -> Floats:
        """n x k held-out errors of guessing the mean."""
        return np.asarray(self.fold_means(self.Y)[self.fold_of] - self.Y)

    def loss(self, errors: Floats) -> Floats:
        """The weighted sums of squares of ... x n x k errors."""
        return np.asarray(np.einsum("...nk,...nk,n->...", errors, errors, self.weights))


def _is_skewed(Y: Floats) -> bool:
    return bool(Y.min() >= 0 and Y.std() > _SKEWED * Y.mean())


def most_components(candidate: Candidate, goal: Goal) -> int:
    """The most components to try. The limit rises by one for each further column of Y."""
    most = MOST_KERNEL_COMPONENTS if candidate.kernel else MOST_COMPONENTS
    return most + len(goal.Y.T) - 1


def screen(
    training_set: TrainingSet, goals: Sequence[Goal], treatment: Treatment, work: Work
) -> list[list[Trial]]:
    """For each goal, the trials of a treatment's candidates; none if it cannot take these rows."""
    trials: list[list[Trial]] = [[] for _ in goals]
    try:
        chain = training_set.followed_by(treatment.steps).prepared()
    except UnusableInput:
        return trials
    weights = training_set.weights()
    for scale in treatment.scales:
        data = Scaled(Scaling.learn(chain.X, weights, scale).apply(chain.X), weights)
        if not data.sums_of_squares.any():
            continue
        base = Candidate(treatment.steps, scale)
        for batch in _linear_batches(data, chain.axis, base, treatment.regions, goals[0]):
            for goal, found in zip(goals, trials, strict=True):
                found += _trials(batch, goal, work)
        for batch in _kernel_batches(data, base, treatment.kernels, goals[0]):
            roots = batch._replace(candidates=[replace(c, root=True) for c in batch.candidates])
            for goal, found in zip(goals, trials, strict=True):
                found += _trials(batch, goal, work)
                if goal.suits_root:
                    found += _trials(roots, goal, work)
    return trials


class _Batch(NamedTuple):
    """C candidates of one kind, which are cross-validated side by side."""

    candidates: list[Candidate]
    product: Product
    sizes: Floats
    """C: the total sum of squares of each one's features."""
    width: int
    """The number of features, which limits the components."""


def _linear_batches(
    data: Scaled, axis: Axis, base: Candidate, regions: Sequence[Region], goal: Goal
) -> Iterator[_Batch]:
    if not regions:
        return
    Z, (n, p) = data.Z, data.Z.shape
    # A region is a sum of pieces: some parts of the spectrum, and the covariates.
    pieces = [*(Region(part, part + 1).points(axis) for part in range(PARTS)), covariates(axis)]
    holds = np.array([[a <= part < b for part in range(PARTS)] + [1.0] for a, b in regions])
    masks = np.empty((len(regions), p))
    for piece, held in zip(pieces, holds.T, strict=True):
        masks[:, piece] = held[:, None]
    grams = None
    if n < 1.5 * p:  # With fewer features, Z itself is quicker than its Gram matrix.
        grams = np.empty((len(pieces), n, n))
        for piece, gram in zip(pieces, grams, strict=True):
            columns = Z.take(piece, axis=1)
            np.matmul(columns, columns.T, out=gram)
    for some in _blocks(len(regions), goal, 0 if grams is None else n * n):
        if grams is None:
            product = partial(through_features, Z, masks[some])
        else:
            product = partial(through_grams, np.tensordot(holds[some], grams, 1))
        candidates = [Candidate(base.steps, base.scale, region) for region in regions[some]]
        yield _Batch(candidates, product, masks[some] @ data.sums_of_squares, p)


def _kernel_batches(
    data: Scaled, base: Candidate, shapes: Sequence[KernelShape], goal: Goal
) -> Iterator[_Batch]:
    if not shapes:
        return
    n, principal = len(data.Z), principal_components(data, shapes[0].components)
    for some in _blocks(len(shapes), goal, n * n):
        points = (data.Z @ kernels.projection(principal, shape) for shape in shapes[some])
        grams = np.array([kernels.gaussian(u, u) for u in points])
        # Centring keeps the kernel's large constant part from cancelling digits.
        grams -= grams.mean(axis=1, keepdims=True)
        grams -= grams.mean(axis=2, keepdims=True)
        sizes = np.diagonal(grams, axis1=1, axis2=2) @ data.weights
        candidates = [replace(base, kernel=shape) for shape in shapes[some]]
        yield _Batch(candidates, partial(through_grams, grams), sizes, n)


def _blocks(candidates: int, goal: Goal, gram_cells: int) -> list[slice]:
    """Batches small enough that their Gram matrices and scores stay in cache, for any goal."""
    (n, k), folds = goal.Y.shape, len(goal.fold_weights)
    return blocks(
        candidates, _CELLS_AT_ONCE // (gram_cells + n * MOST_COMPONENTS * (2 * folds + k))
    )


@dataclass(frozen=True)
class _SharedGramSpace(Space):
    """C x F fits, flattened to one axis. A candidate's F folds share its Gram matrix."""

    product: Product
    candidates: int
    weights: Floats
    shares: Floats
    """CF x n weights that sum to 1."""

    def dual(self, scores: Floats) -> Floats:
        return scores * per_fold(self.weights, scores)

    def kernel(self, duals: Floats) -> Floats:
        vectors = np.ascontiguousarray(duals).reshape(self.candidates, -1, duals.shape[-1])
        scores = self.product(vectors).reshape(duals.shape)
        scores -= np.vecdot(scores, per_fold(self.shares, scores))[..., None]
        return scores

    def noise(self, scores: Floats) -> Floats:
        return gram_noise(self.sizes)


def _trials(batch: _Batch, goal: Goal, work: Work) -> Iterator[Trial]:
    """Run PLS in every fold of every candidate, and keep each candidate's best count."""
    candidates, product, sizes, width = batch
    Y = candidates[0].responses(goal.Y)
    weights, means = goal.fold_weights, goal.fold_means(Y)
    (n_folds, n), n_candidates = weights.shape, len(candidates)
    fewest_rows = np.count_nonzero(weights, axis=1).min()
    count = max(1, min(most_components(candidates[0], goal), width, fewest_rows - 2))
    unit = float(np.sqrt(goal.loss(Y - means.mean(axis=0))))
    duals = divide((Y.T - means[..., None]) * weights[:, None], unit)

    weights = np.tile(weights, (n_candidates, 1))
    shares = weights / weights.sum(axis=1, keepdims=True)
    space = _SharedGramSpace(np.repeat(sizes, n_folds), product, n_candidates, weights, shares)
    responses = np.tile(duals[:, None], (n_candidates, 1, 1, 1))
    found = extract(space, responses, count, work.unreported(), details=False)

    # Each row's scores and Y loadings in the fold that holds it out: n x C x A and n x C x A x k.
    shape = n_candidates, n_folds, count, -1
    scores = found.scores.vectors.reshape(shape)[:, goal.fold_of, :, range(n)]
    loadings = found.y_loadings.reshape(shape).swapaxes(0, 1)[goal.fold_of]
    values = np.moveaxis((unit * scores[..., None] * loadings).cumsum(axis=2), 0, 2)
    values += means[goal.fold_of]
    errors = candidates[0].predictions(values) - goal.Y
    for candidate, curve, best in zip(candidates, errors, best_counts(goal, errors), strict=True):
        yield Trial(candidate, int(best), curve[best - 1].copy())


def best_counts(goal: Goal, errors: Floats) -> Integers:
    """From ... x A x n x k errors, the fewest components that reach the least loss."""
    losses = goal.loss(errors)
    least = losses.min(axis=-1, keepdims=True)
    return np.asarray((losses <= least * (1 + 1e-6)).argmax(axis=-1) + 1)
