"""Cross-validation and permutation tests for classifiers that are fitted anew in every fold.

Fits that see the same scaled rows reach the engine together, so that it can share their products.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np

from plserve_models.engines.base import Engine, EngineOptions, Findings, Tuning
from plserve_models.numerics.arrays import Booleans, Floats, Integers, blocks
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import cores
from plserve_models.numerics.work import Work
from plserve_models.validation.folds import Folds
from plserve_models.validation.metrics import balanced_shares, predicted_codes
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet

BATCH_ENTRIES = 2**20
"""The limit on fits x n x m in one batch. A single fit may exceed it."""

_SECONDS_PER_BLOCK = 0.1
_MOST_BLOCKS = 32


@dataclass(frozen=True)
class FitBatch:
    """The fits of F folds under D permutations of the labels, all on the same scaled rows Z."""

    Z: Floats
    training: Booleans
    """F x n masks of the rows that each fold trains on."""
    labellings: Sequence[TrainingSet]
    """The training set under each of the D permutations."""
    withdrawn: Booleans
    """candidates x D. An engine marks those that it gives up, and may skip those marked."""

    @cached_property
    def signs(self) -> Floats:
        """D x n x m: 1 for the class of a column, else -1."""
        return 2 * np.array([training_set.targets.Y for training_set in self.labellings]) - 1

    @cached_property
    def weights(self) -> Floats:
        """F x D x n, with 0 for held-out rows."""
        distinct = self.labellings if self.labellings[0].balanced else self.labellings[:1]
        weights = [
            [training_set.weights(rows) for training_set in distinct] for rows in self.training
        ]
        shape = len(self.training), len(self.labellings), len(self.Z)
        return np.broadcast_to(weights, shape)


class Refitter(ABC, Generic[EngineOptions]):
    """Fits the folds of one training set, with one or more candidate settings."""

    @property
    def n_candidates(self) -> int:
        return 1

    @property
    def shares_unscaled_rows(self) -> bool:
        """Whether the engine can fit several folds at once when they need no scaling."""
        return False

    @property
    def fills_cores(self) -> bool:
        """Whether one fit uses all cores, so that the folds of a search should take turns."""
        return False

    @abstractmethod
    def settled(self, candidate: int) -> EngineOptions:
        """The options with one candidate's values in place of every "auto"."""

    @abstractmethod
    def seconds(self, n: int, p: int) -> float:
        """A rough time for one fold and column, which only decides how far work fans out."""

    @abstractmethod
    def held_out(self, batch: FitBatch, work: Work) -> Floats:
        """candidates x D x held-out rows x m decision values, fold after fold."""


