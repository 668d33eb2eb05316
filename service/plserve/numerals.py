"""Numbers as people read them. The page repeats some of this in `web/static/format.js`."""

import math
from collections.abc import Iterable

ABSENT = "\N{EN DASH}"
DIGITS_WITHOUT_INTERVAL = 7


def number(value: float | None, digits: int = 3) -> str:
    """A number to that many significant digits, with thousands written out."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".") if value else "0"


def digits_for(size: float, width: float, fewest: int = 2) -> int:
    """The significant digits at which a value of this size shows two digits of `width`."""
    if not (0 < abs(size) < math.inf and 0 < width < math.inf):
        return fewest
    needed = math.floor(math.log10(abs(size))) - math.floor(math.log10(width)) + 2
    return min(max(fewest, needed), 15)


def digits_across(values: Iterable[float], fewest: int) -> int:
    """The significant digits that resolve a thousandth of the range of these values."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    return digits_for(max(-low, high), (high - low) / 100, fewest)


def fraction(value: float | None) -> str:
    """A figure such as Q2 or AUC, which is read against 0 and 1."""
    if value is not None and _rounds_up_to_one(value):
        return ">0.999"
    return f"{value:z.3f}" if value is not None and abs(value) < 10 else number(value)


def percent(share: float | None, absent: str = ABSENT) -> str:
    if share is None or not math.isfinite(share):
        return absent
    return ">99.9%" if _rounds_up_to_one(share) else f"{share:z.1%}"


def _rounds_up_to_one(value: float) -> bool:
    """Whether a value below 1 would print as 1, and so claim that there was no error."""
    return 0.9995 <= value < 1 - 1e-9
