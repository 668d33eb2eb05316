"""Drop the rows of a table that are no samples: comments, repeated headers, notes and totals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from plserve.readers.tables.sheet import COMMA, EMPTY, TEXT, take
from plserve.readers.tables.table import Table
from plserve_models.arrays import Booleans
from plserve_models.errors import counted, listed
from plserve_models.names import numeric_value

_FOOTER_ROWS = 50
_SUMMARY = r"(?i)^(?:(?:grand )?totals?|sum|mean|average|avg|median|st(?:andar)?d?\W*dev\w*)\W*$"
# These are also a name, a gene or initials, and need more to show that they are no sample.
_MAYBE_SUMMARY = r"(?i)^\W*(?:min(?:imum)?|max(?:imum)?|count|r?sd|cv)\W*$"


def without_notes(table: Table, wanted: Sequence[str]) -> Table:
    """A row that starts with one of the `wanted` names is no total, even if it says so."""
    if not table.rows.size:
        return table
    sheet, rows, kinds = table.sheet, table.rows, table.kinds
    corner = int(table.columns[0])
    # Neither a comment nor a header has a number in the fullest column, unless its name is one.
    fullest = int(table.number_counts.argmax())
    numberless = (kinds[:, fullest] > COMMA) | (numeric_value(table.names[fullest]) is not None)
    wordy = np.flatnonzero((kinds[:, 0] == TEXT) & numberless)
    starts = sheet.text(rows[wordy], corner)
    notes = np.zeros(len(rows), dtype=bool)
    comments = wordy[starts.str.contains(r"^#(?:\D|$)").to_numpy()]
    notes[comments] = (kinds[comments] > COMMA).all(axis=1) & table.number_counts.any()
    if table.named:
        for at in wordy[(starts == table.names[0]).to_numpy()][:_FOOTER_ROWS].tolist():
            notes[at] |= sheet.text(int(rows[at]), table.columns).to_list() == table.names
    notes[_footer_start(table, wanted) :] = True
    if not notes.any():
        return table
    skipped = sheet.text(rows[notes], corner).to_list()
    table = table.warning(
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
    )


def _footer_start(table: Table, wanted: Sequence[str]) -> int:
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
    if totals.any():
        totals = totals & ~_named_as_samples(table, labels, wanted)
    fills, numbers = (kinds < EMPTY).sum(axis=1), (kinds <= COMMA).sum(axis=1)
    sparse = (2 * fills <= len(table.names)) & (numbers <= (worded | parted)) & ~alike
    bare = (widths[rows] < widths[table.rows[0]]) & (fills == 1)
    for at in reversed(range(len(rows))):
        if not (totals[at] or (sparse[at] and (worded[at] or parted[at] or bare[at]))):
            break
        start = first + at
    return start


def _named_as_samples(table: Table, labels: pl.Series, wanted: Sequence[str]) -> Booleans:
    """Which last rows are asked for by name, or share it with others, as a class `average` does."""
    # A name that recurs among unique ones is a subtotal.
    names = pl.Series(table.text(0))
    repeated = names.is_duplicated().tail(len(labels)) & (2 * names.is_unique().sum() < len(names))
    return (repeated | labels.is_in(list(wanted))).to_numpy()
