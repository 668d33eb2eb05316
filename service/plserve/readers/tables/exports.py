"""Handle what omics pipelines add to a plain table: preambles, decoys and numbered peaks."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plserve.readers.tables.header import count_found
from plserve.readers.tables.sheet import EMPTY, EXACT, TEXT, Sheet, grid_of, with_missing
from plserve.readers.tables.table import Table
from plserve_models.data.renaming import peak_name
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.numerics.arrays import Floats, Integers, picked

_HEAD_ROWS = 1000
_HEADER_STARTS = ["id_ref", "alignment id"]
_FEATURE_IDS = ["protein ids", "majority protein ids", "row id", "geneid", *_HEADER_STARTS, "id"]
_MARK_COLUMN = re.compile(
    r"(?i)reverse|decoy|(?:potential[\W_])?contaminant|only[\W_]identified[\W_]by[\W_]site"
)
# MaxQuant's decoys and contaminants, and the tallies of HTSeq and STAR.
_NO_FEATURE = (
    r"^(?:REV__|CON__|__(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)$"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)$)"
)
_MASS = re.compile(r"(?i)(?:row |average )?m/?z|quant mass")
_TIME = re.compile(r"(?i)(?:row |average )?(?:rt|retention time)(?: ?\(min\))?")


def header_below_labels(sheet: Sheet, rows: Integers) -> int | None:
    """The header's row in GEO and MS-DIAL files, where the labels above it look like headers."""
    rows = rows[:_HEAD_ROWS]
    worded = rows[sheet.kinds[rows, 0] == TEXT]
    starts = zip(worded.tolist(), sheet.text(worded, 0).to_list(), strict=True)
    return next((row for row, cell in starts if cell.lower() in _HEADER_STARTS), None)


def without_geo_marks(sheet: Sheet, rows: Integers) -> tuple[Sheet, Integers]:
    """Drop the closing line of a GEO series matrix, and read its `null` as a missing value."""
    if sheet.text(int(rows[-1]), 0).item() != "!series_matrix_table_end":
        return sheet, rows
    return with_missing(sheet, ["null"]), rows[:-1]


def lacking_values(table: Table, header: int) -> UnusableInput:
    """The error for an export that only lists its samples, as GEO's sequencing studies do."""
    sheet, advice = table.sheet, ""
    links = np.flatnonzero(sheet.text(np.arange(header), 0) == "!Series_supplementary_file")
    if links.size:
        files = [link.rpartition("/")[2] for link in sheet.text(links, 1)]
        advice = f" GEO keeps them in a supplementary file: {listed(files)}."
    return table.fault(
        f"The file labels {counted(len(table.names) - 1, 'sample')}, but holds no measured values."
        f"{advice} Upload the table of values, with this file as `samples`."
    )


def with_names_first(table: Table, wanted: Sequence[str]) -> Table:
    """Move the features' IDs to the first column, unless that already holds `wanted` names."""
    names = [name.lower() for name in table.names]
    key = next((names.index(name) for name in _FEATURE_IDS if name in names), 0)
    if not key or count_found(wanted, table.text(0)):
        return table
    order = np.r_[key, np.delete(np.arange(len(names)), key)]
    return replace(table, columns=table.columns[order], names=picked(table.names, order))


def without_decoys(table: Table, wanted: Sequence[str]) -> Table:
    """The table without the rows that are no real features, unless they are `wanted` by name."""
    names = table.sheet.text(table.rows, int(table.columns[0]))
    marked = names.str.contains(_NO_FEATURE).to_numpy(writable=True)
    for at in np.flatnonzero(table.is_text).tolist():
        if _MARK_COLUMN.fullmatch(table.names[at]):
            marked |= np.array(table.text(at)) == "+"
    if marked.any() and wanted:
        marked &= ~names.is_in(list(wanted)).to_numpy()
    if not marked.any():
        return table
    table = table.with_warning(
        "decoys_ignored",
        f"Left out {counted(int(marked.sum()), 'row')} of decoys, contaminants, proteins known "
        f"only by a site, or unassigned reads: {listed(names.filter(marked).to_list(), 5)}.",
    )
    return replace(table, rows=table.rows[~marked])


def peak_names(table: Table, wanted: Sequence[str]) -> list[str]:
    """Name each peak by its number, m/z and time, unless the numbers alone are `wanted`."""
    names = table.text(0)
    masses, times = _first_named(table, _MASS), _first_named(table, _TIME)
    if masses is None or count_found(wanted, names):
        return names
    numbers, minutes = table.values(0), np.full(len(names), np.nan) if times is None else times
    peaks = zip(names, numbers.tolist(), masses.tolist(), minutes.tolist(), strict=True)
    return [
        peak_name(int(number), mass, time) if number.is_integer() and mass > 0 else name
        for name, number, mass, time in peaks
    ]


def _first_named(table: Table, name: re.Pattern[str]) -> Floats | None:
    columns = (table.values(at) for at, own in enumerate(table.names) if at and name.fullmatch(own))
    return next((values for values in columns if not np.isnan(values).all()), None)


def with_absent_peaks_as_zero(table: Table, samples: Integers) -> Table:
    """Read empty cells as 0, since MZmine writes an absent peak either way."""
    sheet, columns = table.sheet, table.columns[samples]
    written = columns < sheet.widths[table.rows, None]
    rows, places = np.nonzero((table.kinds[:, samples] == EMPTY) & written)
    if not rows.size:
        return table
    cells = table.rows[rows], columns[places]
    values, kinds = sheet.values(*map(np.arange, sheet.kinds.shape)), sheet.kinds.copy()
    values[cells], kinds[cells] = 0, EXACT
    table = replace(table, sheet=replace(sheet, kinds=kinds, grid=grid_of(values)))
    message = f"Read {counted(len(rows), 'empty cell')} as 0, since no peak was found there."
    return table.with_warning("absent_peaks", message)
