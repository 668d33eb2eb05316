"""A sheet's samples and named columns, with the samples always in rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plserve.readers.tables.columns import CENSORED, lines
from plserve.readers.tables.sheet import COMMA, TEXT, Kinds, Sheet, take
from plserve_models.errors import UnusableInput, quoted
from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.results import Notice

_LONG_COLUMN = 2000


class SampleSheetFault(UnusableInput):
    """A fault in the `samples` file, whichever field the error names."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """A part of a sheet. A `column` argument indexes `names`, and a `sample` indexes `rows`."""

    sheet: Sheet
    rows: Integers
    """Each sample's row in the sheet."""
    columns: Integers
    """Each name's column in the sheet."""
    names: list[str]
    named: bool = True
    """Without a header, `names` are the column numbers from "1"."""
    has_ids: bool = True
    """With samples in columns, whether the file has a header, which then holds their IDs."""
    warnings: Sequence[Notice] = ()
    left_out: Sequence[str] = ()
    """With samples in columns, the names in `ignore` that were columns of the file."""
    sample_columns: str | None = None
    """With samples in columns, the pattern that their names fit, if one chose them."""
    field: str = "file"

    @cached_property
    def kinds(self) -> Kinds:
        return take(self.sheet.kinds, self.rows, self.columns)

    @cached_property
    def number_counts(self) -> Integers:
        return _count_per_column(self.kinds <= COMMA)

    @cached_property
    def text_counts(self) -> Integers:
        return _count_per_column(self.kinds == TEXT)

    @cached_property
    def name_lines(self) -> str:
        return lines(self.names)

    @cached_property
    def is_text(self) -> Booleans:
        """Which columns are text. Numbers mixed with words such as <LOD do not count as text."""
        worded = self.text_counts > self.number_counts
        mixed = np.flatnonzero(worded & (self.number_counts > 0))
        if mixed.size:
            first = (self.kinds[:, mixed] == TEXT).argmax(axis=0)
            words = self.sheet.text(self.rows[first], self.columns[mixed])
            worded[mixed[words.str.contains(CENSORED).to_numpy()]] = False
        return worded

    @cached_property
    def is_empty(self) -> Booleans:
        return np.asarray(self.number_counts + self.text_counts == 0)

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        """The cache of `text`, since several rules ask for the same column of IDs."""
        return {}

    @property
    def n_samples(self) -> int:
        return len(self.rows)

    def head(self, count: int, columns: Integers) -> Floats:
        return self.sheet.values(self.rows[:count], self.columns[columns])

    def text(self, column: int) -> list[str]:
        if column not in self._texts:
            self._texts[column] = self.sheet.text(self.rows, int(self.columns[column])).to_list()
        return self._texts[column].copy()

    def values(self, column: int) -> Floats:
        return self.sheet.values(self.rows, self.columns[[column]])[:, 0]

    def is_whole(self, column: int) -> bool:
        """Whether all of a column's numbers are whole."""
        values = self.values(column)
        return not (values > np.floor(values)).any()

    def is_padded(self, column: int) -> bool:
        """Whether a column holds codes such as 007, which would not survive as numbers."""
        if not self.is_whole(column):
            return False
        cells = self.sheet.text(self.rows, int(self.columns[column]))
        return bool(cells.str.contains("^0[0-9]+$").any())

    def describe(self, sample: int, column: int) -> str:
        """Describe a cell for a message: its address, its column's name and its text."""
        row, place = int(self.rows[sample]), int(self.columns[column])
        return (
            f"{self.sheet.address(row, place)} (row {(place if self.sheet.flipped else row) + 1}, "
            f"{quoted(self.names[column])}) holds {quoted(self.sheet.text(row, place).item(), 40)}"
        )

    def with_warning(self, code: str, message: str) -> Self:
        return replace(self, warnings=[*self.warnings, Notice(code, message)])

    def fault(
        self, detail: str, code: str = "invalid_table", *, option: str | None = None
    ) -> UnusableInput:
        """An error in this table. Its field is the `option` concerned, or else the table's file."""
        kind = SampleSheetFault if self.field == "samples" else UnusableInput
        return kind(detail, code=code, field=option or self.field)


def _count_per_column(marks: Booleans) -> Integers:
    """Count the true cells of each column. On long columns, counting is faster than `sum`."""
    if len(marks) > _LONG_COLUMN and marks.flags.f_contiguous:
        return np.fromiter(map(np.count_nonzero, marks.T), np.intp)
    return np.asarray(marks.sum(axis=0, dtype=np.int32))
