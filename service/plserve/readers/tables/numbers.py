"""Read the numbers of chosen columns, report other cells, and decide what 1,234 means."""

from collections.abc import Iterator, Sequence

import numpy as np

from plserve.readers.tables.sheet import COMMA, EMPTY, POINT, TEXT, column_letters, take
from plserve.readers.tables.table import Table
from plserve_models.errors import listed, quoted
from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.results import Notice

_KIND = {".": POINT, ",": COMMA}
_OTHER = {".": ",", ",": "."}
_CELLS_AT_ONCE = 2**20
_UNCOMPUTED = "a formula that was never computed. Recalculate the workbook and save it again."


def read_numbers(table: Table, columns: Integers, decimal: str | None) -> Floats:
    """Samples x `columns`, with NaN for missing values."""
    refuse_uncomputed(table, columns)
    _refuse_text(table, columns)
    return _values(table, columns, decimal)


def read_features(
    table: Table, columns: Integers, decimal: str | None, *, new_samples: bool
) -> tuple[Floats, dict[int, str]]:
    """Samples x `columns`, and the reason for each new sample that cannot be read.

    Such a sample is NaN throughout, so that nothing can impute it. Training refuses it instead.
    """
    if not new_samples or _starts_with_units(table, columns):
        return read_numbers(table, columns, decimal), {}
    values, unreadable = _values(table, columns, decimal), _unreadable(table, columns)
    values[list(unreadable)] = np.nan
    return values, unreadable


def refuse_uncomputed(table: Table, columns: Integers | Sequence[int]) -> None:
    """Refuse a formula without a result in the columns, or in their names."""
    if table.sheet.uncomputed is None:
        return
    columns = np.asarray(columns, np.intp)
    for name in (table.names[at] for at in columns if table.names[at].startswith("=")):
        raise table.fault(f"The name {quoted(name)} is {_UNCOMPUTED}", "uncomputed_formula")
    for sample, at in np.argwhere(_uncomputed(table, columns))[:1].tolist():
        cell = table.describe(sample, int(columns[at]))
        raise table.fault(f"Cell {cell}, {_UNCOMPUTED}", "uncomputed_formula")


def hidden_notices(table: Table, columns: Integers) -> list[Notice]:
    """Name the samples and `columns` that are used although the workbook does not show them."""
    sheet = table.sheet
    if not (sheet.hidden_rows or sheet.hidden_columns):
        return []
    rows = np.intersect1d(table.rows, sheet.hidden_rows).astype(int) + 1
    across = np.intersect1d(table.columns[columns], sheet.hidden_columns).astype(int) + 1
    rows, across = (across, rows) if sheet.flipped else (rows, across)
    places = {"rows": list(map(str, rows)), "columns": list(map(column_letters, across.tolist()))}
    return [
        Notice(
            f"hidden_{what}",
            f"Hidden {what} of the sheet were used: {listed(names)}. Delete any that do not count.",
        )
        for what, names in places.items()
        if names
    ]


def _starts_with_units(table: Table, columns: Integers) -> bool:
    """Whether the first row holds units. Rejecting it as a sample would renumber the others."""
    kinds = table.kinds[0]
    if (kinds <= COMMA).any() or 2 * (kinds[columns] == TEXT).sum() <= len(columns):
        return False
    cells = table.sheet.text(int(table.rows[0]), table.columns)
    nameless = 0 in columns or cells.str.contains(r"(?i)^\W*(?:units?)?\W*$")[0]
    return bool(nameless and not cells.str.contains(r"^[<>≤≥#]|(?i)^[-+]?inf").any())


def _uncomputed(table: Table, columns: Integers) -> Booleans:
    if table.sheet.uncomputed is None:
        return np.zeros((len(table.rows), len(columns)), bool)
    return take(table.sheet.uncomputed, table.rows, table.columns[columns])


def _unreadable(table: Table, columns: Integers) -> dict[int, str]:
    """For each sample with text or uncomputed formulas, a sentence that names the first of them."""
    sheet = table.sheet
    if sheet.uncomputed is None:
        columns = columns[table.text_counts[columns] > 0]
    formulas = _uncomputed(table, columns)
    faults = formulas | (table.kinds[:, columns] == TEXT)
    samples = np.flatnonzero(faults.any(axis=1))
    if not samples.size:
        return {}
    first = faults[samples].argmax(axis=1)
    texts = sheet.text(table.rows[samples], table.columns[columns[first]])
    return {
        sample: f"Cell {_cell(table, sample, int(columns[at]), text)}, "
        + (_UNCOMPUTED if formulas[sample, at] else "which is not a number.")
        for sample, at, text in zip(samples.tolist(), first.tolist(), texts, strict=True)
    }


def _cell(table: Table, sample: int, column: int, text: str) -> str:
    """Describe a cell for a message. A data frame has no addresses, so its row is given."""
    row, name = int(table.rows[sample]), quoted(table.names[column])
    place = f"{name} of row {row}"
    if not table.sheet.is_frame:
        place = f"{table.sheet.address(row, int(table.columns[column]))} ({name})"
    return f"{place} holds {quoted(text, 40)}"


