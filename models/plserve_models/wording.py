"""Shorten users' names and lists of names for use in sentences."""

from collections.abc import Sequence

LONGEST_NAME = 80


def short(name: object, most: int = LONGEST_NAME) -> str:
    """A name on one line. A long one loses its middle, since IDs tend to differ at the end."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def some(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    most += len(names) == most + 1  # "and 1 more" takes as much room as the name
    shown = ", ".join(short(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
