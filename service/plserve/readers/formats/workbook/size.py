"""Measure a workbook before it is loaded.

Calamine fills the rectangle up to the farthest cell and copies a shared text to each use, so a
file of a few kilobytes can ask it for gigabytes.
"""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from string import ascii_letters, digits

import numpy as np
import polars as pl

from plserve.readers.formats.archive import CHUNK
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import column_letters, column_number

# Calamine's cell, Python's object and our text of it.
_BYTES_PER_CELL = 200
_PIECE = 2 * CHUNK
_OPENS = r"<(?:[^\s<>:/][^\s<>:]*:)?"
# Cells that only carry a format close at once, and calamine skips them.
_FILLED_CELL = _OPENS + r"c(?:\s[^<>]*[^/<>])?\s*>"
_NO_FILLED_CELL = r"(?:[^c<>:\s][^<>:\s]*|c[a-zA-Z]+)[\s>]|c(?:\s[^<>]*)?/>"
_PLAIN_CELL = re.compile(rb'[<:]c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>')
_XML = pl.first()


def _all(pattern: str) -> pl.Expr:
    return _XML.str.extract_all(pattern).explode().drop_nulls()


_TEXT_COUNTS = _all(r"""uniqueCount\s*=\s*["'][0-9]{1,30}""").str.extract("([0-9]+)$")
_TEXT_USES = _all(r"""["']s["'][^<>]*>\s*<[^<>]*>[0-9]+""").str.split(">").list.last()
_SEARCHES = {
    "declared_texts": _TEXT_COUNTS.cast(pl.Float64).max(),
    "uses": _TEXT_USES.cast(pl.Int64, strict=False).drop_nulls().implode(),
    "lengths": _all(r"(?s)[<:]si(?:\s*/>|[\s>].*?[/:]si\s*>)").str.len_bytes().implode(),
}


def check_size(
    archive: zipfile.ZipFile,
    members: Iterable[zipfile.ZipInfo],
    limits: ReadLimits,
    sought: str,
    parsers: Mapping[str, Callable[[bytes], None]] | None = None,
) -> dict[str, list[str]]:
    """Refuse members that are over the limits, and reserve the memory for any others.

    Gives each member's matches of the pattern `sought`, and feeds any of the `parsers` its
    member, to spare the caller a pass of its own.
    """
    largest, uses, lengths, matches = 0, [], [], dict[str, list[str]]()
    searches = _SEARCHES | {"matches": _all(sought).implode()}
    for member in members:
        extent, matches[member.filename] = _Extent(), []
        pieces = _pieces(archive, member)
        for piece in _ahead(pieces) if member.file_size > _PIECE else pieces:
            extent.add_corners(piece)
            xml = pl.DataFrame([pl.Series([piece.decode(errors="replace")])])
            found = xml.select(inside=_XML.str.contains(extent.pattern()), **searches)
            limits.claim_cells(int(found["declared_texts"][0] or 0), "The workbook", 24)
            if extent.longest or not found["inside"][0]:
                extent.add_each(xml)
            limits.claim_cells(extent.cells(), "The workbook, up to its farthest cell,", 0)
            uses.append(found["uses"][0].to_numpy())
            lengths.append(found["lengths"][0].to_numpy())
            limits.reserve(_BYTES_PER_CELL * len(tags := found["matches"][0]))
            matches[member.filename] += tags.to_list()
            if parsers and member.filename in parsers:
                parsers[member.filename](piece)
        largest = max(largest, extent.cells())
    copied = np.concatenate([*lengths, [0]])
    size = sum(int(copied.take(indices, mode="clip").sum()) for indices in uses)
    limits.check_unpacked(size, "The workbook's text")
    limits.reserve(largest * _BYTES_PER_CELL + 3 * size)
    return matches


class _Extent:
    """How far a sheet's cells reach, by their addresses or, without those, by their number.

    Reading every address is slow. Mostly a few show the extent, and one quick pass proves it.
    """

    def __init__(self) -> None:
        self.height = self.width = self.rows = self.longest = self.run = 0

    def add_corners(self, piece: bytes) -> None:
        """Take in the last cells of the first and of the last row."""
        for stop in (piece.find(b"row>"), len(piece)):
            end = piece.rfind(b"c>", 0, stop)
            for letters, number in _PLAIN_CELL.findall(piece, end - 2000, end):
                self.height = max(self.height, int(number))
                self.width = max(self.width, column_number(letters.decode()))

    def pattern(self) -> str:
        """Matches XML that has no filled cell beyond the extent."""
        address = _up_to(column_letters(self.width or 1), "A-Z") + _up_to(str(self.height), "0-9")
        return rf'^[^<]*(?:(?:</|{_OPENS}(?:c r="{address}"|{_NO_FILLED_CELL}))[^<]*)*$'

    def add_each(self, xml: pl.DataFrame) -> None:
        tags = xml.select(_all(_FILLED_CELL)).to_series()
        address = tags.str.extract(r"""\sr\s*=\s*["']([^"']*)""")
        rows = address.str.strip_chars_start(ascii_letters).cast(pl.Int64, strict=False)
        self.height = int(rows.drop_nulls().to_numpy().max(initial=self.height))
        columns = address.str.strip_chars_end(digits).drop_nulls().unique().str.to_uppercase()
        last = max(columns, key=lambda letters: (len(letters), letters), default="")
        self.width = max(self.width, column_number(last[:10]))
        if address.has_nulls() or self.longest:
            self._count(xml)

    def _count(self, xml: pl.DataFrame) -> None:
        for tag in xml.select(_all(_OPENS + r"(?:row|c)(?:[\s/][^<>]*)?>")).to_series():
            if re.match(_OPENS + "row", tag):
                number = re.search(r"""\sr\s*=\s*["'](\d{1,15})""", tag)
                self.rows, self.run = max(self.rows + 1, int(number[1]) if number else 0), 0
            else:
                self.run += 1
                self.longest = max(self.longest, self.run)

    def cells(self) -> int:
        return max(self.height, self.rows) * (self.width + self.longest)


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
        while chunk := file.read(_PIECE):
            end = max(chunk.rfind(b"/row>"), chunk.rfind(b"/si>") - 1) + len(b"/row>")
            if end < len(b"/row>"):
                pending.append(chunk)
            else:
                yield b"".join([*pending, chunk[:end]])
                pending = [chunk[end:]]
        yield b"".join(pending)


def _ahead(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Unpack the next piece while the caller searches this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = pool.submit(next, pieces, None)
            yield piece
