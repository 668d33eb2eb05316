"""Numbers and names as a report spells them."""

import math
from collections.abc import Sequence
from os.path import commonprefix

from plserve_models.options import Label

ABSENT = "\N{EN DASH}"
LONGEST_NAME = 80


def number(value: float | None, digits: int = 3) -> str:
    """To that many significant digits, with thousands written out."""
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


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return ABSENT
    return ">99.9%" if _rounds_up_to_one(share) else f"{share:z.1%}"


def _rounds_up_to_one(value: float) -> bool:
    """Printed as 1, it would claim that there was no error."""
    return 0.9995 <= value < 1 - 1e-9


def short(name: Label, most: int = LONGEST_NAME) -> str:
    """A name on one line. A long one loses its middle, since IDs tend to differ at the end."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def abbreviated(names: Sequence[Label], most: int = 24) -> list[str]:
    """Short names that can still be told apart: by the part that differs, or else by a number."""
    whole = [" ".join(str(name).split()) for name in names]
    shared = commonprefix(whole)  # noqa: RUF071, as these are no paths
    start = max(0, len(shared) - most // 2)
    if start:
        start = shared.find(" ", start - 1) + 1 or start
    for tags in (
        [short(name, most) for name in whole],
        [name if len(name) <= most else _excerpt(name, start, most) for name in whole],
    ):
        if len(set(tags)) == len(set(whole)):
            return tags
    return [f"{place}. {short(name, most - 4)}" for place, name in enumerate(whole, 1)]


def _excerpt(name: str, start: int, most: int) -> str:
    end = start + most - 2
    return "…" * (start > 0) + name[start:end].strip() + "…" * (end < len(name))


def some(names: Sequence[Label], most: int = 5) -> str:
    most += len(names) == most + 1  # "and 1 more" takes as much room as the name
    shown = ", ".join(short(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def first_of(shown: int, total: int, noun: str) -> str:
    """Say so when only the first few of something are shown."""
    return f" The first {shown} of {total:,} {noun} are shown." if shown < total else ""
