"""Read a worksheet with calamine, once it is known to fit."""

import datetime
import io
import math
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from plserve.errors import Malformed
from plserve.readers.archive import unpacking
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import EXACT, Sheet, classify, grid_of
from plserve.readers.tables.workbook_codes import CodeFormat, coded_cells
from plserve.readers.tables.workbook_size import check_size
from plserve_models.arrays import Integers
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.names import positions

_DAMAGE = (CalamineError, ValueError, OverflowError, OSError, LookupError, ParseError)


def read_workbook(
    content: memoryview, archive: zipfile.ZipFile, sheet: str | None, limits: ReadLimits
) -> Sheet:
    """Read the named sheet, or else the first visible one that holds anything."""
    with unpacking():
        check_size(archive, limits)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in _candidates(workbook, sheet):
            rows = _rows(workbook, name)
            if rows:
                _show_codes(rows, coded_cells(archive, name, limits))
                return replace(_sheet(rows), name=name, sheets=workbook.sheet_names)
    except BaseException as error:
        # A panic in Rust arrives as a BaseException of a class that cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if not (panic or isinstance(error, _DAMAGE)):
            raise
        raise Malformed(
            "The workbook cannot be read. Save it again as XLSX or CSV.", field="file"
        ) from None
    raise UnusableInput(
        f"The sheet is empty. Set `sheet` to one of {listed(workbook.sheet_names)}.", field="sheet"
    )


def _candidates(workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    if wanted is None:
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    [place] = positions([wanted], workbook.sheet_names)
    if place is None:
        raise UnusableInput(
            f"The workbook has no sheet {quoted(wanted)}. Set `sheet` to one of "
            f"{listed(workbook.sheet_names)}.",
            field="sheet",
        )
    return [workbook.sheet_names[place]]


def _rows(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    """The cells. A label merged down over its replicates is stored once, and belongs to each."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True)
    filled_to: dict[int, int] = {}
    for (top, left), (bottom, right) in sorted(sheet.merged_cell_ranges or ()):
        if left == right and filled_to.get(left, -1) < top < len(rows) and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
            filled_to[left] = bottom
    return rows


def _show_codes(rows: list[list[Any]], cells: Iterable[tuple[int, int, CodeFormat]]) -> None:
    """Make text of the numbers that are formatted as codes, as saving to CSV would."""
    for row, column, code in cells:
        number = rows[row][column] if row < len(rows) and column < len(rows[0]) else None
        if type(number) is float and number.is_integer() and number >= 0:
            rows[row][column] = code.show(number)


def _sheet(rows: Sequence[Sequence[object]]) -> Sheet:
    shape = len(rows), len(rows[0])
    cells = list(chain.from_iterable(rows))
    values = np.array([cell if type(cell) is float else math.nan for cell in cells])
    kinds = np.full(len(cells), EXACT, np.uint8)
    others = np.flatnonzero(~np.isfinite(values))

    def text(places: Integers) -> pl.Series:
        return pl.Series([_as_text(cells[at]) for at in places.tolist()], dtype=pl.String)

    values[others], kinds[others] = classify(text(others))
    return Sheet(
        kinds=kinds.reshape(shape),
        grid=grid_of(values.reshape(shape)),
        lookup=lambda rows, columns: text(rows * shape[1] + columns),
        widths=np.full(*shape),
    )


def _as_text(cell: object) -> str:
    """Dates stay text, so that one among numbers is reported and never read as a day count."""
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
