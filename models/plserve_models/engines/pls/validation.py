"""Cross-validation of PLS: every fold's held-out results, for every component count at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from plserve_models.arrays import Floats, Integers
from plserve_models.batched.distances import HeldOutRows, blank_distances
from plserve_models.batched.plan import BLOCK_CELLS, Block, plan
from plserve_models.batched.views import RowView, View
from plserve_models.compiled import compiled
from plserve_models.engines.pls.recipe import Recipe
from plserve_models.engines.pls.recurrence import unmix
from plserve_models.folds import Folds
from plserve_models.problem import Problem
from plserve_models.subspace import Distances
from plserve_models.work import Work


@dataclass(frozen=True)
class _FoldFits:
    """What the F folds of one view found."""

    held: HeldOutRows
    y_means: Floats
    """F x m."""
    y_loadings: Floats
    """F x A x m, in the units of Y."""
    score_lengths: Floats
    """F x A."""
    coefficients: Callable[[int], tuple[Floats, Integers]] | None
    """For a count: F x m x p coefficients, and the columns that they belong to."""
    scatter: Floats | None


@dataclass(frozen=True)
class CrossValidated:
    """Held-out predictions, scores and Q of each row."""

    problem: Problem
    folds: Folds
    recipe: Recipe
    fits: list[tuple[Block, list[_FoldFits]]]

    def _each(self) -> Iterator[tuple[int, _FoldFits]]:
        return ((block.repeat, fit) for block, fits in self.fits for fit in fits)

    @property
    def rank(self) -> int:
        """The most components that any fold found."""
        return max(
            int(np.count_nonzero(fit.score_lengths, axis=1).max()) for _, fit in self._each()
        )

    @property
    def scatter(self) -> Floats | None:
        """X'ΩX of all rows about their mean, if the folds have formed it."""
        return next(self._each())[1].scatter

    @cached_property
    def press(self) -> Floats:
        """(A + 1) x m weighted sums of squared held-out errors, averaged over the repeats."""
        Y, weights = self.problem.targets.Y, self.problem.weights()
        total = np.zeros((self.recipe.count + 1, Y.shape[1]))
        for _, fit in self._each():
            held = fit.held
            total += press_by_count(
                held.scores[None],
                fit.y_loadings[:, None],
                fit.y_means[:, None],
                held.folds,
                Y[held.rows].T[None],
                weights[held.rows],
            )[0]
        return total / self.folds.repeats

    def estimates(self) -> Iterator[Floats]:
        """repeats x n x m held-out predictions for each count from 0, in one reused array."""
        values = np.empty((self.folds.repeats, *self.problem.targets.Y.shape))
        for repeat, fit in self._each():
            values[repeat, fit.held.rows] = fit.y_means[fit.held.folds]
        yield values
        scores, y_loadings, folds = self._by_row
        for a in range(self.recipe.count):
            values += scores[a][..., None] * y_loadings[a].take(folds, axis=0)
            yield values

    @cached_property
    def _by_row(self) -> tuple[Floats, Floats, Integers]:
        """A x repeats x n scores, A x folds x m Y loadings, and each row's place in the latter."""
        scores = np.empty((self.recipe.count, *self.folds.assignment.shape))
        for repeat, fit in self._each():
            for a, held in enumerate(fit.held.scores):
                scores[a, repeat, fit.held.rows] = held
        y_loadings = np.concatenate([fit.y_loadings for _, fit in self._each()]).swapaxes(0, 1)
        offsets = self.folds.count * np.arange(self.folds.repeats)[:, None]
        return scores, y_loadings, self.folds.assignment + offsets

    def estimates_at(self, count: int) -> Floats:
        return next(islice(self.estimates(), count, None))

    def distances(self, count: int, directions: Floats) -> Distances:
        """T2 and Q at `count`. Scores take the signs under which their Y loadings agree with the
        A x m `directions`, one for each component to be shown."""
        shown = len(directions)
        distances = blank_distances(self.folds.repeats, len(self.problem), shown)
        for repeat, fit in self._each():
            agreement = np.vecdot(fit.y_loadings[:, :shown], directions)
            factors = np.copysign(fit.score_lengths[:, :shown], agreement)
            fit.held.write(distances, repeat, count, factors)
        return distances

    def coefficient_se(self, count: int, work: Work) -> Floats:
        """Jack-knife errors of the coefficients: m for each column, as sent, up to the last."""
        shape = (self.problem.targets.Y.shape[1], self.problem.chain.columns[-1] + 1)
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
        recipe = replace(self.recipe, count=count)
        for index, (block, fits) in enumerate(self.fits):
            work.check(index / len(self.fits))
            if fits[0].coefficients is None:
                fits = _fit_block(self.problem, self.folds, recipe, True, block, work.unreported())
            yield from (fit.coefficients(count) for fit in fits if fit.coefficients)


