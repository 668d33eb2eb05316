"""Read a worksheet with calamine, once it is known to fit."""

import datetime
import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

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
from plserve.readers.tables.sheet import EXACT, Sheet, from_cells
from plserve.readers.tables.workbook_size import check_size
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.names import positions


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
                return replace(_sheet(rows), name=name, sheets=workbook.sheet_names)
    except BaseException as error:
        # A panic in Rust arrives as a BaseException of a class that cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if not (panic or isinstance(error, CalamineError | ValueError | OverflowError | OSError)):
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


def _sheet(rows: Sequence[Sequence[object]]) -> Sheet:
    height, width = len(rows), len(rows[0])
    cells = list(chain.from_iterable([*row, ""] for row in rows))
    numbers = np.array([cell if type(cell) is float else np.nan for cell in cells])
    stored = np.isfinite(numbers)
    others = np.flatnonzero(~stored)
    text = pl.Series(numbers).cast(pl.String).str.strip_suffix(".0")
    text.scatter(others, pl.Series([_as_text(cells[at]) for at in others.tolist()]))
    sheet = from_cells(text, np.arange(height) * (width + 1), np.full(height, width))
    sheet.kinds[stored.reshape(height, -1)[:, :-1]] = EXACT
    return sheet


def _as_text(cell: object) -> str:
    """Dates stay text, so that one among numbers is reported and never read as a day count."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
