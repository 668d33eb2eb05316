"""The formats of uploaded files: one small reader for each, told apart by content.

To add a format, write a function from a `File` to a `Sheet`, a `Dataset` or scans, and list it
in `FORMATS`. The readers import their libraries late, since Polars is slow to load.
"""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeAlias

from plserve.errors import UnsupportedFormat
from plserve.readers.formats.archive import gunzip, open_zip
from plserve.readers.formats.numpy_files import read_npy, read_npz
from plserve.readers.limits import ReadLimits
from plserve.readers.scans import asd, foreign, jcamp, spc
from plserve.readers.scans.scan import Scan
from plserve.readers.scans.text import Hints, read_text_spectrum
from plserve_models.data.dataset import Dataset

if TYPE_CHECKING:
    from plserve.readers.tables.sheet import Sheet

Content: TypeAlias = "Sheet | Dataset | list[Scan]"

GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class File:
    """An uploaded file, with the options that its reader may need."""

    content: memoryview
    limits: ReadLimits
    encoding: str | None = None
    sheet: str | None = None
    """The name of the sheet to read, if it is a workbook."""
    name: str = ""
    """As it was sent, or its path in a ZIP file. It is only ever shown, and never opened."""
    hints: Hints | None = None
    """Without these, text is always a table."""

    def read(self) -> Content:
        """Cells whose roles are still to be found, samples that are ready, or spectra."""
        return FORMATS[self.format].read(self)

    def table(self) -> "Sheet":
        """The cells of a file that can only be a table, such as a sample sheet."""
        if isinstance(sheet := self.read(), Dataset | list):
            raise UnsupportedFormat("This is not a table. Save it as XLSX or CSV.", field="file")
        return sheet

    @cached_property
    def format(self) -> str:
        return next(name for name, kind in FORMATS.items() if kind.matches(self))

    def starts_with(self, *signatures: bytes) -> bool:
        return any(self.content[: len(start)] == start for start in signatures)

    def members(self) -> list[str]:
        """The paths in a ZIP file; none for any other file."""
        return self.archive.namelist() if self.starts_with(*_ZIP) else []

    @cached_property
    def archive(self) -> zipfile.ZipFile:
        return open_zip(self.content, self.limits)


class Format(NamedTuple):
    matches: Callable[[File], bool]
    read: Callable[[File], Content]


def _workbook(file: File) -> "Sheet":
    from plserve.readers.formats.workbook import read_workbook

    return read_workbook(file.archive, file.sheet, file.limits)


def _opus(file: File) -> list[Scan]:
    from plserve.readers.scans.opus import read_opus

    return read_opus(file.content, file.limits)


def _text(file: File) -> Content:
    if refusal := foreign.refusal(file.content, file.name):
        raise refusal
    from plserve.readers.formats.text.delimited import read_delimited
    from plserve.readers.formats.text.dialect import as_utf8

    text = as_utf8(file.content, file.encoding, file.limits)
    scans = file.hints and read_text_spectrum(text, file.hints, file.limits)
    return scans or read_delimited(text, file.limits)


def _refuse(_file: File) -> NoReturn:
    raise UnsupportedFormat(
        "The file is a workbook in another format or with a password, or an archive where a table "
        "must be. Save the table as XLSX or CSV.",
        field="file",
    )


def _is_other_document(file: File) -> bool:
    """Whether it is XLS, XLSB, ODS, DOCX or Numbers. All but the first are ZIP files."""
    marks = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}
    return file.starts_with(_OLD_OFFICE) or not marks.isdisjoint(file.members())


def _gzipped(file: File) -> Content:
    inner = replace(file, content=memoryview(gunzip(file.content, file.limits)))
    return _refuse(inner) if inner.starts_with(GZIP) else inner.read()


FORMATS = {
    "NPY": Format(
        matches=lambda file: file.starts_with(b"\x93NUMPY"),
        read=lambda file: read_npy(file.content, file.limits),
    ),
    "NPZ": Format(
        matches=lambda file: any(path.endswith(".npy") for path in file.members()),
        read=lambda file: read_npz(file.archive, file.limits),
    ),
    "XLSX": Format(matches=lambda file: "xl/workbook.xml" in file.members(), read=_workbook),
    "other document": Format(matches=_is_other_document, read=_refuse),
    "ZIP": Format(matches=lambda file: file.starts_with(*_ZIP), read=_refuse),
    "gzip": Format(matches=lambda file: file.starts_with(GZIP), read=_gzipped),
    "OPUS": Format(matches=lambda file: file.starts_with(b"\n\n\xfe\xfe"), read=_opus),
    "JCAMP-DX": Format(
        matches=lambda file: jcamp.is_jcamp(file.content),
        read=lambda file: jcamp.read_jcamp(file.content, file.limits),
    ),
    "ASD": Format(
        matches=lambda file: asd.is_asd(file.content),
        read=lambda file: asd.read_asd(file.content, file.limits),
    ),
    "SPC": Format(
        matches=lambda file: spc.is_spc(file.content),
        read=lambda file: spc.read_spc(file.content, file.limits),
    ),
    "text": Format(matches=lambda _file: True, read=_text),
}
"""The first format that matches reads the file. `folders` opens a ZIP of files before that."""
