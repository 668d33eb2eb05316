"""Split CSV and TSV text into a sheet, with Polars.

Polars pays for each column, which makes it slow on the wide tables that labs mostly have. So it
reads a piece of the file as one long column of cells, the separator serving as the end of a line.
Only a piece of many even rows is read column by column, which is faster still.
"""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from plserve.errors import Malformed
from plserve.readers.formats.text import dialect
from plserve.readers.formats.text.blocks import RowBlock, stacked
from plserve.readers.formats.text.pieces import Piece, cut
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import COMMA, EMPTY, POINT, TEXT, Kinds, Sheet, as_run, classify
from plserve_models.numerics.arrays import Booleans, Floats, Integers

_ROW_END = "\x1e"
_PIECES_AT_ONCE = 3
_MANY_ROWS = 400
_CODE_COLUMNS = 4


def read_delimited(content: memoryview, encoding: str | None, limits: ReadLimits) -> Sheet:
    """Read a text table, whatever its separator."""
    text = dialect.as_utf8(content, encoding, limits)
    separator = dialect.find_separator(text)
    try:
        blocks = list(_blocks(cut(text, separator, limits), separator))
    except pl.exceptions.PolarsError:
        raise Malformed(
            "The file cannot be split into rows and cells. Check its quotation marks.", field="file"
        ) from None
    sheet = stacked(blocks or [_by_cells(b"", separator)], limits)
    return replace(sheet, decimal="," if separator == ";" else ".")


def _blocks(pieces: Iterator[Piece], separator: str) -> Iterator[RowBlock]:
    """Read pieces while the next are cut, with only a few in memory at once."""
    if not (first := next(pieces, None)):
        return
    yield (head := _by_cells(first.text, separator))
    pattern = cache(partial(_pattern, head))

    def read(piece: Piece) -> RowBlock:
        even = piece.lines >= _MANY_ROWS and pattern()
        return (even and _by_columns(piece, separator, even)) or _by_cells(piece.text, separator)

    with ThreadPoolExecutor(_PIECES_AT_ONCE) as pool:
        running = deque[Future[RowBlock]]()
        for piece in pieces:
            running.append(pool.submit(read, piece))
            if len(running) == _PIECES_AT_ONCE:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _by_cells(text: bytes, separator: str) -> RowBlock:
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
    widths, has_quotes = ends - starts, b'"' in text
    values, kinds = classify(cells, commas=separator != "," and b"," in text)

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        found = cells.gather(starts[rows] + np.minimum(columns, widths[rows]))
        if (beyond := np.flatnonzero(columns >= widths[rows])).size:
            found = found.scatter(beyond, None)
        # A line break inside quotes shows as a space.
        return found.str.replace_all(f"\r?{re.escape(row_end)}", " ") if has_quotes else found

    if (widths != widths[0]).any():
        return RowBlock(np.delete(values, ends), np.delete(kinds, ends), widths, lookup)
    shape = len(widths), -1
    return RowBlock(values.reshape(shape)[:, :-1], kinds.reshape(shape)[:, :-1], widths, lookup)


@dataclass(frozen=True)
class _Pattern:
    """What the head's last rows lead one to expect of the rest."""

    as_text: Booleans
    """Columns of words, and a few of whole numbers, which may be IDs or codes such as 007."""
    decimal_commas: bool


def _pattern(head: RowBlock) -> _Pattern | None:
    width = int(head.widths[-1])
    if width < 2:
        return None
    lower = head.widths[len(head.widths) // 2 :]
    count = int(np.cumprod(lower[::-1] == width).sum()) * width
    values, kinds = (
        cells.ravel()[-count:].reshape(-1, width) for cells in (head.values, head.kinds)
    )
    worded = (kinds == TEXT).any(axis=0)
    whole = ~worded & ~(values > np.floor(values)).any(axis=0)
    return _Pattern(worded | (whole & (whole.sum() <= _CODE_COLUMNS)), bool(COMMA in kinds))


def _by_columns(piece: Piece, separator: str, pattern: _Pattern) -> RowBlock | None:
    """None unless the piece follows the pattern."""
    text, lasting, width = piece.text, piece.lasting, len(pattern.as_text)
    if piece.separators != piece.lines * (width - 1):
        return None
    # With `decimal_comma`, Polars would read a point as a decimal mark too.
    commas = pattern.decimal_commas and separator != "," and b"." not in text
    quote = '"' if b'"' in text else None
    read = partial(pl.read_csv, has_header=False, separator=separator, quote_char=quote)
    numeric = [str(at) for at in np.flatnonzero(~pattern.as_text)]
    all_text = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = read(
            text,
            schema=all_text | dict.fromkeys(numeric, pl.Float64),
            decimal_comma=commas,
            null_values=dict.fromkeys(numeric, "NA") if b"N" in text else None,
        )
    except pl.exceptions.PolarsError:
        return None
    words = {at: frame.to_series(at) for at in np.flatnonzero(pattern.as_text).tolist()}
    classified = frame.height == piece.lines and _classified(frame, words, commas)
    whole = cache(lambda: _by_cells(bytes(lasting), separator))

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        if (columns != (at := int(columns[0]))).any():
            return whole().lookup(rows, columns)
        if at < width and at not in words:
            words[at] = read(bytes(lasting), schema=all_text, columns=[at]).to_series()
        return words[at][as_run(rows)] if at < width else pl.repeat("", len(rows), eager=True)

    return RowBlock(*classified, np.full(piece.lines, width), lookup) if classified else None


def _classified(
    frame: pl.DataFrame, words: dict[int, pl.Series], commas: bool
) -> tuple[Floats, Kinds] | None:
    """The values and kinds; None where it matters how a cell with no number was spelled."""
    kinds = np.full(frame.shape, COMMA if commas else POINT, np.uint8, order="F")
    for at, cells in words.items():
        numbers, kinds[:, at] = classify(cells)
        frame.replace_column(at, pl.Series(cells.name, numbers))
    values = frame.to_numpy()
    gaps = ~np.isfinite(values)
    gaps[:, list(words)] = False
    if gaps.any():
        np.putmask(kinds.T, gaps.T, EMPTY)
        # A row of NA is a sample, but one of empty cells may be a note or nothing.
        emptiest = (kinds == EMPTY).sum(axis=1, dtype=np.int32).max()
        if 2 * emptiest >= frame.width or np.isinf(values).any():
            return None
    return values, kinds
