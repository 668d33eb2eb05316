"""Turn an uploaded text file into UTF-8 with a known separator and regular quotes."""

import codecs
import csv
import io
import re
from itertools import chain

import numpy as np

from plserve.errors import UnsupportedFormat
from plserve.readers.formats.charsets import PYTHON_CODECS
from plserve.readers.formats.scanning import count_bytes, find_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.tables.sheet import DIGIT_SPACERS
from plserve_models.errors import UnusableInput, quoted

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NUMBER = re.compile(rf" *[-+<>\u2212]?[.,]?\d[\d.,{DIGIT_SPACERS}]*(?:[eE][-+]?\d+ *)?")
_SAMPLE_BYTES = 2**20
_LOOK = 2**14
_SAMPLE_LINES = 40
_SAMPLE_WIDTH = 300


def as_utf8(content: memoryview, encoding: str | None, limits: ReadLimits) -> memoryview:
    """The file in UTF-8 without a byte-order mark. Its pieces must still be `checked`."""
    start = bytes(content[:_SAMPLE_BYTES])
    encoding = next((name for mark, name in _MARKS if start.startswith(mark)), encoding)
    if start.startswith(codecs.BOM_UTF8) and not start.startswith(2 * codecs.BOM_UTF8):
        content = content[len(codecs.BOM_UTF8) :]
    elif encoding:
        limits.reserve(5 * len(content))
        content = memoryview(_decoded(bytes(content), encoding).lstrip("\ufeff").encode())
    if b"\r" in start and b"\n" not in start:
        limits.reserve(5 * len(content))
        return memoryview(checked(bytes(content), line=1))  # Only LF shows where to cut.
    return content


def checked(text: bytes, line: int) -> bytes:
    """Refuse what is no UTF-8 text, and make lines end in LF or CRLF. `line` numbers the first."""
    if not (text.isascii() or b"\x00" in text):
        _decoded(text, "utf-8", line)
    if any(byte in text for byte in b"\x00\x1e\x1f"):
        raise UnsupportedFormat(
            "The file holds NUL or other control bytes, and is no XLSX or NPZ file. Save it as "
            "CSV; if it is UTF-16 without a byte-order mark, set `encoding` to utf-16-le.",
            field="file",
        )
    if b"\r" in text:
        codes = np.frombuffer(text, np.uint8)
        if text.endswith(b"\r") or ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any():
            return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text


def _decoded(content: bytes, encoding: str, line: int = 1) -> str:
    try:
        if codecs.lookup(encoding).name in PYTHON_CODECS:
            raise LookupError
        return content.decode(encoding)
    except UnicodeError as error:
        line += content.count(b"\n", 0, getattr(error, "start", 0))
        detail = (
            f"Line {line} of the file is not valid {quoted(encoding)} text. Save it as UTF-8, or "
            "set `encoding`; Excel on Windows mostly writes cp1252."
        )
    except (LookupError, ValueError):
        detail = f"{quoted(encoding)} is not a text encoding. Try utf-8, cp1252 or utf-16."
    raise UnusableInput(detail, code="invalid_encoding", field="encoding")


def find_separator(text: memoryview) -> str:
    """The separator that sets the most numbers apart, or else occurs in the most lines."""
    lines = _lines(text, 0) + _lines(text, len(text) // 2)[1:]

    def score(separator: str) -> tuple[int, int]:
        rows = [
            next(csv.reader([line], delimiter=separator)) for line in lines if separator in line
        ]
        rows = [row for row in rows if len(row) > 1]
        return sum(map(bool, map(_NUMBER.fullmatch, chain.from_iterable(rows)))), len(rows)

    scores = {separator: score(separator) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    if not scores[best][0] and 2 * scores[best][1] < len(lines) <= score(" ")[0]:
        return " "
    return best if scores[best][1] else ","


def _lines(text: memoryview, start: int) -> list[str]:
    """The beginnings of some lines, however long those are."""
    parts: list[bytes] = []
    while start < len(text) and len(parts) < _SAMPLE_LINES:
        end = line_end(text, start)
        parts += bytes(text[start : min(end, start + _SAMPLE_WIDTH)]).splitlines()
        start = end
    return [line.decode(errors="ignore") for part in parts if (line := part.strip(b" "))]


def line_end(text: memoryview, start: int) -> int:
    """The place after the next LF, or the text's end. A view cannot be searched without a copy."""
    for at in range(start, len(text), _LOOK):
        if length := bytes(text[at : at + _LOOK]).find(b"\n") + 1:
            return at + length
    return len(text)


def needs_rewriting(text: bytes, separator: str, limits: ReadLimits) -> bool:
    """Whether Polars could not split it: `5" disk`, `a, "b"`, columns aligned with spaces."""
    return separator == " " or (b'"' in text and not _quotes_are_regular(text, separator, limits))


def with_regular_quotes(text: bytes, separator: str, first_line: int, limits: ReadLimits) -> bytes:
    """The text, rewritten if need be."""
    if not needs_rewriting(text, separator, limits):
        return text
    limits.reserve(16 * len(text))
    lines = (line.strip(" \r\n") + "\n" for line in io.StringIO(text.decode()))
    # The last, empty line shows whether a quote was still open.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    rewritten = io.StringIO()
    writer = csv.writer(rewritten, delimiter=separator, lineterminator="\n")
    opened, row = first_line, [""]
    try:
        for row in reader:
            writer.writerow(row)
            opened = opened if row and row[-1].endswith("\n\n") else reader.line_num + first_line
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
    codes, quotes = np.frombuffer(text, np.uint8), find_bytes(text, b'"')
    edges = list(f'{separator}\r\n"'.encode())
    beside = quotes + (np.arange(len(quotes)) % 2 * 2 - 1)
    return len(quotes) % 2 == 0 and bool(np.isin(codes.take(beside, mode="clip"), edges).all())
