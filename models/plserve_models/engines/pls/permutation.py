"""The permutation test of PLS. Scaling does not depend on y, so all draws share each fold."""

from functools import partial

import numpy as np

from plserve_models.engines.pls.press import add_press
from plserve_models.engines.pls.selection import response_shares, total_squares
from plserve_models.engines.pls.settings import PlsSettings, keeps_to_try, most_components
from plserve_models.numerics.arrays import Floats, blocks
from plserve_models.numerics.work import Work
from plserve_models.options import PlsOptions
from plserve_models.validation.batched.plan import (
    BLOCK_CELLS,
    FoldBlock,
    Folding,
    Workload,
    folds_at_once,
    plan,
)
from plserve_models.validation.folds import Folds
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet

_CELLS_IN_FLIGHT = 2**20
"""The numbers that the draws fitted together hold. With fewer, threads wait for the GIL."""
_DRAWS_PER_TASK = 1024
_FOLDS_PER_TASK = 8


def best_q2(
    training_set: TrainingSet, folds: Folds, shuffles: Shuffles, options: PlsOptions, work: Work
) -> Floats:
    """For each draw, the best Q2 over every count and every `keep` that validation may choose."""
    (n, p), m = training_set.chain.X.shape, training_set.targets.Y.shape[1]
    count = most_components(options, n, p)
    candidates = [PlsSettings.of(options, count, keep) for keep in keeps_to_try(options, p)]
    if training_set.balanced:
        # Class weights move with the labels, and the scaling with them, so no draws can share it.
        run = partial(_reweighted_draws, training_set, folds, shuffles, candidates)
        return np.concatenate(list(work.map(run, blocks(shuffles.count, 16))))

    spans = blocks(shuffles.count, min(_DRAWS_PER_TASK, max(16, 2**21 // (n * m))))
    load = candidates[0].workload(m, spans[0].stop)
    # Wide folds share only their shuffles here, and small blocks spread over more workers.
    planned = plan(training_set, folds, load, most_folds=_FOLDS_PER_TASK if n <= p else 256)
    tasks = [(block, draws) for draws in spans for block in planned]
    unexplained = np.zeros((shuffles.count, len(candidates), count))
    run_task = partial(_shared_draws, training_set, folds, shuffles, candidates)
    for (_, draws), part in zip(tasks, work.map(run_task, tasks), strict=True):
        unexplained[draws] += part
    return np.asarray(1 - unexplained.min(axis=(1, 2)) / folds.repeats)


def cells_of_draws(n: int, p: int, load: Workload, folding: Folding) -> int:
    """The most numbers that one task of `best_q2` holds, beside its block of folds."""
    if load.draws == 1:
        return 0
    count, m, draws = load.components, load.responses, min(load.draws, _DRAWS_PER_TASK)
    folds = folds_at_once(n, p, load, folding)
    one_draw = folds * ((3 * count + 8 * m) * n + 4 * p * load.sparse)
    # The draws in flight are counted as if scores had min(n, p) entries, but they may have n.
    in_flight = min(draws * one_draw, max(8 * one_draw, 3 * _CELLS_IN_FLIGHT * max(1, n // p)))
    shuffled = 4 * min(draws * n * m, max(16 * n * m, 2**21))
    grams = folds * n * n if n * n <= BLOCK_CELLS else 0
    return min(2 * BLOCK_CELLS, in_flight + grams) + shuffled


def _shared_draws(
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles,
    candidates: list[PlsSettings],
    task: tuple[FoldBlock, slice],
    work: Work,
) -> Floats:
    """draws x candidates x A: one block of folds' share of 1 - Q2."""
    block, draws = task
    Y, weights = training_set.targets.Y, training_set.weights()
    count, total = candidates[0].count, draws.stop - draws.start
    shuffled = np.ascontiguousarray(Y.take(shuffles.orders(draws), axis=0).swapaxes(1, 2))
    press = np.zeros((len(candidates), total, 1, count + 1, Y.shape[1]))
    for view, columns in block.views(training_set, folds):
        part = work.part(*block.share(view))
        length = min(len(Y), len(columns))
        cells = view.count * (
            (2 * count + 5 * Y.shape[1]) * length + 3 * len(columns) * bool(candidates[0].keep)
        )
        for span in blocks(total, max(8, _CELLS_IN_FLIGHT // cells)):
            responses, observed = view.responses(shuffled[span]), shuffled[span, :, view.rows]
            held = view.row_folds, np.zeros_like(view.rows), observed, weights[view.rows]
            for index, settings in enumerate(candidates):
                found, y_loadings = settings.run(
                    view.space, responses, work.unreported(), details=False
                )
                scores = view.held_out(found.scores.vectors)
                add_press(press[index, span], scores, y_loadings, responses.means, *held)
            part.check(span.stop / total)
    shares = response_shares(total_squares(shuffled, weights), candidates[0].scale_y)
    return np.asarray(np.vecdot(press[:, :, 0, 1:], shares[:, None]).swapaxes(0, 1))


def _reweighted_draws(
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles,
    candidates: list[PlsSettings],
    draws: slice,
    work: Work,
) -> Floats:
    """The best Q2 of each draw, fitted one at a time because each has its own class weights."""
    planned = plan(training_set, folds, candidates[0].workload(training_set.targets.Y.shape[1]))
    statistics = []
    for order in shuffles.orders(draws):
        run = partial(_shared_draws, training_set.shuffled(order), folds, shuffles, candidates)
        parts = [run((block, slice(0, 1)), work.unreported()) for block in planned]
        statistics.append(1 - np.sum(parts, axis=0).min() / folds.repeats)
    return np.array(statistics)
