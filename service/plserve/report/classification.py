"""The report's section on predicted classes: metrics, confusion matrix and ROC curves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plserve.numerals import fraction, number, percent
from plserve.report.clouds import cloud, labelled
from plserve.report.parts import (
    INK,
    Figure,
    Part,
    Plot,
    ReportTable,
    axes,
    guide,
    line,
    markers,
    named_ticks,
    rule,
)
from plserve.report.points import IN_ORDER, by_sample, drawable
from plserve.report.subject import Subject
from plserve.report.thinning import evenly_from, largest
from plserve.report.wording import abbreviated, first_of
from plserve_models.numerics.arrays import Booleans, Floats, Integers, divide
from plserve_models.results import Metrics
from plserve_models.validation.metrics import INDICATOR_CUT

_MOST_CLASSES = 40
_MOST_COUNTED_CLASSES = 15
_MOST_ROC_POINTS = 500


def parts(subject: Subject) -> list[Part]:
    found = subject.assessments
    metrics, values = found.get("Held-out", found.get("Training")), subject.predicted
    if not subject.class_names or metrics is None or metrics.confusion is None or values is None:
        return []
    usable, basis = (subject.class_codes >= 0) & drawable(values), subject.basis
    members = subject.class_codes[usable, None] == np.arange(len(subject.class_names))
    members = members[:, -values.shape[1] :]  # Two classes have one column, that of the second.
    repeated = metrics.confusion.sum() > subject.summary.n_samples
    figures = [
        confusion(subject, basis, metrics.confusion, repeated=repeated),
        roc(subject, basis, values[usable], members, None if repeated else metrics),
    ]
    if len(subject.class_names) == 2:
        figures.append(_values(subject, values[:, 0]))
    figures = [replace(figure, shows=subject.shows) for figure in figures]
    return [
        _overall(found),
        per_class(subject, basis, metrics, subject.class_sizes),
        *intervals(subject, found),
        *figures,
    ]


def intervals(subject: Subject, found: dict[str, Metrics]) -> list[ReportTable]:
    case, rows = subject.positive, []
    for basis, metrics in found.items():
        if not (bounds := metrics.intervals):
            continue
        cells = [
            _with_interval(metrics.auc, bounds.auc, fraction),
            _with_interval(metrics.accuracy, bounds.accuracy, percent),
        ]
        if len(subject.class_names) == 2:
            assert metrics.sensitivity is not None and metrics.specificity is not None
            cells.append(_with_interval(metrics.sensitivity[case], bounds.sensitivity, percent))
            cells.append(_with_interval(metrics.specificity[case], bounds.specificity, percent))
        rows.append([basis, *cells])
    if not rows:
        return []
    header = ["Predictions", "AUC", "Accuracy", "Sensitivity", "Specificity"][: len(rows[0])]
    caption = "The true figures are likely to lie within the brackets."
    if len(subject.class_names) == 2:
        caption += f" The positive class is {subject.class_names[case]}."
    return [ReportTable("95% confidence intervals", caption, header, rows)]


def _with_interval(
    value: float | None, ends: list[float] | None, spell: Callable[[float | None], str]
) -> str:
    return spell(value) + (f" ({spell(ends[0])} to {spell(ends[1])})" if ends else "")


def _overall(found: dict[str, Metrics]) -> ReportTable:
    return ReportTable(
        "Accuracy",
        "Balanced accuracy gives every class the same weight. Training figures flatter.",
        ["Predictions", "Accuracy", "Balanced", "AUC"],
        [
            [basis, percent(row.accuracy), percent(row.balanced_accuracy), fraction(row.auc)]
            for basis, row in found.items()
        ],
        width="half",
    )


def per_class(subject: Subject, basis: str, metrics: Metrics, sizes: Integers) -> ReportTable:
    names = subject.class_names[:_MOST_CLASSES]
    rates = (metrics.sensitivity, metrics.specificity)
    return ReportTable(
        f"{basis} results by class",
        "Sensitivity: the share of a class that is found. Specificity: the same for all others."
        + first_of(len(names), len(subject.class_names), "classes"),
        ["Class", "Samples", "Sensitivity", "Specificity"],
        [
            [name, f"{sizes[k]:,}", *(percent(None if rate is None else rate[k]) for rate in rates)]
            for k, name in enumerate(names)
        ],
        width="half",
    )


def confusion(
    subject: Subject, basis: str, confusion: Integers, *, repeated: bool = False
) -> Figure:
    names = subject.class_tags[:_MOST_CLASSES]
    size = len(names)
    counts = confusion[:size, :size]
    shares = divide(counts.astype(float), confusion[:size].sum(axis=1, keepdims=True) * 1.0)
    heatmap = {
        "type": "heatmap",
        "z": shares,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#f3f7fb"], [1, "#08519c"]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [
            [f"{true} predicted as {given}: {counts[i, j]:,}" for j, given in enumerate(names)]
            for i, true in enumerate(names)
        ],
        "hovertemplate": "%{text}",
    }
    ticks = named_ticks(abbreviated(subject.class_names[:size], 18))
    ticks |= {"showline": False, "ticks": "", "tickfont": {"size": min(14, 260 // size)}}
    layout = axes("Predicted class", "True class", x=ticks, y=ticks | {"autorange": "reversed"})
    layout["annotations"] = [
        {
            "x": j,
            "y": i,
            "text": f"{count:,}",
            "showarrow": False,
            "font": {
                "size": 15 if size < 7 else 10,
                "color": "white" if shares[i, j] > 0.6 else INK,
            },
        }
        for (i, j), count in np.ndenumerate(counts)
        if size <= _MOST_COUNTED_CLASSES
    ]
    return Figure(
        f"{basis} confusion matrix",
        "Counts off the diagonal are errors; the shade is the share of the true class."
        + (" Every repeat of the cross-validation is counted." if repeated else "")
        + first_of(size, len(subject.class_names), "classes"),
        [Plot([heatmap], layout)],
    )


def roc(
    subject: Subject, basis: str, values: Floats, members: Booleans, metrics: Metrics | None
) -> Figure:
    """`members` says, for each of the n x m values, whether the sample is of that class.

    The `metrics` of repeated folds are None: their pooled AUC is not the area under this curve.
    """
    names, first_class, sign = subject.response_tags, 0, 1
    if len(subject.class_names) == 2:
        first_class, sign = subject.positive, 2 * subject.positive - 1
        names, members = [subject.class_tags[first_class]], members == (sign > 0)
    data, hover = [guide([0, 1], [0, 1])], "finds %{y:.1%} at %{x:.1%} false positives"
    for column, name in enumerate(names):
        curve = roc_curve(sign * values[:, column], members[:, column])
        x, y = curve[evenly_from(np.arange(len(curve)), _MOST_ROC_POINTS)].T
        entry = f"{name}{_auc(metrics)}" if len(names) == 1 else name
        series = first_class + column
        data.append(line(x, y, "%{fullData.name}<br>" + hover, name=entry, series=series))
    if threshold := subject.summary.threshold:
        called, cases = sign * (values[:, 0] - threshold.value) > 0, members[:, 0]
        x, y = [called[~cases].mean()], [called[cases].mean()]
        entry = f"Threshold (probability {number(threshold.probability, 2)})"
        data.append(markers(x, y, hover, name=entry, marker={"size": 11, "color": INK}))
    unit = {"range": [-0.02, 1.02]}
    layout = axes("False positive rate (1 - specificity)", "Sensitivity", x=unit, y=unit)
    return Figure(
        f"{basis} ROC curve",
        "The nearer the top left corner, the better; the dashed line is guessing."
        + " The tables score each fold with the other folds' threshold."
        * (bool(threshold) and basis == "Held-out")
        + subject.responses_cut,
        [Plot(data, layout | {"showlegend": True})],
    )


def _auc(metrics: Metrics | None) -> str:
    if metrics is None:
        return " against the rest"
    ends = metrics.intervals.auc if metrics.intervals else None
    return f": AUC {_with_interval(metrics.auc, ends, fraction)}"


def roc_curve(values: Floats, positive: Booleans) -> Floats:
    """False and true positive rates as the threshold falls. Tied values make one step."""
    _, level = np.unique(-values, return_inverse=True)
    hits = np.column_stack([np.bincount(level, side).cumsum() for side in (~positive, positive)])
    return np.vstack([[0.0, 0.0], divide(hits, hits[-1:])])


def _values(subject: Subject, values: Floats) -> Figure:
    negative, positive = subject.class_names
    cut, kind = (INDICATOR_CUT, "class estimate") if subject.estimates else (0, "decision value")
    cut = subject.summary.threshold.value if subject.summary.threshold else cut
    layout = axes(IN_ORDER, f"{subject.basis} {kind}", shapes=[rule("y", cut)])
    points = by_sample(values)
    view = cloud(subject, points, layout)
    wrongness = (values - cut) * np.choose(subject.class_codes + 1, [np.nan, 1, -1])
    wrong = largest(wrongness, int((wrongness > 0).sum()))
    return Figure(
        f"{subject.basis} prediction for each sample",
        f"Samples above the dashed line are called {positive}, the others {negative}; "
        "the worst errors are named.",
        [labelled(view, subject, points, wrong)],
        width="full",
    )
