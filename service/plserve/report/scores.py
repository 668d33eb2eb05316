"""Score plots: the model's components beside the principal ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plserve.numerals import percent
from plserve.report.clouds import cloud, labelled
from plserve.report.parts import Figure, Json, Part, Plot, Shows, axes, guide
from plserve.report.points import IN_ORDER, box_around, by_sample, drawable, from_axes, rows_of
from plserve.report.subject import Subject
from plserve.report.thinning import largest
from plserve_models.numerics.arrays import Floats, Integers, divide

_ELLIPSE_COVERAGE = 0.95
_LEAST_FOR_ELLIPSE = 6
_MOST_ELLIPSES = 12
_MOST_NAMED = 20
_FAR_OUT = 4  # standard deviations
_SUPERVISED = "Training scores separate even noise; trust the held-out ones."
_UNVALIDATED = "Training scores separate even noise, and no sample was held out."
_UNSUPERVISED = "The main variation in the data, found without the target."
_HELD_OUT = "Each sample is placed by a model that never saw it."


@dataclass(frozen=True)
class Projection:
    """Up to three components, and where the samples lie in them."""

    kind: str
    caption: str
    scores: Floats
    held_out: Floats | None
    variance: Floats | None
    n_used: int | None = None

    def title(self, index: int) -> str:
        notes = [] if self.variance is None else [f"{percent(self.variance[index])} of X"]
        if self.n_used is not None and index >= self.n_used:
            notes.append("not used")
        name = f"{'PLS' if self.kind == 'PLS' else 'PC'} {index + 1}"
        return f"{name} ({', '.join(notes)})" if notes else name

    def plane(self, scores: Floats, second: int = 1) -> tuple[Floats, tuple[str, str]]:
        """The points and titles of the first component against a `second`, or of the only one."""
        if scores.shape[1] == 1:
            return by_sample(scores[:, 0]), (IN_ORDER, self.title(0))
        return from_axes(scores[:, 0], scores[:, second]), (self.title(0), self.title(second))


def parts(subject: Subject) -> list[Part]:
    shown = projections(subject)
    deep = [projection for projection in shown if projection.scores.shape[1] >= 3]
    figures = [_plane(subject, projection, 1) for projection in shown]
    figures += [_solid(subject, projection) for projection in deep]
    figures += [replace(_plane(subject, projection, 2), medium="flat") for projection in deep]
    # Print has no Held-out switch, and the training plots alone would flatter.
    on_paper = [
        Figure(f"Held-out {figure.title}", _HELD_OUT, figure.views[1:], medium="print")
        for figure in figures
        if figure.title.startswith("PLS") and figure.medium != "webgl" and figure.views[1:]
    ]
    return [*figures, *on_paper]


def projections(subject: Subject) -> list[Projection]:
    plot, pca, engine = subject.plot_data, subject.components.pca, subject.summary.engine
    own = (plot.scores, plot.held_out_scores, plot.explained_variance)
    if engine not in ("pls", "auto"):
        return [Projection("PCA", _UNSUPERVISED, *own, plot.n_used if engine == "pca" else None)]
    caption = _SUPERVISED if subject.summary.validation else _UNVALIDATED
    variance = pca.explained_variance if pca else None
    return [
        Projection("PLS", caption, *own, plot.n_used),
        Projection("PCA", _UNSUPERVISED, plot.pca_scores, None, variance),
    ]


def _plane(subject: Subject, projection: Projection, second: int) -> Figure:
    views, framed, outlines = [], [], []
    rank_one = projection.scores.shape[1] == 1
    for name, shows, scores in _versions(projection):
        points, titles = projection.plane(scores, second)
        if rank_one:
            view = _cloud(subject, points, axes(*titles))
        else:
            outlines = _ellipses(subject, points)
            # The held-out plot keeps the training plot's axes, to show how far the samples move.
            framed += [points, *(np.c_[line["x"], line["y"]] for line in outlines)]
            x, y = ({"zeroline": True, "range": ends} for ends in box_around(*framed).T)
            named = None if len(points) <= _MOST_NAMED else _far_out(points)
            view = labelled(
                _cloud(subject, points, axes(*titles, x=x, y=y)), subject, points, named
            )
        views.append(replace(view, name=name, shows=shows, data=outlines + view.data))
    title, caption = f"{projection.kind} scores", projection.caption
    if rank_one:
        return Figure(title, f"{caption} The data have rank 1.", views)
    if outlines:
        whose = "its class" if subject.class_names else "the samples"
        caption += f" An ellipse should hold {_ELLIPSE_COVERAGE:.0%} of {whose}."
    return Figure(f"{title}, 1 and {second + 1}", caption, views)


def score_plane(subject: Subject, points: Floats, x: str, y: str, *, outlined: bool) -> Plot:
    """The samples on two axes with these titles, and if `outlined` with their ellipses."""
    view = _cloud(subject, points, axes(x, y, x={"zeroline": outlined}, y={"zeroline": True}))
    view = labelled(view, subject, points, _far_out(points))
    return replace(view, data=_ellipses(subject, points) * outlined + view.data)


def _far_out(points: Floats) -> Integers:
    rows = np.flatnonzero(drawable(points))
    known = rows_of(points, rows)
    distance = divide(np.abs(known - known.mean(axis=0)), known.std(axis=0)).max(axis=1)
    far = np.flatnonzero(distance > _FAR_OUT)
    return rows[far[largest(distance[far], len(far))]]


def _solid(subject: Subject, projection: Projection) -> Figure:
    scene: Json = {
        f"{axis}axis": {"title": {"text": projection.title(index)}}
        for index, axis in enumerate("xyz")
    }
    layout = {"scene": scene, "margin": {"l": 0, "r": 0, "b": 0}}
    views = [
        replace(_cloud(subject, scores, layout), name=name, shows=shows)
        for name, shows, scores in _versions(projection)
    ]
    caption = "Drag to rotate: groups that overlap in the plane may part along the third axis."
    return Figure(f"{projection.kind} scores in 3-D", caption, views, medium="webgl")


def _versions(projection: Projection) -> Iterator[tuple[str, Shows, Floats]]:
    yield "Training", "training", projection.scores
    if projection.held_out is not None:
        yield "Held-out", "held-out", projection.held_out


def _cloud(subject: Subject, points: Floats, layout: Json) -> Plot:
    observed = subject.observed
    one_quantity = subject.summary.task == "regression" and len(subject.response_names) == 1
    shade = observed[:, 0] if one_quantity and observed is not None else None
    return cloud(subject, points, layout, shade=shade)


def _ellipses(subject: Subject, points: Floats) -> list[Json]:
    if len(subject.class_names) > _MOST_ELLIPSES:
        return []
    traces, can_show = [], drawable(points)
    for series in subject.series:
        members = rows_of(points, series.rows[can_show[series.rows]])
        if series.fitted and len(members) >= _LEAST_FOR_ELLIPSE:
            style = series.style | {"line": {"width": 1.2}} if subject.class_names else {}
            traces.append(guide(*ellipse(members).T, legendgroup=str(series.rows[0]), **style))
    return traces


def ellipse(points: Floats) -> Floats:
    """The outline of Hotelling's region for a new sample from the same normal population."""
    n = len(points)
    # With two degrees of freedom, the quantile of F has a closed form.
    radius_squared = (n * n - 1) / n * ((1 - _ELLIPSE_COVERAGE) ** (-2 / (n - 2)) - 1)
    centre = points.mean(axis=0)
    _, spreads, directions = np.linalg.svd(points - centre, full_matrices=False)
    angles = np.linspace(0, 2 * np.pi, 97)
    circle = np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(radius_squared / (n - 1))
    outline: Floats = centre + (circle * spreads) @ directions
    return outline
