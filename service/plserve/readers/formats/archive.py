"""Open gzip and ZIP files within the limit on unpacked size."""

import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from plserve.errors import Malformed
from plserve.readers.limits import MAX_FILES, ReadLimits, too_many_files

CHUNK = 2**20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError)


class _ViewFile(io.RawIOBase):
    """A file over a part of the request body; `BytesIO` would copy it."""

    def __init__(self, view: memoryview) -> None:
        self._view, self._at = view, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(offset + (0, self._at, len(self._view))[whence], 0)
        return self._at

    def read(self, size: int = -1) -> bytes:
        piece = self._view[self._at : None if size < 0 else self._at + size]
        self._at += len(piece)
        return bytes(piece)


class _ZipView(_ViewFile):
    """Refuses too long a directory, before `zipfile` makes an object of each entry."""

    listing = True
    """Whether `zipfile` is still reading the directory."""

    def read(self, size: int = -1) -> bytes:
        piece = super().read(size)
        # Folders have entries too, and macOS adds a hidden file for each file.
        if self.listing and piece.count(b"PK\x01\x02") > 4 * MAX_FILES:
            raise too_many_files()
        return piece


def as_file(content: memoryview) -> IO[bytes]:
    return cast(IO[bytes], _ViewFile(content))


@contextmanager
def unpacking() -> Iterator[None]:
    """Turn the many errors of a damaged or encrypted archive into one message."""
    try:
        yield
    except (*_DAMAGE, RuntimeError, OverflowError, struct.error):
        raise Malformed(
            "The file is damaged, cut short or protected by a password. Save and send it again.",
            field="file",
        ) from None


def gunzip(content: memoryview, limits: ReadLimits) -> bytes:
    """Unpack a gzip file. Its last four bytes declare its size, but need not be true."""
    chunks: list[bytes] = []
    with unpacking(), gzip.GzipFile(fileobj=_ViewFile(content)) as file:
        declared = int.from_bytes(content[-4:], "little")
        if declared < 1100 * len(content):  # Deflate packs no tighter; more means a cut file.
            limits.check_unpacked(declared, "The file")
        while chunk := file.read(CHUNK):
            limits.check_unpacked(len(chunks) * CHUNK + len(chunk), "The file")
            limits.reserve(2 * len(chunk))
            chunks.append(chunk)
    return b"".join(chunks)


def open_zip(content: memoryview, limits: ReadLimits) -> zipfile.ZipFile:
    """Open a ZIP file. No member can then be read past the size that was checked here."""
    with unpacking():
        archive = zipfile.ZipFile(view := _ZipView(content))
        view.listing = False
        members = archive.infolist()
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise zipfile.BadZipFile  # Other methods unpack without a bound on each read.
    limits.check_unpacked(sum(member.file_size for member in members), "The file")
    return archive
