"""Split CSV and TSV text into a sheet, with Polars.

Polars has a cost for each column, and lab tables often have thousands. So it reads the file as one
long column of cells: the separator serves as its end of line, and a marker cell ends each row.
Each query also costs as much as some thousand cells, so looking up cells' text needs none.
"""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plserve.errors import Malformed
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.formats.text import dialect
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import EMPTY, Kinds, Sheet, classify, grid_of
from plserve_models.numerics.arrays import Floats, Integers, blocks
from plserve_models.numerics.threads import side_by_side

_ROW_END = "\x1e"
_CELLS_PER_BLOCK = 2**18
# A cell's text, value and kind, and its copy in `X`.
_BYTES_PER_CELL = 48


def read_delimited(text: bytes, limits: ReadLimits, separator: str | None = None) -> Sheet:
    """Read a table in UTF-8, whatever its separator."""
    separator = separator or dialect.find_separator(text)
    ends_of_cells = f"\n{separator}".encode()
    limits.claim_cells(count := count_bytes(text, ends_of_cells), "The table", bytes_each=0)
    dialect.check_text(text)
    if dialect.needs_rewriting(text, separator, limits):
        text = dialect.rewritten(text, separator, limits)
        count = count_bytes(text, ends_of_cells)
    limits.reserve(count * _BYTES_PER_CELL)
    has_commas = separator != "," and b"," in text
    row_end = f"{separator}{_ROW_END}{separator}"
    text = text if text.endswith(b"\n") else text + b"\n"
    lines = count_bytes(text, b"\n") if b'"' in text else 0
    text = text.replace(b"\n", row_end.encode())
    cells = _split(text, separator)
    del text

    ends = np.flatnonzero((cells == _ROW_END).to_numpy())
    if lines > len(ends):  # A line break inside quotes counts as a space.
        broken = cells.str.contains(row_end, literal=True).arg_true()
        cells.scatter(broken, cells[broken].str.replace_all(f"\r?{re.escape(row_end)}", " "))
    starts = np.concatenate([[0], ends[:-1] + 1])
    widths = ends - starts
    if widths.min() < widths.max():
        limits.claim_cells(len(widths) * int(widths.max()), "The table", bytes_each=12)
    values, kinds, cells = _classified(cells, has_commas)

    def lookup(rows: Integers, columns: Integers) -> pl.Series:
        found: pl.Series = cells[starts[rows] + np.minimum(columns, widths[rows])]
        if (beyond := np.flatnonzero(columns >= widths[rows])).size:
            found = found.scatter(beyond, "")
        return found

    def in_rows(run: NDArray[Any], gap: float) -> NDArray[Any]:
        """Rows x columns, without the markers, and with short rows filled up."""
        if widths.min() == widths.max():
            return run.reshape(len(widths), -1)[:, :-1]
        present = np.arange(widths.max()) < widths[:, None]
        rectangle = np.full(present.shape, gap, run.dtype)
        rectangle[present] = np.delete(run, ends)
        return rectangle

    return Sheet(
        # NumPy is quick only along the axis that is stored unbroken, so that is the longer one.
        kinds=np.array(in_rows(kinds, EMPTY), order="F" if len(widths) > widths.max() else "C"),
        grid=grid_of(in_rows(values, np.nan)),
        lookup=lookup,
        widths=widths,
        decimal="," if separator == ";" else ".",
    )


def _split(text: bytes, separator: str) -> pl.Series:
    if text.startswith(b"x^"):
        text = b" " + text  # Polars would take x^ for the start of a zlib stream.
    try:
        return pl.read_csv(
            text,
            has_header=False,
            separator="\x1f",
            eol_char=separator,
            schema={"cell": pl.String},
            empty_string_is_null=False,
        ).to_series()
    except pl.exceptions.PolarsError:
        raise Malformed(
            "The file cannot be split into rows and cells. Check its quotation marks.", field="file"
        ) from None


def _classified(cells: pl.Series, commas: bool) -> tuple[Floats, Kinds, pl.Series]:
    """`classify`, in blocks on all idle cores."""
    values, kinds = np.empty(len(cells)), np.empty(len(cells), np.uint8)

    def fill(block: slice) -> pl.Series:
        values[block], kinds[block], text = classify(cells[block], commas)
        return text

    return values, kinds, pl.concat(side_by_side(fill, blocks(len(cells), _CELLS_PER_BLOCK)))
