"""Cross-validation of PLS: every fold's held-out results, for every component count at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from plserve_models.engines.pls.press import add_press
from plserve_models.engines.pls.recurrence import invert_triangle
from plserve_models.engines.pls.settings import PlsSettings
from plserve_models.numerics.arrays import Floats, Integers, blocks
from plserve_models.numerics.work import Work
from plserve_models.validation.batched.distances import HeldOutRows, blank_distances
from plserve_models.validation.batched.plan import BLOCK_CELLS, FoldBlock, Folding, Workload, plan
from plserve_models.validation.batched.views import FoldView, RowView
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import Distances
from plserve_models.validation.training_set import TrainingSet

_FEWEST_COEFFICIENTS = 2**20


@dataclass(frozen=True)
class _FoldFits:
    """The PLS fits of the F folds of one view."""

    held: HeldOutRows
    y_means: Floats
    """F x m."""
    y_loadings: Floats
    """F x A x m, in the units of Y."""
    score_lengths: Floats
    """F x A."""
    coefficients: Callable[[int], Iterator[tuple[Floats, Integers]]] | None
    """Given a count, yields folds x m x p coefficients and their original column numbers."""
    scatter: Floats | None


@dataclass(frozen=True)
class HeldOutErrors(ABC):
    """What the choice of a count needs from a cross-validation."""

    training_set: TrainingSet
    folds: Folds
    settings: PlsSettings

    @property
    @abstractmethod
    def rank(self) -> int:
        """The most components that any fold found."""

    @cached_property
    def press(self) -> Floats:
        """(A + 1) x m weighted sums of squared held-out errors, averaged over the repeats."""
        return np.asarray(self.press_of_sets(np.zeros(len(self.training_set), dtype=np.intp))[0])

    @abstractmethod
    def press_of_sets(self, sets: Integers) -> Floats:
        """S x (A + 1) x m: each set's part of `press`, for n codes of sets from 0."""

    @abstractmethod
    def biases(self) -> Floats:
        """repeats x (A + 1) x m weighted means of the held-out errors."""


@dataclass(frozen=True)
class CrossValidated(HeldOutErrors):
    """The fits of all folds, from which held-out results follow for any number of components."""

    fits: list[tuple[FoldBlock, list[_FoldFits]]]

    def _each(self) -> Iterator[tuple[int, _FoldFits]]:
        return ((block.repeat, fit) for block, fits in self.fits for fit in fits)

    @property
    def rank(self) -> int:
        return max(
            int(np.count_nonzero(fit.score_lengths, axis=1).max()) for _, fit in self._each()
        )

    @property
    def scatter(self) -> Floats | None:
        """X'ΩX of all rows about their mean, if the folds have formed it."""
        return next(self._each())[1].scatter

    def press_of_sets(self, sets: Integers) -> Floats:
        Y, weights = self.training_set.targets.Y, self.training_set.weights()
        total = np.zeros((1, sets.max() + 1, self.settings.count + 1, Y.shape[1]))
        for _, fit in self._each():
            rows, y_loadings, y_means = fit.held.rows, fit.y_loadings[:, None], fit.y_means[:, None]
            held = fit.held.folds, sets[rows], Y[rows].T[None], weights[rows]
            add_press(total, fit.held.scores[None], y_loadings, y_means, *held)
        return np.asarray(total[0] / self.folds.repeats)

    def biases(self) -> Floats:
        Y, shares = self.training_set.targets.Y, self.training_set.weights()
        shares = shares / shares.sum()
        steps = np.zeros((self.folds.repeats, self.settings.count + 1, Y.shape[1]))
        for repeat, fit in self._each():
            held, own = fit.held, shares[fit.held.rows]
            by_fold = np.array([np.bincount(held.folds, own * scores) for scores in held.scores])
            steps[repeat, 0] += own @ (fit.y_means[held.folds] - Y[held.rows])
            steps[repeat, 1:] += np.einsum("af,fam->am", by_fold, fit.y_loadings)
        return steps.cumsum(axis=1)

    def estimates(self, count: int) -> Floats:
        """repeats x n x m held-out predictions from `count` components."""
        values = np.empty((self.folds.repeats, *self.training_set.targets.Y.shape))
        for repeat, fit in self._each():
            held = fit.held
            found = fit.y_means.take(held.folds, axis=0)
            for a in range(count):
                found += held.scores[a, :, None] * fit.y_loadings[:, a].take(held.folds, axis=0)
            values[repeat, held.rows] = found
        return values

    def distances(self, count: int, directions: Floats) -> Distances:
        """Held-out scores, and T2 and Q at `count` components.

        Each score gets the sign under which its Y loading agrees with the A x m `directions`.
        """
        shown = len(directions)
        distances = blank_distances(self.folds.repeats, len(self.training_set), shown)
        for repeat, fit in self._each():
            agreement = np.vecdot(fit.y_loadings[:, :shown], directions)
            factors = np.copysign(fit.score_lengths[:, :shown], agreement)
            fit.held.write(distances, repeat, count, factors)
        return distances

    def coefficient_se(self, count: int, work: Work) -> Floats:
        """Jack-knife standard errors of the coefficients (Martens and Martens 2000).

        The result has m columns, and a row per original column of X up to the last one in use.
        """
        shape = (self.training_set.targets.Y.shape[1], self.training_set.chain.columns[-1] + 1)
        sums, squares, first = np.zeros(shape), np.zeros(shape), None
        for coefficients, present in self._coefficients(count, work):
            if len(present) < shape[1]:
                padded = np.zeros((len(coefficients), *shape))
                padded[..., present] = coefficients
                coefficients = padded
            first = coefficients[0].copy() if first is None else first
            coefficients -= first
            sums += coefficients.sum(axis=0)
            squares += np.einsum("fmp,fmp->mp", coefficients, coefficients)
        fits = self.folds.count * self.folds.repeats
        spread = np.maximum(squares / fits - (sums / fits) ** 2, 0)
        return np.asarray(np.sqrt((self.folds.count - 1) * spread).T)

    def _coefficients(self, count: int, work: Work) -> Iterator[tuple[Floats, Integers]]:
        settings = replace(self.settings, count=count)
        for index, (block, fits) in enumerate(self.fits):
            work.check(index / len(self.fits))
            kept: Iterable[_FoldFits] = fits
            if any(fit.coefficients is None for fit in fits):
                views = block.views(self.training_set, self.folds)
                kept = (_fit_view(*view, settings, work.unreported()) for view in views)
            for fit in kept:
                assert fit.coefficients
                yield from fit.coefficients(count)


