"""Values as people read them in a terminal."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from plserve import numerals

_WIDEST_COLUMN = 60
"""A longer cell pushes the rest of its own row aside, and leaves the other rows readable."""


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shown(value: object, digits: int = 4) -> str:
    """One value, with a dash where there is none."""
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
    if isinstance(value, list | tuple):
        return ", ".join(shown(entry, digits) for entry in value)
    return printable(str(value))


def percent(fraction: float | None) -> str:
    return numerals.percent(fraction, absent="-")


def facts(values: Mapping[str, object]) -> str:
    """A list of names and values, without those that do not apply."""
    present = {name: value for name, value in values.items() if value not in (None, "", [])}
    width = max(map(len, present), default=0)
    return "\n".join(f"{name:<{width}}  {shown(value)}" for name, value in present.items())


def table(columns: Iterable[tuple[object, Any] | tuple[object, Any, int]], digits: int = 4) -> str:
    """Align (heading, values) columns, except those whose values are None.

    A third entry gives a column its own number of digits.
    Rich's tables cut IDs short to fit the window, and take a millisecond for each row.
    """
    aligned = [
        _column(head, values, own[0] if own else digits)
        for head, values, *own in columns
        if values is not None
    ]
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*aligned, strict=True))


def record_table(records: Sequence[Mapping[str, object]], fields: Iterable[str]) -> str:
    """A table of records, with the chosen fields as its columns."""
    return table(
        (field.replace("_", " ").capitalize().replace(" id", ""), [row[field] for row in records])
        for field in fields
    )


def sections(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def titled(title: str, body: str) -> str:
    return f"{printable(title)}\n{body}"


def _column(heading: object, values: Any, digits: int) -> list[str]:
    values = values.tolist() if hasattr(values, "tolist") else list(values)
    cells = [shown(heading), *map(_formatter(values, digits), values)]
    widths = list(map(_width, cells))
    widest = min(max(widths), _WIDEST_COLUMN)
    cells.insert(1, "-" * widest)
    widths.insert(1, widest)
    numeric = all(
        isinstance(value, int | float | None) or str(value).endswith("%") for value in values
    )
    pad = str.rjust if numeric else str.ljust
    return [
        pad(cell, widest + len(cell) - width) for cell, width in zip(cells, widths, strict=True)
    ]


def _formatter(values: Sequence[object], digits: int) -> Callable[[Any], str]:
    """Format a column with equal decimals. A number that would keep under two digits gets more."""
    sizes = (abs(value) for value in values if isinstance(value, float) and math.isfinite(value))
    largest = max(sizes, default=0.0)
    if not 1e-3 <= largest < 1e12:
        return partial(shown, digits=digits)
    decimals = max(0, digits - 1 - math.floor(math.log10(largest)))
    least = 10.0 ** (1 - decimals)

    def spell(value: Any) -> str:
        if isinstance(value, float) and (abs(value) >= least or value == 0):
            return f"{value:.{decimals}f}"
        return shown(value, 2)

    return spell


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)
