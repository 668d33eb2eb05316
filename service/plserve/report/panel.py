"""The report's section on a panel: performance against its size, and how stable its choice is."""

from collections.abc import Sequence

import numpy as np

from plserve.report.parts import (
    PALE,
    Figure,
    Json,
    Part,
    Plot,
    axes,
    bars,
    in_use,
    line,
    named_ticks,
    whiskers,
)
from plserve.report.subject import Subject
from plserve.report.wording import abbreviated, first_of
from plserve_models.numerics.arrays import picked
from plserve_models.results import Panel, PanelSize

_MOST_BARS = 18


def parts(subject: Subject) -> list[Part]:
    panel = subject.summary.panel
    if panel is None or panel.curve is None or panel.frequency is None:
        return []
    return [_sizes(panel.curve, len(panel.features)), _frequencies(subject, panel, panel.frequency)]


def _sizes(curve: Sequence[PanelSize], used: int) -> Figure:
    sizes = [point.size for point in curve]
    measures: dict[str, list[float | None]] = {
        "AUC": [point.auc for point in curve],
        "Q²": [point.q2 for point in curve],
    }
    views = []
    for name, values in measures.items():
        if None in values:
            continue
        hover = "%{x} features: %{y:.3f}"
        trace = line(sizes, values, hover, mode="lines+markers", series=0, showlegend=False)
        if name == "Q²":
            trace |= whiskers([point.q2_se for point in curve])
        at = [value for size, value in zip(sizes, values, strict=True) if size == used]
        across = {"type": "log", "tickvals": sizes}
        # An axis from guessing to perfect, so that small differences look small.
        lowest = min(0.5 if name == "AUC" else 0.0, *(value or 0.0 for value in values))
        up = {"range": [lowest - 0.02, 1.02]}
        layout = axes("Features in the panel", f"Held-out {name}", x=across, y=up, showlegend=True)
        views.append(Plot([trace, in_use(used, at, hover)], layout, name))
    caption = (
        "PLS on panels that each fold chose for itself. Whiskers on Q² are one standard error of "
        "the difference from the best size."
    )
    return Figure("Performance against panel size", caption, views, shows="held-out")


def _frequencies(subject: Subject, panel: Panel, frequency: Sequence[float]) -> Figure:
    names = [*panel.features, *panel.alternatives]
    shares = np.array([*frequency, *panel.alternatives.values()])
    inside = np.arange(len(names)) < len(panel.features)
    kept = np.lexsort((-shares, ~inside))[:_MOST_BARS]
    kept = kept[np.argsort(-shares[kept], kind="stable")]
    labels = subject.labels(picked(names, kept))
    kinds: dict[str, Json] = {
        "In the panel": {"series": 0},
        "Not in it": {"marker": {"color": PALE}},
    }
    hover = "<b>%{text}</b><br>%{x:.0f}% of the folds"
    data = [
        bars(100 * shares[kept[places]], places, hover, orientation="h", name=name, **style)
        | {"text": picked(labels, places)}
        for (name, style), rows in zip(kinds.items(), (inside, ~inside), strict=True)
        if len(places := np.flatnonzero(rows[kept]))
    ]
    down = named_ticks(abbreviated(labels, 32))
    down |= {"autorange": "reversed", "tickfont": {"size": 12}}
    layout = axes("Folds that chose it (%)", "Feature", x={"range": [0, 100]}, y=down)
    return Figure(
        "How often each feature was chosen",
        "A feature that few folds choose may be replaced by another in the next study."
        + first_of(min(len(panel.features), _MOST_BARS), len(panel.features), "panel features"),
        [Plot(data, layout | {"showlegend": True, "barmode": "overlay"})],
    )
