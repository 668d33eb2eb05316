"""The tests of bias, slope and SEP that ISO 12099 asks of a calibration."""

import numpy as np
from scipy.special import fdtri, stdtrit

from plserve_models.numerics.arrays import Floats
from plserve_models.results import Check, Checks, Summary
from plserve_models.results.verdict import independent_samples, sternest_metrics

_ROUNDING = 1e-9


def iso_checks(summary: Summary, predicted: Floats, reference: Floats) -> list[Checks]:
    """Check each response of n x m predictions. Cells with NaN on either side are left out."""
    errors, dof = held_out_errors(summary), max(independent_samples(summary) - 1, 1)
    known = ~np.isnan(predicted - reference)
    return [
        _checks(predicted[rows, at], reference[rows, at], errors[at], dof)
        for at, rows in enumerate(known.T)
    ]


def held_out_errors(summary: Summary) -> Floats:
    """The RMSE that a model states for each response; NaN if it was not validated."""
    metrics = sternest_metrics(summary)
    if metrics is None or metrics.rmse is None:
        return np.full(len(summary.target_names or ()), np.nan)
    return metrics.rmse


@np.errstate(all="ignore")
def _checks(predicted: Floats, reference: Floats, error: float, dof: int) -> Checks:
    if not (n := len(predicted)):
        return Checks(*[Check(None, None, None)] * 3)
    residuals = predicted - reference
    bias = residuals.mean()
    sep = np.sqrt(np.square(residuals - bias).sum() / (n - 1))
    x, y = (values - values[0] - (values - values[0]).mean() for values in (predicted, reference))
    slope = x @ y / (x @ x)
    slope_error = np.sqrt(np.square(y - slope * x).sum() / (n - 2) / (x @ x))
    # An exact fit must not fail on its rounding errors.
    slack = _ROUNDING * np.abs(reference).max()
    return Checks(
        bias=_check(bias, abs(bias) - slack, stdtrit(n - 1, 0.975) * sep / np.sqrt(n)),
        slope=_check(slope, abs(slope - 1) - _ROUNDING, stdtrit(n - 2, 0.975) * slope_error),
        sep=_check(sep, sep - slack, error * np.sqrt(fdtri(n - 1, dof, 0.95))),
    )


def _check(value: float, distance: float, limit: float) -> Check:
    if not np.isfinite(value):
        return Check(None, None, None)
    if not np.isfinite(limit):
        return Check(float(value), None, None)
    return Check(float(value), float(limit), bool(distance <= limit))
