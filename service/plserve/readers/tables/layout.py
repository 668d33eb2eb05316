"""Find the table in a sheet: its header, its samples, and which way round it lies."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from plserve.readers.tables import exports
from plserve.readers.tables.header import Header, count_found, find_header
from plserve.readers.tables.id_names import names_an_id
from plserve.readers.tables.labels import read_label_rows
from plserve.readers.tables.measurements import is_export
from plserve.readers.tables.notes import without_notes
from plserve.readers.tables.orientation import lies_in_columns
from plserve.readers.tables.sample_columns import find_sample_columns
from plserve.readers.tables.selection import as_list
from plserve.readers.tables.sheet import COMMA, EMPTY, Sheet, take
from plserve.readers.tables.table import Table
from plserve.readers.tables.transposing import transposed, transposed_unnamed
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import numbered
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Integers


def find_table(
    sheet: Sheet,
    fields: TableFields,
    column_hints: Sequence[str] = (),
    sample_hints: Sequence[str] = (),
    field: str = "file",
    trained_on: str | None = None,
) -> Table:
    """Find the table. The hints are column names and sample IDs that the caller expects.

    `trained_on` is the pattern of the sample columns in a model's training table.
    """
    if fields.sample_columns and (fields.orientation == "rows" or fields.header is False):
        raise UnusableInput(
            "`sample_columns` is for samples in named columns. Remove it, or else `orientation` "
            "and `header`.",
            field="sample_columns",
        )
    if sheet.is_frame:
        rows, columns = np.arange(1, len(sheet.kinds)), np.arange(sheet.kinds.shape[1])
        names = sheet.text(0, columns).to_list()
        frame = Table(sheet=sheet, rows=rows, columns=columns, names=names, field=field)
        if not (fields.sample_columns or is_export(frame)):
            return frame
        sheet = replace(sheet, is_frame=False)
    rows = np.flatnonzero(sheet.kinds.min(axis=1, initial=EMPTY) < EMPTY)
    if not rows.size:
        raise UnusableInput("The table is empty.", code="invalid_table", field=field)
    hints = [*column_hints, *sample_hints]
    if (below_labels := exports.header_below_labels(sheet, rows)) is not None:
        sheet, rows = exports.without_geo_marks(sheet, rows)
    in_header = column_hints if fields.orientation == "rows" else hints
    header = find_header(sheet, rows, in_header) if below_labels is None else Header(below_labels)
    table = _table_below(sheet, header.row, rows[rows > header.row], hints, field)
    if below_labels and (field == "samples" or not table.rows.size):
        return _labels_as_sample_sheet(table, header.row)
    in_columns = (
        bool(fields.sample_columns)
        or fields.orientation == "columns"
        or (fields.orientation is None and lies_in_columns(table, column_hints, sample_hints))
    )
    named = header.holds != "data" if fields.header is None else fields.header
    if named:
        table = _check_widths(without_notes(table, hints), header.row)
    else:
        table = _headerless(table, rows[rows >= header.row], fields, hints)
    if in_columns and named:
        table = exports.with_names_first(table, column_hints) if is_export(table) else table
        samples = find_sample_columns(
            table, header.row, sample_hints, fields.sample_columns, trained_on
        )
        table = transposed(table, header.row, samples, as_list(fields.ignore), column_hints)
    elif in_columns:
        table = transposed_unnamed(table, hints)
    elif fields.header is None:
        table = _check_header(header, table)
    if not table.rows.size:
        raise table.fault("The table has a header but no samples.")
    return table


def _labels_as_sample_sheet(table: Table, header: int) -> Table:
    """Read an export's rows of labels as `samples`. Refuse it in any other field."""
    if table.field == "samples":
        samples = table.columns[find_sample_columns(table, header, (), None, None).places]
        if labels := read_label_rows(table.sheet, header, samples, table.field):
            return labels
    raise exports.lacking_values(table, header)