class RefittedClassifier(Engine[EngineOptions]):
    """An engine whose tuning, validation and permutation test all follow from its `refitter`."""

    refits = True

    @abstractmethod
    def refitter(
        self, training_set: TrainingSet, options: EngineOptions
    ) -> Refitter[EngineOptions]:
        """Its candidates must not depend on the labels, since all permutations share them."""

    def tune(
        self, training_set: TrainingSet, folds: Folds, options: EngineOptions, work: Work
    ) -> Tuning[EngineOptions]:
        refitter = self.refitter(training_set, options)
        validate = partial(_cross_validate, refitter, training_set, folds)
        if refitter.n_candidates == 1:
            # With nothing to choose, only the final model needs its held-out values.
            return Tuning(refitter.settled(0), lambda _, work: Findings(values=validate(work)[1]))
        best, values = validate(work)
        return Tuning(refitter.settled(best), lambda *_: Findings(values=values))

    def null_statistics(
        self,
        training_set: TrainingSet,
        folds: Folds,
        shuffles: Shuffles,
        options: EngineOptions,
        work: Work,
    ) -> Floats:
        """In each draw, the balanced accuracy of the candidate that `tune` would choose."""
        refitter = self.refitter(training_set, options)
        most_draws = min(BATCH_ENTRIES // training_set.targets.Y.size, 1024)
        if _shares_rows(refitter, training_set):
            most_draws //= min(folds.count, 16)
        draw_blocks = blocks(shuffles.count, most_draws)
        most = -(-_MOST_BLOCKS // len(draw_blocks))
        fold_blocks = _fold_blocks(refitter, training_set, folds, draw_blocks[0].stop, most)
        jobs = [(draws, part) for draws in draw_blocks for part in fold_blocks]
        accuracy = np.zeros((refitter.n_candidates, shuffles.count))
        outcomes = work.map(partial(_run, refitter, training_set, folds, shuffles), jobs)
        for outcome, (draws, _) in zip(outcomes, jobs, strict=True):
            accuracy[:, draws] += outcome.accuracy
        return np.asarray(accuracy.max(axis=0))


@dataclass(frozen=True)
class _Outcome:
    """The result of one job: some folds under some permutations."""

    accuracy: Floats
    """candidates x D terms of the balanced accuracy; -inf for a withdrawn candidate."""
    values: list[tuple[Integers, Floats]]
    """Unpermuted only: flat indices into repeats x n, and candidates x indices x m values."""


def _cross_validate(
    refitter: Refitter[Any], training_set: TrainingSet, folds: Folds, work: Work
) -> tuple[int, Floats]:
    """The first candidate with the best balanced accuracy, and its repeats x n x m values."""
    work = work.in_turn() if refitter.fills_cores else work
    fold_blocks = _fold_blocks(refitter, training_set, folds, 1, _MOST_BLOCKS)
    jobs = [(slice(0, 1), part) for part in fold_blocks]
    outcomes = list(work.map(partial(_run, refitter, training_set, folds, None), jobs))
    accuracy = np.sum([outcome.accuracy for outcome in outcomes], axis=0)
    # Equal accuracies must tie, in whatever order their parts were added.
    best = int(np.argmax(accuracy >= accuracy.max() - 1e-12))
    values = np.empty((folds.repeats, *training_set.targets.Y.shape))
    for outcome in outcomes:
        for places, found in outcome.values:
            values.reshape(-1, values.shape[2])[places] = found[best]
    return best, values


def _fold_blocks(
    refitter: Refitter[Any], training_set: TrainingSet, folds: Folds, draws: int, most: int
) -> list[slice]:
    """Cut the (repeat, fold) pairs into at most `most` jobs, each long enough to be worth one."""
    n_fits = folds.repeats * folds.count
    columns = training_set.targets.Y.shape[1]
    seconds = n_fits * draws * columns * refitter.seconds(*training_set.chain.X.shape)
    if _shares_rows(refitter, training_set):
        most = min(most, max(cores(), n_fits // 16))
    else:
        seconds += n_fits * training_set.chain.X.size * 3e-9
    return blocks(n_fits, -(-n_fits // int(np.clip(seconds / _SECONDS_PER_BLOCK, 1, most))))


def _run(
    refitter: Refitter[Any],
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles | None,
    job: tuple[slice, slice],
    work: Work,
) -> _Outcome:
    draws, part = job
    labellings = [training_set]
    if shuffles is not None:
        labellings = [training_set.shuffled(order) for order in shuffles.orders(draws)]
    codes = np.array([labelling.targets.codes for labelling in labellings])
    worth = np.array([balanced_shares(row) for row in codes]) / folds.repeats
    accuracy = np.zeros((refitter.n_candidates, len(labellings)))
    withdrawn = np.zeros(accuracy.shape, dtype=np.bool_)
    kept = []

    pairs = np.array(folds.pairs()[part])
    done, total = 0, len(pairs) * len(labellings)
    for Z, some_pairs, some in _batches(refitter, labellings, folds, pairs):
        training = folds.assignment[some_pairs[:, 0]] != some_pairs[:, 1:]
        batch = FitBatch(Z, training, labellings[some], withdrawn[:, some])
        start, done = done, done + len(training) * len(batch.labellings)
        values = refitter.held_out(batch, work.part(start / total, done / total))
        which, rows = np.nonzero(~training)
        hits = predicted_codes(values, estimates=False) == codes[some, rows]
        accuracy[:, some] += (hits * worth[some, rows]).sum(axis=-1)
        if shuffles is None:
            kept.append((some_pairs[which, 0] * len(training_set) + rows, values[:, 0]))
        work.check(done / total)
    return _Outcome(np.where(withdrawn, -np.inf, accuracy), kept)


def _shares_rows(refitter: Refitter[Any], training_set: TrainingSet) -> bool:
    return (
        refitter.shares_unscaled_rows
        and training_set.scale == "none"
        and not training_set.chain.pending
    )


def _batches(
    refitter: Refitter[Any], labellings: Sequence[TrainingSet], folds: Folds, pairs: Integers
) -> Iterator[tuple[Floats, Integers, slice]]:
    """Scaled rows, with the (repeat, fold) pairs and the labellings that they serve."""
    training_set, everyone = labellings[0], slice(None)
    if _shares_rows(refitter, training_set):
        Z = training_set.scaled()
        apart = np.array([has_constant(Z, np.flatnonzero(folds.training(*at))) for at in pairs])
        together, pairs = pairs[~apart], pairs[apart]
        most = BATCH_ENTRIES // (len(labellings) * training_set.targets.Y.size)
        for part in blocks(len(together), most):
            yield Z, together[part], everyone
    # Class weights bring the labels into the means and variances.
    by_labelling = training_set.balanced and training_set.scale != "none"
    for pair in pairs:
        for some in blocks(len(labellings), 1) if by_labelling else [everyone]:
            yield labellings[some][0].scaled(folds.training(*pair)), pair[None], some


@compiled
def has_constant(Z: Floats, rows: Integers) -> bool:
    """Whether a feature is constant but not 0 in `rows`, so that their fold must zero it."""
    for j in range(Z.shape[1]):
        first, alike = Z[rows[0], j], 1
        if first == 0:
            continue
        while alike < len(rows) and abs(Z[rows[alike], j] - first) <= 1e-10 * abs(first):
            alike += 1
        if alike == len(rows):
            return True
    return False