def cross_validate(problem: Problem, folds: Folds, recipe: Recipe, work: Work) -> CrossValidated:
    """Fit every fold, with everything relearnt from its training rows."""
    n, p = problem.chain.X.shape
    planned = plan(problem, folds, recipe.workload(problem.targets.Y.shape[1]))
    # The jack-knife needs the chosen count. Where waiting for it would hold much memory, it refits.
    length = p if recipe.keep is not None else min(n, p)
    own_rows = bool(problem.chain.pending) and planned[0].kind is RowView
    per_fold = recipe.count * length + p + n * p * own_rows
    affordable = folds.count * folds.repeats * per_fold <= max(BLOCK_CELLS, 1.5 * n * p)
    run = partial(_fit_block, problem, folds, recipe, affordable)
    fits = work.in_turn().map(run, planned)
    return CrossValidated(problem, folds, recipe, list(zip(planned, fits, strict=True)))


def _fit_block(
    problem: Problem,
    folds: Folds,
    recipe: Recipe,
    keep_coefficients: bool,
    block: Block,
    work: Work,
) -> list[_FoldFits]:
    unwanted: dict[str, Any] = {} if keep_coefficients else {"coefficients": None}
    if block.repeat or block.folds.start or problem.chain.pending:
        unwanted["scatter"] = None
    views = block.views(problem, folds)
    return [replace(_fit_view(*view, recipe, work), **unwanted) for view in views]


def _fit_view(view: View, columns: Integers, recipe: Recipe, work: Work) -> _FoldFits:
    responses = view.responses(np.ascontiguousarray(view.problem.targets.Y.T)[None])
    found, y_loadings = recipe.run(view.space, responses, work)
    assert found.sources is not None and found.images is not None
    sources, triangle = found.sources, found.scores.triangle
    unscale = view.unscaler(of_duals=recipe.keep is None)

    def coefficients(count: int) -> tuple[Floats, Integers]:
        mix = y_loadings[:, :, :count].swapaxes(-1, -2) @ unmix(triangle[..., :count, :count])
        return unscale((mix @ sources[:, :, :count])[:, 0]), columns

    return _FoldFits(
        held=HeldOutRows.of(view, found.scores.vectors, found.scores.duals, found.images),
        y_means=responses.means[:, 0],
        y_loadings=y_loadings[:, 0],
        score_lengths=recipe.score_lengths(found)[:, 0],
        coefficients=coefficients,
        scatter=view.scatter,
    )


def press_by_count(
    scores: Floats, y_loadings: Floats, y_means: Floats, folds: Integers, Y: Floats, weights: Floats
) -> Floats:
    """D x (A + 1) x m weighted sums of squared errors, for each component count from 0.

    Takes D x A x rows held-out scores, F x D x A x m Y loadings, F x D x m means, each row's
    fold, D x m x rows responses and the rows' weights.
    """
    scores, y_loadings, y_means, Y = map(np.ascontiguousarray, (scores, y_loadings, y_means, Y))
    return _press_by_count(scores, y_loadings, y_means, Y, folds, weights)


@compiled
def _press_by_count(
    scores: Floats, y_loadings: Floats, y_means: Floats, Y: Floats, folds: Integers, weights: Floats
) -> Floats:
    _, draws, count, m = y_loadings.shape
    press = np.zeros((draws, count + 1, m))
    for d in range(draws):
        for j in range(m):
            for row, fold in enumerate(folds):
                error = Y[d, j, row] - y_means[fold, d, j]
                press[d, 0, j] += weights[row] * error * error
                for a in range(count):
                    error -= scores[d, a, row] * y_loadings[fold, d, a, j]
                    press[d, a + 1, j] += weights[row] * error * error
    return press
