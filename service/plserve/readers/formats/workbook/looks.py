"""Make cells hold what a workbook shows: a 7 formatted as S-007, a label merged down a column.

Calamine gives no number formats, and parses a sheet once more for its merged cells. So both are
taken from the tags that measuring the sheet comes across.
"""

import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from plserve.readers.formats.workbook.parts import parse_part
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import column_number

# Two or more zeros, perhaps after quoted or escaped text.
_CODE_FORMAT = re.compile(r"""((?:"[^"]{0,40}"|\\.|-){0,40})(0{2,40})""")
_STYLE = re.compile(r' s="([0-9]+)"')
_ADDRESS = re.compile(r' r="([A-Z]{1,3})([1-9][0-9]{0,6})"')
_DOWN_A_COLUMN = re.compile(r"""["']\$?([A-Z]{1,3})\$?([1-9]\d{0,6}):\$?\1\$?(\d{1,7})["']""")
_MERGED = "mergeCell"


@dataclass(frozen=True)
class CodeFormat:
    prefix: str
    digits: int

    def show(self, number: float) -> str:
        return f"{self.prefix}{int(number):0{self.digits}}"


def telling_tags(formats: Mapping[str, CodeFormat]) -> str:
    """A pattern for the tags that `fill_merged` and `show_codes` need."""
    coded = rf'|[<:]c (?:[^<>]* )?s="(?:{"|".join(formats)})"[^<>]*' if formats else ""
    return rf"{_MERGED}\s[^<>]*{coded}"


def fill_merged(rows: list[list[Any]], tags: Iterable[str]) -> None:
    """A label merged down over its replicates is stored once, and belongs to each."""
    spans = (_DOWN_A_COLUMN.search(tag) for tag in tags if tag.startswith(_MERGED))
    places = (
        (int(span[2]) - 1, column_number(span[1]) - 1, int(span[3])) for span in spans if span
    )
    filled_to: dict[int, int] = {}
    for top, column, end in sorted(places):
        if filled_to.get(column, 0) <= top < len(rows) and column < len(rows[0]):
            for row in rows[top + 1 : end]:
                row[column] = rows[top][column]
            filled_to[column] = end


def show_codes(
    rows: list[list[Any]], tags: Iterable[str], formats: Mapping[str, CodeFormat]
) -> None:
    """Make text of the numbers that are formatted as codes, as saving to CSV would."""
    for tag in tags:
        if (style := _STYLE.search(tag)) and (address := _ADDRESS.search(tag)):
            row, column = int(address[2]) - 1, column_number(address[1]) - 1
            number = rows[row][column] if row < len(rows) and column < len(rows[0]) else None
            if type(number) is float and number.is_integer() and number >= 0:
                rows[row][column] = formats[style[1]].show(number)


def code_formats(archive: zipfile.ZipFile, limits: ReadLimits) -> dict[str, CodeFormat]:
    """By the style's number, as cells give it."""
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
