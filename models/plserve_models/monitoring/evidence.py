"""The one rule by which every series is judged: Shiryaev-Roberts, with a learnt baseline.

Each of the latest points is tried as the start of a fault. Its likelihood ratio compares the points
since then with what validation and the points before it lead one to expect. The sum of these ratios
is the evidence. Unlike a test that is made for one look, it can be asked every day.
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
"""The log of the evidence that a series with the whole share of false alarms needs."""
_DOUBT = 2.5
"""How far below an alarm the doubt begins."""
_FROM_THE_START = 60
"""The odds that a fault was there from the first point, against its start at any one other."""
_EARLY = 40.0
"""Over the size of the baseline, the log weight of a start. Early faults are the hardest to see."""
_EARLY_COST = 19.0
"""Over the same, what those weights add to the limit."""
_MENDED = -6.0
SPOILT = (0.15, 0.4, 0.9)
"""The shares of good points that a slight, a moderate and a gross fault turn bad."""
_MOST_BY_CHANCE = 0.35
"""The share of good points that may be bad on any instrument, where validation was lucky."""
_WIDEST = 1.6
"""The greatest doubt about the usual log odds, as a standard deviation."""
_GRID = np.linspace(-3, 3, 13)[:, None]
_WINDOWS = (20, 5, 1)
_RARE, _RARE_IN_ALL = 0.005, 0.03
"""The chances, for one chart and for all together, under which one look raises a doubt."""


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
    """Judge a series with points at the times `at`, which has this `share` of the false alarms."""
    n_known = max(ratios.n_known, 15)
    weighted = ratios.learnt + _EARLY / (n_known + np.arange(ratios.learnt.shape[1])[::-1])
    weighted[:, -1] += np.log(_FROM_THE_START)
    # Each start keeps its likeliest fault, until the latest points clearly show that it is gone.
    weighted[weighted < weighted.max(axis=0)] = -np.inf
    weighted[np.minimum.accumulate(ratios.stated, axis=1) < _MENDED] = -np.inf
    evidence = np.log(np.exp(np.minimum(weighted, 100)).sum() + 1e-300)
    # More points a day give chance more tries in a year, unless they all came within a few days.
    days = (at[-1] - at[0]) / DAY + 1
    pace = np.clip(len(at) / days, 1, days)
    excess = evidence - _ALARM - _EARLY_COST / n_known + np.log(share / pace)
    level = Level(int(excess > -_DOUBT) + int(excess > 0))
    return Finding(level, int(weighted.max(axis=0).argmax()) + 1)


def shift_ratios(
    values: Floats, shift: float, n_known: int, dof: float, least_deviation: float
) -> Ratios:
    """For a mean that moves by ±`shift` deviations, from a two-sample t test at each start.

    The values should have a mean of 0, as `n_known` earlier ones had, and a deviation of 1, which
    has `dof`.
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
    """For more bad points than their `usual` chances explain, as `n_known` points gave these.

    The true odds may differ by a common factor, which is integrated out on a grid.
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
    """A doubt, if one look at the end of a chart finds more bad points than is `usual`.

    It makes no allowance for daily looks or an uncertain baseline, as a reader would make none.
    """
    usual, rare = np.atleast_1d(usual), min(_RARE, _RARE_IN_ALL / n_charts)
    for count in (min(window, len(bad)) for window in _WINDOWS):
        n_bad = int(bad[-count:].sum())
        if n_bad and bdtrc(n_bad - 1, count, usual[-count:].mean()) < rare:
            return Finding(Level.DOUBT, count)
    return QUIET
