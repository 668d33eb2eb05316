"""Points as an n x 2 or n x 3 matrix, stored axis by axis.

NumPy is ten times slower on rows of two or three numbers than on columns of many.
"""

import numpy as np

from plserve.numerals import digits_across
from plserve_models.numerics.arrays import Booleans, Floats, Integers

IN_ORDER = "Sample, in the order sent"
"""The title of the x axis of points `by_sample`."""


def from_axes(*axes: Floats) -> Floats:
    return np.array(axes).T


def by_sample(values: Floats) -> Floats:
    """Points with the row number, from 1, as x and the value as y."""
    return from_axes(np.arange(1.0, len(values) + 1), values)


def rows_of(points: Floats, rows: Integers) -> Floats:
    """The points in `rows`, which must be sorted and distinct."""
    return points if len(rows) == len(points) else points.T.take(rows, axis=1).T


def drawable(points: Floats) -> Booleans:
    return np.asarray(np.isfinite(points, order="F").all(axis=1))


def hover_values(points: Floats) -> str:
    """Plotly's template for a point's coordinates, with digits that tell the points apart."""
    ends = np.array(
        [np.fmin.reduce(points, initial=np.nan), np.fmax.reduce(points, initial=np.nan)]
    )
    digits = [digits_across(pair, 5) for pair in ends.T]
    return ", ".join(f"%{{{axis}:.{count}~g}}" for axis, count in zip("xyz", digits, strict=False))


def box_around(*clouds: Floats) -> Floats:
    """The lower and the upper corner of a box a little larger than the points."""
    low = np.fmin.reduce([np.fmin.reduce(points) for points in clouds])
    high = np.fmax.reduce([np.fmax.reduce(points) for points in clouds])
    margin = np.where(high > low, 0.07 * (high - low), 1.0)
    return np.array([low - margin, high + margin])
