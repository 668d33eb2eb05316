"""From the trials' held-out errors to a few members and their weights.

The best of hundreds of candidates is mostly the luckiest, and a search for the best mixture fits
the folds even more closely. So every candidate gets a weight that falls smoothly with its error
(exponential weighting: Leung and Barron 2006, IEEE Trans. Inf. Theory 52:3396).
"""

from collections.abc import Sequence

import numpy as np

from plserve_models.engines.auto.candidates import FEW_SAMPLES
from plserve_models.engines.auto.screening import Goal, Trial
from plserve_models.numerics.arrays import Floats, divide

_SHARPNESS_FOR_QUANTITIES, _SHARPNESS_FOR_CLASSES = 0.7, 0.3
_DRAWS = 20
_MOST_KERNELS = 3
"""Each distinct kernel adds to the time of a prediction."""
_GROSS = 3.0
"""A row counts less once its error exceeds this many times the median row's."""


def blend_weights(trials: Sequence[Trial], goal: Goal) -> Floats:
    """A weight for each trial, most of them 0. The remainder up to 1 goes to the mean of y."""
    of_mean = goal.errors_of_mean
    errors = np.array([*(trial.errors for trial in trials), of_mean])
    errors *= np.sqrt(goal.weights * _outlier_discounts(errors, goal))[:, None]
    errors = errors.reshape(len(errors), -1)
    losses = np.vecdot(errors, errors) + 1e-24 * goal.loss(of_mean) + 1e-300

    # Among hundreds of candidates on few samples, some beat plain PLS by luck, most of all those
    # with many components. The gentler weights for classes need no such guard.
    caution = max(0, 1 - goal.n_independent / FEW_SAMPLES) if goal.quantity else 0
    prior, counts = _prior(trials, caution), np.array([trial.count for trial in trials])
    # A candidate that does no better than the mean of y passes its prior weight to the mean.
    idle = losses[:-1] >= losses[-1]
    prior = np.append(prior * ~idle, prior @ idle)
    losses[:-1] *= 1 + 2 * caution * counts / goal.n_independent
    sharpness = _SHARPNESS_FOR_QUANTITIES if goal.quantity else _SHARPNESS_FOR_CLASSES
    weights = prior * (losses.min() / losses) ** (sharpness * np.sqrt(goal.n_independent))
    return _thinned(errors, weights / weights.sum(), trials)[:-1]


def _prior(trials: Sequence[Trial], caution: float) -> Floats:
    """The weights before any error is seen.

    Plain PLS has the share `caution`. Linear and kernel candidates have half of the rest each.
    """
    curved = np.array([trial.candidate.kernel is not None for trial in trials], dtype=np.intp)
    plain = np.array([trial.candidate.is_plain for trial in trials], dtype=np.float64)
    even = 1 / np.bincount(curved)[curved]
    return np.asarray((1 - caution) * even / even.sum() + caution * divide(plain, plain.sum()))


def _outlier_discounts(errors: Floats, goal: Goal) -> Floats:
    """n Huber weights, so that one wrong reference value cannot make all candidates look alike."""
    if not goal.quantity:
        return np.ones(len(goal.Y))
    best = errors[np.argsort(goal.loss(errors))[:_DRAWS], :, 0]
    sizes = np.sqrt((best**2).mean(axis=0))
    bound = _GROSS * np.median(sizes)
    return np.where((sizes > bound) & (bound > 0), divide(bound, sizes), 1.0)


def _thinned(errors: Floats, weights: Floats, trials: Sequence[Trial]) -> Floats:
    """Sparse weights: `_DRAWS` greedy picks, whose mean approximates the full weighted mean.

    This is herding (Welling 2009). It matches predictions and not y, so it cannot overfit.
    """
    pool = np.flatnonzero(weights >= weights.max() / 100)
    departures = errors[pool] - weights @ errors
    sizes, total = np.vecdot(departures, departures), np.zeros(errors.shape[1])
    candidates = [
        trials[place].candidate if place < len(trials) else None for place in pool.tolist()
    ]
    kernels = [c and c.kernel and (c.steps, c.scale, c.kernel) for c in candidates]
    drawn, used = np.zeros(len(weights)), set()
    for _ in range(_DRAWS):
        best = int((2 * departures @ total + sizes).argmin())
        total += departures[best]
        drawn[pool[best]] += 1
        if kernels[best] and kernels[best] not in used:
            used.add(kernels[best])
            if len(used) == _MOST_KERNELS:
                sizes[[bool(kernel) and kernel not in used for kernel in kernels]] = np.inf
    return drawn / _DRAWS
