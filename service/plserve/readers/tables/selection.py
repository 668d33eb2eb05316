"""Find the columns that a request or a model names."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.data.names import ambiguous, positions
from plserve_models.data.regions import MOST_REGIONS, regions_meant, typed_regions
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Integers


def as_list(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


def find_columns(wanted: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """The places of the columns that `option` names. Refuse a name that is absent."""
    found = positions(wanted, names)
    for name, place in zip(wanted, found, strict=True):
        if place is None:
            raise _absent(name, names, option)
    return [place for place in found if place is not None]


def find_features(wanted: Sequence[str], names: Sequence[str]) -> tuple[Integers, list[int]]:
    """The columns that names, regions and spans select; and, apart, those selected by name."""
    found, axis = positions(wanted, names), Axis(names)
    single = [place for place in found if place is not None]
    columns: dict[int, None] = {}
    n_spans = 0
    for entry, place in zip(wanted, found, strict=True):
        if (n_spans := n_spans + (place is None)) > MOST_REGIONS:
            raise _too_many("features")
        columns |= dict.fromkeys(_span(entry, axis) if place is None else [place])
    places = list(columns)
    if len({names[place] for place in places}) < len(places):
        places.sort()  # Keep the table's order, which alone tells columns of one name apart.
    check_repeated_names(places, names, "features")
    return np.array(places, dtype=np.intp), single


def find_ignored(wanted: Sequence[str], names: Sequence[str], lenient: bool) -> list[int]:
    """The columns of a list of names and regions. With `lenient`, any of them may be absent."""
    if not wanted:
        return []
    found, axis = positions(wanted, names), Axis(names)
    places = {place for place in found if place is not None}
    others = [entry for entry, place in zip(wanted, found, strict=True) if place is None]
    if sum(bool(typed_regions(entry)) for entry in others) > MOST_REGIONS:
        raise _too_many("ignore")
    for entry in others:
        if not (inside := _in_regions(entry, axis)) and not lenient:
            raise _absent(entry, names, "ignore")
        places.update(inside)
    ignored = {names[place] for place in places}
    return [at for at, name in enumerate(names) if name in ignored]


def check_repeated_names(places: Sequence[int], names: Sequence[str], field: str) -> None:
    if repeated := ambiguous(places, names):
        raise UnusableInput(
            f"The table has several columns named {listed(repeated)}, which only their order "
            "tells apart. Rename or remove those that are not features, and keep all features in "
            "the order of training.",
            code="feature_mismatch",
            field=field,
        )


def span_ends(entry: str) -> list[list[str]]:
    """Each way to split `first:last`. A name may hold a colon too, as the lipid PC 34:1 does."""
    colons = [at for at, mark in enumerate(entry[:500]) if mark == ":"][:10]
    return [[entry[:at], entry[at + 1 :]] for at in colons]


def _in_regions(entry: str, axis: Axis) -> list[int]:
    inside = regions_meant(entry, axis)
    return [] if inside is None else np.flatnonzero(inside).tolist()


def _span(entry: str, axis: Axis) -> Sequence[int]:
    if inside := _in_regions(entry, axis):
        return inside
    absent, names = entry, axis.names
    for ends in span_ends(entry):
        first, last = (positions([end], names)[0] for end in ends)
        if first is not None and last is not None:
            return range(min(first, last), max(first, last) + 1)
        if first is not None or last is not None:
            absent = ends[first is not None]
    raise _absent(absent, names, "features")


def _too_many(option: str) -> UnusableInput:
    return UnusableInput(f"`{option}` may hold {MOST_REGIONS} spans and regions.", field=option)


def _absent(name: str, names: Sequence[str], option: str) -> UnusableInput:
    close = get_close_matches(name[:60], [name[:60] for name in names[:2000]], 3, 0.7)
    hint = f"Did you mean {listed(close)}?" if close else f"It has {listed(names)}."
    what = "column"
    if option in ("features", "ignore") and typed_regions(name):
        what, axis = "column named, or in the region,", Axis(names)
        if (numbers := axis.numbers[np.isfinite(axis.numbers)]).size:
            ends = f"{numbers.min():g} to {numbers.max():g} {axis.unit}"
            hint = f"Its axis runs from {ends.strip()}."
    return UnusableInput(
        f"The table has no {what} {quoted(name)}, which `{option}` asks for. {hint}",
        code="unknown_column",
        field=option,
    )
