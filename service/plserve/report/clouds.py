"""Scatter plots of samples and of features, on which most figures are built."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from plserve.report.parts import GREY, INK, Json, Plot, markers
from plserve.report.points import box_around, drawable, hover_values
from plserve.report.subject import Series, Subject
from plserve.report.thinning import thin_cloud, thinned_note
from plserve.report.wording import abbreviated
from plserve_models.numerics.arrays import Booleans, Floats, Integers, picked
from plserve_models.wording import short

_MOST_LABELS = 6
_LETTER = 0.012
"""How far a label reaches for each letter, as a share of a plot of half the page's width."""


def cloud(
    subject: Subject,
    points: Floats,
    layout: Json,
    *,
    shade: Floats | None = None,
    most: int | None = None,
    series: Sequence[Series] = (),
) -> Plot:
    """Draw a row of `points` per sample, in two or three dimensions, a trace per series.

    `shade` colours the fitted samples by the response instead, and `series` by other series.
    """
    kept = subject.thinned(points, most or subject.most_points)
    shown = np.zeros(len(points), dtype=bool)
    shown[kept] = True
    size = (8 if len(kept) <= 300 else 4) * (1 if points.shape[1] == 2 else 0.55)
    traces = []
    for each in series or subject.series:
        if len(rows := each.rows[shown[each.rows]]):
            trace = _samples(subject, each, rows, points, size)
            if shade is not None and each.fitted:
                trace["marker"] |= _shading(shade[rows], subject.response_tags[0])
                trace["showlegend"] = False
            traces.append(trace)
    coded = any(not isinstance(label, str) for label in subject.summary.classes or [])
    legend = {"title": {"text": "Class" if coded else ""}}
    return Plot(
        traces,
        {"showlegend": len(traces) > 1, "legend": legend} | layout,
        note=thinned_note(len(kept), int(drawable(points).sum()), "samples"),
    )


def labelled(view: Plot, subject: Subject, points: Floats, rows: Integers | None = None) -> Plot:
    """Write IDs beside the points of the first few `rows`; by default, wherever there is room."""
    wanted = np.arange(len(points)) if rows is None else rows[:_MOST_LABELS]
    # The first and last IDs are shortened too, so even one ID keeps the part that differs.
    names = abbreviated(subject.sample_names(np.r_[wanted, 0, -1]))
    return _annotated(view, points, wanted, names, most_covered=0 if rows is None else 3)


def feature_cloud(
    subject: Subject,
    points: Floats,
    names: Sequence[str],
    layout: Json,
    marked: Mapping[int, tuple[str, Booleans]],
    named: Integers,
    letter: float = _LETTER,
) -> Plot:
    """Draw a row of `points` per feature, and write the names beside those in `named`.

    `marked` gives, by the number of a style, a legend entry and its features. Others are grey.
    """
    rest = ~np.any([np.zeros(len(points), bool), *(rows for _, rows in marked.values())], axis=0)
    kinds: list[tuple[Json, Booleans]] = [({"marker": {"color": GREY}, "showlegend": False}, rest)]
    kinds += [({"series": code, "name": name}, rows) for code, (name, rows) in marked.items()]
    groups = [np.flatnonzero(rows) for _, rows in kinds]
    kept = thin_cloud(points, groups, named, subject.most_points)
    size, hover = 7 if len(kept) <= 300 else 4, "<b>%{text}</b><br>%{x:.3g}, %{y:.3g}"
    traces = [
        markers(points[rows, 0], points[rows, 1], hover, text=[short(names[j]) for j in rows])
        | style
        | {"marker": style.get("marker", {}) | {"size": size}}
        for style, members in kinds
        if len(rows := kept[members[kept]])
    ]
    note = thinned_note(len(kept), int(drawable(points).sum()), "features")
    view = Plot(traces, layout | {"showlegend": True}, note=note)
    return _annotated(view, points, named, abbreviated(picked(names, named), 30), 1, letter)


def _annotated(
    view: Plot,
    points: Floats,
    rows: Integers,
    names: Sequence[str],
    most_covered: int,
    letter: float = _LETTER,
) -> Plot:
    """Write each name on the side of its point where it hides fewest others, if it fits."""
    low, high = box_around(points)
    places = (points - low) / (high - low)
    labels, taken = [], np.empty((0, 2))
    for row, name in zip(rows, names, strict=False):
        reach = np.array([letter * (len(name) + 1), 0.045])
        centres = {side: places[row] + [side * 1.01 * reach[0], 0] for side in (1, -1)}
        covered = {
            side: _count_near(centre, reach, places)
            for side, centre in centres.items()
            if abs(centre[0] - 0.5) < 0.55 - reach[0]
            and not _count_near(centre, reach * [2, 1], taken)
        }
        side = min(covered, key=covered.__getitem__, default=0)
        if side and np.isfinite(places[row]).all() and covered[side] <= most_covered:
            taken = np.vstack([taken, centres[side]])
            labels.append(_label(name, points[row], side))
    return replace(view, layout=view.layout | {"annotations": labels})


def _count_near(centre: Floats, reach: Floats, places: Floats) -> int:
    low, high = centre - reach, centre + reach
    return int(np.count_nonzero(((places > low) & (places < high)).all(axis=1)))


def _label(name: str, point: Floats, side: int) -> Json:
    return {
        "x": point[0],
        "y": point[1],
        "text": name,
        "showarrow": False,
        "xanchor": "left" if side > 0 else "right",
        "xshift": 5 * side,
        "font": {"size": 12, "color": INK},
    }


def _samples(subject: Subject, series: Series, rows: Integers, points: Floats, size: float) -> Json:
    kind = "hovertext" if series.mixed else "fullData.name"
    hover = f"<b>%{{text}}</b><br>%{{{kind}}}<br>{hover_values(points)}"
    x, y, *z = points[rows].T
    trace = markers(x, y, hover, name=series.name, text=subject.sample_names(rows)) | series.style
    trace["marker"] = trace.get("marker", {}) | {"size": size}
    trace["legendgroup"] = str(series.rows[0])
    if series.mixed:
        trace["hovertext"] = picked(subject.class_tags, subject.class_codes[rows])
    return trace | ({"type": "scatter3d", "z": z[0]} if z else {"type": "scatter"})


def _shading(values: Floats, name: str) -> Json:
    bar = {
        "title": {"text": name, "side": "right"},
        "thickness": 12,
        "len": 0.75,
        "outlinewidth": 0,
    }
    return {"color": values, "colorscale": "Viridis", "colorbar": bar}
