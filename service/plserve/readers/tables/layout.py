"""Find the table in a sheet: its header, its samples, and which way round it lies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from plserve.fields import TableFields
from plserve.readers.id_names import names_an_id
from plserve.readers.tables.header import Header, count_found, find_header
from plserve.readers.tables.roles import as_list, locate
from plserve.readers.tables.sheet import COMMA, EMPTY, TEXT, Sheet
from plserve.readers.tables.table import Table, take
from plserve_models.arrays import Integers
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.results import Notice

_FOOTER_ROWS = 50
_SUMMARY = r"(?i)^(?:(?:grand )?totals?|sum|mean|average|avg|median|st(?:andar)?d?\W*dev\w*)\W*$"
# These are also a name, a gene or initials, and need more to show that they are no sample.
_MAYBE_SUMMARY = r"(?i)^\W*(?:min(?:imum)?|max(?:imum)?|count|r?sd|cv)\W*$"


def find_table(
    sheet: Sheet,
    fields: TableFields,
    column_hints: Sequence[str] = (),
    sample_hints: Sequence[str] = (),
    field: str = "file",
) -> Table:
    """The hints are names of columns, and IDs of samples, that the caller expects."""
    rows = np.flatnonzero(sheet.kinds.min(axis=1, initial=EMPTY) < EMPTY)
    if not rows.size:
        raise UnusableInput("The table is empty.", code="invalid_table", field=field)
    header = find_header(sheet, rows, [*column_hints, *sample_hints])
    table = _below(sheet, header.row, rows[rows > header.row], field)
    if fields.orientation == "columns" or (
        fields.orientation is None and _lies_in_columns(table, column_hints, sample_hints)
    ):
        table = _transposed(
            _checked(_without_notes(table), header.row), header.row, as_list(fields.ignore)
        )
    elif _has_names(header, fields, table):
        table = _checked(_without_notes(table), header.row)
    else:
        table = _unnamed(table, rows[rows >= header.row], warn=fields.header is None)
    if not table.rows.size:
        raise table.fault("The table has a header but no samples.")
    return table


def _below(sheet: Sheet, header: int, rows: Integers, field: str) -> Table:
    everywhere = np.arange(sheet.kinds.shape[1])
    names = sheet.text(header, everywhere).to_list()
    used = take(sheet.kinds, rows, everywhere).min(axis=0, initial=EMPTY) < EMPTY
    if _lacks_first_name(sheet, header, rows, names):
        names, sheet = ["", *names[:-1]], _with_row_moved_right(sheet, header)
    columns = np.flatnonzero(used | np.array([bool(name) for name in names]))
    names = [names[column] for column in columns.tolist()]
    return Table(sheet=sheet, rows=rows, columns=columns, names=names, field=field)


def _with_row_moved_right(sheet: Sheet, row: int) -> Sheet:
    """Put an empty cell before a short header, in place."""
    for cells in (sheet.values, sheet.kinds):
        cells[row] = np.roll(cells[row], 1)
    last = sheet.kinds.shape[1]
    return replace(
        sheet,
        widths=sheet.widths + (np.arange(len(sheet.widths)) == row),
        lookup=lambda rows, columns: sheet.lookup(rows, (columns - (rows == row)) % last),
    )


def _lacks_first_name(sheet: Sheet, header: int, rows: Integers, names: list[str]) -> bool:
    """R's `write.table` gives the row names no header cell."""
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
    # Under an ID's name, unique cells are the IDs themselves unless R's own come first.
    own = not names_an_id(names[0]) or (first == second).all()
    own = own or (counter and second.is_unique().all())
    return bool(own and first.is_unique().all())


def _lies_in_columns(table: Table, columns: Sequence[str], samples: Sequence[str]) -> bool:
    across = count_found(columns, table.names)
    if not table.rows.size or (across and across >= min(len(columns), 20)):
        return False
    down = table.text(0) if columns or samples else []
    if count_found(columns, down) > across:
        return True
    return not across and count_found(samples, table.names[1:]) > count_found(samples, down)


def _has_names(header: Header, fields: TableFields, table: Table) -> bool:
    if fields.header is None and header.holds == "either":
        raise table.fault(
            f"Row {header.row + 1} could hold column names or the first sample. Set `header` to "
            "true or false.",
            "ambiguous_header",
        )
    return header.holds == "names" if fields.header is None else fields.header


def _unnamed(table: Table, rows: Integers, warn: bool) -> Table:
    notice = Notice(
        "no_header",
        f"Row {rows[0] + 1} was read as a sample, and columns go by position. If it holds column "
        "names, set `header` to true.",
    )
    names = [str(number) for number in range(1, len(table.names) + 1)]
    table = replace(table, rows=rows, names=names, named=False, warnings=[notice] * warn)
    return _without_notes(table)


