"""Make cells hold what a workbook shows: a 7 formatted as S-007, a label merged down a column."""

import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from plserve.readers.formats.workbook.parts import parse_part
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import column_number

Rows: TypeAlias = list[list[Any]]
_ByPlace: TypeAlias = Mapping[tuple[int, int], str]
# Two or more zeros, perhaps after quoted or escaped text.
_CODE_FORMAT = re.compile(r"""((?:"[^"]{0,40}"|\\.|-){0,40})(0{2,40})""")
_DOWN_A_COLUMN = re.compile(r"\$?([A-Z]{1,3})\$?([1-9]\d{0,6}):\$?\1\$?(\d{1,7})")


class Formula(str):
    """The text of a formula that was never computed."""

    __slots__ = ()


@dataclass(frozen=True)
class CodeFormat:
    """A number format such as "S-"000, which makes a number a sample's code."""

    prefix: str
    digits: int


def fill_merged(rows: Rows, ranges: Iterable[str]) -> None:
    """Copy the value of a range such as B2:B4 to each of its rows; it is stored only in the top."""
    spans = filter(None, map(_DOWN_A_COLUMN.fullmatch, ranges))
    places = ((int(span[2]) - 1, column_number(span[1]) - 1, int(span[3])) for span in spans)
    filled_to: dict[int, int] = {}
    for top, column, end in sorted(places):
        if filled_to.get(column, 0) <= top < len(rows) and column < len(rows[0]):
            for row in rows[top + 1 : end]:
                row[column] = rows[top][column]
            filled_to[column] = end


def show_formulas(rows: Rows, formulas: _ByPlace) -> None:
    """Put each formula in its cell, which may lie beyond the last one that has a value."""
    if not formulas:
        return
    height, width = (max(places) + 1 for places in zip(*formulas, strict=True))
    width = max(width, len(rows[0]) if rows else 0)
    rows.extend([] for _ in range(height - len(rows)))
    for row in rows:
        row.extend([""] * (width - len(row)))
    for (at, column), formula in formulas.items():
        rows[at][column] = Formula(formula)


def show_codes(rows: Rows, styles: _ByPlace, formats: Mapping[str, CodeFormat]) -> None:
    """Make text of the numbers that are formatted as codes, as saving to CSV would."""
    for (row, column), style in styles.items():
        number = rows[row][column] if row < len(rows) and column < len(rows[0]) else None
        if type(number) is float and number.is_integer() and number >= 0:
            rows[row][column] = f"{formats[style].prefix}{int(number):0{formats[style].digits}}"


def code_formats(archive: zipfile.ZipFile, limits: ReadLimits) -> dict[str, CodeFormat]:
    """The formats that show a number as a code, by the number of each style that uses one."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = parse_part(archive, "xl/styles.xml", limits)
    formats = {
        entry.get("numFmtId"): CodeFormat(re.sub(r'["\\]', "", code[1]), len(code[2]))
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if (code := _CODE_FORMAT.fullmatch(entry.get("formatCode", "")))
    }
    used = [style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {str(at): formats[number] for at, number in enumerate(used) if number in formats}
