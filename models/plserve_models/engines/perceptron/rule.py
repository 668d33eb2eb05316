"""The perceptron rule (Rosenblatt 1958), for R perceptrons that visit the same rows together.

Classes, folds and permutations differ only in a row of `steps`, so X is read from memory once for
all of them. The primal form keeps the weights, and the dual form each row's product with them. Both
make the same updates, so the shape of the data picks the cheaper. Without convergence, the result
is the averaged perceptron (Freund and Schapire 1999).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve_models.engines.perceptron import epochs
from plserve_models.numerics.arrays import Floats, Integers, blocks
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.scaling import inner_products

_PRODUCTS_BETWEEN_CHECKS = 400_000_000
_STATE_ENTRIES = 2**16
_CELLS_WORTH_A_SKETCH = 2**21


@dataclass(frozen=True)
class TrainedPerceptrons:
    """R perceptrons after training at a learning rate of 1."""

    X: Floats
    gram: Floats | None
    start: Floats
    """p + 1: the weights that all began with, and the bias."""
    progress: epochs.Progress
    mistakes_per_epoch: Integers
    """Summed over the perceptrons, until the last one stopped."""

    def hyperplanes(self, *, averaged: bool = True) -> tuple[Floats, Floats]:
        """p x R weights and R biases; averaged, if so asked, for those that did not converge."""
        if self.gram is None and (not averaged or self.progress.converged.all()):
            return self.progress.states[:, : self.X.shape[1]].T, self.progress.biases
        dual = self._dual(averaged)
        return (dual @ self.X + self.start[:-1]).T, dual.sum(axis=1) + self.start[-1]

    def values(self) -> Floats:
        """R x n decision values of all rows, including the held-out ones."""
        if self.gram is None:
            weights, biases = self.hyperplanes()
            return weights.T @ self.X.T + biases[:, None]
        dual = self._dual(averaged=True)
        at_start = self.X @ self.start[:-1] + self.start[-1]
        return np.asarray(dual @ self.gram + dual.sum(axis=1, keepdims=True) + at_start)

    def _dual(self, averaged: bool) -> Floats:
        """R x n dual coefficients. In averaged weights, late updates count for less."""
        progress = self.progress
        per_visit = (averaged & ~progress.converged) / np.maximum(progress.visits, 1)
        return np.asarray(
            progress.steps * (progress.updates - progress.delays * per_visit[:, None])
        )


def train(
    X: Floats,
    steps: Floats,
    max_epochs: int,
    *,
    sweep: bool = False,
    seed: int | None = None,
    start: Floats | None = None,
    work: Work | None = None,
) -> TrainedPerceptrons:
    """Train a perceptron for each row of `steps` on the n x p rows of X.

    `steps` (R x n) holds each sample's class as -1 or 1, times its weight; 0 leaves it out.
    With `sweep`, updates reach the weights only at the start of an epoch. A `seed` shuffles
    every epoch.
    """
    (n, p), count, work = X.shape, len(steps), work or Work()
    start = np.zeros(p + 1) if start is None else start
    # A Gram matrix costs about as much as one epoch for every 30 rows, and is no larger than X.
    gram = inner_products(X.T) if n <= min(p, 100 * count, 4000) else None
    rows, first = (X, start[:-1]) if gram is None else (gram, X @ start[:-1])
    trainer = _Trainer(epochs.UpdateRule(rows, gram is not None, sweep, _typical_square(X)), seed)
    progress = epochs.Progress(
        steps=np.ascontiguousarray(steps, dtype=np.float64),
        states=epochs.states_from(first, count),
        biases=np.full(count, start[-1]),
        updates=np.zeros((count, n)),
        delays=np.zeros((count, n)),
        visits=np.zeros(count, dtype=np.intp),
        converged=np.zeros(count, dtype=np.bool_),
    )
    mistakes, longest = np.zeros(max_epochs, dtype=np.intp), 0
    # Groups whose states stay in the processor's cache, and whose epochs are short.
    most = min(_STATE_ENTRIES // (len(first) + 200), 4 * _PRODUCTS_BETWEEN_CHECKS // rows.size)
    for some in blocks(count, most):
        group = epochs.Progress._make(array[some] for array in progress)
        stretch = work.part(some.start / count, some.stop / count)
        longest = max(longest, trainer.run(group, mistakes, stretch))
    return TrainedPerceptrons(X, gram, start, progress, mistakes[:longest].copy())


def _typical_square(X: Floats) -> float:
    """The median squared length of a few non-zero rows, which an outlier cannot move."""
    few = X[:: 1 + len(X) // 16]
    squares = np.sort(np.vecdot(few, few))
    return float(squares[-1 - np.count_nonzero(squares) // 2])


@dataclass
class _Trainer:
    """Runs a few epochs at a time, so that the work can be cancelled between them."""

    rule: epochs.UpdateRule
    seed: int | None

    def run(self, group: epochs.Progress, mistakes: Integers, work: Work) -> int:
        """Add each epoch's mistakes to `mistakes` until it is full, and count the epochs."""
        n, width = self.rule.rows.shape
        random = None if self.seed is None else np.random.default_rng([self.seed, 2])
        large = not self.rule.dual and n * width > _CELLS_WORTH_A_SKETCH
        most = max(1, _PRODUCTS_BETWEEN_CHECKS // (group.steps.size * (width + 100)))
        done, sketch = 0, epochs.NO_SKETCH
        while done < len(mistakes) and not group.converged.all():
            work.check(done / len(mistakes))
            stretch = mistakes[done : done + min(most, 8 * done + (1 if large else 32))]
            orders, before = np.empty((len(stretch), 0), dtype=np.intp), stretch[-1]
            if random is not None:
                orders = random.permuted(np.tile(np.arange(n), (len(stretch), 1)), axis=1)
            done += epochs.run(self.rule, sketch, orders, group, stretch)
            # A mistake reads both the sketch and the row, so it pays only if they are rare.
            rare = stretch[-1] - before < n * (width - 250) / 3000
            sketch = self._sketch if large and rare else epochs.NO_SKETCH
        return done

    @cached_property
    def _sketch(self) -> epochs.Sketch:
        return epochs.sketch_of(self.rule.rows)