def _without_notes(table: Table) -> Table:
    """Drop comments, repeats of the header, and the notes and totals under the last sample."""
    if not table.rows.size:
        return table
    sheet, rows, kinds = table.sheet, table.rows, table.kinds
    corner = int(table.columns[0])
    wordy = np.flatnonzero(kinds[:, 0] == TEXT)
    starts = sheet.text(rows[wordy], corner)
    notes = np.zeros(len(rows), dtype=bool)
    comments = wordy[starts.str.contains(r"^#(?:\D|$)").to_numpy()]
    notes[comments] = (kinds[comments] > COMMA).all(axis=1) & table.number_counts.any()
    if table.named:
        for at in wordy[(starts == table.names[0]).to_numpy()][:_FOOTER_ROWS].tolist():
            notes[at] |= sheet.text(int(rows[at]), table.columns).to_list() == table.names
    notes[_footer_start(table) :] = True
    if not notes.any():
        return table
    skipped = sheet.text(rows[notes], corner).to_list()
    notice = Notice(
        "rows_skipped",
        f"{counted(len(skipped), 'row')} held notes or totals and no sample, from row "
        f"{rows[notes][0] + 1}: {listed(skipped, 5)}.",
    )
    rows = rows[~notes]
    used = take(sheet.kinds, rows, table.columns).min(axis=0, initial=EMPTY) < EMPTY
    kept = [at for at, name in enumerate(table.names) if used[at] or (name and table.named)]
    return replace(
        table,
        rows=rows,
        columns=table.columns[kept],
        names=[table.names[at] for at in kept],
        warnings=[*table.warnings, notice],
    )


def _footer_start(table: Table) -> int:
    """The first of the last rows that are no samples. A sample with no values is still one."""
    start = len(table.rows)
    first = max(start - _FOOTER_ROWS, 1)
    rows, kinds, widths = table.rows[first:], table.kinds[first:], table.sheet.widths
    labels = table.sheet.text(rows, int(table.columns[0]))
    totals = labels.str.contains(_SUMMARY).to_numpy()
    # Words or a colon make a note, unless the samples' own IDs look like that.
    sentence = r"\S\s+\S|[:=*]|^-+$|^(?i:end|eof)$"
    first_id = table.sheet.text(table.rows[:1], int(table.columns[0]))
    worded = labels.str.contains(sentence).to_numpy() & (not first_id.str.contains(sentence)[0])
    worded |= (kinds[:, 0] == TEXT) & (table.kinds[0, 0] <= COMMA)
    shapes = pl.concat([first_id, labels]).str.replace_all("[0-9]+", "0")
    alike = (shapes[1:] == shapes[0]).to_numpy()
    parted = np.cumsum(np.diff(table.rows[first - 1 :]) > 1) > 0
    parted &= np.count_nonzero(np.diff(table.rows) > 1) <= 2
    unlabelled = ((kinds[:, 1:] == EMPTY) & (table.kinds[0, 1:] == TEXT)).any(axis=1)
    backed = parted | unlabelled | totals.any()
    totals = totals | (labels.str.contains(_MAYBE_SUMMARY).to_numpy() & backed)
    fills, numbers = (kinds < EMPTY).sum(axis=1), (kinds <= COMMA).sum(axis=1)
    sparse = (2 * fills <= len(table.names)) & (numbers <= (worded | parted)) & ~alike
    bare = (widths[rows] < widths[table.rows[0]]) & (fills == 1)
    for at in reversed(range(len(rows))):
        if not (totals[at] or (sparse[at] and (worded[at] or parted[at] or bare[at]))):
            break
        start = first + at
    return start


def _checked(table: Table, header: int) -> Table:
    """Refuse cells beyond the header's end: the row's other cells may have slipped too."""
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


def _transposed(table: Table, header: int, ignore: Sequence[str]) -> Table:
    """Make samples of the columns; those that only describe the features are left out."""
    described = (table.number_counts == 0) & (2 * table.text_counts > len(table.rows))
    places = zip(ignore, locate(ignore, table.names), strict=True)
    ignored = {name: place for name, place in places if place}
    kept = ~described
    kept[[0, *ignored.values()]] = False
    samples = np.flatnonzero(kept)
    warnings = list(table.warnings)
    if left_out := [table.names[at + 1] for at in np.flatnonzero(described[1:])]:
        message = f"Columns of text are no samples and were ignored: {listed(left_out)}."
        warnings.append(Notice("text_columns_ignored", message))
    return replace(
        table,
        sheet=table.sheet.transposed(),
        rows=table.columns[samples],
        columns=np.concatenate([[header], table.rows]),
        names=[table.names[0], *table.text(0)],
        warnings=warnings,
        left_out=list(ignored),
    )
