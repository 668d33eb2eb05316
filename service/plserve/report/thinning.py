"""Choose the points to draw when there are too many, so that nothing unusual is lost."""

from collections.abc import Sequence

import numpy as np

from plserve.report.points import drawable, rows_of
from plserve_models.numerics.arrays import Floats, Integers, evenly


def largest(values: Floats, count: int) -> Integers:
    """Where the largest values are, largest first; NaN never counts."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) > count:
        known = known[np.argpartition(-values[known], count)[:count]]
    return known[np.argsort(-values[known], kind="stable")]


def evenly_from(rows: Integers, count: int) -> Integers:
    return rows if len(rows) <= count else rows[evenly(len(rows), count)]


def thin_cloud(points: Floats, groups: Sequence[Integers], keep: Integers, most: int) -> Integers:
    """About `most` rows: `keep`, those farthest out, and an even share of every group.

    Rows with a missing coordinate cannot be drawn, and are never among them.
    """
    can_show = drawable(points)
    rows = np.flatnonzero(can_show)
    if len(rows) <= most:
        return rows
    shown = np.zeros(len(points), dtype=bool)
    far_out = rows[_tapered(_remoteness(rows_of(points, rows)), max(1, most // 12))]
    shown[keep] = shown[far_out] = True
    least = max(1, most // (10 * len(groups)))
    for group in groups:
        share = most * len(group) // (3 * len(rows))
        shown[evenly_from(group[can_show[group]], max(least, share))] = True
    return np.flatnonzero(shown & can_show)


def _remoteness(points: Floats) -> Floats:
    """The squared distance from the median, in units of each axis's mean deviation."""
    squares, middle = np.zeros(len(points)), len(points) // 2
    for axis in points.T:
        offsets = np.abs(axis - np.partition(axis, middle)[middle])
        offsets /= offsets.mean() or 1
        squares += np.square(offsets, out=offsets)
    return squares


def _tapered(distance: Floats, count: int) -> Integers:
    """The `count` farthest rows, then fewer and fewer. A sharp cut would look like a ring."""
    steps = np.arange(0, np.log(len(distance) / count), 1 / count)
    ranks = np.r_[np.arange(count), (count * np.exp(steps)).astype(np.intp)]
    return np.asarray(np.argsort(-distance)[ranks[ranks < len(distance)]])


def thin_curve(values: Floats, most: int) -> Integers:
    """The ends, and the lowest and highest point of every short stretch: no peak is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    stretch = -(-2 * len(values) // most)
    padded = np.pad(np.nan_to_num(values), (0, -len(values) % stretch), mode="edge")
    stretches = padded.reshape(-1, stretch)
    starts = np.arange(0, len(padded), stretch)
    ends = np.array([0, len(values) - 1])
    return np.unique(np.r_[ends, starts + stretches.argmin(1), starts + stretches.argmax(1)])


def thinned_note(shown: int, total: int, noun: str) -> str:
    if shown >= total:
        return ""
    return f"Thinned to {shown:,} of {total:,} {noun}; the most extreme are all kept."
