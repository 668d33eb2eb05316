"""Turn an uploaded text file into UTF-8 with a known separator and regular quotes."""

import codecs
import csv
import io
import re
from itertools import islice

import numpy as np

from plserve.errors import UnsupportedFormat
from plserve.readers.limits import ReadLimits
from plserve.readers.scanning import count_bytes, find_bytes
from plserve_models.errors import UnusableInput, quoted

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NUMBER = re.compile(r"\s*[-+<>\u2212]?[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+\s*)?")
_SAMPLE_LINES = 40
_SAMPLE_WIDTH = 300


def as_utf8(content: bytes, encoding: str | None, limits: ReadLimits) -> bytes:
    """The file in UTF-8, without a byte-order mark, its lines ending in LF or CRLF."""
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), encoding)
    if encoding or not (content.isascii() or b"\x00" in content):
        limits.reserve(4 * len(content))
        content = _recode(content, encoding or "utf-8")
    if any(byte in content for byte in b"\x00\x1e\x1f"):
        raise UnsupportedFormat(
            "The file holds NUL or other control bytes, and is no XLSX or NPZ file. Save it as "
            "CSV; if it is UTF-16 without a byte-order mark, set `encoding` to utf-16-le.",
            field="file",
        )
    if b"\r" in content:
        limits.reserve(24 * count_bytes(content, b"\r"))
        after = np.frombuffer(content, np.uint8).take(find_bytes(content, b"\r") + 1, mode="clip")
        if (after != ord("\n")).any():
            return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content


def _recode(content: bytes, encoding: str) -> bytes:
    try:
        if codecs.lookup(encoding).name in ("idna", "punycode", "unicode-escape"):
            raise LookupError  # Python's own codecs, which no file is saved in.
        return content.decode(encoding).lstrip("\ufeff").encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        detail = (
            f"Line {line} of the file is not valid {quoted(encoding)} text. Save it as UTF-8, or "
            "set `encoding`; Excel on Windows mostly writes cp1252."
        )
    except (LookupError, ValueError):
        detail = f"{quoted(encoding)} is not a text encoding. Try utf-8, cp1252 or utf-16."
    raise UnusableInput(detail, code="invalid_encoding", field="encoding")


def find_separator(text: bytes) -> str:
    """The separator that sets the most numbers apart, or else occurs in the most lines."""
    lines = _lines(text, 0) + _lines(text, len(text) // 2)[1:]

    def score(separator: str) -> tuple[int, int]:
        rows = [
            next(csv.reader([line], delimiter=separator)) for line in lines if separator in line
        ]
        rows = [row for row in rows if len(row) > 1]
        return sum(bool(_NUMBER.fullmatch(cell)) for row in rows for cell in row), len(rows)

    scores = {separator: score(separator) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    if not scores[best][0] and 2 * scores[best][1] < len(lines) <= score(" ")[0]:
        return " "
    return best if scores[best][1] else ","


def _lines(text: bytes, start: int) -> list[str]:
    stream = io.BytesIO(text)
    stream.seek(start)
    lines = (line[:_SAMPLE_WIDTH].strip(b" \r\n") for line in islice(stream, _SAMPLE_LINES))
    return [line.decode(errors="ignore") for line in lines if line]


def with_regular_quotes(text: bytes, separator: str, limits: ReadLimits) -> bytes:
    """Rewrite what Polars cannot split: `5" disk`, `a, "b"`, columns aligned with spaces."""
    if separator != " " and (b'"' not in text or _quotes_are_regular(text, separator, limits)):
        return text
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
    codes, quotes = np.frombuffer(text, np.uint8), find_bytes(text, b'"')
    edges = list(f'{separator}\r\n"'.encode())
    beside = quotes + (np.arange(len(quotes)) % 2 * 2 - 1)
    return len(quotes) % 2 == 0 and bool(np.isin(codes.take(beside, mode="clip"), edges).all())
