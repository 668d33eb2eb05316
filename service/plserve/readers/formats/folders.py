"""Unpack the ZIP files of a request, in memory and within limits that all its files share."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from plserve.errors import Malformed, TooLarge
from plserve.readers.formats.archive import gunzip, unpacking
from plserve.readers.formats.files import GZIP, File
from plserve.readers.formats.paths import in_order, is_hidden
from plserve.readers.limits import MAX_FILES, too_many_files

MAX_NESTING = 2
_UTF8_NAME = 0x800
_MADE_ON_DOS = 0
_LONGEST_NAME = 500


class Entry(NamedTuple):
    file: File
    fault: Malformed | None = None
    """Why it could not be unpacked, which need not stop the other files."""


def unpack(files: Iterable[File]) -> list[Entry]:
    """The files in the order sent, with the contents of each ZIP in its place, sorted by name."""
    unpacker = _Unpacker()
    return [entry for file in files for entry in unpacker.entries(file, 0)]


@dataclass
class _Unpacker:
    count: int = 0
    size: int = 0

    def entries(self, file: File, depth: int) -> Iterator[Entry]:
        if not depth:
            self._add(file, count=1)
        try:
            if file.starts_with(GZIP):
                file = replace(file, content=memoryview(gunzip(file.content, file.limits)))
                self._add(file, size=len(file.content))
            if file.starts_with(GZIP):
                raise Malformed("The file is packed twice. Unpack it once.", field="file")
            if file.members():
                self._add(file, size=sum(member.file_size for member in file.archive.infolist()))
            is_folder = file.format == "ZIP"
        except Malformed as fault:
            yield Entry(file, fault.copy())
        else:
            yield from self._members(file, depth + 1) if is_folder else [Entry(file)]

    def _members(self, folder: File, depth: int) -> Iterator[Entry]:
        if depth > MAX_NESTING:
            raise TooLarge(
                f"ZIP files may lie only {MAX_NESTING} deep within each other. Unpack the inner "
                "ones.",
                code="nested_too_deep",
            )
        named = [(_path(member), member) for member in folder.archive.infolist()]
        named = [(path, m) for path, m in named if not (path.endswith("/") or is_hidden(path))]
        self._add(folder, count=max(len(named) - 1, 0))
        if not named:
            yield Entry(folder, Malformed("The ZIP file holds no files.", field="file"))
        folder.limits.reserve(sum(member.file_size for _, member in named))
        for path, member in sorted(named, key=lambda pair: in_order(pair[0])):
            try:
                with unpacking(), folder.archive.open(member) as packed:
                    # With a size, no more is unpacked than the directory declared.
                    content = packed.read(member.file_size + 1)
            except Malformed as fault:
                yield Entry(replace(folder, name=path, content=memoryview(b"")), fault.copy())
            else:
                yield from self.entries(
                    replace(folder, name=path, content=memoryview(content)), depth
                )

    def _add(self, file: File, *, count: int = 0, size: int = 0) -> None:
        self.count, self.size = self.count + count, self.size + size
        if self.count > MAX_FILES:
            raise too_many_files()
        file.limits.check_unpacked(self.size, "The upload")


def _path(member: zipfile.ZipInfo) -> str:
    """A member's path. Without the UTF-8 flag, it is in the encoding of the system that made it."""
    path = member.orig_filename.partition("\0")[0]
    if not member.flag_bits & _UTF8_NAME:
        encoding = "cp850" if member.create_system == _MADE_ON_DOS else "utf-8"
        path = path.encode("cp437").decode(encoding, "replace")  # zipfile has read it as cp437.
    return path.replace("\\", "/")[-_LONGEST_NAME:]
