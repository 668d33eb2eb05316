"""Change-point detection for every series: the Shiryaev-Roberts rule, with a learnt baseline.

Each of the latest points is tried as the start of a fault. Its likelihood ratio compares the points
since then with what validation and the points before it lead one to expect. The sum of these ratios
is the evidence (Shiryaev 1963, Roberts 1966). The test is sequential, so it may be run every day.
`benchmarks/monitor.py` measures the false alarms that the constants give.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, expit, logit

from plserve_models.monitoring.history import DAY
from plserve_models.numerics.arrays import Booleans, Floats, Integers

_TESTED = 400
_ALARM = 9.7
"""The alarm threshold on the log evidence, for a series with the whole false-alarm budget."""
_DOUBT = 2.5
"""`Level.DOUBT` begins this far below that threshold."""
_FROM_THE_START = 60
"""The prior odds that a fault began at the first point, against any one later point."""
_EARLY = 40.0
"""A start's log prior is this / the points before it, since early faults are the hardest to see."""
_EARLY_COST = 19.0
"""The threshold rises by this / `n_known`, which offsets that prior."""
_MENDED = -6.0  # A log ratio of the latest points under this shows that a fault has ended.
SPOILT = (0.15, 0.4, 0.9)
"""The shares of good points that a slight, a moderate and a gross fault turn bad."""
_MOST_BY_CHANCE = 0.35
"""The share of good points that may be bad on any instrument, where validation was lucky."""
_WIDEST = 1.6
"""The largest standard deviation of the prior on the in-control log odds."""
_GRID = np.linspace(-3, 3, 13)[:, None]
_WINDOWS = (20, 5, 1)
_RARE, _RARE_IN_ALL = 0.005, 0.03
"""The significance levels of `at_a_glance`, for one chart and for all together."""


class Level(IntEnum):
    QUIET = 0
    DOUBT = 1
    ALARM = 2


class Sign(NamedTuple):
    level: Level
    reason: str


class Finding(NamedTuple):
    level: Level
    n_points: int
    """How many of the latest points it is about."""


QUIET = Finding(Level.QUIET, 0)


class Ratios(NamedTuple):
    """Faults x n log likelihood ratios, of a fault in the last 1, 2, ... n points."""

    learnt: Floats
    """Against the baseline that the earlier points have refined."""
    stated: Floats
    """Against the baseline from validation alone."""
    n_known: float
    """How many points that baseline is worth."""


def weigh(ratios: Ratios, at: Integers, share: float) -> Finding:
    """Test the sum of the `ratios`, for points at times `at` and a `share` of the false alarms."""
    n_known = max(ratios.n_known, 15)
    weighted = ratios.learnt + _EARLY / (n_known + np.arange(ratios.learnt.shape[1])[::-1])
    weighted[:, -1] += np.log(_FROM_THE_START)
    # Each start keeps its likeliest fault, until the latest points clearly show that it is gone.
    weighted[weighted < weighted.max(axis=0)] = -np.inf
    weighted[np.minimum.accumulate(ratios.stated, axis=1) < _MENDED] = -np.inf
    evidence = np.log(np.exp(np.minimum(weighted, 100)).sum() + 1e-300)
    # The threshold rises with the points a day, to hold the false alarms a year. A burst is exempt.
    days = (at[-1] - at[0]) / DAY + 1
    pace = np.clip(len(at) / days, 1, days)
    excess = evidence - _ALARM - _EARLY_COST / n_known + np.log(share / pace)
    level = Level(int(excess > -_DOUBT) + int(excess > 0))
    return Finding(level, int(weighted.max(axis=0).argmax()) + 1)


def shift_ratios(
    values: Floats, shift: float, n_known: int, dof: float, least_deviation: float
) -> Ratios:
    """Log ratios for a shift of the mean by ±`shift`, from a two-sample t test at each start.

    In control, `values` have mean 0 (from `n_known` samples) and deviation 1 (with `dof`).
    """
    values = values[-_TESTED:]
    count = np.arange(1, len(values) + 1)
    late = values[::-1].cumsum()
    before, early = n_known + len(values) - count, late[-1] - late
    squares = dof + values @ values - late**2 / count - early**2 / before
    freedom = dof + len(values) - 1
    deviation = np.sqrt(np.maximum(squares / freedom, least_deviation**2))
    # An earlier drift must not become the standard.
    baseline = np.clip(early / before, -3 / np.sqrt(n_known), 3 / np.sqrt(n_known))
    size = 1 / (1 / count + 1 / before)
    t = (late / count - baseline) * np.sqrt(size) / deviation
    z = np.sign(t) * np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))  # Wallace (1959)

    def either_way(sums: Floats, counts: Floats | Integers) -> Floats:
        return np.asarray(shift * (np.array([sums, -sums]) - shift * counts / 2))

    return Ratios(either_way(z * np.sqrt(size), size), either_way(late / deviation, count), n_known)


def rate_ratios(
    bad: Booleans, usual: Floats | float, n_known: float, spoilt: tuple[float, ...]
) -> Ratios:
    """Bernoulli log ratios for a rise in the rate of `bad` points above their `usual` chances.

    Those come from `n_known` points, so their odds get a common factor, integrated out on a grid.
    """
    bad, usual = bad[-_TESTED:], np.atleast_1d(usual)[-_TESTED:]
    width = min(1 / np.sqrt(n_known * usual.mean() * (1 - usual.mean())), _WIDEST)
    sound = np.minimum(expit(logit(usual) + width * _GRID), usual + _MOST_BY_CHANCE * (1 - usual))

    def log_likelihoods(chances: Floats) -> Floats:
        return np.where(bad, np.log(chances), np.log1p(-chances))

    each = log_likelihoods(sound)
    posterior = each.cumsum(axis=1) - each - _GRID**2 / 2
    posterior = np.exp(posterior - posterior.max(axis=0))
    expected = (posterior * sound).sum(axis=0) / posterior.sum(axis=0)
    faulty = log_likelihoods(usual + np.array(spoilt)[:, None] * (1 - usual))
    learnt, stated = (
        (faulty - log_likelihoods(chances))[:, ::-1].cumsum(axis=1) for chances in (expected, usual)
    )
    return Ratios(learnt, stated, n_known)


def at_a_glance(bad: Booleans, usual: Floats | float, n_charts: int = 1) -> Finding:
    """Binomial tests of the last 20, 5 and 1 points, for what a reader of the chart would notice.

    They allow neither for daily testing nor for an uncertain baseline, so they raise only a doubt.
    """
    usual, rare = np.atleast_1d(usual), min(_RARE, _RARE_IN_ALL / n_charts)
    for count in (min(window, len(bad)) for window in _WINDOWS):
        n_bad = int(bad[-count:].sum())
        if n_bad and bdtrc(n_bad - 1, count, usual[-count:].mean()) < rare:
            return Finding(Level.DOUBT, count)
    return QUIET
