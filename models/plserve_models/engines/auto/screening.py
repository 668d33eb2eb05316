"""Cross-validate hundreds of candidates, with all folds of a candidate on one Gram matrix.

Steps and scalings are learnt once from all of the search's rows here. That only ranks candidates:
the figures that a user sees come from outer folds, whose held-out rows the search never gets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from plserve_models.engines.auto import kernels
from plserve_models.engines.auto.candidates import PARTS, Candidate, Region, Treatment, covariates
from plserve_models.engines.pls.recurrence import extract
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats, Integers, blocks, divide
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.scaling import Scaled, Scaling
from plserve_models.validation.batched.spaces import Space, per_fold
from plserve_models.validation.subspace import principal_components
from plserve_models.validation.training_set import TrainingSet

MOST_COMPONENTS, _MOST_KERNEL_COMPONENTS = 25, 40
_CELLS_AT_ONCE = 2**19
_SKEWED = 0.3
"""The root of y is tried where its standard deviation is over this share of its mean."""

_Product = Callable[[Floats], Floats]
"""Multiplies C x k x n vectors by the n x n Gram matrices of C candidates."""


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
    quantity: bool
    suits_root: bool

    @classmethod
    def all_of(cls, training_set: TrainingSet, fold_of: Integers) -> list[Self]:
        """One for each quantity, since each has its own best regions, or one for all classes."""
        Y, quantity = training_set.targets.Y, training_set.targets.classes is None
        parts = np.hsplit(Y, Y.shape[1] if quantity else 1)
        return [
            cls(part, training_set.weights(), fold_of, quantity, quantity and _is_skewed(part))
            for part in parts
        ]

    def rows(self, rows: Integers) -> Self:
        fold_of = np.unique(self.fold_of[rows], return_inverse=True)[1]
        return replace(self, Y=self.Y[rows], weights=self.weights[rows], fold_of=fold_of)

    @cached_property
    def fold_weights(self) -> Floats:
        """F x n, with 0 for the rows that a fold holds out."""
        return np.asarray(self.weights * (self.fold_of != np.unique(self.fold_of)[:, None]))

    def fold_means(self, Y: Floats) -> Floats:
        """F x k."""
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
    """Each further class takes a component of its own."""
    most = _MOST_KERNEL_COMPONENTS if candidate.kernel else MOST_COMPONENTS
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
    weights, axis = training_set.weights(), chain.axis
    pieces = [*(Region(part, part + 1).points(axis) for part in range(PARTS)), covariates(axis)]
    for scale in treatment.scales:
        data = Scaled(Scaling.learn(chain.X, weights, scale).apply(chain.X), weights)
        if not data.sums_of_squares.any():
            continue
        base = Candidate(treatment.steps, scale)
        for goal, found in zip(goals, trials, strict=True):
            found += _linear_trials(data, pieces, base, treatment.regions, goal, work)
            found += _kernel_trials(data, base, treatment, goal, work)
    return trials


def _linear_trials(
    data: Scaled,
    pieces: list[Integers],
    base: Candidate,
    regions: Sequence[Region],
    goal: Goal,
    work: Work,
) -> Iterator[Trial]:
    """`pieces` holds the columns of each part of the spectrum, and then the covariates."""
    if not regions:
        return
    Z, (n, p) = data.Z, data.Z.shape
    holds = np.array([[a <= part < b for part in range(PARTS)] + [1.0] for a, b in regions])
    masks = np.empty((len(regions), p))
    for piece, held in zip(pieces, holds.T, strict=True):
        masks[:, piece] = held[:, None]
    # A region's Gram matrix is the sum of its parts'. With few features, Z itself is quicker.
    grams = np.array([(part := Z[:, piece]) @ part.T for piece in pieces]) if n < 1.5 * p else None

    def product_of(some: slice) -> _Product:
        if grams is None:
            return partial(_through_features, Z, masks[some])
        return partial(through_grams, np.tensordot(holds[some], grams, 1))

    sizes = masks @ data.sums_of_squares
    for some in _batches(len(regions), goal, n * n * (grams is not None)):
        candidates = [replace(base, region=region) for region in regions[some]]
        count = min(most_components(base, goal), p)
        yield from _trials(candidates, product_of(some), sizes[some], count, goal, work)


def _through_features(Z: Floats, masks: Floats, vectors: Floats) -> Floats:
    """A `_Product` for the regions of Z that the C x p `masks` mark with 1."""
    n, p = Z.shape
    weights = (vectors.reshape(-1, n) @ Z).reshape(len(masks), -1, p) * masks[:, None]
    return np.asarray(weights.reshape(-1, p) @ Z.T).reshape(vectors.shape)


@compiled
def through_grams(grams: Floats, vectors: Floats) -> Floats:
    """A `_Product` for C x n x n `grams`. For so few vectors, BLAS takes twice as long."""
    candidates, count, n = vectors.shape
    products = np.empty(vectors.shape)
    for c in range(candidates):
        gram = grams[c]
        # Four rows share each load of a vector. The last row fills up the last four.
        for r0 in range(0, n, 4):
            r1, r2, r3 = min(r0 + 1, n - 1), min(r0 + 2, n - 1), min(r0 + 3, n - 1)
            for v in range(count):
                s0 = s1 = s2 = s3 = 0.0
                for i in range(n):
                    entry = vectors[c, v, i]
                    s0 += gram[r0, i] * entry
                    s1 += gram[r1, i] * entry
                    s2 += gram[r2, i] * entry
                    s3 += gram[r3, i] * entry
                product = products[c, v]
                product[r0], product[r1], product[r2], product[r3] = s0, s1, s2, s3
    return products


def _kernel_trials(
    data: Scaled, base: Candidate, treatment: Treatment, goal: Goal, work: Work
) -> Iterator[Trial]:
    if not (shapes := treatment.kernels):
        return
    principal = principal_components(data, shapes[0].components)
    count = most_components(replace(base, kernel=shapes[0]), goal)
    for some in _batches(len(shapes), goal, len(data.Z) ** 2):
        points = (data.Z @ kernels.projection(principal, shape) for shape in shapes[some])
        grams = np.array([kernels.gaussian(u, u) for u in points])
        # Centring keeps the kernel's large constant part from cancelling digits.
        grams -= grams.mean(axis=1, keepdims=True)
        grams -= grams.mean(axis=2, keepdims=True)
        sizes = np.diagonal(grams, axis1=1, axis2=2) @ goal.weights
        for root in (False, True)[: 1 + goal.suits_root]:
            candidates = [replace(base, kernel=shape, root=root) for shape in shapes[some]]
            yield from _trials(candidates, partial(through_grams, grams), sizes, count, goal, work)


def _batches(candidates: int, goal: Goal, gram_cells: int) -> list[slice]:
    """Batches small enough that their Gram matrices and scores stay in cache."""
    (n, k), folds = goal.Y.shape, len(goal.fold_weights)
    return blocks(
        candidates, _CELLS_AT_ONCE // (gram_cells + n * MOST_COMPONENTS * (2 * folds + k))
    )


@dataclass(frozen=True)
class _SharedGramSpace(Space):
    """C candidates by F folds on one axis. Folds differ only in their weights and their means."""

    product: _Product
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
        return (1e-14 * self.sizes[:, None]) ** 2


def _trials(
    candidates: list[Candidate],
    product: _Product,
    sizes: Floats,
    count: int,
    goal: Goal,
    work: Work,
) -> Iterator[Trial]:
    """Run PLS in every fold of every candidate, and keep each candidate's best count."""
    Y = candidates[0].responses(goal.Y)
    weights, means = goal.fold_weights, goal.fold_means(Y)
    (n_folds, n), batch = weights.shape, len(candidates)
    count = max(1, min(count, np.count_nonzero(weights, axis=1).min() - 2))
    unit = float(np.sqrt(goal.loss(Y - means.mean(axis=0))))
    duals = divide((Y.T - means[..., None]) * weights[:, None], unit)

    weights = np.tile(weights, (batch, 1))
    shares = weights / weights.sum(axis=1, keepdims=True)
    space = _SharedGramSpace(np.repeat(sizes, n_folds), product, batch, weights, shares)
    responses = np.tile(duals[:, None], (batch, 1, 1, 1))
    found = extract(space, responses, count, work.unreported(), details=False)

    # Each row's scores and Y loadings in the fold that holds it out: n x C x A, and x k.
    scores = found.scores.vectors.reshape(batch, n_folds, count, n)[:, goal.fold_of, :, range(n)]
    loadings = found.y_loadings.reshape(batch, n_folds, count, -1).swapaxes(0, 1)[goal.fold_of]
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
