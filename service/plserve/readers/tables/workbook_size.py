"""Measure a workbook before it is loaded.

Calamine fills the rectangle up to the farthest cell and copies a shared text to each use, so a
file of a few kilobytes can ask it for gigabytes.
"""

import re
import zipfile
from collections.abc import Iterator
from string import ascii_letters, digits

import numpy as np
import polars as pl

from plserve.readers.archive import CHUNK
from plserve.readers.limits import ReadLimits

# Calamine's cell, Python's object and our text of it.
_BYTES_PER_CELL = 200
_OPENS = r"<(?:[^\s<>:]+:)?"
# Cells that only carry a format close at once, and calamine skips them.
_FILLED_CELL = _OPENS + r"c(?:\s[^<>]*[^/<>])?\s*>"
_OTHER_TAG = r"(?:[^c<>:\s][^<>:\s]*|c[a-zA-Z]+)[\s>]"
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,7})"')
_SHARED_COUNT = r"""uniqueCount\s*=\s*["'][0-9]{1,30}"""


def check_size(archive: zipfile.ZipFile, limits: ReadLimits) -> None:
    """Refuse a workbook that is over the limits, and reserve the memory for any other."""
    largest, uses, lengths = 0, [], []
    for member in archive.infolist():
        extent = _Extent()
        for xml in _pieces(archive, member):
            text = pl.Series([xml.decode(errors="replace")])
            declared = _found(text, _SHARED_COUNT).str.extract("([0-9]+)$").cast(pl.Float64)
            limits.claim_cells(int(declared.to_numpy().max(initial=0)), "The workbook", 24)
            extent.declared = extent.declared or _declared_corner(xml, member.file_size)
            extent.add(text)
            limits.claim_cells(extent.cells(), "The workbook, up to its farthest cell,", 0)
            shared = _found(text, r"""["']s["'][^<>]*>\s*<[^<>]*>[0-9]+""")
            uses.append(_whole(shared.str.extract("([0-9]+)$")).to_numpy())
            entries = _found(text, r"(?s)[<:]si(?:\s*/>|[\s>].*?[/:]si\s*>)")
            lengths.append(entries.str.len_bytes().to_numpy())
        largest = max(largest, extent.cells())
    copied = np.concatenate([*lengths, [0]])
    size = sum(int(copied.take(indices, mode="clip").sum()) for indices in uses)
    limits.check_unpacked(size, "The workbook's text")
    limits.reserve(largest * _BYTES_PER_CELL + 3 * size)


class _Extent:
    """How far a sheet's cells reach, by their addresses or, without those, by their number."""

    def __init__(self) -> None:
        self.height = self.width = self.rows = self.longest = self.run = 0
        self.declared: tuple[str, str] | None = None

    def add(self, xml: pl.Series) -> None:
        if self._holds_to_declaration(xml):
            return
        tags = _found(xml, _FILLED_CELL)
        address = tags.str.extract(r"""\sr\s*=\s*["']([^"']*)""")
        self.height = max(self.height, _largest(address.str.strip_chars_start(ascii_letters)))
        columns = address.str.strip_chars_end(digits).drop_nulls().unique().str.to_uppercase()
        last = max(columns, key=lambda letters: (len(letters), letters), default="")
        self.width = max(self.width, column_number(last[:10]))
        if address.has_nulls() or self.longest:
            self._count(xml)

    def _holds_to_declaration(self, xml: pl.Series) -> bool:
        """Whether all cells lie in the declared range, which one quick pass can tell."""
        if not self.declared or self.longest:
            return False
        letters, number = self.declared
        cell = f'c r="{_up_to(letters, "A-Z")}{_up_to(number, "0-9")}"'
        if not xml.str.contains(rf"^[^<]*(?:<(?:{cell}|{_OTHER_TAG})[^<]*)*$")[0]:
            return False
        self.height = max(self.height, int(number))
        self.width = max(self.width, column_number(letters))
        return True

    def _count(self, xml: pl.Series) -> None:
        for tag in _found(xml, _OPENS + r"(?:row|c)(?:[\s/][^<>]*)?>"):
            if re.match(_OPENS + "row", tag):
                number = re.search(r"""\sr\s*=\s*["'](\d{1,15})""", tag)
                self.rows, self.run = max(self.rows + 1, int(number[1]) if number else 0), 0
            else:
                self.run += 1
                self.longest = max(self.longest, self.run)

    def cells(self) -> int:
        return max(self.height, self.rows) * (self.width + self.longest)


def column_number(letters: str) -> int:
    """1 for A, 27 for AA."""
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def _declared_corner(xml: bytes, size: int) -> tuple[str, str] | None:
    """A sheet's last column and row; not if they span more cells than its `size` could hold."""
    if not (corner := _DIMENSION.search(xml, 0, 2000)):
        return None
    letters, number = corner[1].decode(), corner[2].decode()
    return (letters, number) if 20 * column_number(letters) * int(number) < size else None


def _up_to(last: str, alphabet: str) -> str:
    """A pattern for the column letters or row numbers up to `last`."""
    shorter = f"[{alphabet}]{{0,{len(last) - 1}}}"
    lower = [
        f"{last[:at]}[{alphabet[0]}-{chr(ord(mark) - 1)}][{alphabet}]{{{len(last) - at - 1}}}"
        for at, mark in enumerate(last)
        if mark != alphabet[0]
    ]
    return f"(?:{'|'.join([last, shorter, *lower])})"


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member in pieces that end after a row or a shared text."""
    with archive.open(member) as file:
        pending: list[bytes] = []
        while chunk := file.read(4 * CHUNK):
            end = max(chunk.rfind(b"/row>"), chunk.rfind(b"/si>") - 1) + len(b"/row>")
            if end < len(b"/row>"):
                pending.append(chunk)
            else:
                yield b"".join([*pending, chunk[:end]])
                pending = [chunk[end:]]
        yield b"".join(pending)


def _found(xml: pl.Series, pattern: str) -> pl.Series:
    return xml.str.extract_all(pattern).explode().drop_nulls()


def _whole(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.Int64, strict=False).drop_nulls()


def _largest(numbers: pl.Series) -> int:
    return int(_whole(numbers).to_numpy().max(initial=0))
