"""Split CSV and TSV text into a sheet, with Polars.

Polars pays for each column, which makes it slow on the wide tables that labs mostly have. So it
reads the file as one long column of cells, the separator serving as the end of a line. Only the
even rows of a long, narrow table are read column by column, which is faster still.
"""

import io
import math
import re
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import numpy as np
import polars as pl

from plserve.errors import Malformed
from plserve.readers.limits import ReadLimits
from plserve.readers.scanning import count_bytes
from plserve.readers.tables import dialect
from plserve.readers.tables.sheet import (
    BYTES_PER_CELL,
    COMMA,
    EMPTY,
    POINT,
    TEXT,
    Sheet,
    as_run,
    classify,
    from_cells,
)
from plserve_models.arrays import Booleans, Floats, Integers

_ROW_END = "\x1e"
_HEAD_ROWS = 200
_LONG_ROWS = 5000
_NARROW_COLUMNS = 1000
_CODE_COLUMNS = 4
_BLOCK_CELLS = 2**18


def read_delimited(content: bytes, encoding: str | None, limits: ReadLimits) -> Sheet:
    """Read a text table, whatever its separator."""
    text = dialect.as_utf8(content, encoding, limits)
    separator = dialect.find_separator(text)
    lines = count_bytes(text, b"\n")
    separators = count_bytes(text, separator.encode())
    limits.claim_cells(lines + separators, "The table", BYTES_PER_CELL)
    limits.reserve(2 * len(text))
    regular = dialect.with_regular_quotes(text, separator, limits)
    try:
        long = regular is text and lines > _LONG_ROWS and separators < lines * _NARROW_COLUMNS
        sheet = _by_columns(text, separator, separators, limits) if long else None
        sheet = sheet or _by_cells(regular, separator, limits)
    except pl.exceptions.PolarsError:
        raise Malformed(
            "The file cannot be split into rows and cells. Check its quotation marks.", field="file"
        ) from None
    return replace(sheet, decimal="," if separator == ";" else ".")


def _by_cells(text: bytes, separator: str, limits: ReadLimits) -> Sheet:
    row_end = f"{separator}{_ROW_END}{separator}"
    ended = text if text.endswith(b"\n") else text + b"\n"
    cells = pl.read_csv(
        ended.replace(b"\n", row_end.encode()),
        has_header=False,
        separator="\x1f",
        eol_char=separator,
        schema={"cell": pl.String},
    ).to_series()
    ends = (cells == _ROW_END).arg_true().to_numpy().astype(np.intp)
    starts = np.concatenate([[0], ends[:-1] + 1])
    widths = ends - starts
    if (widths != widths[0]).any():
        limits.claim_cells(len(widths) * int(widths.max()), "The table", bytes_each=12)
    sheet = from_cells(cells, starts, widths, commas=separator != "," and b"," in text)

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        """Show a line break inside quotes as a space."""
        return sheet.lookup(rows, columns).str.replace_all(f"\r?{re.escape(row_end)}", " ")

    return replace(sheet, lookup=lookup) if b'"' in text else sheet


def _by_columns(text: bytes, separator: str, separators: int, limits: ReadLimits) -> Sheet | None:
    """Read the head by cells and the rest by columns; None unless the rest is like the head."""
    top = b"".join(islice(io.BytesIO(text), _HEAD_ROWS))
    if top.count(b'"') % 2:
        return None
    head = _by_cells(top, separator, limits)
    height, width = head.kinds.shape
    if not 1 < width <= _NARROW_COLUMNS or head.widths[-1] != width:
        return None
    # With `decimal_comma`, Polars would read a point as a decimal mark too.
    comma = (
        separator != "," and COMMA in head.kinds[height // 2 :] and text.find(b".", len(top)) < 0
    )
    worded = _keep_as_text(head, comma)
    read = partial(
        pl.read_csv,
        text,
        has_header=False,
        skip_lines=_HEAD_ROWS,
        separator=separator,
        quote_char='"' if b'"' in text else None,
    )
    numeric = [str(at) for at in np.flatnonzero(~worded)]
    as_text = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = read(
            schema=as_text | dict.fromkeys(numeric, pl.Float64),
            decimal_comma=comma,
            null_values=dict.fromkeys(numeric, "NA") if text.find(b"N", len(top)) >= 0 else None,
        )
    except pl.exceptions.PolarsError:
        return None
    blank_lines = text[-100:].count(b"\n", len(text[-100:].rstrip(b"\r\n"))) - 1
    frame = frame.head(frame.height - max(blank_lines, 0))
    if frame.height * (width - 1) != separators - top.count(separator.encode()):
        return None

    @cache
    def column_text(at: int) -> pl.Series:
        rest = frame.to_series(at) if worded[at] else read(schema=as_text, columns=[at]).to_series()
        return pl.concat([head.lookup(np.arange(height), np.full(height, at)), rest])

    whole = cache(lambda: _by_cells(text, separator, limits))

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        if (rows < height).all():
            return head.lookup(rows, columns)
        if (columns != columns[0]).any():
            return whole().lookup(rows, columns)
        return column_text(int(columns[0]))[as_run(rows)]

    sheet = _stacked(head, frame, COMMA if comma else POINT)
    return sheet and replace(sheet, lookup=lookup)


def _keep_as_text(head: Sheet, comma: bool) -> Booleans:
    """Columns of words, and a few of whole numbers, which may be IDs or codes such as 007."""
    height, width = head.kinds.shape
    rows = np.arange(height // 2, height)
    worded = np.isin(head.kinds[rows], [TEXT] if comma else [TEXT, COMMA]).any(axis=0)
    whole = ~worded & ~(head.values(rows, np.arange(width)) % 1 > 0).any(axis=0)
    kept: Booleans = worded | (whole & (whole.sum() <= _CODE_COLUMNS))
    return kept


def _stacked(head: Sheet, frame: pl.DataFrame, number_kind: int) -> Sheet | None:
    """The head over the frame; None where it matters how a cell with no number was spelled."""
    top, width = head.kinds.shape
    kinds = np.full((top + frame.height, width), number_kind, np.uint8, order="F")
    kinds[:top] = head.kinds
    columns, gaps = frame.get_columns(), False
    for at, column in enumerate(columns):
        if column.dtype == pl.String:
            values, kinds[top:, at] = classify(column)
            columns[at] = pl.Series(column.name, values)
        elif column.has_nulls() or not math.isfinite(column.sum()):
            kinds[top:, at][~np.isfinite(values := column.to_numpy())] = EMPTY
            if np.isinf(values).any():
                return None
            gaps = True
    # A row of NA is a sample, but one of empty cells may be a note or nothing.
    if gaps and 2 * (kinds[top:] == EMPTY).sum(axis=1, dtype=np.int16).max() >= width:
        return None
    above = pl.from_numpy(
        head.values(np.arange(top), np.arange(width)), frame.columns, orient="row"
    )
    numbers = pl.concat([above, pl.DataFrame(columns)])
    widths = np.concatenate([head.widths, np.full(frame.height, width)])
    return replace(head, kinds=kinds, grid=partial(_grid, numbers), widths=widths)


def _grid(numbers: pl.DataFrame, rows: Integers, columns: Integers) -> Floats:
    """Turn columns into rows, in blocks that stay in the cache."""
    chosen, matrix = numbers[:, columns][as_run(rows)], np.empty((len(rows), len(columns)))
    step = _BLOCK_CELLS // max(len(columns), 1)
    for at in range(0, len(rows), step):
        matrix[at : at + step] = chosen.slice(at, step).to_numpy()
    return matrix
