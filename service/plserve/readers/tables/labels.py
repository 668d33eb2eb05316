"""Read the rows above the header that label the samples, as MS-DIAL and GEO write them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plserve.readers.tables.sheet import EMPTY, TEXT, Sheet, classify, grid_of
from plserve.readers.tables.table import Table
from plserve_models.errors import quoted
from plserve_models.numerics.arrays import Integers

_MOST_LABELS = 200
_CHARACTERISTICS = re.compile(r"characteristics_(ch\d)")


@dataclass(frozen=True, kw_only=True, eq=False)
class Labels(Table):
    """A row for each sample, with its ID and then its labels. They are never features."""

    def describe(self, sample: int, column: int) -> str:
        name, cell = (quoted(self.text(at)[sample], 40) for at in (0, column))
        return f"{quoted(self.names[column])} of sample {name} holds {cell}"

    def varying(self) -> list[str]:
        """The labels in which the samples differ."""
        return [name for at, name in enumerate(self.names) if at and len(set(self.text(at))) > 1]


def label_rows(sheet: Sheet, header: int) -> dict[int, int]:
    """Map each row of labels above the header to the column that holds the label's name."""
    first = max(header - _MOST_LABELS, 0)
    filled = sheet.kinds[first:header] < EMPTY
    rows, starts = np.arange(first, header), filled.argmax(axis=1)
    full = 2 * (filled.sum(axis=1) - 1) >= np.maximum(sheet.widths[header] - starts - 1, 1)
    # A label may be known for few samples, but its row still has a cell for each.
    full |= (sheet.widths[rows] == sheet.widths[header]) & (filled.sum(axis=1) > 2)
    found = full & (sheet.kinds[rows, starts] == TEXT)
    return dict(zip(rows[found].tolist(), starts[found].tolist(), strict=True))


def read_label_rows(sheet: Sheet, header: int, samples: Integers, field: str) -> Labels | None:
    """The labels of the samples in these columns of the sheet, if there are any."""
    found: list[tuple[str, list[str]]] = []
    keyed: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    for row, start in label_rows(sheet, header).items():
        if not samples.size or start >= samples.min():
            continue
        name = plain_label(sheet.text(row, start).item())
        cells = sheet.text(row, samples).to_list()
        if channel := _CHARACTERISTICS.fullmatch(name):
            _add_by_key(cells, name, "" if channel[1] == "ch1" else f":{channel[1]}", keyed)
        else:
            found.append((name, cells))
    if not (found or keyed):
        return None
    # The first row, GEO's titles, stays in front: a table of counts may name the samples by it.
    ids = ("", sheet.text(header, samples).to_list())
    return _table([ids, *found[:1], *keyed.items(), *found[1:]], field)


def plain_label(name: str) -> str:
    """A label's name without what GEO puts before it, or GEOquery after it."""
    return re.sub(r"^!?Sample_|:ch1$", "", name)


def _add_by_key(cells: Sequence[str], name: str, ending: str, keyed: dict[str, list[str]]) -> None:
    """Add cells such as `tissue: liver` to `keyed`. One row of GEO's may mix several keys."""
    for sample, cell in enumerate(cells):
        key, colon, value = cell.partition(":")
        key, value = (key.strip() + ending, value.strip()) if colon else (name, cell)
        if cell and (key in keyed or len(keyed) < _MOST_LABELS):
            keyed[key][sample] = "; ".join(filter(None, (keyed[key][sample], value)))


def _table(columns: Sequence[tuple[str, list[str]]], field: str) -> Labels:
    shape = n, p = len(columns[0][1]), len(columns)
    cells = pl.Series([cell for _, column in columns for cell in column], dtype=pl.String)
    values, kinds, cells = classify(cells)
    sheet = Sheet(
        kinds=kinds.reshape(shape, order="F"),
        grid=grid_of(values.reshape(shape, order="F")),
        lookup=lambda rows, places: cells.gather(places * n + rows),
        widths=np.full(n, p),
    )
    names = [name for name, _ in columns]
    return Labels(sheet=sheet, rows=np.arange(n), columns=np.arange(p), names=names, field=field)
