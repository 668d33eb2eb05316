"""Follow predicted less reference: the control chart, and tests for a bias and for more scatter.

The run rules and the ISO checks are made for one look. Asked daily, they would call nearly every
stable instrument drifting within a year, so the state rests on the two tests here.
"""

import numpy as np
from scipy.special import fdtri

from plserve_models.errors import quoted
from plserve_models.monitoring.history import CHARTED, History
from plserve_models.numerics.arrays import Booleans, Floats, Integers, picked
from plserve_models.results import ResidualChart, RunRule, Summary
from plserve_models.results.verdict import independent_samples
from plserve_models.validation.checks import held_out_errors
from plserve_models.validation.uncertainty import MAD_TO_DEVIATION

_TESTED = 400
_CLIP = 3.0
"""In SEPs. A mistyped reference counts no more than this."""
_SHIFT = 0.85
"""The change, in SEPs, that the test is tuned to. Evidence for one under half of it fades."""
_LEAST_BIAS = 0.5
"""The bias that a change must leave. It is less, since the model's own may have offset a part."""
_FROM_THE_START = 70
"""The odds that a bias was there from the first reference, against its start at any one other."""
_ENOUGH_EVIDENCE = 9.0
"""A log likelihood ratio. `benchmarks/monitor.py` measures the false alarms that it gives."""
_FOR_FEW_SAMPLES = 10.0
"""Is added, over the number of training samples, since few often understate the error."""
_MENDED = -6.0
_SCATTER_WINDOW = 30
_SCATTER_ALPHA = 2e-5


def referenced(history: History) -> tuple[Integers, Floats, Floats]:
    """The rows with a result and a reference, and their predicted and reference values.

    Repeats of one ID with one reference share that sample's own error, so only the last counts.
    """
    assert history.values is not None and history.reference is not None
    rows = np.flatnonzero(~np.isnan(history.values - history.reference).all(axis=1))
    last = {(history.sample_ids[row], history.reference[row].tobytes()): row for row in rows}
    rows = np.array(sorted(last.values()), dtype=np.intp)
    return rows, history.values[rows], history.reference[rows]


def follow(
    summary: Summary, history: History, rows: Integers, residuals: Floats
) -> tuple[list[ResidualChart], list[str]]:
    """The chart of each response, from the n x m residuals of `rows`, and any signs of drift."""
    charts, alarms, names = [], [], summary.target_names or []
    for name, error, column in zip(names, held_out_errors(summary), residuals.T, strict=True):
        known = ~np.isnan(column)
        own, column = rows[known][-CHARTED:], column[known][-CHARTED:]
        charts.append(
            ResidualChart(
                target=name,
                sep=None if np.isnan(error) else float(error),
                at=history.at[own],
                sample_ids=picked(history.sample_ids, own),
                residuals=column,
                signals=run_rules(column, error),
            )
        )
        if len(column) > 2:
            rounding = 1e-9 * np.abs(history.values[own]).max()  # type: ignore[index]
            alarms += _alarms(summary, name, column[-_TESTED:], error, rounding)
    return charts, alarms


def run_rules(residuals: Floats, sep: float) -> list[RunRule | None]:
    """The gravest of the run rules of ISO 12099 that each point completes."""

    def in_last(count: int, marks: Booleans) -> Integers:
        return np.convolve(np.append(marks, 0), np.ones(count, dtype=np.intp))[: len(marks)]

    found = np.full(len(residuals), None, dtype=object)
    for side in (residuals, -residuals):
        found[in_last(9, side > 0) == 9] = "9_on_one_side"
        found[(side > 2 * sep) & (in_last(3, side > 2 * sep) >= 2)] = "2_of_3_beyond_2"
        found[side > 3 * sep] = "beyond_3"
    return list(found)


