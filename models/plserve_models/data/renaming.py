"""Recognise names that another program rewrote. A match counts only where it is unique."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import numpy as np

from plserve_models.data.declared_axis import unit_named
from plserve_models.data.names import once_per_header, positions
from plserve_models.numerics.arrays import Floats

Rule: TypeAlias = Callable[[Sequence[str], Sequence[str]], list[int | None]]
"""Where each wanted name stands among the available ones; None where it is not found."""

SINGLE_PRECISION = 2.0**-23
# 1100.5, X1100.5, x1100_5, 1100.5 nm or, after R, X1100.5.nm
_POSITION = re.compile(
    r"(?i)\s*(?:x|wl|wn)?_?(-?\d+(?:[.,_]\d+)?(?:e[-+]?\d{1,2})?)"
    r"[\s._(\[]*(nm|[uµμ]m|cm\W{0,2}1|cm⁻¹|1/cm)?[\s.)\]]*"
)
_LONGEST_POSITION = 50
_PEAK = re.compile(r"(\d+)/[\d.]+mz(?:/[\d.]+min)?")
_PROTEIN_GROUP = re.compile(r"([A-Z]\d[A-Z\d]{3}\d(?:[A-Z][A-Z\d]{2}\d)?(?:-\d+)?);")


def find_renamed(
    wanted: Sequence[str],
    available: Sequence[str],
    rules: Sequence[Rule],
) -> list[int | None]:
    """Apply the rules in turn, each to the names that are still unmatched on both sides."""
    found: list[int | None] = [None] * len(wanted)
    lacking, spare = list(range(len(wanted))), list(range(len(available)))
    for rule in rules:
        places = rule([wanted[at] for at in lacking], [available[at] for at in spare])
        for at, place in zip(lacking, places, strict=True):
            found[at] = None if place is None else spare[place]
        if not (lacking := [at for at in lacking if found[at] is None]):
            break
        if not (spare := sorted(set(spare).difference(found))):
            break
    return found


def rewritten_by(rewrite: Callable[[str], str]) -> Rule:
    """Match a name to its rewritten form. CD4+ and CD4- both become `CD4.`, yet stay apart."""

    def rule(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
        places = positions(wanted, available, rewrite)
        return [
            None if at is None or rewrite(name) not in (name, available[at]) else at
            for name, at in zip(wanted, places, strict=True)
        ]

    return rule


def r_name(name: str) -> str:
    """A name as R's `make.names` leaves it: `0-a` becomes `X0.a`."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def snake_name(name: str) -> str:
    """A name as janitor's `clean_names` leaves it: `PC 34:1` becomes `pc_34_1`."""
    words = re.sub(r"[\W_]+", "_", name.lower())
    # A closing sign is part of the name, or else CD4+ would pass for CD4.
    words = words.lstrip("_") if name.endswith(("+", "-")) else words.strip("_")
    return f"x{words}" if words[:1].isdigit() else words


def peak_name(number: int, mass: float, minutes: float) -> str:
    """A name for a numbered peak. Another alignment gives the same number to another compound."""
    return f"{number}/{mass:.4f}mz" + (f"/{minutes:.2f}min" if minutes >= 0 else "")


def _peak_number(name: str) -> str:
    return match[1] if (match := _PEAK.fullmatch(name)) else name


def _leading_protein(name: str) -> str:
    """A protein group's first accession. Its other members change from search to search."""
    return match[1] if (match := _PROTEIN_GROUP.match(name)) else name


def _by_leading_protein(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    return positions(wanted, available, _leading_protein)


class _Numbers(NamedTuple):
    """The names that spell a position."""

    places: list[int]
    values: Floats
    last_digit: Floats
    """What one unit of each value's last digit is worth, with dropped zeros put back."""
    unit: str | None


def _numbers(names: Sequence[str]) -> _Numbers:
    matches = (len(name) < _LONGEST_POSITION and _POSITION.fullmatch(name) for name in names)
    found = {at: match for at, match in enumerate(matches) if match}
    units = Counter(match[2] for match in found.values()).most_common(1)
    unit = units[0][0] if units else None
    places = [at for at, match in found.items() if match[2] == unit]
    numbers = [Decimal(found[at][1].replace(",", ".").replace("_", ".")) for at in places]
    last = np.array([number.as_tuple().exponent for number in numbers], dtype=np.float64)
    first = np.array([number.adjusted() for number in numbers], dtype=np.float64)
    # Programs print a fixed number of decimals or of significant digits.
    worth = np.maximum(last.min(initial=0), first - (first - last).max(initial=0))
    values = np.array(numbers, dtype=np.float64)
    return _Numbers(places, values, 10**worth, unit and unit_named(unit))


@once_per_header
def by_value(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """Match numbers that are equal, but for an `X` before them, a unit, or print precision."""
    found: list[int | None] = [None] * len(wanted)
    ours, theirs = _numbers(wanted), _numbers(available)
    if ours.unit and theirs.unit and ours.unit != theirs.unit:
        return found
    pairs = {*_roundings(ours, theirs), *((a, b) for b, a in _roundings(theirs, ours))}
    left, right = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    for a, b in pairs:
        if left[a] == right[b] == 1:
            found[ours.places[a]] = theirs.places[b]
    return found


def _roundings(coarse: _Numbers, fine: _Numbers) -> Iterator[tuple[int, int]]:
    """Pairs of a number and the only one on the other side that could be printed as it."""
    order = np.argsort(fine.values)
    # A count such as 2 is no rounded 2.3.
    reach = np.minimum(coarse.last_digit * (0.5 + 1e-6), 0.005 * np.abs(coarse.values))
    # A fraction may also have passed through single precision.
    reach = np.maximum(reach, SINGLE_PRECISION * np.abs(coarse.values) * (coarse.values % 1 > 0))
    low = np.searchsorted(fine.values[order], coarse.values - reach, "left")
    high = np.searchsorted(fine.values[order], coarse.values + reach, "right")
    single = np.flatnonzero(high - low == 1)
    others = order[low[single]]
    finer = fine.last_digit[others] <= coarse.last_digit[single]
    return zip(single[finer].tolist(), others[finer].tolist(), strict=True)


SPELLINGS = (rewritten_by(r_name), rewritten_by(snake_name))
FEATURE_RULES = (by_value, positions, *SPELLINGS, rewritten_by(_peak_number), _by_leading_protein)
