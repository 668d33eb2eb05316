"""How well quantities are predicted."""

from dataclasses import replace

import numpy as np

from plserve.numerals import fraction, number
from plserve.report.clouds import cloud, labelled
from plserve.report.parts import Figure, Part, Plot, ReportTable, axes, guide, named_ticks
from plserve.report.points import IN_ORDER, by_sample, from_axes
from plserve.report.subject import Subject
from plserve.report.thinning import largest
from plserve.report.wording import abbreviated, first_of
from plserve_models.numerics.arrays import Floats

_MOST_LISTED = 40
_MOST_NAMED_BARS = 70
_METRICS = {
    "RMSE": ("rmse", number),
    "R²": ("r2", fraction),
    "Pearson r": ("pearson", fraction),
    "Bias": ("bias", number),
    "SEP": ("sep", number),
    "Slope": ("slope", fraction),
    "RPD": ("rpd", number),
}


def parts(subject: Subject) -> list[Part]:
    observed, predicted, errors = subject.observed, subject.predicted, subject.residuals
    if subject.class_names or observed is None or predicted is None or errors is None:
        return []
    names = subject.response_tags
    agreement = [
        _agreement(subject, name, from_axes(observed[:, j], predicted[:, j]))
        for j, name in enumerate(names)
    ]
    residuals = Figure(
        f"{subject.basis} residuals",
        "A bar per sample, in the order sent; a run of one sign suggests drift or a batch."
        + subject.responses_cut,
        [_residuals(subject, name, errors[:, j]) for j, name in enumerate(names)],
        shows=subject.shows,
        width="half" if len(names) == 1 else "full",
    )
    if len(names) > 2:
        agreement = [replace(figure, width="third") for figure in agreement]
    return [_metrics(subject), *agreement, residuals]


def _metrics(subject: Subject) -> ReportTable:
    names, rows = subject.response_names[:_MOST_LISTED], []
    for j, name in enumerate(names):
        for basis, metrics in subject.assessments.items():
            if metrics.bias is not None and metrics.rmse is not None:
                # The bias of fitted values is 0, apart from rounding error.
                metrics = replace(
                    metrics, bias=metrics.bias * (abs(metrics.bias) > 1e-9 * metrics.rmse)
                )
            columns = [(getattr(metrics, field), spell) for field, spell in _METRICS.values()]
            cells = [spell(None if values is None else values[j]) for values, spell in columns]
            rows.append([f"{name}, {basis.lower()}", *cells])
    return ReportTable(
        "Prediction error",
        "RMSE, bias and SEP are in the target's units. Held-out R² is Q²; training figures flatter."
        + first_of(len(names), len(subject.response_names), "responses"),
        ["Response", *_METRICS],
        rows,
    )


def _agreement(subject: Subject, name: str, points: Floats) -> Figure:
    layout = axes(f"Observed {name}", f"{subject.basis} prediction")
    errors = np.abs(points[:, 1] - points[:, 0])
    suspects = subject.suspects[errors[subject.suspects] > 2 * np.nanmean(errors)]
    worst_first = suspects[largest(errors[suspects], len(suspects))]
    view = cloud(subject, points, layout, most=subject.points_per_response)
    view = labelled(view, subject, points, worst_first)
    ends = [np.nanmin(points), np.nanmax(points)]
    return Figure(
        f"Predicted against observed: {name}",
        "Perfect predictions would lie on the dashed line.",
        [replace(view, data=[guide(ends, ends), *view.data])],
        shows=subject.shows,
    )


def _residuals(subject: Subject, name: str, residuals: Floats) -> Plot:
    layout = axes(IN_ORDER, f"Predicted less observed {name}", y={"zeroline": True})
    n = len(residuals)
    if n <= _MOST_NAMED_BARS // (2 if len(subject.response_names) == 1 else 1):
        ids = abbreviated(subject.sample_ids(np.arange(n)), 14)
        layout["xaxis"] |= named_ticks(["", *ids]) | {"tickangle": -60, "range": [0.3, n + 0.7]}
    view = cloud(subject, by_sample(residuals), layout, most=subject.points_per_response)
    # A bar keeps a visible width however many samples there are.
    bar = {"type": "bar", "width": max(0.8, n / 600), "textposition": "none"}
    bars = [
        trace | bar | {"marker": {"color": trace["marker"].get("color")}} for trace in view.data
    ]
    return replace(view, data=bars, layout=view.layout | {"barmode": "overlay"}, name=name)
