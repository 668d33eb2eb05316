"""Numbers as people read them. The page repeats `percent` in `web/static/format.js`."""

import math

ABSENT = "\N{EN DASH}"


def number(value: float | None, digits: int = 3) -> str:
    """A number to that many significant digits, with thousands written out."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".") if value else "0"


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