def cross_validate(
    training_set: TrainingSet, folds: Folds, settings: PlsSettings, work: Work
) -> CrossValidated:
    """Fit every fold, with everything relearnt from its training rows."""
    n, p = training_set.chain.X.shape
    planned = plan(training_set, folds, settings.workload(training_set.targets.Y.shape[1]))
    # The jack-knife runs after the choice of count, and refits if the folds are too big to keep.
    length = p if settings.keep is not None else min(n, p)
    room = _most_kept(n, p) - folds.count * folds.repeats * (settings.count * length + p)
    run = partial(_fit_block, training_set, folds, settings, room / len(planned), len(planned) == 1)
    fits = work.in_turn().map(run, planned)
    return CrossValidated(training_set, folds, settings, list(zip(planned, fits, strict=True)))


def _most_kept(n: int, p: int) -> int:
    return max(BLOCK_CELLS, 3 * n * p // 2)


def cells_kept(n: int, p: int, load: Workload, folding: Folding) -> int:
    """The most numbers that the fits of all folds hold until the jack-knife."""
    count, fits = load.components, folding.folds * folding.repeats
    most, side = _most_kept(n, p), min(n, p)
    # Folds that cannot share a view each have a copy of X.
    counted = count * (max(n, p) if load.sparse else n) + p + n * p * folding.varied
    # What `cross_validate` leaves out of its count: the triangles, the terms and the fills.
    uncounted = count**2 + folding.terms * n + 2 * p * folding.varied
    beyond = min(most, fits * (count * side + p)) * (count + folding.terms) // count
    y_loadings = fits * (count + 1) * load.responses
    return min(most, fits * counted) + min(beyond, fits * uncounted) + y_loadings


def _fit_block(
    training_set: TrainingSet,
    folds: Folds,
    settings: PlsSettings,
    room: float,
    only: bool,
    block: FoldBlock,
    work: Work,
) -> list[_FoldFits]:
    """Fit the block, and keep what gives its coefficients if `room` numbers suffice for that."""
    fits = []
    for view, columns in block.views(training_set, folds):
        start, end = block.share(view)
        # A view of rows under pending steps has its own X. A single one may always stay.
        copies = bool(training_set.chain.pending) and isinstance(view, RowView)
        copies &= not (only and end - start == 1)
        keeps = training_set.chain.X.size * copies <= room * (end - start)
        # On tall data, duals of length n may not fit where their p weights do.
        duals = view.count * len(training_set) * (settings.count + view.terms)
        spare = room * (end - start) - training_set.chain.X.size * copies
        tall = isinstance(view, RowView) and len(training_set) > len(columns)
        compact = keeps and tall and duals > spare and not only and settings.keep is None
        fit = _fit_view(view, columns, settings, work.part(start, end), compact=compact)
        coefficients, scatter = keeps and fit.coefficients, None if block.repeat else fit.scatter
        fits.append(replace(fit, coefficients=coefficients or None, scatter=scatter))
    return fits


def _fit_view(
    view: FoldView, columns: Integers, settings: PlsSettings, work: Work, *, compact: bool = False
) -> _FoldFits:
    """Fit the folds. If `compact`, keep F x A x p weights in the units of X, and not the duals."""
    responses = view.own_responses()
    found, y_loadings = settings.run(view.space, responses, work)
    assert found.sources is not None and found.images is not None
    sources, triangle = found.sources, found.scores.triangle
    unscale = view.unscaler(of_duals=settings.keep is None)
    if compact:
        sources, unscale = unscale(sources[:, 0], slice(None))[:, None], lambda weights, _: weights

    # Each part costs a pass over X, so parts may grow to a quarter of X's size.
    cells = max(_FEWEST_COEFFICIENTS, len(view.training_set) * len(columns) // 4)
    parts = blocks(view.count, cells // (y_loadings.shape[-1] * len(columns)))

    def coefficients(count: int) -> Iterator[tuple[Floats, Integers]]:
        mix = y_loadings[:, :, :count].swapaxes(-1, -2) @ invert_triangle(
            triangle[..., :count, :count]
        )
        for some in parts:
            yield unscale((mix[some] @ sources[some, :, :count])[:, 0], some), columns

    return _FoldFits(
        held=HeldOutRows.of(view, found.scores.vectors, found.scores.duals, found.images),
        y_means=responses.means[:, 0],
        y_loadings=y_loadings[:, 0],
        score_lengths=settings.score_lengths(found)[:, 0],
        coefficients=coefficients,
        scatter=view.scatter,
    )