def _alarms(
    summary: Summary, name: str, residuals: Floats, error: float, rounding: float
) -> list[str]:
    n_model, tests = independent_samples(summary), len(summary.target_names or ())
    # Held-out errors count as half as many: they share training rows and chose the model.
    dof, seen = max(n_model / 2, 1), scatter(residuals)
    if np.isnan(error):  # Without validation, only the references tell the error.
        error, dof = float(seen), 0
    unit = max(error, rounding, 1e-300)
    clip = _CLIP * max(1.0, float(seen) / unit)
    evidence, count = bias_evidence(np.clip(residuals / unit, -clip, clip), n_model, dof)
    if evidence > _ENOUGH_EVIDENCE + _FOR_FEW_SAMPLES / n_model + np.log(tests):
        bias = np.median(residuals[-count:])
        return [
            f"Results for {quoted(name)} are about {abs(bias):.3g} too "
            f"{'high' if bias > 0 else 'low'} in the last {count} references. The usual error is "
            f"{error:.3g}."
        ]
    earlier, latest = residuals[:-_SCATTER_WINDOW], residuals[-_SCATTER_WINDOW:]
    if len(earlier) >= _SCATTER_WINDOW // 3:
        unit, dof = max(unit, float(scatter(earlier))), max(dof, 3)
    limit = unit * np.sqrt(fdtri(scatter_dof(len(latest)), dof, 1 - _SCATTER_ALPHA / tests))
    if scatter(latest) > limit:
        return [
            f"Results for {quoted(name)} scatter by {scatter(latest):.3g} about the last "
            f"{len(latest)} references. The usual error is {unit:.3g}."
        ]
    return []


def scatter(values: Floats) -> Floats:
    """The standard deviation down each column, from the median of successive differences.

    Neither a shift nor a few wrong values raise it.
    """
    steps = np.abs(np.diff(values, axis=0))
    return np.asarray(MAD_TO_DEVIATION * np.median(steps, axis=0) / np.sqrt(2))


def scatter_dof(n: int) -> float:
    """`scatter` is as uncertain as a plain deviation from a third as many values."""
    return (n - 1) / 3


def bias_evidence(residuals: Floats, n_model: int, dof: float) -> tuple[float, int]:
    """The Shiryaev-Roberts statistic for a bias, as a log, and how many of the last residuals
    most likely have it. Residuals are in units of the model's error, which has `dof`.

    Each reference is tried as the start, with a two-sample t test of the residuals since then
    against those before. The training samples count among the latter, with a mean of 0, because
    a model from few samples is a little biased on any instrument.
    """
    n = len(residuals)
    count = np.arange(1, n + 1)
    late = residuals[::-1].cumsum()
    before, early = n_model + n - count, late[-1] - late
    squares = dof + residuals @ residuals - late**2 / count - early**2 / before
    freedom = dof + n - 1
    deviation = np.sqrt(np.maximum(squares / freedom, 1e-2))
    # An earlier drift must not become the standard.
    baseline = np.clip(early / before, -3 / np.sqrt(n_model), 3 / np.sqrt(n_model))
    size = 1 / (1 / count + 1 / before)
    t = (late / count - baseline) * np.sqrt(size) / deviation
    z = np.sign(t) * np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))  # Wallace (1959)

    changed = _log_ratio(_SHIFT, z * np.sqrt(size), size)
    evidence = np.minimum(changed, _log_ratio(_LEAST_BIAS, late / deviation, count))
    evidence[:, -1] += np.log(_FROM_THE_START)
    # Once the latest references clearly show no bias, older ones no longer count.
    biased = _log_ratio(_SHIFT, late / deviation, count)
    evidence[np.minimum.accumulate(biased, axis=1) < _MENDED] = -np.inf
    return float(np.logaddexp.reduce(evidence, axis=None)), int(evidence.max(axis=0).argmax()) + 1


def _log_ratio(shift: float, sums: Floats, counts: Floats | Integers) -> Floats:
    """2 x n log likelihood ratios of the means ±`shift` against 0, for values of variance 1."""
    return np.asarray(shift * (np.array([sums, -sums]) - shift * counts / 2))
