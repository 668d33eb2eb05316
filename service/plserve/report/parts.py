"""What a report is made of. Figures are Plotly's JSON, with two rules that `plots.js` applies:

- Every `text`, `name`, `hovertext` and `ticktext` is plain text, in which a newline breaks the
  line. Users' words go nowhere else, and never into a `hovertemplate`.
- A trace's `series` number picks its colour and symbol.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from plserve_models.data.axis import Axis
from plserve_models.wording import short

Json: TypeAlias = dict[str, Any]
Shows: TypeAlias = Literal["training", "held-out", "training and held-out", "test set"]
"""Whose values a figure draws. A saved copy says so in the image and in its file name."""

INK = "#1f2933"
GREY = "#7b8794"
PALE = "#cbd2d9"
_DASHED = {"color": GREY, "width": 1.2, "dash": "dash"}


@dataclass(frozen=True)
class Plot:
    """One plot. A figure with several lets the reader switch between them."""

    data: list[Json]
    layout: Json
    name: str = ""
    note: str = ""
    """What the plot leaves out."""
    shows: Shows | None = None
    """Given where it differs from the figure's."""


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    views: Sequence[Plot]
    width: Literal["third", "half", "full"] = "half"
    medium: Literal["any", "webgl", "flat", "print"] = "any"
    """`flat` figures stand in for `webgl` ones in print and where the browser has no WebGL."""
    shows: Shows = "training"


@dataclass(frozen=True)
class ReportTable:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    width: Literal["half", "full"] = "full"
    marked: int | None = None
    """The row to highlight."""


Part: TypeAlias = Figure | ReportTable


def axes(
    x_title: str, y_title: str, *, x: Json | None = None, y: Json | None = None, **settings: Any
) -> Json:
    """A layout with two labelled axes. `x` and `y` hold their settings, and the rest its own."""
    return {
        "xaxis": {"title": {"text": textwrap.fill(x_title, 38)}} | (x or {}),
        "yaxis": {"title": {"text": textwrap.fill(y_title, 30)}} | (y or {}),
    } | settings


def spectral_axis(axis: Axis) -> Json:
    """Axis settings that run along a spectrum, in its own direction."""
    unit = f" ({short(axis.unit)})" if axis.unit else ""
    return {
        "title": {"text": f"Position in the spectrum{unit}"},
        "separatethousands": False,
        "range": axis.positions[axis.spectrum[[0, -1]]].tolist(),
    }


def named_ticks(names: Sequence[str]) -> Json:
    """Axis ticks with names. A category axis would merge repeats and read some names as dates."""
    return {"tickvals": list(range(len(names))), "ticktext": names, "showgrid": False}


def whole_ticks(highest: float) -> Json:
    return {"dtick": 1} if highest <= 15 else {"tickformat": ",d"}


def rule(axis: Literal["x", "y"], value: float, label: str = "") -> Json:
    """A dashed line across the plot where `axis` has that value."""
    other = "y" if axis == "x" else "x"
    # The labels of two crossing lines stay apart: one at the foot, one at the far end.
    end, anchor = ("start", "left") if axis == "x" else ("end", "right")
    corner = {"textposition": end, "xanchor": anchor}
    return {
        "type": "line",
        f"{axis}0": value,
        f"{axis}1": value,
        f"{other}ref": "paper",
        f"{other}0": 0,
        f"{other}1": 1,
        "line": _DASHED,
        "label": {"text": label, "textangle": 0, "font": {"size": 12, "color": GREY}} | corner,
    }


def guide(x: Any, y: Any, **settings: Any) -> Json:
    """A line that only guides the eye: it has no hover and no legend entry."""
    quiet = {"hoverinfo": "skip", "showlegend": False}
    return {"x": x, "y": y, "mode": "lines", "line": _DASHED} | quiet | settings


def line(x: Any, y: Any, hover: str, **settings: Any) -> Json:
    return {"x": x, "y": y, "mode": "lines", "hovertemplate": hover} | settings


def markers(x: Any, y: Any, hover: str, **settings: Any) -> Json:
    return line(x, y, hover, mode="markers", **settings)


def bars(x: Any, y: Any, hover: str, **settings: Any) -> Json:
    """Any `text` shows only in the hover."""
    return {
        "type": "bar",
        "x": x,
        "y": y,
        "hovertemplate": hover,
        "textposition": "none",
    } | settings


def in_use(x: int, y: Any, hover: str) -> Json:
    """A ring around the point of a curve that the model uses."""
    ring = {"symbol": "circle-open", "size": 16, "color": INK, "line": {"width": 1.5}}
    return markers([x], y, hover, name=f"In use: {x}", marker=ring)


def whiskers(errors: Any) -> Json:
    return {"error_y": {"array": errors, "color": GREY, "thickness": 1.2}}
