"""Read the targets, groups and weights, from the table itself or from a `samples` file."""

import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any

import numpy as np

from plserve.readers.tables.labels import Labels, plain_label
from plserve.readers.tables.numbers import read_numbers, refuse_uncomputed
from plserve.readers.tables.selection import find_columns
from plserve.readers.tables.sheet import TEXT
from plserve.readers.tables.table import Table
from plserve_models.data.targets import control_labels
from plserve_models.errors import quoted
from plserve_models.numerics.arrays import Floats
from plserve_models.options import Label

_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class Column:
    """A column of the main table or of the `samples` file."""

    table: Table
    place: int

    @property
    def name(self) -> str:
        return self.table.names[self.place]

    def words(self) -> list[str | None]:
        """The cells as text, with None for gaps."""
        refuse_uncomputed(self.table, [self.place])
        cells = self.table.sheet.text(self.table.rows, int(self.table.columns[self.place]))
        words: list[str | None] = cells.to_list()
        if not "".join(distinct := cells.unique()).isascii():
            words = list(map({word: _as_it_looks(word) for word in distinct}.get, words))
        for sample in np.flatnonzero(self.table.kinds[:, self.place] > TEXT).tolist():
            words[sample] = None
        return words

    def numbers(self, decimal: str | None) -> Floats:
        return read_numbers(self.table, np.array([self.place]), decimal)[:, 0]


def _as_it_looks(word: str) -> str:
    """Accents from macOS and no-break spaces from web pages must not split a class."""
    return unicodedata.normalize("NFC", word).replace("\u00a0", " ").replace("\u202f", " ")


def find_annotations(wanted: Sequence[str], tables: Sequence[Table], option: str) -> list[Column]:
    """Look for each name in the tables, in their order."""
    if not wanted:
        return []
    names = list(chain.from_iterable(table.names for table in tables))
    if any(isinstance(table, Labels) for table in tables):
        wanted = [name if name in names else plain_label(name) for name in wanted]
    columns, asked, places = [], Counter(wanted), find_columns(wanted, names, option)
    starts = list(accumulate((len(table.names) for table in tables), initial=0))
    found = {names[place] for place in places}
    counts = {table: Counter(filter(found.__contains__, table.names)) for table in tables}
    for place in places:
        table = tables[at := bisect(starts, place) - 1]
        column = Column(table, place - starts[at])
        if counts[table][column.name] > max(asked[column.name], 1):
            raise table.fault(
                f"The table has several columns named {quoted(column.name)}, so `{option}` is "
                "ambiguous. Rename all but one.",
                "invalid_data",
                option=option,
            )
        columns.append(column)
    return columns


def read_labels(
    column: Column, decimal: str | None, options: Mapping[str, Any], classes: Sequence[Label]
) -> Sequence[Label | None]:
    """One target as numbers, booleans or text, as JSON would have sent it."""
    table, place = column.table, column.place
    if classes and all(isinstance(label, str) for label in classes):
        spelled = {_as_it_looks(str(label)): label for label in classes}
        return [word and spelled.get(word, word) for word in column.words()]
    if not table.text_counts[place]:
        padded = options.get("task") != "regression" and not classes and table.is_padded(place)
        return column.words() if padded else _whole_if_possible(column.numbers(decimal))
    words = column.words()
    distinct = {word for word in set(words) if word is not None}
    if all(word.lower() in _BOOLEANS for word in distinct):
        return [None if word is None else _BOOLEANS[word.lower()] for word in words]
    if not table.number_counts[place] or options.get("task") == "classification":
        return words
    return _mixed_labels(column, words, decimal, options.get("exclude_labels"))


def _mixed_labels(
    column: Column, words: list[str | None], decimal: str | None, excluded: object
) -> Sequence[Label | None]:
    """Read a target of numbers and text. The text may be excluded labels (QC) or classes."""
    table, place = column.table, column.place
    worded = table.kinds[:, place] == TEXT
    left_out = excluded if isinstance(excluded, list) else []
    controls = control_labels(words, None, ())
    if controls and len(set(words).difference(controls, [None])) == 2:
        left_out = [*left_out, *controls]  # Training leaves them out, beside two classes.
    for sample in np.flatnonzero(worded).tolist():
        if words[sample] in left_out:
            continue
        if table.is_text[place] and table.is_whole(place):
            return words
        raise table.fault(
            f"Cell {table.describe(sample, place)}, but other targets are numbers. Correct it, "
            "list it in `missing_values`, or set `task` to classification if it is a class.",
            "text_in_numbers",
        )
    rest = Column(replace(table, rows=table.rows[~worded]), place)
    numbers = iter(_whole_if_possible(rest.numbers(decimal)))
    return [word if text else next(numbers) for word, text in zip(words, worded, strict=True)]


def _whole_if_possible(values: Floats) -> Sequence[Label | None]:
    gaps = np.isnan(values)
    known = np.where(gaps, 0, values)
    whole = ((known == np.floor(known)) & (np.abs(known) < 2**53)).all()
    labels: list[Label | None] = (known.astype(np.int64) if whole else known).tolist()
    for sample in np.flatnonzero(gaps).tolist():
        labels[sample] = None
    return labels
