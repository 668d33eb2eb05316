"""The interface that `roles` needs. A file's `Table` and a client's `Frame` both have it."""

import re
from collections.abc import Sequence
from typing import Protocol

from plserve_models.numerics.arrays import Booleans, Floats, Integers

CENSORED = r"(?i)^(?:[<>≤≥#]|(?:n\.?[dq]\.?|b?l[ol]?[dq]|bdl|bql|-+|\?|null)$)"
"""Words that stand for a measurement, such as <LOD and n.d."""


class Tabular(Protocol):
    """Samples as rows, under named columns. Arrays have an entry per column."""

    @property
    def names(self) -> list[str]: ...

    @property
    def name_lines(self) -> str:
        """`lines(names)`, cached."""

    @property
    def named(self) -> bool:
        """False where the names are only the columns' numbers."""

    @property
    def n_samples(self) -> int: ...

    @property
    def is_text(self) -> Booleans: ...

    @property
    def is_empty(self) -> Booleans: ...

    def text(self, column: int) -> list[str]: ...

    def values(self, column: int) -> Floats:
        """A column's numbers, with NaN where a cell holds none."""

    def head(self, count: int, columns: Integers) -> Floats:
        """The numbers of the first `count` samples in these columns."""

    def is_whole(self, column: int) -> bool: ...

    def is_padded(self, column: int) -> bool:
        """Whether a column holds codes such as 007."""


def lines(names: Sequence[str]) -> str:
    """Join the names in lower case, one to a line, so that one search can cover them all."""
    text = "\n".join(names)
    if text.count("\n") >= len(names):
        text = "\n".join(name.replace("\n", " ") for name in names)
    return text.lower()


def containing(table: Tabular, *words: str) -> list[int]:
    """The places of the names that hold one of these lower-case words, in any letter case."""
    text, places = table.name_lines, set()
    for word in words:
        place = end = 0
        for match in re.finditer(word, text) if word in text else ():
            place, end = place + text.count("\n", end, match.start()), match.start()
            places.add(place)
    return sorted(places)
