"""Read a worksheet with calamine, once it is known to fit."""

import datetime
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError

from plserve.errors import Malformed
from plserve.readers.formats.archive import unpacking
from plserve.readers.formats.workbook import looks
from plserve.readers.formats.workbook.parts import Tab, awaits_calculation, list_tabs, members_for
from plserve.readers.formats.workbook.survey import Survey, surveyed_copy
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import EXACT, Sheet, bare, classify, grid_of
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Integers, picked

_DAMAGE = (CalamineError, ValueError, OverflowError, OSError, LookupError, ParseError, ExpatError)


def read_workbook(archive: zipfile.ZipFile, sheet: str | None, limits: ReadLimits) -> Sheet:
    """Read the named sheet, or else the first visible one that holds anything."""
    try:
        tabs = list_tabs(archive, limits)
        names = [tab.name for tab in tabs]
        for tab, rows, survey in _loaded(archive, _candidates(tabs, sheet), tabs, limits):
            if rows:
                return replace(
                    sheet_of(rows, bool(survey.formulas)),
                    name=tab.name,
                    sheets=names,
                    hidden_rows=survey.hidden_rows,
                    hidden_columns=sorted(survey.hidden_columns),
                )
    except BaseException as error:
        # A panic in Rust arrives as a BaseException of a class that cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if not (panic or isinstance(error, _DAMAGE)):
            raise
        raise Malformed(
            "The workbook cannot be read. Save it again as XLSX or CSV.", field="file"
        ) from None
    raise UnusableInput(
        f"The sheet is empty. Set `sheet` to one of {listed(names)}.", field="sheet"
    )


def _candidates(tabs: Sequence[Tab], wanted: str | None) -> list[Tab]:
    if wanted is None:
        return [tab for tab in tabs if tab.shows_cells]
    names = [tab.name for tab in tabs]
    [place] = positions([wanted], names)
    if place is None:
        raise UnusableInput(
            f"The workbook has no sheet {quoted(wanted)}. Set `sheet` to one of {listed(names)}.",
            field="sheet",
        )
    return [tabs[place]]


def _loaded(
    archive: zipfile.ZipFile, candidates: Sequence[Tab], tabs: Sequence[Tab], limits: ReadLimits
) -> Iterator[tuple[Tab, looks.Rows, Survey]]:
    """Load the candidates in turn.

    The first is checked alone, so that a huge later sheet does not refuse the workbook.
    """
    formats, stale = looks.code_formats(archive, limits), awaits_calculation(archive, limits)
    for wanted in filter(None, (candidates[:1], candidates[1:])):
        surveys = {tab.path: Survey(formats, stale) for tab in wanted}
        with unpacking():
            file = surveyed_copy(archive, members_for(archive, wanted, tabs), surveys, limits)
        with file:
            workbook = CalamineWorkbook.from_filelike(file)
        for tab in wanted:
            sheet = workbook.get_sheet_by_index(tab.place, load_merged_cells=False)
            rows, survey = sheet.to_python(False, preserve_errors=True), surveys[tab.path]
            looks.show_formulas(rows, survey.formulas)
            looks.show_codes(rows, survey.styles, formats)
            looks.fill_merged(rows, survey.merged)  # last, since only the top cell has the format
            yield tab, rows, survey


def sheet_of(rows: Sequence[Sequence[object]], has_formulas: bool = False) -> Sheet:
    """A sheet of Python values. A cell that is not a float is read from its text."""
    shape = len(rows), len(rows[0])
    cells = list(chain.from_iterable(rows))
    values = np.array([cell if type(cell) is float else math.nan for cell in cells], np.float64)
    kinds = np.full(len(cells), EXACT, np.uint8)
    others = np.flatnonzero(~np.isfinite(values))

    def text(places: Integers) -> pl.Series:
        chosen = picked(cells, places)
        words = [c if type(c) is str and c.isprintable() else _as_text(c) for c in chosen]
        return pl.Series(words, dtype=pl.String)

    values[others], kinds[others], _ = classify(text(others))
    uncomputed = None
    if has_formulas:
        uncomputed = np.array([type(cell) is looks.Formula for cell in cells])
        values[uncomputed], kinds[uncomputed] = np.nan, EXACT
    return Sheet(
        uncomputed=None if uncomputed is None else uncomputed.reshape(shape),
        kinds=kinds.reshape(shape),
        grid=grid_of(values.reshape(shape)),
        lookup=lambda rows, columns: bare(text(rows * shape[1] + columns)),
        widths=np.full(*shape),
    )


def _as_text(cell: object) -> str:
    """Dates stay text, so that one among numbers is reported and never read as a day count."""
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    if cell is None:
        return ""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
