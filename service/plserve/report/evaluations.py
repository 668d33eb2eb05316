"""The report's section on test sets: every evaluation in brief, and the latest in full."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plserve.numerals import fraction, number, percent
from plserve.report import classification
from plserve.report.parts import Figure, Json, Part, Plot, ReportTable, axes, guide, markers, rule
from plserve.report.points import from_axes, hover_values
from plserve.report.subject import Subject
from plserve.report.wording import first_of
from plserve.schemas.labels import CHECK_SPANS
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Check, Checks, EvaluationRecord
from plserve_models.validation.checks import held_out_errors
from plserve_models.wording import short, some

_MOST_CHECKED = 40
_ADVISED_SAMPLES = 20
_CHECKS = {"bias": "Bias", "slope": "Slope", "sep": "SEP"}
_DOUBTS = {
    "seen_in_training": "Some samples have the IDs of training samples, which flatters the model.",
    "flagged_samples": "Many samples lie outside what the model was trained on.",
    "batch_shift": "The samples differ from the training set in one common direction.",
}


def parts(subject: Subject) -> list[Part]:
    if not subject.evaluations:
        return []
    latest = subject.evaluations[0].found
    details = _classes(subject, latest) if subject.class_names else _quantities(subject, latest)
    shown = [
        replace(part, shows="test set") if isinstance(part, Figure) else part for part in details
    ]
    return [_overview(subject), *shown]


def finding(subject: Subject) -> list[str]:
    """A sentence on the latest test set, for the report's opening."""
    if not subject.evaluations:
        return []
    found = subject.evaluations[0].found
    result = f"its accuracy was {percent(found.metrics.accuracy)}"
    if found.checks is not None:
        result = f"the ISO 12099 checks gave: {_outcome(found.checks)}"
    doubts = [doubt for code, doubt in _DOUBTS.items() if code in found.warnings]
    return [" ".join([f"On the latest test set, of {found.n_samples:,}, {result}.", *doubts])]


def _overview(subject: Subject) -> ReportTable:
    def figures(found: EvaluationRecord) -> list[str]:
        metrics = found.metrics
        if found.checks is None or metrics.rmse is None:
            return [
                percent(metrics.accuracy),
                percent(metrics.balanced_accuracy),
                fraction(metrics.auc),
            ]
        return [some([number(error) for error in metrics.rmse], 4), _outcome(found.checks)]

    names = ["Accuracy", "Balanced", "AUC"] if subject.class_names else ["RMSEP", "ISO 12099"]
    rows = [
        [
            each.at[:16].replace("T", " "),
            short(each.caller),
            each.found.data_sha256[:8],
            f"{each.found.n_samples:,}",
            f"{each.found.status_counts.review:,}",
            *figures(each.found),
            ", ".join(code.replace("_", " ") for code in _DOUBTS if code in each.found.warnings),
        ]
        for each in subject.evaluations
    ]
    return ReportTable(
        "Test sets",
        "The model's latest evaluations, newest first. The rest of this section "
        "shows the first. Equal hashes mean the same data.",
        ["When (UTC)", "By", "Data", "Samples", "To review", *names, "Warnings"],
        rows,
        marked=0,
    )


def _outcome(checks: Sequence[Checks]) -> str:
    results = {
        name: [getattr(each, field).passed for each in checks] for field, name in _CHECKS.items()
    }
    if failed := [name for name, passed in results.items() if False in passed]:
        return f"fail ({', '.join(failed)})"
    return "incomplete" if any(None in passed for passed in results.values()) else "pass"


def _quantities(subject: Subject, found: EvaluationRecord) -> list[Part]:
    names, checks = subject.response_names[:_MOST_CHECKED], found.checks or []
    few = f" The standard asks for {_ADVISED_SAMPLES} samples or more."
    table = ReportTable(
        "ISO 12099 checks on the test set",
        "Bias is predicted less reference, and the slope is that of reference on predicted. "
        "The SEP is set against the model's held-out error. Chance fails 1 check in 20."
        + few * (found.n_samples < _ADVISED_SAMPLES)
        + first_of(len(names), len(checks), "responses"),
        ["Response", "Check", "Value", "Passes", "Result"],
        [
            [name, title, *_cells(field, getattr(each, field))]
            for name, each in zip(names, checks, strict=False)
            for field, title in _CHECKS.items()
        ],
    )
    columns = list(zip(subject.response_tags, found.observed.T, found.predicted.T, strict=False))
    errors = held_out_errors(subject.summary)
    cut = first_of(len(columns), len(checks), "responses") + _thinned(found)
    return [
        table,
        Figure(
            "Test set: predicted against reference",
            f"Perfect predictions would lie on the dashed line.{cut}",
            [_agreement(*column) for column in columns],
        ),
        Figure(
            "Test set: residuals",
            f"The lines are at 2 and 3 times the model's held-out error.{cut}",
            [_residuals(*column, error) for column, error in zip(columns, errors, strict=False)],
        ),
    ]


def _cells(field: str, check: Check) -> list[str]:
    if check.limit is None:
        return [number(check.value), "", "not tested"]
    span = CHECK_SPANS[field] + number(check.limit)
    return [number(check.value), span, "pass" if check.passed else "fail"]


def _points(x: Floats, y: Floats) -> Json:
    return markers(x, y, hover_values(from_axes(x, y)), series=0)


def _agreement(name: str, observed: Floats, predicted: Floats) -> Plot:
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    layout = axes(f"Reference {name}", "Prediction", showlegend=False)
    return Plot([guide(ends, ends), _points(observed, predicted)], layout, name)


def _residuals(name: str, observed: Floats, predicted: Floats, error: float) -> Plot:
    residuals = predicted - observed
    reach = 1.1 * np.fmax(np.abs(residuals).max(), 3 * error)
    up = {"zeroline": True} | ({"range": [-reach, reach]} if reach else {})
    lines = [rule("y", times * error) for times in (-3, -2, 2, 3) if error > 0]
    layout = axes(f"Reference {name}", "Predicted less reference", y=up, shapes=lines)
    return Plot([_points(observed, residuals)], layout | {"showlegend": False}, name)


def _classes(subject: Subject, found: EvaluationRecord) -> list[Part]:
    metrics = found.metrics
    assert metrics.confusion is not None
    roc = classification.roc(subject, "Test set", found.predicted, found.observed > 0, metrics)
    return [
        classification.per_class(subject, "Test set", metrics, metrics.confusion.sum(axis=1)),
        *classification.intervals(subject, {"Test set": metrics}),
        classification.confusion(subject, "Test set", metrics.confusion),
        *[replace(roc, caption=roc.caption + _thinned(found))] * (metrics.auc is not None),
    ]


def _thinned(found: EvaluationRecord) -> str:
    drawn = len(found.observed)
    return f" Drawn from {drawn:,} of {found.n_samples:,} samples." * (drawn < found.n_samples)
