"""Turn an uploaded text file into UTF-8 with a known separator and regular quotes."""

import codecs
import csv
import io
import re
from itertools import chain, islice
from statistics import mode

import numpy as np

from plserve.errors import UnsupportedFormat
from plserve.readers.formats.charsets import decode
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import DIGIT_SPACERS
from plserve_models.errors import UnusableInput, quoted

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NUMBER = re.compile(rf" *[-+<>\u2212]?[.,]?\d[\d.,{DIGIT_SPACERS}]*(?:[eE][-+]?\d+ *)?")
_SAMPLE_LINES = 40
_SAMPLE_WIDTH = 300


def as_utf8(content: memoryview, encoding: str | None, limits: ReadLimits) -> bytes:
    """The file in UTF-8 with no byte-order mark, and with lines that end in LF or CRLF."""
    limits.reserve(2 * len(content))
    encoding = next((name for mark, name in _MARKS if content[: len(mark)] == mark), encoding)
    if encoding and encoding != "utf-8":
        limits.reserve(5 * len(content))
        content = memoryview(_decoded(bytes(content), encoding).encode())
    # Some programs write the mark twice.
    text = bytes(content).removeprefix(codecs.BOM_UTF8).removeprefix(codecs.BOM_UTF8)
    if b"\r" in text and re.search(b"\r(?!\n)", text):
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text


def check_text(text: bytes) -> None:
    """Refuse a file that is not UTF-8 text."""
    if not (text.isascii() or b"\x00" in text):
        _decoded(text, "utf-8")
    if any(byte in text for byte in b"\x00\x1e\x1f"):
        raise UnsupportedFormat(
            "The file holds NUL or other control bytes, and is no XLSX or NPZ file. Save it as "
            "CSV; if it is UTF-16 without a byte-order mark, set `encoding` to utf-16-le.",
            field="file",
        )


def _decoded(content: bytes, encoding: str) -> str:
    try:
        return decode(content, encoding)
    except UnicodeError as error:
        line = 1 + content.count(b"\n", 0, getattr(error, "start", 0))
        detail = (
            f"Line {line} of the file is not valid {quoted(encoding)} text. Save it as UTF-8, or "
            "set `encoding`; Excel on Windows mostly writes cp1252."
        )
    except (LookupError, ValueError):
        detail = f"{quoted(encoding)} is not a text encoding. Try utf-8, cp1252 or utf-16."
    raise UnusableInput(detail, code="invalid_encoding", field="encoding")


def find_separator(text: bytes) -> str:
    """The separator that gives the most numbers or, failing that, is in the most lines."""
    lines = _lines(text, 0) + _lines(text, len(text) // 2)[1:]

    def split(separator: str) -> list[list[str]]:
        rows = (next(csv.reader([row], delimiter=separator)) for row in lines if separator in row)
        return [row for row in rows if len(row) > 1]

    def numbers(rows: list[list[str]]) -> int:
        return sum(map(bool, map(_NUMBER.fullmatch, chain.from_iterable(rows))))

    found = {separator: rows for separator in "\t;,|" if (rows := split(separator))}
    best = next(iter(found), ",")
    if len(found) > 1:
        best = max(found, key=lambda separator: (numbers(found[separator]), len(found[separator])))
    rows = found.get(best, [])
    if 2 * len(rows) < len(lines) <= numbers(split(" ")) and not numbers(rows):
        return " "
    return (best in ";|" and _around_lists(text, best.encode())) or best


def _around_lists(text: bytes, inner: bytes) -> str | None:
    """The separator of cells that hold lists, such as a gene's exon starts `11869;12613;13221`.

    Most lines have it equally often, and the first of those, the header, holds no list.
    """
    lines = list(islice(io.BytesIO(text), _SAMPLE_LINES))
    for separator in b"\t,":
        counts = [line.count(separator) for line in lines]
        usual = mode(counts)
        steady = usual > 1 and 2 * counts.count(usual) > len(lines)
        if steady and inner not in lines[counts.index(usual)]:
            return chr(separator)
    return None


def _lines(text: bytes, start: int) -> list[str]:
    """The first characters of each of some lines from `start` on."""
    parts: list[bytes] = []
    while start < len(text) and len(parts) < _SAMPLE_LINES:
        end = text.find(b"\n", start) + 1 or len(text)
        parts += text[start : min(end, start + _SAMPLE_WIDTH)].splitlines()
        start = end
    return [line.decode(errors="ignore") for part in parts if (line := part.strip(b" "))]


def needs_rewriting(text: bytes, separator: str, limits: ReadLimits) -> bool:
    """Whether Polars could not split it: `5" disk`, `a, "b"`, columns aligned with spaces."""
    return separator == " " or (b'"' in text and not _quotes_are_regular(text, separator, limits))


def rewritten(text: bytes, separator: str, limits: ReadLimits) -> bytes:
    """The same cells as regular CSV, by way of Python's more lenient `csv` module."""
    limits.reserve(16 * len(text))
    lines = (line.strip(" \r\n") + "\n" for line in io.StringIO(text.decode()))
    # The last, empty line shows whether a quote was still open.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    rewritten = io.StringIO()
    writer = csv.writer(rewritten, delimiter=separator, lineterminator="\n")
    opened, row = 1, [""]
    try:
        for row in reader:
            writer.writerow(row)
            opened = opened if row and row[-1].endswith("\n\n") else reader.line_num + 1
    except csv.Error:
        row = [""]
    if row:
        raise UnusableInput(
            f"A quotation mark in line {opened} of the file is never closed. Close or remove it.",
            code="invalid_table",
            field="file",
        )
    return rewritten.getvalue().encode()


def _quotes_are_regular(text: bytes, separator: str, limits: ReadLimits) -> bool:
    """Whether quotes come in pairs, each of which opens at a cell's start and closes at its end."""
    limits.reserve(32 * count_bytes(text, b'"'))
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    edges = list(f'{separator}\r\n"'.encode())
    beside = quotes + (np.arange(len(quotes)) % 2 * 2 - 1)
    return len(quotes) % 2 == 0 and bool(np.isin(codes.take(beside, mode="clip"), edges).all())
