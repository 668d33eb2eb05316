"""Match column names as people type them: any letter case, stray spaces, numbers by value."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER_AND_UNIT = re.compile(rf"\s*({_NUMBER})\s*((?:[^\W\d]|1/).{{0,11}}?)?\s*")


def numeric_value(name: str) -> float | None:
    """The position of a name such as `1150`, `1102,5` or `1150 nm` on a spectral axis."""
    match = _NUMBER_AND_UNIT.fullmatch(name[:80])
    return float(match[1].replace(",", ".")) if match else None


def loose_key(name: str) -> Hashable:
    """What is left of a name when case, surrounding spaces and number spelling are ignored."""
    folded = name.strip().casefold()
    match = _NUMBER_AND_UNIT.fullmatch(folded) if len(folded) <= 80 else None
    return (float(match[1].replace(",", ".")), match[2]) if match else folded


def positions(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands among the available ones; None where absent or ambiguous.

    Exact matches come first, and a repeated name matches by its occurrence.
    """
    found: list[int | None] = [None] * len(wanted)
    unused = range(len(available))
    for indices, places in _pairs(wanted, range(len(wanted)), available, unused, str):
        for index, place in zip(indices, places, strict=False):
            found[index] = place

    unmatched = [index for index, place in enumerate(found) if place is None]
    if unmatched:
        spare = sorted(set(unused).difference(found))
        for indices, places in _pairs(wanted, unmatched, available, spare, loose_key):
            one_spelling = len({wanted[i] for i in indices}) == 1
            if one_spelling and len({available[place] for place in places}) == 1:
                for index, place in zip(indices, places, strict=False):
                    found[index] = place
    return found


def _pairs(
    wanted: Sequence[str],
    indices: Sequence[int],
    available: Sequence[str],
    places: Sequence[int],
    key: Callable[[str], Hashable],
) -> list[tuple[list[int], list[int]]]:
    """Group the given entries of both lists by `key`."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for index in indices:
        groups[key(wanted[index])][0].append(index)
    for place in places:
        groups[key(available[place])][1].append(place)
    return list(groups.values())