def _values(table: Table, columns: Integers, decimal: str | None) -> Floats:
    _refuse_short_rows(table, columns)
    values = table.sheet.values(table.rows, table.columns[columns])
    for mark in _thousands_marks(table, columns, decimal):
        for cells in _cells_like(table, columns, mark, _ambiguous(mark)):
            values[cells] = np.rint(values[cells] * 1000)
    return values


def _refuse_text(table: Table, columns: Integers) -> None:
    worded = columns[table.text_counts[columns] > 0]
    if not worded.size:
        return
    column = int(worded[0])
    sample = int((table.kinds[:, column] == TEXT).argmax())
    fix = "Correct it, list it in `missing_values`, or leave the column out with `ignore`."
    if column == 0:
        fix += " If the column holds sample IDs, name it in `id_column`."
    if len(table.rows) > 1 and 2 * (table.kinds[sample, columns] == TEXT).sum() > len(columns) > 1:
        fix = (
            "Its row is mostly text: remove a row of units, or set `orientation` to columns if it "
            "holds labels. List text that means missing in `missing_values`."
        )
    raise table.fault(
        f"Cell {table.describe(sample, column)}, which is not a number. {fix}", "text_in_numbers"
    )


def _refuse_short_rows(table: Table, columns: Integers) -> None:
    """Refuse a short row: it may be cut off, or its cells may be shifted to the left."""
    sheet, rows, places = table.sheet, table.rows, table.columns[columns]
    rows, last = (places, rows.max()) if sheet.flipped else (rows, places.max())
    widths = sheet.widths[rows]
    ends = sheet.kinds[last, rows] if sheet.flipped else sheet.kinds[rows, last]
    usual = max(int(np.bincount(widths).argmax()), last + 1)
    short = np.flatnonzero((widths < usual) & (ends == EMPTY))
    if short.size:
        raise table.fault(
            f"Row {rows[short[0]] + 1} has {widths[short[0]]:,} of the table's {usual:,} cells, so "
            "the file may be cut short. Give each row a cell for every column, empty where a "
            "value is missing.",
            "ragged_rows",
        )


def _ambiguous(mark: str) -> str:
    """A pattern for numbers such as 1,234 or 1.234, in which the mark may separate thousands."""
    return f"^[-+\u2212]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"


def _thousands_marks(table: Table, columns: Integers, decimal: str | None) -> list[str]:
    """The marks that separate thousands. Refuse the table if its cells do not decide this."""
    if decimal:
        return [_OTHER[decimal]]
    if table.sheet.decimal == "." and not (table.kinds == COMMA).any(axis=0)[columns].any():
        return []

    everywhere = np.union1d(columns, np.flatnonzero(~table.is_text))
    proven = _proven_marks(table, columns) or _proven_marks(table, everywhere)
    thousands = []
    for mark, other in _OTHER.items():
        if proven == {mark} or not (cell := _first_like(table, columns, mark, _ambiguous(mark))):
            continue
        # A number such as 1,234.5 or 1,234,567 shows what the mark is for.
        if mark not in proven and _first_like(table, everywhere, other, f"[{mark}][0-9]{{3}}[.,]"):
            thousands.append(mark)
        elif proven or mark != table.sheet.decimal:
            raise table.fault(
                f"Cell {table.describe(*cell)}, where '{mark}' could be a decimal mark or a "
                "thousands separator. Set `decimal` to the file's decimal mark, '.' or ','.",
                "ambiguous_number",
                option="decimal",
            )
    return thousands


def _proven_marks(table: Table, columns: Integers) -> set[str]:
    """The marks that a number such as 0,5 or 1.25 proves to be decimal marks."""
    return {m for m in ".," if _first_like(table, columns, m, f"[{m}]", unless=_ambiguous(m))}


def _first_like(
    table: Table, columns: Integers, mark: str, pattern: str, unless: str | None = None
) -> tuple[int, int] | None:
    cells = next(_cells_like(table, columns, mark, pattern, unless), None)
    return cells and (int(cells[0][0]), int(columns[cells[1][0]]))


def _cells_like(
    table: Table, columns: Integers, mark: str, pattern: str, unless: str | None = None
) -> Iterator[tuple[Integers, Integers]]:
    """Find the numbers with `mark` that match `pattern`. Blocks start small, for `_first_like`."""
    start, step = 0, 4
    while start < len(table.rows):
        samples, places = np.nonzero(table.kinds[start : start + step, columns] == _KIND[mark])
        samples += start
        start, step = start + step, min(4 * step, _CELLS_AT_ONCE // len(columns) + 1)
        if samples.size:
            text = table.sheet.text(table.rows[samples], table.columns[columns[places]])
            matches = text.str.contains(pattern)
            found = (matches & ~text.str.contains(unless) if unless else matches).to_numpy()
            if found.any():
                yield samples[found], places[found]