def _table_below(
    sheet: Sheet, header: int, rows: Integers, hints: Sequence[str], field: str
) -> Table:
    everywhere = np.arange(sheet.kinds.shape[1])
    names = sheet.text(header, everywhere).to_list()
    used = take(sheet.kinds, rows, everywhere).min(axis=0, initial=EMPTY) < EMPTY
    if _lacks_first_name(sheet, header, rows, names):
        names, sheet = ["", *names[:-1]], _with_row_moved(sheet, header, 1)
    elif names[0] == "#" and rows.size and (sheet.widths[rows] == sheet.widths[header] - 1).all():
        names, sheet = [*names[1:], ""], _with_row_moved(sheet, header, -1)
    elif names[0].startswith("# ") and count_found([names[0][2:]], hints):
        names[0] = names[0][2:]  # NumPy's savetxt writes the header as a comment.
    used[~used] = [bool(names[column]) for column in np.flatnonzero(~used).tolist()]
    columns, names = np.flatnonzero(used), list(compress(names, used.tolist()))
    return Table(sheet=sheet, rows=rows, columns=columns, names=names, field=field)


def _with_row_moved(sheet: Sheet, row: int, step: int) -> Sheet:
    """The sheet with a row moved `step` cells right, to line up a short or long header."""
    kinds, last = np.copy(sheet.kinds), sheet.kinds.shape[1]
    kinds[row] = np.roll(kinds[row], step)
    return replace(
        sheet,
        kinds=kinds,
        widths=sheet.widths + step * (np.arange(len(sheet.widths)) == row),
        lookup=lambda rows, columns: sheet.lookup(rows, (columns - step * (rows == row)) % last),
    )


def _lacks_first_name(sheet: Sheet, header: int, rows: Integers, names: list[str]) -> bool:
    """Whether the header has no cell for the row names, as with R's `write.table`."""
    width = sheet.widths[header]
    wider = rows[sheet.widths[rows] == width + 1]
    last = next((at for at in range(len(names), 0, -1) if names[at - 1]), 1)
    if 2 * len(wider) <= len(rows):
        return False
    ends = sheet.kinds[wider, last]
    if (ends == EMPTY).any() and 2 * (ends <= COMMA).sum() <= len(ends):
        return False  # A trailing separator, or remarks beside the table.
    first, second = sheet.text(wider, 0), sheet.text(wider, 1)
    counter = first.str.contains("^[0-9]+$").all()
    if width == 1 and counter and second.str.contains("^[0-9]+$").all():
        return False  # One column with decimal commas looks the same.
    # If the first name is an ID's, the first cells are row names only if the IDs follow them.
    ids_follow = (first == second).all() or (counter and second.is_unique().all())
    return bool((ids_follow or not names_an_id(names[0])) and first.is_unique().all())


def _check_header(header: Header, table: Table) -> Table:
    """Refuse the table, or warn, if a header of numbers could also be the first sample."""
    if header.holds == "either":
        raise table.fault(
            f"Row {header.row + 1} could hold column names or the first sample. Set `header` to "
            "true or false.",
            "ambiguous_header",
        )
    if header.holds == "likely names":
        return table.with_warning(
            "numeric_header",
            f"Row {header.row + 1} was read as column names. If it is a sample, set `header` to "
            "false.",
        )
    return table


def _headerless(table: Table, rows: Integers, fields: TableFields, hints: Sequence[str]) -> Table:
    table = replace(table, rows=rows, names=numbered(len(table.names)), named=False)
    if fields.header is None:
        table = table.with_warning(
            "no_header",
            f"Row {rows[0] + 1} was read as data. If it holds names, set `header` to true.",
        )
    return without_notes(table, hints)


def _check_widths(table: Table, header: int) -> Table:
    """Refuse a row that is longer than the header: its other cells may be shifted too."""
    beyond = np.flatnonzero(table.columns >= table.sheet.widths[header])
    slipped = np.flatnonzero((table.kinds[:, beyond] < EMPTY).any(axis=1))
    if slipped.size:
        row = table.rows[slipped[0]]
        raise table.fault(
            f"Row {row + 1} has {table.sheet.widths[row]:,} cells, but the header in row "
            f"{header + 1} has {table.sheet.widths[header]:,}. Name every column, and put quotes "
            "around cells that hold the separator, such as numbers with decimal commas.",
            "ragged_rows",
        )
    return table
