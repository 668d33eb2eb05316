"""How a perceptron learnt, and where a linear classifier divides the samples."""

from dataclasses import replace

import numpy as np

from plserve.numerals import number
from plserve.report.clouds import cloud
from plserve.report.parts import INK, Figure, Json, Part, Plot, axes, guide, line, whole_ticks
from plserve.report.points import box_around, from_axes
from plserve.report.subject import MOST_RESPONSES, Subject
from plserve.report.thinning import thin_curve, thinned_note
from plserve.report.wording import abbreviated, first_of
from plserve_models.errors import counted
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Convergence


def parts(subject: Subject) -> list[Part]:
    ending, mistakes = subject.summary.perceptron, subject.plot_data.mistakes_per_epoch
    found: list[Part] = []
    if ending and mistakes is not None:
        found.append(_mistakes(np.asarray(mistakes, dtype=float), ending, subject.most_points))
    if subject.class_names and not subject.estimates and (figure := _separation(subject)):
        found.append(figure)
    return found


def _mistakes(mistakes: Floats, ending: Convergence, most: int) -> Figure:
    kept = thin_curve(mistakes, most)
    mode, hover = "lines+markers" if len(kept) <= 60 else "lines", "Epoch %{x}: %{y} mistakes"
    trace = line(kept + 1, mistakes[kept], hover, mode=mode, series=0, cliponaxis=False)
    from_zero = whole_ticks(mistakes.max()) | {"rangemode": "tozero"}
    layout = axes("Epoch", "Mistakes", x=whole_ticks(len(mistakes)), y=from_zero)
    effort = f"{counted(ending.updates, 'update')} in {counted(ending.epochs, 'epoch')}"
    caption = (
        f"Training ends at an epoch with no mistake: {effort}, margin {number(ending.margin)}."
        if ending.converged
        else f"No epoch was free of mistakes ({effort}), so the weights are averaged."
    )
    note = thinned_note(len(kept), len(mistakes), "epochs")
    return Figure("Mistakes per epoch", caption, [Plot([trace], layout, note=note)])


def _separation(subject: Subject) -> Figure | None:
    plane = subject.plot_data.plane
    if plane is not None:
        return _in_own_plane(subject, plane)
    values, scores = subject.fitted, subject.plot_data.scores
    if values is None:
        return None
    views, names = [], subject.response_tags
    for j, name in enumerate(names):
        points = from_axes(values[:, j], scores[:, 0])
        layout = axes(f"Decision value for {name}", "PC 1")
        view = cloud(subject, points, layout, most=subject.points_per_response)
        boundary = _boundary([_cut(subject)] * 2, box_around(points)[:, 1])
        views.append(replace(view, name=name, data=[*view.data, boundary]))
    caption = "The boundary from the side. With many features, even noise separates in training."
    caption += subject.responses_cut
    return Figure("Training samples and the separating line", caption, views)


def _in_own_plane(subject: Subject, plane: Floats) -> Figure:
    components, box = subject.components, box_around(plane)
    names = abbreviated(subject.labels(components.feature_names or ["Feature 1", "Feature 2"]), 60)
    state = ", preprocessed" if subject.summary.options.get("preprocess") else ""
    x, y = ({"range": ends} for ends in box.T)
    view = cloud(subject, plane, axes(*(name + state for name in names), x=x, y=y))
    if components.coefficients is None or components.intercept is None:
        return Figure("Training samples", "The data's own plane; the boundary is curved.", [view])
    lines = [
        _boundary(*crossing(weights, bias - _cut(subject), box).T)
        for weights, bias in zip(components.coefficients.T, components.intercept, strict=True)
    ][:MOST_RESPONSES]
    caption = "The data's own plane; the model changes its answer at the line."
    if len(lines) > 1:
        lines = [each | {"series": k, "line": {"width": 1.5}} for k, each in enumerate(lines)]
        caption = "The data's own plane; each line sets the class of its colour against the rest."
        caption += first_of(len(lines), len(subject.response_names), "lines")
    return Figure(
        "Training samples and the separating line", caption, [replace(view, data=view.data + lines)]
    )


def crossing(weights: Floats, bias: float, box: Floats) -> Floats:
    """Two points of the line `weights . x + bias = 0` that span the box; none if no such line."""
    if not weights.any():
        return np.empty((0, 2))
    # Solving for the axis along which the decision changes most keeps the ends near the box.
    solved = int(np.argmax(np.abs(weights) * (box[1] - box[0])))
    ends = box.copy()
    ends[:, solved] = -(bias + weights[1 - solved] * box[:, 1 - solved]) / weights[solved]
    return ends


def _cut(subject: Subject) -> float:
    return subject.summary.threshold.value if subject.summary.threshold else 0.0


def _boundary(x: object, y: object) -> Json:
    return guide(x, y, line={"color": INK, "width": 1.5})
