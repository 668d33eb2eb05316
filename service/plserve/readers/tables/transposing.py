"""Turn a table with a column for each sample into one with a row for each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from plserve.readers.tables import exports
from plserve.readers.tables.header import count_found
from plserve.readers.tables.measurements import is_export
from plserve.readers.tables.sample_columns import QUANTITIES, SampleColumns
from plserve.readers.tables.sheet import Sheet, bare
from plserve.readers.tables.table import Table
from plserve_models.data.dataset import numbered
from plserve_models.data.names import positions
from plserve_models.numerics.arrays import Integers


def transposed(
    table: Table, header: int, samples: SampleColumns, ignore: Sequence[str], hints: Sequence[str]
) -> Table:
    """Turn the sample columns into rows. `ignore` drops a sample by its column's name or its ID."""
    found = zip(ignore, positions(ignore, table.names), positions(ignore, samples.ids), strict=True)
    ignored = {
        name: (place or 0) if at is None else int(samples.places[at])
        for name, place, at in found
        if place or at is not None
    }
    places = samples.places[~np.isin(samples.places, list(ignored.values()))]
    table = exports.without_decoys(
        replace(table, warnings=[*table.warnings, *samples.warnings]), hints
    )
    if is_export(table) and QUANTITIES.get(samples.pattern or "", "").startswith("peak"):
        table = exports.with_absent_peaks_as_zero(table, places)
    sheet = table.sheet
    if samples.pattern:
        sheet = _with_ids(sheet, header, table.columns[samples.places], samples.ids)
    names = exports.peak_names(table, hints) if is_export(table) else table.text(0)
    return replace(
        table,
        sheet=sheet.transposed(),
        rows=table.columns[places],
        columns=np.concatenate([[header], table.rows]),
        names=[table.names[0], *names],
        left_out=list(ignored),
        sample_columns=samples.pattern,
    )


def transposed_unnamed(table: Table, hints: Sequence[str]) -> Table:
    """Transpose a table with no header. Its first column names the features, or is a sample."""
    names, steps = table.text(0), np.diff(table.values(0))
    ordered = len(steps) > 1 and ((steps > 0).all() or (steps < 0).all())
    named = bool(table.text_counts[0] or ordered or count_found(hints, names) > 1)
    return replace(
        table,
        sheet=table.sheet.transposed(),
        rows=table.columns[int(named) :],
        columns=table.rows,
        names=names if named else numbered(len(names)),
        named=named,
        has_ids=False,
    )


def _with_ids(sheet: Sheet, header: int, samples: Integers, ids: Sequence[str]) -> Sheet:
    """The sheet with the bare IDs in the header, in place of the sample columns' whole names."""
    names = bare(sheet.text(header, np.arange(sheet.kinds.shape[1])).scatter(samples, list(ids)))

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        cells, at = sheet.lookup(rows, columns), np.flatnonzero(rows == header)
        return cells.scatter(at, names.gather(columns[at])) if at.size else cells

    return replace(sheet, lookup=lookup)
