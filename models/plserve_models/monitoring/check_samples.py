"""Follow check samples: those that are measured again and again, and need no reference.

IDs such as `A1` recur for different samples. A check sample is told from these by its results,
which repeat more closely than the model's error and than the results of different samples.
"""

from collections import defaultdict

import numpy as np

from plserve_models.errors import quoted
from plserve_models.model.model import Model
from plserve_models.monitoring.control_chart import SHIFT, ControlChart, scatter
from plserve_models.monitoring.evidence import Sign
from plserve_models.monitoring.history import CHARTED, History
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.results import CheckSampleChart
from plserve_models.validation.checks import held_out_errors

_FEWEST_REPEATS = 10
_MOST_SAMPLES = 10
_FOR_CENTER, _EARLY, _FOR_DEVIATION = 10, 25, 75
_LATEST = 20
_RANGE_TO_DEVIATION = np.sqrt(np.pi) / 2
_LEAST_SD = 1 / 6
"""The floor of a chart's deviation, in SEPs, so that precise repeats raise no trivial alarm."""
_SHARE = 0.05
"""The share of the false-alarm budget that all check samples have together."""


def follow(model: Model, history: History) -> tuple[list[CheckSampleChart], list[Sign]]:
    """The chart of each check sample and response, and any signs of drift."""
    assert history.values is not None and model.trained_range is not None
    widest = np.diff(model.trained_range, axis=0)[0] / 10
    errors = np.nan_to_num(held_out_errors(model.summary), nan=widest / 2)
    found = _check_samples(history, np.minimum(errors, widest))
    charts, signs = [], []
    for sample, rows in found:
        for at, name in enumerate(model.summary.target_names or ()):
            values, times = history.values[rows, at], history.at[rows]
            # The latest results must not widen the control limits by which they are judged.
            earlier = values[: max(len(values) - _LATEST, min(len(values) - _LATEST // 4, _LATEST))]
            n_first, center = len(earlier[:_FOR_CENTER]), float(earlier[:_FOR_CENTER].mean())
            least_sd = _LEAST_SD * errors[at]
            sd = float(max(_repeatability(earlier), least_sd))
            charts.append(
                CheckSampleChart(
                    sample_id=sample,
                    target=name,
                    center=center,
                    sd=sd,
                    at=times[-CHARTED:],
                    values=values[-CHARTED:],
                )
            )
            chart = ControlChart(
                subject=f"Results for {quoted(name)} in the check sample {quoted(sample)}",
                noun="repeat",
                at=times[n_first:][-CHARTED:],
                errors=values[n_first:][-CHARTED:] - center,
                n_known=n_first,
                sd=sd,
                dof=n_first / 2,
                least_sd=least_sd,
                shift=float(np.clip(SHIFT * errors[at] / sd, SHIFT, 2.5)),
            )
            signs.append(chart.sign(_SHARE, len(found) * len(errors)))
    return charts, signs


def _repeatability(values: Floats) -> float:
    """The standard deviation of the first results, from their mean moving range."""
    ranges = np.abs(np.diff(values[:_FOR_DEVIATION]))
    # Later results refine the estimate, but may raise it by 40% at most: the noise may be a fault.
    return float(_RANGE_TO_DEVIATION * min(ranges.mean(), 1.4 * ranges[:_EARLY].mean()))


def _check_samples(history: History, most_scatter: Floats) -> list[tuple[str, Integers]]:
    """The IDs and rows of the check samples, the last measured first."""
    assert history.values is not None and history.reference is not None
    by_id, results = defaultdict(list), history.recent_results()
    for row in results.tolist():
        by_id[history.sample_ids[row]].append(row)
    repeated = [rows for rows in by_id.values() if len(rows) >= _FEWEST_REPEATS]
    found = []
    for rows in map(np.array, sorted(repeated, key=lambda rows: -rows[-1])):
        known = history.reference[rows]
        # Two different references show two different samples.
        differ = np.fmax.reduce(known) - np.fmin.reduce(known) > 0
        # Its first results decide, so that it stays a check sample when the instrument gets noisy.
        steady = scatter(history.values[rows[:_EARLY]]) < most_scatter
        if steady.all() and not differ.any():
            found.append((history.sample_ids[rows[0]], rows))
    # On a plate of one uniform product every well repeats closely, and none is a check sample.
    return found if len(found) <= _MOST_SAMPLES else []
