"""Join the `samples` file to the main table, by the column that holds the table's IDs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from plserve.readers.tables.annotations import Column
from plserve.readers.tables.header import count_found
from plserve.readers.tables.id_names import ID_CANDIDATES, names_an_id
from plserve.readers.tables.sample_ids import count_ids, find_ids
from plserve.readers.tables.selection import as_list
from plserve.readers.tables.table import Table
from plserve_models.data.names import loose_key, positions
from plserve_models.errors import counted, listed, quoted
from plserve_models.numerics.arrays import Integers
from plserve_models.results import Notice

_Value = TypeVar("_Value")
_NEARLY = 0.8


@dataclass(frozen=True)
class Join:
    """Where each sample stands in the `samples` file."""

    table: Table
    rows: Integers
    """-1 for a sample that the file lacks."""
    warnings: Sequence[Notice]

    def spread(self, column: Column, values: Sequence[_Value]) -> Sequence[_Value | None]:
        """A column's values in the order of the main table's samples."""
        if column.table is not self.table:
            return values
        padded = [*values, None]
        return [padded[row] for row in self.rows.tolist()]


class SampleSheet:
    def __init__(self, table: Table, id_column: str | None) -> None:
        self._table, self._id_column = table, id_column
        self._columns = [table.text(at) for at in range(min(len(table.names), ID_CANDIDATES))]

    def likely_ids(self) -> list[str]:
        """The cells of the columns with the most distinct values."""
        distinct = [list(dict.fromkeys(cells)) for cells in self._columns]
        most = max(map(len, distinct))
        return [cell for cells in distinct if len(cells) == most for cell in cells]

    def join(self, ids: Sequence[str], id_name: str, used: Sequence[Column]) -> Join:
        """Join on the main table's IDs, which stand under `id_name` there."""
        return _joined(self._table, self._id_place(ids, id_name), ids, used)

    def listed_only(self, table: Table) -> Table:
        """Drop the samples that the sheet lacks. With no target, nothing else leaves them out."""
        join = self.join(table.text(0), table.names[0], [])
        warnings = [*table.warnings, *join.warnings]
        return replace(table, rows=table.rows[join.rows >= 0], warnings=warnings)

    def _id_place(self, ids: Sequence[str], id_name: str) -> int:
        """The column with these IDs. A run order may have the same numbers, so names count too."""
        names = self._table.names
        for place in positions(as_list(self._id_column), names):
            if place is not None:
                return place
        matches = [count_found(ids, cells) for cells in self._columns]
        if not any(matches):
            matches = [count_ids(ids, cells) for cells in self._columns]
        ranked = sorted(range(len(matches)), key=lambda place: -matches[place])
        most = matches[ranked[0]]
        for place in ranked:
            same_name = id_name and loose_key(names[place]) == loose_key(id_name)
            if same_name and 2 * matches[place] > most:
                return place
        rivals = [place for place in ranked if matches[place] >= _NEARLY * most]
        best, *others = [place for place in rivals if names_an_id(names[place])] or rivals
        for other in others if most else ():
            pairs = zip(*(find_ids(ids, self._columns[at]) for at in (best, other)), strict=True)
            if any(row != rival for row, rival in pairs if None not in (row, rival)):
                raise self._table.fault(
                    f"In the `samples` file, both {quoted(names[best])} and {quoted(names[other])} "
                    "could hold the samples' IDs. Name the right one in `id_column`.",
                    "ambiguous_ids",
                )
        return best


def _joined(samples: Table, key: int, ids: Sequence[str], used: Sequence[Column]) -> Join:
    """Match the IDs. An ID may repeat in `samples` only with the same values."""
    listed_ids = samples.text(key)
    values = list(zip(listed_ids, *(c.words() for c in used if c.table is samples), strict=True))
    row_of = {name: row for row, name in enumerate(listed_ids) if name}
    distinct, rows = list(dict.fromkeys(ids)), list(row_of.values())
    places = zip(distinct, find_ids(distinct, list(row_of)), strict=True)
    found = {name: -1 if place is None else rows[place] for name, place in places}
    absent = [name for name, row in found.items() if row < 0]
    if len(absent) == len(distinct):
        raise samples.fault(
            f"No sample of the table, such as {listed(distinct, 3)}, is in the `samples` file, "
            f"which has {listed(listed_ids, 3)}. Check the IDs, `id_column` and `orientation`."
        )
    for row, name in enumerate(listed_ids):
        if name and values[row_of[name]] != values[row]:
            raise samples.fault(
                f"The `samples` file lists {quoted(name)} more than once, with different values. "
                "Keep one row for each sample."
            )
    message = f"The `samples` file lacks {counted(len(absent), 'sample')}: {listed(absent)}."
    warnings = [Notice("samples_not_listed", message)] if absent else []
    return Join(samples, np.array([found[name] for name in ids]), warnings)
