"""Split CSV and TSV text into a sheet, with Polars.

Polars pays for each column, which makes it slow on the wide tables that labs mostly have. So it
reads the file as one long column of cells, the separator serving as the end of a line. Only the
even rows of a long, narrow table are read column by column, which is faster still.
"""

import io
import re
from dataclasses import replace
from functools import cache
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
    POINT,
    TEXT,
    Sheet,
    classify,
    from_cells,
)
from plserve_models.arrays import Integers

_ROW_END = "\x1e"
_HEAD_ROWS = 200
_LONG_ROWS = 5000
_NARROW_COLUMNS = 1000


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
    """Read the head by cells and the rest by columns; None unless the rest is even."""
    top = b"".join(islice(io.BytesIO(text), _HEAD_ROWS))
    if top.count(b'"') % 2:
        return None
    head = _by_cells(top, separator, limits)
    width = head.values.shape[1]
    sample = head.kinds[len(head.kinds) // 2 :]
    # With `decimal_comma`, Polars would read a point as a decimal mark too.
    comma = separator != "," and bool((sample == COMMA).any()) and text.find(b".", len(top)) < 0
    worded = (sample >= (TEXT if comma else COMMA)).any(axis=0)

    quote = '"' if b'"' in text else None

    def read(as_text: list[bool], columns: list[int] | None = None) -> pl.DataFrame:
        return pl.read_csv(
            text,
            has_header=False,
            skip_lines=_HEAD_ROWS,
            separator=separator,
            schema={str(j): pl.String if as_text[j] else pl.Float64 for j in range(width)},
            columns=columns,
            quote_char=quote,
            decimal_comma=comma,
            ignore_errors=columns is None,
        )

    if width < 2 or head.widths[-1] != width:
        return None
    try:
        frame = read(list(np.ravel(worded)))
        if frame.height * (width - 1) != separators - top.count(separator.encode()):
            return None
        numbers = frame.select(pl.col(pl.Float64))
        sums = numbers.select(pl.all().sum().is_finite() & ~pl.all().has_nulls())
        doubtful = [int(column.name) for column in sums if not column.item()]
        if doubtful:
            frame = frame.with_columns(read([True] * width, doubtful))
    except pl.exceptions.PolarsError:
        return None

    @cache
    def column_text(column: int) -> pl.Series:
        rest = frame.to_series(column)
        rest = rest if rest.dtype == pl.String else read([True] * width, [column]).to_series()
        above = np.arange(len(head.widths))
        return pl.concat([head.lookup(above, np.full_like(above, column)), rest])

    whole = cache(lambda: _by_cells(text, separator, limits))

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        if (rows < len(head.widths)).all():
            return head.lookup(rows, columns)
        if (columns != columns[0]).any():
            return whole().lookup(rows, columns)
        cells = column_text(int(columns[0]))
        return cells.slice(rows[0], len(rows)) if (np.diff(rows) == 1).all() else cells.gather(rows)

    return replace(_stacked(head, frame, COMMA if comma else POINT), lookup=lookup)


def _stacked(head: Sheet, frame: pl.DataFrame, number_kind: int) -> Sheet:
    top = len(head.widths)
    shape = top + frame.height, frame.width
    values, kinds = np.empty(shape, order="F"), np.full(shape, number_kind, np.uint8, order="F")
    values[:top], kinds[:top] = head.values, head.kinds
    for at, column in enumerate(frame):
        if column.dtype == pl.String:
            values[top:, at], kinds[top:, at] = classify(column)
        else:
            np.concatenate(
                [chunk.to_numpy() for chunk in column.get_chunks()], out=values[top:, at]
            )
    widths = np.concatenate([head.widths, np.full(frame.height, frame.width)])
    return replace(head, values=values, kinds=kinds, widths=widths)
