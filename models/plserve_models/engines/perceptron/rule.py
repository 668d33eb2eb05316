"""Rosenblatt's rule, for many perceptrons that visit the same rows together.

Classes, folds and permutation draws differ only in a column of `steps`, so each row is read from
memory once for all of them. The primal and dual forms make the same updates: one keeps the
weights, the other every row's product with them, and the shape of the data picks the cheaper.
"""

from dataclasses import dataclass

import numpy as np

from plserve_models.arrays import Booleans, Floats, Integers, blocks
from plserve_models.compiled import compiled
from plserve_models.work import Work

_TIE = 1e-13
"""A margin this small beside an update is the rounding of a 0, as in 0.1 + 0.2 - 0.3."""

_PRODUCTS_BETWEEN_CHECKS = 400_000_000
_CACHED_ENTRIES = 2**16


@dataclass(frozen=True)
class Training:
    """How each of R perceptrons ended, at a learning rate of 1."""

    X: Floats
    gram: Floats | None
    start: Floats
    """p + 1: the weights that all began with, and the bias."""
    steps: Floats
    updates: Floats
    """n x R: the mistakes made on each row."""
    mean_updates: Floats
    """n x R: that count as it stood after each visit to a row, averaged over all visits."""
    converged: Booleans
    mistakes_per_epoch: Integers
    """Summed over the perceptrons, until the last one stopped."""

    def hyperplanes(self, *, averaged: bool = True) -> tuple[Floats, Floats]:
        """p x R weights and R biases; averaged, if so asked, for those that did not converge."""
        dual = self._dual(averaged)
        return (dual.T @ self.X + self.start[:-1]).T, dual.sum(axis=0) + self.start[-1]

    def values(self) -> Floats:
        """n x R decision values of all rows, those with no step included."""
        if self.gram is None:
            weights, biases = self.hyperplanes()
            return self.X @ weights + biases
        dual = self._dual(averaged=True)
        at_start = self.X @ self.start[:-1] + self.start[-1]
        return np.asarray(self.gram @ dual + dual.sum(axis=0) + at_start[:, None])

    def _dual(self, averaged: bool) -> Floats:
        return self.steps * np.where(
            self.converged | (not averaged), self.updates, self.mean_updates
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
) -> Training:
    """Train a perceptron for each column of `steps` on the n x p rows of X.

    `steps` (n x R) holds each row's class as -1 or 1, times its weight; 0 leaves the row out.
    With `sweep`, updates reach the weights only at the start of an epoch. A `seed` shuffles
    every epoch.
    """
    (n, p), count, work = X.shape, steps.shape[1], work or Work()
    start = np.zeros(p + 1) if start is None else start
    # A Gram matrix costs about as much as one epoch for every 30 rows, and is no larger than X.
    gram = X @ X.T if n <= min(p, 200 * count, 4000) else None
    rows, first = (X, start[:-1]) if gram is None else (gram, X @ start[:-1])
    lengths = np.vecdot(X, X)
    together = min(_CACHED_ENTRIES // (len(first) + 200), _PRODUCTS_BETWEEN_CHECKS * 4 // rows.size)

    updates, mean_updates = np.empty((2, n, count))
    converged, mistakes = np.empty(count, dtype=np.bool_), np.zeros(max_epochs, dtype=np.intp)
    epochs = 0
    for some in blocks(count, together):
        group = _Group(rows, lengths, np.ascontiguousarray(steps[:, some]), first, start[-1])
        stretch = work.part(some.start / count, some.stop / count)
        epochs = max(epochs, group.run(mistakes, gram is not None, sweep, seed, stretch))
        updates[:, some], converged[some] = group.updates, group.converged
        mean_updates[:, some] = group.updates - group.delays / np.maximum(group.visits, 1)
    return Training(
        X, gram, start, steps, updates, mean_updates, converged, mistakes[:epochs].copy()
    )


class _Group:
    """Perceptrons few enough for their states to stay in the processor's cache."""

    def __init__(
        self, rows: Floats, lengths: Floats, steps: Floats, first: Floats, bias: float
    ) -> None:
        count = steps.shape[1]
        self.rows, self.lengths, self.steps = rows, lengths, steps
        self.states, self.biases = np.tile(first, (count, 1)), np.full(count, bias)
        self.updates, self.delays = np.zeros((2, *steps.shape))
        self.visits, self.converged = np.zeros(count), np.zeros(count, dtype=np.bool_)

    def run(self, mistakes: Integers, dual: bool, sweep: bool, seed: int | None, work: Work) -> int:
        """Add each epoch's mistakes to `mistakes` until it is full, and count the epochs."""
        random = None if seed is None else np.random.default_rng([seed, 2])
        in_turn = np.arange(len(self.rows))[None]
        most = max(1, _PRODUCTS_BETWEEN_CHECKS // (self.steps.size * (self.rows.shape[1] + 100)))
        done = 0
        while done < len(mistakes) and not self.converged.all():
            work.check(done / len(mistakes))
            stretch = mistakes[done : done + min(most, 32 + 2 * done)]
            orders = in_turn
            if random is not None:
                orders = random.permuted(in_turn.repeat(len(stretch), axis=0), axis=1)
            done += _run_epochs(
                self.rows,
                self.lengths,
                self.steps,
                orders,
                dual,
                sweep,
                (self.states, self.biases, self.updates, self.delays, self.visits),
                self.converged,
                stretch,
            )
        return done


@compiled
def _run_epochs(
    rows: Floats,
    lengths: Floats,
    steps: Floats,
    orders: Integers,
    dual: bool,
    sweep: bool,
    progress: tuple[Floats, Floats, Floats, Floats, Floats],
    converged: Booleans,
    mistakes: Integers,
) -> int:
    """`delays` sums the visits that came before each update, which is all that averaging needs."""
    states, biases, updates, delays, visits = progress
    width = rows.shape[1]
    for epoch in range(len(mistakes)):
        active = np.flatnonzero(~converged)
        if len(active) == 0:
            return epoch
        converged[:] = True
        seen = states.copy() if sweep else states
        made = 0
        for i in orders[epoch % len(orders)]:
            for r in active:
                step = steps[i, r]
                if step == 0:
                    continue
                value = biases[r]
                if dual:
                    value += seen[r, i]
                else:
                    for j in range(width):
                        value += rows[i, j] * seen[r, j]
                if value * np.copysign(1.0, step) <= _TIE * (
                    abs(step) * lengths[i] + abs(biases[r])
                ):
                    for j in range(width):
                        states[r, j] += step * rows[i, j]
                    biases[r] += step
                    updates[i, r] += 1
                    delays[i, r] += visits[r]
                    converged[r] = False
                    made += 1
                visits[r] += 1
        mistakes[epoch] += made
    return len(mistakes)
