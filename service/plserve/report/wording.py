"""Numbers and names as a report spells them."""

import math
from collections.abc import Sequence

from plserve_models.options import Label

ABSENT = "\N{EN DASH}"


def number(value: float | None, digits: int = 3) -> str:
    """To that many significant digits, with thousands written out."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".") if value else "0"


def fraction(value: float | None) -> str:
    """A figure such as Q2 or AUC, which is read against 0 and 1."""
    return f"{value:z.3f}" if value is not None and abs(value) < 10 else number(value)


def percent(share: float | None) -> str:
    """Never rounded up to 100%, which would claim that there was no error."""
    if share is None or not math.isfinite(share):
        return ABSENT
    return ">99.9%" if 0.9995 <= share < 1 - 1e-9 else f"{share:z.1%}"


def short(name: Label, most: int = 40) -> str:
    """A name on one line. A long one loses its middle, since IDs tend to differ at the end."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def some(names: Sequence[Label], most: int = 5) -> str:
    most += len(names) == most + 1  # "and 1 more" takes as much room as the name
    shown = ", ".join(short(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def first_of(shown: int, total: int, noun: str) -> str:
    """Say so when only the first few of something are shown."""
    return f" The first {shown} of {total:,} {noun} are shown." if shown < total else ""
