"""Drop the rows of a table that are not samples: comments, repeated headers, notes and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plserve.readers.tables.header import shape_of
from plserve.readers.tables.sheet import COMMA, EMPTY, TEXT, take
from plserve.readers.tables.table import Table
from plserve_models.data.names import numeric_value
from plserve_models.errors import counted, listed
from plserve_models.numerics.arrays import Booleans

_FOOTER_ROWS = 50
_SUMMARY = r"(?i)^(?:(?:grand )?totals?|sum|mean|average|avg|median|st(?:andar)?d?\W*dev\w*)\W*$"
# These words could also be a name, a gene or initials, so they need more evidence.
_MAYBE_SUMMARY = r"(?i)^\W*(?:min(?:imum)?|max(?:imum)?|count|r?sd|cv)\W*$"

# Up to three words with no punctuation of a sentence are a sample's name, unless `_CLOSING` fits.
_SHORT_NAME = r"^\w[^\s:=*]*(?:\s+[^\s:=*]+){0,2}(?<!\.)$"
_CLOSING = (
    r"(?i)^(?:end|eof|notes?|page|source|values|data|results|units|all)\b"
    r"|\b(?:by|in|of|on|export(?:ed)?|generated|printed|created|report)\b"
)
_CONTROL = r"(?i)^[^:=*]*\b(?:qc|blank|pool|control|ctrl|std)\d*\b[^:=*]*(?<!\.)$"


def without_notes(table: Table, wanted: Sequence[str]) -> Table:
    """The table without its rows of notes. A row named in `wanted` is never taken for a total."""
    if not table.rows.size:
        return table
    sheet, rows, kinds = table.sheet, table.rows, table.kinds
    corner = int(table.columns[0])
    # Comments and repeated headers have no number in the fullest column, unless its name is one.
    fullest = int(table.number_counts.argmax())
    numberless = (kinds[:, fullest] > COMMA) | (numeric_value(table.names[fullest]) is not None)
    wordy = np.flatnonzero((kinds[:, 0] == TEXT) & numberless)
    starts = sheet.text(rows[wordy], corner).to_list() if wordy.size else []
    notes = np.zeros(len(rows), dtype=bool)
    comments = wordy[_matching(r"^#(?:\D|$)", starts)]
    notes[comments] = (kinds[comments] > COMMA).all(axis=1) & table.number_counts.any()
    if table.named:
        for at in wordy[np.array(starts, object) == table.names[0]][:_FOOTER_ROWS].tolist():
            notes[at] |= sheet.text(int(rows[at]), table.columns).to_list() == table.names
    notes[_footer_start(table, wanted) :] = True
    if not notes.any():
        return table
    skipped = sheet.text(rows[notes], corner).to_list()
    table = table.with_warning(
        "rows_skipped",
        f"{counted(len(skipped), 'row')} held notes or totals and no sample, from row "
        f"{rows[notes][0] + 1}: {listed(skipped, 5)}.",
    )
    rows = rows[~notes]
    used = take(sheet.kinds, rows, table.columns).min(axis=0, initial=EMPTY) < EMPTY
    kept = [at for at, name in enumerate(table.names) if used[at] or (name and table.named)]
    names = [table.names[at] for at in kept]
    return replace(table, rows=rows, columns=table.columns[kept], names=names)


def _footer_start(table: Table, wanted: Sequence[str]) -> int:
    """The first row of the closing notes and totals. A sample without values is not a note."""
    start = len(table.rows)
    first = max(start - _FOOTER_ROWS, 1)
    rows, kinds, widths = table.rows[first:], table.kinds[first:], table.sheet.widths
    first_id, *labels = table.sheet.text(np.r_[table.rows[0], rows], int(table.columns[0]))
    totals = _matching(_SUMMARY, labels)
    # Words or a colon make a note, unless the samples' own IDs look like that.
    sentence = r"\S\s+\S|[:=*]|^-+$|^(?i:end|eof)$"
    worded = _matching(sentence, labels) & (not re.search(sentence, first_id))
    worded |= (kinds[:, 0] == TEXT) & (table.kinds[0, 0] <= COMMA)
    like_ids = np.array([shape_of(label) for label in labels], object) == shape_of(first_id)
    # An empty row sets a footer apart, unless the table has many of them.
    after_gap = np.cumsum(np.diff(table.rows[first - 1 :]) > 1) > 0
    after_gap &= np.count_nonzero(np.diff(table.rows) > 1) <= 2
    unlabelled = ((kinds[:, 1:] == EMPTY) & (table.kinds[0, 1:] == TEXT)).any(axis=1)
    likely_summary = after_gap | unlabelled | totals.any()
    totals = totals | (_matching(_MAYBE_SUMMARY, labels) & likely_summary)
    if totals.any():
        totals = totals & ~_named_as_samples(table, labels, wanted)
    fills, numbers = (kinds < EMPTY).sum(axis=1), (kinds <= COMMA).sum(axis=1)
    sparse = (2 * fills <= len(table.names)) & (numbers <= (worded | after_gap)) & ~like_ids
    lone_cell = (widths[rows] < widths[table.rows[0]]) & (fills == 1)
    short_name = _matching(_SHORT_NAME, labels) & ~after_gap & ~lone_cell
    sparse &= ~((short_name | _matching(_CONTROL, labels)) & ~_matching(_CLOSING, labels))
    for at in reversed(range(len(rows))):
        if not (totals[at] or (sparse[at] and (worded[at] or after_gap[at] or lone_cell[at]))):
            break
        start = first + at
    return start


def _named_as_samples(table: Table, labels: list[str], wanted: Sequence[str]) -> Booleans:
    """Which of the `labels` name samples: the caller expects them, or they repeat as classes do."""
    # If most names are unique, a repeated one marks subtotals and is no class.
    counts = Counter(table.text(0))
    repeats = 2 * list(counts.values()).count(1) < len(table.rows)
    return np.array([(repeats and counts[name] > 1) or name in wanted for name in labels], bool)


def _matching(pattern: str, cells: list[str]) -> Booleans:
    return np.fromiter(map(bool, map(re.compile(pattern).search, cells)), bool)
