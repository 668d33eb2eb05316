"""Follow check samples: those that are measured again and again, and need no reference.

IDs such as `A1` recur for different samples. A check sample is told from these by its results,
which repeat more closely than the model's error and than the results of different samples.
"""

from collections import defaultdict

import numpy as np
from scipy.special import stdtrit

from plserve_models.errors import quoted
from plserve_models.model.model import Model
from plserve_models.monitoring.history import CHARTED, History
from plserve_models.monitoring.residuals import scatter, scatter_dof
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.results import CheckSampleChart
from plserve_models.validation.checks import held_out_errors

_FEWEST_REPEATS = 10
_MOST_SAMPLES = 10
_FIRST = 20
_LATEST = 5
_ALPHA = 1e-5
_LEAST_SHIFT = 0.5
"""In SEPs. Repeats can be so precise that they show shifts which do not matter."""


def follow(model: Model, history: History) -> tuple[list[CheckSampleChart], list[str]]:
    """The chart of each check sample and response, and any signs of drift."""
    assert history.values is not None and model.trained_range is not None
    widest = np.diff(model.trained_range, axis=0)[0] / 10
    errors = np.nan_to_num(held_out_errors(model.summary), nan=widest / 2)
    found = _check_samples(history, np.minimum(errors, widest))
    charts, alarms = [], []
    for sample, rows in found:
        for at, name in enumerate(model.summary.target_names or ()):
            values = history.values[rows, at]
            first = values[:-_LATEST][:_FIRST]
            center, sd = float(first.mean()), float(first.std(ddof=1))
            charts.append(
                CheckSampleChart(
                    sample_id=sample,
                    target=name,
                    center=center,
                    sd=sd,
                    at=history.at[rows[-CHARTED:]],
                    values=values[-CHARTED:],
                )
            )
            shift = np.median(values[-_LATEST:]) - np.median(first)
            level = 1 - _ALPHA / len(found) / len(errors)
            if abs(shift) > max(
                _chance_shift(values, len(first), level), _LEAST_SHIFT * errors[at]
            ):
                alarms.append(
                    f"The check sample {quoted(sample)} now gives {abs(shift):.3g} "
                    f"{'more' if shift > 0 else 'less'} for {quoted(name)} than at first."
                )
    return charts, alarms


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
        if not differ.any() and (scatter(history.values[rows]) < most_scatter).all():
            found.append((history.sample_ids[rows[0]], rows))
    # On a plate of one uniform product every well repeats closely, and none is a check sample.
    return found if len(found) <= _MOST_SAMPLES else []


def _chance_shift(values: Floats, n_first: int, level: float) -> float:
    """How far the median of the latest repeats may lie from that of the first by chance."""
    # A median has about π/2 times the variance of a mean.
    error = scatter(values) * np.sqrt(np.pi / 2 * (1 / _LATEST + 1 / n_first))
    return float(stdtrit(scatter_dof(len(values)), level) * error)
