"""Measure a workbook before it is loaded.

Calamine fills the rectangle up to the farthest cell and copies a shared text to each use, so a
file of a few kilobytes can ask it for gigabytes.
"""

import re
import string
import zipfile
from collections.abc import Iterator

import numpy as np
import polars as pl

from plserve.readers.archive import CHUNK
from plserve.readers.limits import ReadLimits

# Calamine's cell, Python's object and our text of it.
_BYTES_PER_CELL = 200
_OPENS = r"<(?:[^\s<>:]+:)?"
# Cells that only carry a format close at once, and calamine skips them.
_FILLED_CELL = _OPENS + r"c(?:\s[^<>]*[^/<>])?\s*>"
_SHARED_COUNT = re.compile(rb"""uniqueCount\s*=\s*["'](\d{1,30})""")


def check_size(archive: zipfile.ZipFile, limits: ReadLimits) -> None:
    """Refuse a workbook that is over the limits, and reserve the memory for any other."""
    largest, uses, lengths = 0, [], []
    for member in archive.infolist():
        extent = _Extent()
        for xml in _pieces(archive, member):
            declared = [int(count) for count in _SHARED_COUNT.findall(xml)]
            limits.claim_cells(max(declared, default=0), "The workbook", bytes_each=24)
            text = pl.Series([xml.decode(errors="replace")])
            extent.add(text)
            limits.claim_cells(extent.cells(), "The workbook, up to its farthest cell,", 0)
            shared = _found(text, r"""t\s*=\s*["']s["'][^<>]*>\s*<[^<>]*>[0-9]+""")
            uses.append(_whole(shared.str.extract("([0-9]+)$")).to_numpy())
            entries = _found(text, rf"(?s){_OPENS}si(?:\s*/>|[\s>].*?[/:]si\s*>)")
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

    def add(self, xml: pl.Series) -> None:
        tags = _found(xml, _FILLED_CELL)
        address = tags.str.extract(r"""\sr\s*=\s*["']([^"']*)""")
        digits = address.str.strip_chars_start(string.ascii_letters)
        self.height = max(self.height, _largest(digits))
        for letters in address.str.strip_chars_end(string.digits).drop_nulls().unique():
            places = enumerate(reversed(letters[:10].upper()))
            self.width = max(self.width, sum((ord(c) - 64) * 26**at for at, c in places))
        if address.has_nulls() or self.longest:
            self._count(xml)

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


def _whole(digits: pl.Series) -> pl.Series:
    return digits.cast(pl.Int64, strict=False).drop_nulls()


def _largest(digits: pl.Series) -> int:
    return int(_whole(digits).to_numpy().max(initial=0))
