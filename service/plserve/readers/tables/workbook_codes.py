"""Find the cells of a workbook that hold a number such as 7 but show a code such as 007 or S-007.

Calamine gives no number formats, so these are looked up in the workbook's XML.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

from plserve.readers.limits import ReadLimits
from plserve.readers.tables.workbook_size import column_number

# Two or more zeros, perhaps after quoted or escaped text.
_CODE_FORMAT = re.compile(r"""((?:"[^"]{0,40}"|\\.|-){0,40})(0{2,40})""")
_ADDRESS = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,7})"')
_BYTES_PER_XML_BYTE = 30


@dataclass(frozen=True)
class CodeFormat:
    prefix: str
    digits: int

    def show(self, number: float) -> str:
        return f"{self.prefix}{int(number):0{self.digits}}"


def coded_cells(
    archive: zipfile.ZipFile, sheet: str, limits: ReadLimits
) -> Iterator[tuple[int, int, CodeFormat]]:
    """The row, column and format of each such cell of a sheet."""
    if not (formats := _code_formats(archive, limits)):
        return
    path = _sheet_path(archive, sheet, limits)
    limits.reserve(archive.getinfo(path).file_size)
    styled = rb'<c(?= )[^<>]*? s="(%b)"[^<>]*>' % b"|".join(formats)
    for cell in re.finditer(styled, archive.read(path)):
        if address := _ADDRESS.search(cell[0]):
            yield int(address[2]) - 1, column_number(address[1].decode()) - 1, formats[cell[1]]


def _code_formats(archive: zipfile.ZipFile, limits: ReadLimits) -> dict[bytes, CodeFormat]:
    """By the style's number, as cells give it."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _parse(archive, "xl/styles.xml", limits)
    formats = {
        entry.get("numFmtId"): CodeFormat(re.sub(r'["\\]', "", code[1]), len(code[2]))
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if (code := _CODE_FORMAT.fullmatch(entry.get("formatCode", "")))
    }
    used = [style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {b"%d" % at: formats[number] for at, number in enumerate(used) if number in formats}


def _sheet_path(archive: zipfile.ZipFile, name: str, limits: ReadLimits) -> str:
    sheets = _parse(archive, "xl/workbook.xml", limits).iterfind("{*}sheets/{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[name]
    [link] = (value for key, value in attributes.items() if key.endswith("}id"))
    links = _parse(archive, "xl/_rels/workbook.xml.rels", limits)
    target = {entry.get("Id"): entry.get("Target", "") for entry in links}[link]
    return posixpath.join("/xl", target).lstrip("/")


def _parse(archive: zipfile.ZipFile, path: str, limits: ReadLimits) -> ElementTree.Element:
    limits.reserve(_BYTES_PER_XML_BYTE * archive.getinfo(path).file_size)
    return ElementTree.fromstring(archive.read(path))
