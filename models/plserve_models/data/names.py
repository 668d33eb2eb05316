"""Match column names as people type them: any letter case, stray spaces, numbers by value."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from functools import lru_cache, wraps
from itertools import compress, count
from typing import ParamSpec, TypeVar, cast
from unicodedata import normalize

NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER_AND_UNIT = re.compile(rf"\s*({NUMBER})\s*((?:[^\W\d]|1/).{{0,11}}?)?\s*")

_Lists = ParamSpec("_Lists")
_Result = TypeVar("_Result")
_HEADERS_KEPT = 8
_FEWEST_KEPT, _MOST_CHARACTERS_KEPT = 100, 2**17


def once_per_header(function: Callable[_Lists, _Result]) -> Callable[_Lists, _Result]:
    """Remember what a function of lists of names gave for the last few long ones.

    An instrument sends the same header with every spectrum, and one request asks about it
    several times. Each caller gets a shallow copy of the result.
    """
    remembered = lru_cache(_HEADERS_KEPT)(cast(Callable[..., _Result], function))

    @wraps(function)
    def call(*arguments: _Lists.args, **named: _Lists.kwargs) -> _Result:
        lists = [names for names in arguments if isinstance(names, list | tuple)]
        if len(lists) == len(arguments) and not named and lists and all(map(_worth_keeping, lists)):
            return copy(remembered(*map(tuple, lists)))
        return function(*arguments, **named)

    return call


def _worth_keeping(names: Sequence[str]) -> bool:
    return len(names) >= _FEWEST_KEPT and len("\n".join(names)) <= _MOST_CHARACTERS_KEPT


def numeric_value(name: str) -> float | None:
    """The position of a name such as `1150`, `1102,5` or `1150 nm` on a spectral axis."""
    match = _NUMBER_AND_UNIT.fullmatch(name[:80])
    return float(match[1].replace(",", ".")) if match else None


def caseless(text: str) -> str:
    """The text in lower case, with each accent and its letter as one character."""
    return normalize("NFC", text).casefold()


def loose_key(name: str) -> Hashable:
    """What is left of a name when case, spacing and number spelling are ignored."""
    folded = caseless(" ".join(name.split()))
    match = _NUMBER_AND_UNIT.fullmatch(folded) if len(folded) <= 80 else None
    return (float(match[1].replace(",", ".")), match[2]) if match else folded


@once_per_header
def loose_keys(names: Sequence[str]) -> frozenset[Hashable]:
    return frozenset(map(loose_key, names))


@once_per_header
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
    """Whether a name may have one of these loose keys, judged without making its own."""
    words = set(caseless(" ".join(names)).split())
    return any(not isinstance(key, str) or words.issuperset(key.split()) for key in keys)


def ambiguous(places: Sequence[int], available: Sequence[str]) -> list[str]:
    """The repeated names at `places` whose columns only a guess could tell apart.

    Matching by occurrence is safe if every column of the name is taken, and no feature has moved.
    """
    if len(set(available)) == len(available):
        return []
    counts, taken = Counter(available), Counter(available[place] for place in places)
    moved = list(places) != sorted(places)
    return [name for name, n in taken.items() if counts[name] > n or (moved and n > 1)]
