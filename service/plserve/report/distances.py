"""Which samples are unlike the others: T2 against Q."""

import numpy as np

from plserve.numerals import number
from plserve.report.clouds import cloud, labelled
from plserve.report.parts import Figure, Json, Part, ReportTable, axes, rule
from plserve.report.points import IN_ORDER, box_around, by_sample, from_axes
from plserve.report.subject import Subject
from plserve.report.wording import first_of
from plserve_models.numerics.arrays import Floats
from plserve_models.wording import short

_MOST_LISTED = 10
# An axis is logarithmic once a sample is this many times over the limit.
_GROSS = 10


def parts(subject: Subject) -> list[Part]:
    t2, q = subject.t2, subject.q
    if t2 is None:
        return []
    limits = subject.limits
    t2_title, t2_axis = f"{subject.basis} T²", _reaching(t2, limits.t2)
    if q is None:
        title, points = "T² for each sample", by_sample(t2)
        caption = "A high T² is extreme. The components describe all of the data, so there is no Q."
        layout = axes(IN_ORDER, t2_title, y=t2_axis)
        layout["shapes"] = [rule("y", limits.t2, "T² limit")] if limits.t2 else []
    else:
        title, points = "T² against Q", from_axes(t2, q)
        caption = "Right: extreme, but of a kind the model knows. Top: unlike the other samples."
        layout = axes(t2_title, f"{subject.basis} Q residual", x=t2_axis, y=_reaching(q, limits.q))
        layout["shapes"] = [rule("x", limits.t2, "T² limit")] if limits.t2 else []
        layout["shapes"] += [rule("y", limits.q, "Q limit")] if limits.q else []
    if not layout["shapes"]:
        caption += " There are no limits without cross-validation."
    logarithmic = [layout[axis].get("type") == "log" for axis in ("xaxis", "yaxis")]
    if any(logarithmic):
        caption += " Note the logarithmic scale."
    # On such an axis, Plotly places a label by the logarithm.
    places = from_axes(
        *(_log(v) if log else v for v, log in zip(points.T, logarithmic, strict=True))
    )
    view = labelled(cloud(subject, points, layout), subject, places, subject.over_limits)
    if not len(subject.over_limits):
        return [Figure(title, caption, [view], width="full", shows=subject.shows)]
    return [Figure(title, caption, [view], shows=subject.shows), _over_limits(subject)]


def _reaching(values: Floats, limit: float | None) -> Json:
    """An axis that reaches past the values and their limit, with room for its label."""
    top = max(np.nanmax(values), limit or 0) or 1
    if limit and top > _GROSS * limit:
        return {"type": "log", "range": box_around(_log(np.r_[values, limit])), "dtick": 1}
    return {"range": [-0.025 * top, 1.18 * top]}


def _log(values: Floats) -> Floats:
    return np.log10(np.where(values > 0, values, np.nan))


def _over_limits(subject: Subject) -> ReportTable:
    limits, names = subject.limits, [*subject.outliers][:_MOST_LISTED]
    rows = [subject.outliers[name] for name in names]
    columns = {
        f"{name} (limit {number(limit)})": [number(value) for value in values[rows]]
        for name, values, limit in (("T²", subject.t2, limits.t2), ("Q", subject.q, limits.q))
        if values is not None
    }
    alpha = subject.summary.options["alpha"]
    return ReportTable(
        "Samples over a limit",
        f"Farthest first. About {100 * alpha:g}% of good samples exceed each limit by chance."
        + first_of(len(rows), len(subject.outliers), "samples"),
        ["Sample", *columns],
        list(zip(map(short, names), *columns.values(), strict=True)),
        width="half",
    )
