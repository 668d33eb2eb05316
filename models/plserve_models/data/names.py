"""Match column names as people type them: any letter case, stray spaces, numbers by value."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress, count

NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER_AND_UNIT = re.compile(rf"\s*({NUMBER})\s*((?:[^\W\d]|1/).{{0,11}}?)?\s*")


def numeric_value(name: str) -> float | None:
    """The position of a name such as `1150`, `1102,5` or `1150 nm` on a spectral axis."""
    match = _NUMBER_AND_UNIT.fullmatch(name[:80])
    return float(match[1].replace(",", ".")) if match else None


def loose_key(name: str) -> Hashable:
    """What is left of a name when case, spacing and number spelling are ignored."""
    folded = " ".join(name.split()).casefold()
    match = _NUMBER_AND_UNIT.fullmatch(folded) if len(folded) <= 80 else None
    return (float(match[1].replace(",", ".")), match[2]) if match else folded


def positions(
    wanted: Sequence[str], available: Sequence[str], key: Callable[[str], Hashable] = loose_key
) -> list[int | None]:
    """Where each wanted name stands among the available ones; None where absent or ambiguous.

    Exact matches come first, then those with one `key`. A repeated name matches by its occurrence.
    """
    if not wanted:
        return []
    asked = set(wanted)
    exact: dict[str, list[int]] = defaultdict(list)
    for place in reversed(list(compress(count(), map(asked.__contains__, available)))):
        exact[available[place]].append(place)
    found = [exact[name].pop() if exact[name] else None for name in wanted]
    if None not in found:
        return found

    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for index, name in enumerate(wanted):
        if found[index] is None:
            groups[key(name)][0].append(index)
    if key is loose_key and not _may_occur(groups, available):
        return found
    for place in sorted(set(range(len(available))).difference(found)):
        if group := groups.get(key(available[place])):
            group[1].append(place)
    for indices, places in groups.values():
        if len({wanted[i] for i in indices}) == len({available[place] for place in places}) == 1:
            for index, place in zip(indices, places, strict=False):
                found[index] = place
    return found


def _may_occur(keys: Iterable[Hashable], names: Sequence[str]) -> bool:
    """Whether a name may have one of these loose keys. One search rules out thousands of names."""
    text = " ".join(names).casefold()
    return any(not isinstance(key, str) or key.partition(" ")[0] in text for key in keys)


def ambiguous(places: Sequence[int], available: Sequence[str]) -> list[str]:
    """The repeated names at `places` whose columns only a guess could tell apart.

    Matching by occurrence is safe if every column of the name is taken, and no feature has moved.
    """
    if len(set(available)) == len(available):
        return []
    counts, taken = Counter(available), Counter(available[place] for place in places)
    moved = list(places) != sorted(places)
    return [name for name, n in taken.items() if counts[name] > n or (moved and n > 1)]
