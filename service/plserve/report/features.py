"""Which features matter: VIP, coefficients and loadings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plserve.report.parts import (
    Figure,
    Json,
    Part,
    Plot,
    axes,
    bars,
    line,
    markers,
    named_ticks,
    rule,
    spectral_axis,
    whiskers,
)
from plserve.report.subject import Subject
from plserve.report.thinning import largest, thin_cloud, thin_curve, thinned_note
from plserve.report.wording import abbreviated, first_of
from plserve_models.data.axis import Axis
from plserve_models.data.dataset import numbered
from plserve_models.numerics.arrays import Floats, Integers, picked
from plserve_models.wording import short

_TOP = 15
_MOST_BARS = 30
_HOVER = "<b>%{text}</b><br>%{fullData.name}: %{y:.4g}"


@dataclass(frozen=True)
class _FeatureAxis:
    """Features along x: as a spectrum, as named bars when few, or else as points in order."""

    names: list[str]
    named: bool
    labels: list[str]

    @cached_property
    def spectrum(self) -> Axis | None:
        axis = Axis(self.names)
        return axis if self.named and axis.measured else None

    @property
    def as_bars(self) -> bool:
        return self.spectrum is None and len(self.names) <= _MOST_BARS

    def view(self, title: str, curves: dict[str, Floats], most: int) -> Plot:
        kept = {name: self._thinned(values, most) for name, values in curves.items()}
        data = [
            self._trace(values, kept[name]) | {"name": name, "series": k}
            for k, (name, values) in enumerate(curves.items())
        ]
        shown = min(map(len, kept.values()))
        layout = axes("Feature", title, x=self._axis(), y={"zeroline": True})
        drawable = len(self.spectrum.spectrum if self.spectrum else self.names)
        note = thinned_note(shown, drawable, "features")
        if drawable < len(self.names):
            note = f"Covariates are not on this axis; the feature table has them. {note or ''}"
        return Plot(data, layout | {"showlegend": len(data) > 1}, note=note)

    def _axis(self) -> Json:
        if self.as_bars:
            # Plotly would hide the last labels, which slant past the figure's edge.
            return named_ticks(abbreviated(self.labels, 18)) | {"ticklabeloverflow": "allow"}
        if self.spectrum is None:
            return {"title": {"text": "Feature, in the order sent"}}
        return spectral_axis(self.spectrum)

    def _thinned(self, values: Floats, most: int) -> Integers:
        if self.spectrum is not None:
            order = self.spectrum.spectrum
            return order[thin_curve(values[order], most)]
        # As points, the highs and lows of each stretch would look like two separate bands.
        return thin_cloud(values[:, None], [np.arange(len(values))], np.arange(0), most)

    def _trace(self, values: Floats, kept: Integers) -> Json:
        y, text = values[kept], [short(self.labels[j]) for j in kept.tolist()]
        if self.as_bars:
            return bars(kept, y, _HOVER, text=text)
        if self.spectrum is None:
            return markers(kept + 1, y, _HOVER, text=text, marker={"size": 4})
        # The line breaks where a band was dropped, so that it shows no values that do not exist.
        band = np.zeros(len(self.names))
        for number, stretch in enumerate(self.spectrum.stretches):
            band[stretch.columns] = number
        breaks = np.flatnonzero(np.diff(band[kept])) + 1
        x, y = (np.insert(each, breaks, np.nan) for each in (self.spectrum.positions[kept], y))
        return line(x, y, _HOVER, text=np.insert(text, breaks, ""), line={"width": 1.4})


def parts(subject: Subject) -> list[Part]:
    components = subject.components
    coefficients, loadings = components.coefficients, components.loadings
    per_feature = loadings if coefficients is None else coefficients
    if per_feature is None:
        return []
    names = components.feature_names or numbered(len(per_feature))
    axis = _FeatureAxis(names, components.feature_names is not None, subject.labels(names))
    figures: list[Part] = []
    if components.vip is not None:
        figures.append(_top_vip(axis.labels, components.vip))
    if coefficients is not None:
        figures.append(_coefficients(subject, axis, coefficients))
    if loadings is not None:
        figures.append(_loadings(axis, loadings, subject.most_points))
    if len(figures) % 2 and len(axis.names) > 4:
        figures[-1] = replace(figures[-1], width="full")
    return figures


def _top_vip(names: list[str], vip: Floats) -> Figure:
    top = largest(vip, _TOP)
    names, hover = picked(names, top), "<b>%{text}</b><br>VIP %{x:.3f}"
    trace = bars(vip[top], np.arange(len(top)), hover, orientation="h", text=[*map(short, names)])
    ticks = named_ticks(abbreviated(names, 32)) | {"autorange": "reversed"}
    layout = axes("Variable importance in projection", "Feature", y=ticks, shapes=[rule("x", 1)])
    return Figure(
        "Top features by VIP",
        "Features beyond the dashed line at 1 count more than average, even in a model of noise.",
        [Plot([trace | {"series": 0, "opacity": 0.45}], layout)],
    )


def _coefficients(subject: Subject, axis: _FeatureAxis, coefficients: Floats) -> Figure:
    names, errors = subject.response_tags, subject.components.coefficient_se
    most = subject.points_per_response
    caption = (
        "Change in the prediction per preprocessed unit; features that vary little look large."
    )
    if subject.summary.members:
        caption += " They are those of the best PLS member on all features, not of the blend."
    views = []
    for j, name in enumerate(names):
        view = axis.view(f"Coefficient for {name}", {"Coefficient": coefficients[:, j]}, most)
        if axis.as_bars and errors is not None:
            view.data[0] |= whiskers(errors[:, j])
        views.append(replace(view, name=name))
    if axis.as_bars and errors is not None:
        caption += " Whiskers are one jack-knife standard error."
    caption += subject.responses_cut
    return Figure("Coefficients", caption, views)


def _loadings(axis: _FeatureAxis, loadings: Floats, most: int) -> Figure:
    curves = {f"Component {a + 1}": column for a, column in enumerate(loadings.T[:3])}
    if axis.as_bars or axis.spectrum is not None:
        views = [axis.view("Loading", curves, most)]
    else:
        # Clouds of points would hide each other.
        views = [
            replace(axis.view(f"Loading on {name.lower()}", {name: values}, most), name=name)
            for name, values in curves.items()
        ]
    caption = "Features far from zero shape that component."
    return Figure("Loadings", caption + first_of(3, loadings.shape[1], "components"), views)
