"""Each feature by itself: the feature table, the volcano plot and box plots."""

import textwrap

import numpy as np

from plserve.numerals import fraction, number
from plserve.report.clouds import feature_cloud
from plserve.report.parts import Figure, Json, Part, Plot, ReportTable, axes, rule
from plserve.report.points import from_axes
from plserve.report.subject import Subject
from plserve.report.thinning import largest
from plserve.report.wording import abbreviated, first_of
from plserve_models.model.training_record import Boxes
from plserve_models.numerics.arrays import Floats, picked
from plserve_models.results import Features
from plserve_models.wording import short

_MOST_ROWS = 20
_MOST_BOXED_CLASSES = 12
_FALSE_DISCOVERIES = 0.05
_MOSTLY = 0.8
"""The share of the features that need a fold change, for a volcano plot to use it."""


def parts(subject: Subject) -> list[Part]:
    features = subject.features
    if features.p_adjusted is None and features.labels is None:
        return []
    found: list[Part] = []
    if len(subject.class_names) == 2 and np.isfinite(_p_values(features)).any():
        found.append(_volcano(subject, features))
    if subject.boxes is not None:
        found.append(_boxes(subject, subject.boxes))
    return [*found, _table(subject, features)]


def _p_values(features: Features) -> Floats:
    """The raw p-values, or the adjusted ones of a model that kept no others."""
    p_values = features.p_adjusted if features.p_value is None else features.p_value
    assert p_values is not None
    return p_values


def _volcano(subject: Subject, features: Features) -> Figure:
    assert features.class_means is not None and features.p_adjusted is not None
    high = subject.positive
    case, control = subject.class_phrases[high], subject.class_phrases[1 - high]
    p_values, ratios = _p_values(features), features.fold_change
    if ratios is not None and np.isfinite(ratios).sum() >= _MOSTLY * np.isfinite(p_values).sum():
        effects, across = np.log2(ratios), f"log₂ fold change, {case} over {control}"
    else:
        effects = features.class_means[:, high] - features.class_means[:, 1 - high]
        across = f"Difference of means, {case} less {control}"
    heights = -np.log10(np.maximum(p_values, np.finfo(float).tiny))
    found = features.p_adjusted <= _FALSE_DISCOVERIES
    layout = axes(
        across,
        "\N{MINUS SIGN}log₁₀ " + ("adjusted p" if features.p_value is None else "p"),
        x={"zeroline": True},
        y={"rangemode": "tozero"},
    )
    caption = "No feature passes a false discovery rate of 5%."
    if found.any():
        caption = (
            f"{found.sum():,} of {len(found):,} features pass a false discovery rate of 5%, "
            "and are coloured."
        )
        layout["shapes"] = [rule("y", float(heights[found].min()))]
    if subject.summary.panel:
        caption += " Only the panel is shown."
    if missing := int((np.isfinite(heights) & ~np.isfinite(effects)).sum()):
        caption += f" Not drawn, for lack of a fold change: {missing:,}."
    rising = {1 - high: found & (effects < 0), high: found & (effects > 0)}
    view = feature_cloud(
        subject,
        from_axes(effects, heights),
        subject.labels(features.feature_names),
        layout,
        {code: (f"Higher in {subject.class_phrases[code]}", rows) for code, rows in rising.items()},
        largest(np.where(found, heights, np.nan), 10),
        letter=0.004,
    )
    return Figure("Volcano plot", caption, [view], width="full")


def _boxes(subject: Subject, boxes: Boxes) -> Figure:
    names = abbreviated(subject.labels(picked(subject.feature_names, boxes.columns)), 44)
    classes = subject.class_phrases[:_MOST_BOXED_CLASSES]
    data = []
    layout: Json = {
        "grid": {"rows": 1, "columns": max(len(names), 3), "pattern": "independent", "xgap": 0.4},
        "showlegend": True,
    }
    for place, (name, by_class) in enumerate(zip(names, boxes.quartiles, strict=True), 1):
        suffix = str(place) if place > 1 else ""
        title = {"text": textwrap.fill(name, 21), "font": {"size": 12}}
        layout[f"xaxis{suffix}"] = {"title": title, "showticklabels": False, "ticks": ""}
        layout[f"yaxis{suffix}"] = {"tickfont": {"size": 12}, "nticks": 6}
        for code, (label, values) in enumerate(zip(classes, by_class.tolist(), strict=False)):
            parts = zip(("lowerfence", "q1", "median", "q3", "upperfence"), values, strict=True)
            data.append(
                {part: [value] for part, value in parts}
                | {
                    "type": "box",
                    "x": [code],
                    "xaxis": f"x{suffix}",
                    "yaxis": f"y{suffix}",
                    "name": label,
                    "series": code,
                    "legendgroup": str(code),
                    "showlegend": place == 1,
                    "line": {"width": 1.4},
                    "hoverinfo": "y",
                }
            )
    preprocessed = subject.summary.options["preprocess"]
    layout["yaxis"]["title"] = {"text": "Value after preprocessing" if preprocessed else "Value"}
    caption = (
        "The median and quartiles of each class; whiskers reach the least and the greatest value. "
        "These features were picked on the same samples, so their differences flatter."
    )
    caption += first_of(len(classes), len(subject.class_names), "classes")
    return Figure("Top features by class", caption, [Plot(data, layout)], width="full")


def _table(subject: Subject, features: Features) -> ReportTable:
    names = features.feature_names[:_MOST_ROWS]
    columns = {"Feature": list(map(short, names))}
    if features.labels:
        labels = zip(features.labels, names, strict=False)
        columns = {"Label": [short(label or name) for label, name in labels]} | columns
    figures = {
        "VIP": (features.vip, fraction),
        "Fold change": (features.fold_change, number),
        "p": (features.p_value, _p),
        "Adjusted p": (features.p_adjusted, _p),
        "AUC": (features.auc, fraction),
    }
    for title, (values, spell) in figures.items():
        if values is not None:
            columns[title] = list(map(spell, values[:_MOST_ROWS]))
    caption = "The most important first, on the training samples."
    if features.auc is not None:
        case = subject.class_phrases[subject.positive]
        caption += (
            f" An AUC over 0.5 means higher in {case}. There are no fold changes, since the values "
            "seem to be logarithms or differences already."
            if features.fold_change is None
            else f" An AUC over 0.5 or a fold change over 1 means higher in {case}."
        )
    caption += first_of(len(names), len(features.feature_names), "features")
    return ReportTable(
        "Feature table", caption, [*columns], list(zip(*columns.values(), strict=True))
    )


def _p(value: float) -> str:
    return number(max(value, np.finfo(float).tiny), 2)
