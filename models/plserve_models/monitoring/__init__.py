"""Judge from its recorded predictions whether a model still works on an instrument."""

from dataclasses import replace

import numpy as np

from plserve_models.errors import counted, quoted
from plserve_models.model.model import Model
from plserve_models.monitoring import check_samples, rates, residuals
from plserve_models.monitoring.evidence import Level
from plserve_models.monitoring.history import History
from plserve_models.results import Monitor, Summary
from plserve_models.validation.checks import iso_checks

__all__ = ["History", "monitor"]

_FEWEST = 10
_MEASURE_MORE = "That may still be chance or a mistake. Check those samples, and measure more."


def monitor(model: Model, history: History) -> Monitor:
    """The charts, the ISO 12099 checks and one state. It keeps nothing between calls."""
    summary = model.summary
    daily, signs = rates.follow_reviews(model, history)
    found = Monitor(
        state="too_few",
        in_doubt=False,
        reasons=[],
        n_records=len(history.at),
        n_references=0,
        checks=None,
        residuals=[],
        check_samples=[],
        agreement=None,
        daily=daily,
    )
    if summary.task == "regression":
        unknown = np.full((len(history.at), len(summary.target_names or ())), np.nan)
        history = replace(
            history,
            values=unknown if history.values is None else history.values,
            reference=unknown if history.reference is None else history.reference,
        )
        rows, predicted, reference = residuals.referenced(history)
        charts, biased = residuals.follow(summary, history, rows, predicted - reference)
        repeats, moved = check_samples.follow(model, history)
        signs = biased + moved + signs
        found = replace(
            found,
            n_references=len(rows),
            checks=iso_checks(summary, predicted, reference),
            residuals=charts,
            check_samples=repeats,
        )
    elif len(rows := rates.labelled(history)):
        agreement, disagreeing = rates.follow_agreement(summary, history, rows)
        signs = disagreeing + signs
        found = replace(found, n_references=len(rows), agreement=agreement)
    level = max((sign.level for sign in signs), default=Level.QUIET)
    reasons = [sign.reason for sign in signs if sign.level is level]
    if level is Level.ALARM:
        return replace(found, state="drifting", reasons=reasons)
    if level is Level.DOUBT:
        return replace(found, in_doubt=True, reasons=[*reasons, _MEASURE_MORE])
    return _without_sign(summary, found)


def _without_sign(summary: Summary, found: Monitor) -> Monitor:
    """With no sign of drift: `ok` with its grounds, or `too_few` if there is too little data."""
    good, n_results = [], int(found.daily.counts.sum())
    if summary.task != "regression" and summary.validation is None:
        reason = "The model was not validated, so there is nothing to compare its results with."
        return replace(found, reasons=[reason])
    if found.n_references >= _FEWEST:
        good.append(f"The {found.n_references:,} references show no drift.")
    if repeated := len({chart.sample_id for chart in found.check_samples}):
        good.append(f"The repeats of {counted(repeated, 'check sample')} show no drift.")
    if summary.task is None and n_results >= _FEWEST:
        good.append("The latest samples are like the training samples.")
    if not good:
        count, noun = (found.n_references, "reference") if summary.task else (n_results, "sample")
        reason = f"With {counted(count, noun)} it is too early to say. It takes {_FEWEST}."
        return replace(found, reasons=[reason])
    for name, checks in zip(summary.target_names or (), found.checks or (), strict=False):
        failed = [test for test, check in vars(checks).items() if check.passed is False]
        if failed and found.n_references >= _FEWEST:
            good.append(
                f"For {quoted(name)}, the ISO 12099 check of {' and '.join(failed)} fails, but by "
                "too little to call it drift."
            )
    if (chart := found.agreement) and chart.observed < (chart.expected or 0):
        good.append(
            f"They agree with the model in {chart.observed:.0%} of samples, against "
            f"{chart.expected:.0%} in validation. That may still be chance."
        )
    return replace(found, state="ok", reasons=good)
