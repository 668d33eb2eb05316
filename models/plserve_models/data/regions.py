"""Regions of an axis as people type them, such as `1100-1350` or `4000-3600 cm-1`."""

import re
from typing import NamedTuple

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.data.names import NUMBER, positions
from plserve_models.numerics.arrays import Booleans

# Word processors turn a hyphen into any of these dashes, or into a minus sign.
_HYPHENS = str.maketrans(dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"))
# Only these may follow a number, so that "1-3 butanediol" is never taken for a region.
_UNITS = {
    **{unit: unit for unit in ("nm", "ppm", "m/z", "da", "ev", "kev", "hz", "min", "s")},
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m"), "um"),
    **dict.fromkeys(("cm-1", "cm^-1", "cm⁻¹", "1/cm"), "cm-1"),
}
_UNIT = "|".join(map(re.escape, _UNITS))
_REGION = re.compile(rf"({NUMBER}) ?({_UNIT})? ?(?:-|to) ?({NUMBER}) ?({_UNIT})?")
_LONGEST_TEXT = 500
MOST_REGIONS = 200


class Region(NamedTuple):
    """Two ends in either order, both included."""

    first: float
    last: float
    unit: str | None = None

    def covers(self, axis: Axis) -> Booleans:
        """p: which features lie in the region. None do if their names give another unit."""
        inside = (axis.numbers >= min(self[:2])) & (axis.numbers <= max(self[:2]))
        if self.unit and _UNITS.get(axis.unit.casefold(), self.unit) != self.unit:
            return np.zeros_like(inside)
        return inside


def typed_regions(text: str) -> list[Region]:
    """The regions in a text such as `1100-1350, 1600-1800`; none if it holds anything else."""
    if len(text) > _LONGEST_TEXT:
        return []
    text = " ".join(text.translate(_HYPHENS).casefold().split())
    # A comma without a space is a decimal mark where it can be.
    for pieces in (re.split(", |;", text), text.split(",")):
        regions = [region for piece in pieces if (region := _region(piece.strip()))]
        if len(regions) == len(pieces):
            return regions
    return []


def regions_meant(text: str, axis: Axis) -> Booleans | None:
    """p: the features in the regions that a text gives; None if it gives no regions.

    Try the text as a name first. If any of its regions is empty, no feature is marked.
    """
    if not (regions := typed_regions(text)):
        return None
    # A column such as a bin "1100-1350" is still meant where only the kind of dash differs.
    hyphenated = [name.translate(_HYPHENS) for name in axis.names]
    if (place := positions([text.translate(_HYPHENS)], hyphenated)[0]) is not None:
        return np.asarray(np.arange(len(axis)) == place)
    covered = np.array([region.covers(axis) for region in regions])
    return np.asarray(covered.any(axis=0) & covered.any(axis=1).all())


def _region(text: str) -> Region | None:
    if len(text) > 80 or not (match := _REGION.fullmatch(text)):
        return None
    units = {_UNITS[unit] for unit in (match[2], match[4]) if unit}
    first, last = (float(match[group].replace(",", ".")) for group in (1, 3))
    return Region(first, last, *units) if len(units) < 2 else None
