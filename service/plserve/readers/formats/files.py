"""The formats of uploaded files: one small reader for each, told apart by content.

To add a format, write a function from a `File` to a `Sheet` or a `Dataset`, and list it in
`FORMATS`. The readers import their libraries late, since Polars is slow to load.
"""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from plserve.errors import UnsupportedFormat
from plserve.readers.formats.archive import gunzip, open_zip
from plserve.readers.formats.numpy_files import read_npy, read_npz
from plserve.readers.limits import ReadLimits
from plserve_models.data.dataset import Dataset

if TYPE_CHECKING:
    from plserve.readers.tables.sheet import Sheet

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class File:
    """An uploaded file, with the options that its reader may need."""

    content: memoryview
    limits: ReadLimits
    encoding: str | None = None
    part: str | None = None
    """The name of the part to read where the file has several, such as a workbook's sheet."""

    def read(self) -> "Sheet | Dataset":
        """Cells whose roles are still to be found, or samples that are ready."""
        return next(kind for kind in FORMATS.values() if kind.matches(self)).read(self)

    def starts_with(self, *signatures: bytes) -> bool:
        return any(self.content[: len(start)] == start for start in signatures)

    def members(self) -> list[str]:
        """The paths in a ZIP file; none for any other file."""
        return self.archive.namelist() if self.starts_with(_ZIP) else []

    @cached_property
    def archive(self) -> zipfile.ZipFile:
        return open_zip(self.content, self.limits)


class Format(NamedTuple):
    matches: Callable[[File], bool]
    read: Callable[[File], "Sheet | Dataset"]


def _workbook(file: File) -> "Sheet":
    from plserve.readers.formats.workbook import read_workbook

    return read_workbook(file.content, file.archive, file.part, file.limits)


def _text(file: File) -> "Sheet":
    from plserve.readers.formats.text.delimited import read_delimited

    return read_delimited(file.content, file.encoding, file.limits)


def _gzipped_text(file: File) -> "Sheet":
    return _text(replace(file, content=memoryview(gunzip(file.content, file.limits))))


def _refuse(_file: File) -> NoReturn:
    raise UnsupportedFormat(
        "The file is a ZIP archive, or a workbook in another format or with a password. "
        "Save the table as XLSX or CSV.",
        field="file",
    )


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
    "other archive": Format(matches=lambda file: file.starts_with(_ZIP, _OLD_OFFICE), read=_refuse),
    "gzip": Format(matches=lambda file: file.starts_with(b"\x1f\x8b"), read=_gzipped_text),
    "text": Format(matches=lambda _file: True, read=_text),
}
"""The first format that matches reads the file."""
