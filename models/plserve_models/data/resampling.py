"""Move spectra from one axis to another."""

import numpy as np

from plserve_models.data.axis import breaks, is_regular
from plserve_models.errors import UnusableInput, counted
from plserve_models.numerics.arrays import Booleans, Floats, Integers

_NODES = 4
_ROUNDING = 1e-6


def resample(X: Floats, source: Floats, target: Floats) -> Floats:
    """Spectra (n x p) at the p `source` positions, as n x q at the `target` positions.

    Each value lies on the cubic through the four nearest points (Lagrange interpolation), so a
    missing value spreads no further than that. Beyond an end, the last two points are continued
    in a straight line. Either axis may be in any order, and no gap in `source` is bridged.
    """
    if uncovered(source, target).any():
        raise UnusableInput(
            f"Spectra with {span(source)} do not cover the axis of {span(target)}.",
            code="axis_mismatch",
        )
    points, columns = np.unique(source, return_index=True)
    nodes, weights = _stencils(points, target)
    resampled = np.zeros((len(X), len(target)))
    with np.errstate(invalid="ignore", over="ignore"):
        for node, weight in zip(nodes, weights, strict=True):
            resampled += X.take(columns[node], axis=1) * weight
    # An infinity must not turn into NaN, which could be imputed.
    resampled[np.isinf(X)[:, columns[np.unique(nodes)]].any(axis=1)] = np.inf
    return resampled


def uncovered(source: Floats, target: Floats) -> Booleans:
    """The `target` positions more than half a step (of the coarser axis) outside `source`."""
    points, wanted = np.unique(source), np.unique(target)
    first, last = _stretch_ends(points, target)
    below, above = points[first] - target, target - points[last]
    edge = np.where(below > 0, points[first], points[last])
    step = _step_at(points, edge)
    if is_regular(wanted):  # The distances between a panel's points are no steps.
        step = np.maximum(step, np.minimum(_step_at(wanted, target), _usual(wanted)))
    return np.asarray(np.maximum(below, above) > step * (0.5 + _ROUNDING))


def span(positions: Floats, unit: str | None = None) -> str:
    """An axis for a message: "700 points from 1100 to 2498 nm"."""
    ends = f"from {positions.min():.7g} to {positions.max():.7g} {unit or ''}"
    return f"{counted(len(positions), 'point')} {ends.rstrip()}"


def _usual(points: Floats) -> float:
    """The longest step that is no gap."""
    return float(np.delete(np.diff(points), breaks(points) - 1).max(initial=0))


def _step_at(points: Floats, at: Floats) -> Floats:
    """The distance from each of these points to its nearer neighbour."""
    if len(points) < 2:
        return np.zeros(len(at))
    steps = np.pad(np.diff(points), 1, constant_values=np.inf)
    return np.minimum(steps[:-1], steps[1:])[np.searchsorted(points, at)]


def _stretch_ends(points: Floats, target: Floats) -> tuple[Integers, Integers]:
    """The first and last point of the unbroken stretch that is nearest to each target."""
    starts = breaks(points)
    stretch = np.searchsorted((points[starts - 1] + points[starts]) / 2, target)
    return np.r_[0, starts][stretch], np.r_[starts, len(points)][stretch] - 1


def _stencils(points: Floats, target: Floats) -> tuple[Integers, Floats]:
    """4 x q each: the points that make each new value, and their weights."""
    first, last = _stretch_ends(points, target)
    right = np.clip(np.searchsorted(points, target), first, last)
    inside = (points[first] <= target) & (target <= points[last])
    count = np.minimum(np.where(inside, _NODES, 2), last - first + 1)
    count[points[right] == target] = 1
    start = np.clip(right - count // 2, first, last + 1 - count)
    # A shorter stencil repeats its last point, with weight 0.
    order = np.arange(_NODES)[:, None]
    nodes, used = start + np.minimum(order, count - 1), order < count
    at, weights = points[nodes], used.astype(np.float64)
    for other in range(_NODES):
        factor = used & used[other] & (order != other)
        weights *= np.divide(target - at[other], at - at[other], np.ones_like(at), where=factor)
    return nodes, weights
