"""Read a JSON list of rows into an array, strictly, a block at a time.

orjson converts each block, so that few Python numbers exist at once and other threads run in
between. Only a block that fails is walked cell by cell, to say where and why.
"""

import math
import re
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import starmap
from typing import NoReturn

import numpy as np
import orjson

from plserve.errors import Malformed
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body
from plserve_models.errors import UnusableInput, counted
from plserve_models.numerics.arrays import Floats

_BLOCK = 2**18
_WINDOW = 16 * _BLOCK
# What orjson's tree and Python's objects take for each byte of the densest text, `[0],[0],`.
_PARSED_BYTES = 40
_FAULTS = (ValueError, TypeError, IndexError, struct.error)
_SPACE = rb"[ \t\r\n]*+"
_GAP = re.compile(_SPACE)
_CELL = re.compile(rb"(null|-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]?\d++)?)" + _SPACE)
_NOT_A_NUMBER = re.compile(rb'["\[{]|true|false')
_NOT_FINITE = re.compile(rb"NaN|-?Infinity")
_KINDS = {b'"': "text", b"[": "a list", b"{": "an object"}


class NotANumber(UnusableInput):
    """A cell holds text, true, false or too large a number."""


def read_matrix(text: Body, start: int, name: str, limits: ReadLimits) -> tuple[Floats, int]:
    """Read the list of rows that opens at `start`; also give the position after it."""
    last = text.rfind(b"]", start, _end_of_numbers(text, start))
    if last - start < _BLOCK:
        with suppress(*_FAULTS):  # The slower reading below names the fault.
            matrix = _numbers(text[start + 1 : max(last, 0)])
            limits.claim_cells(matrix.size, f"`{name}`")
            return matrix, last + 1
    width = count_bytes(text, b",", start, max(text.find(b"]", start), 0)) + 1
    height = count_bytes(text, b"]", start, max(last, 0))
    # A cell takes two bytes at least, so a long first row cannot claim more than the text holds.
    height = min(height, (last - start) // (2 * width) + 1)
    if height <= 0:
        explain(text, start + 1, 0, None, name)
    limits.claim_cells(height * width, f"`{name}`")
    if width > _BLOCK:
        limits.reserve(2 * width * _PARSED_BYTES)

    matrix = np.empty((height, width))
    done = 0
    for begin, end in _blocks(text, start + 1, last, b"]"):
        try:
            rows = _numbers(text[begin:end])
            matrix[done : done + len(rows)] = rows.reshape(len(rows), width)
        except _FAULTS:
            explain(text, begin, done, width if done else None, name)
        done += len(rows)
    if done != height:
        explain(text, start + 1, 0, None, name)
    return matrix, last + 1


def read_flat(text: Body, name: str, limits: ReadLimits) -> Floats:
    """Read a well-formed JSON list of numbers."""
    limits.claim_cells(count_bytes(text, b",") + 1, f"`{name}`", bytes_each=16)
    try:
        pieces = [
            _numbers(b"[" + text[begin:end] + b"]")[0]
            for begin, end in _blocks(text, 1, len(text) - 1, b"")
        ]
    except _FAULTS:
        _explain_row(text, 0, 1, name)
        raise UnusableInput(f"`{name}` holds no numbers.", field=name) from None
    return np.concatenate(pieces)


def _end_of_numbers(text: Body, start: int) -> int:
    """The position of the next quote or closing brace, before which the matrix must end."""
    for at in range(start, len(text), _WINDOW):
        end = at + _WINDOW
        for mark in (b'"', b"}"):
            if (found := text.find(mark, at, end)) >= 0:
                end = found
        if end < at + _WINDOW:
            return end
    return len(text)


def _blocks(text: Body, begin: int, end: int, closing: bytes) -> Iterator[tuple[int, int]]:
    """The starts and ends of blocks of a list's entries. Each entry ends in `closing`."""
    while end - begin > _BLOCK:
        entry_end = text.find(closing, begin + _BLOCK, end)
        comma = text.find(b",", entry_end, end) if entry_end >= 0 else -1
        if comma < 0:
            break
        yield begin, comma
        begin = comma + 1
        time.sleep(0)  # Lets the event loop run.
    yield begin, end


def _numbers(block: Body) -> Floats:
    """Read rows of one length, given without the brackets around them all."""
    # The conversion would accept true, false and "1.5". No number or null has these bytes.
    if b"t" in block or b"f" in block or b'"' in block:
        raise TypeError
    rows = orjson.loads(b"".join((b"[", block, b"]")))
    if b"n" in block:
        numbers = np.array(rows, dtype=np.float64)
    else:
        packed = bytearray().join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
        numbers = np.ndarray((len(rows), len(rows[0])), buffer=packed)
    if numbers.ndim != 2 or not numbers.size:
        raise ValueError
    return numbers


def _skip_space(text: Body, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def explain(text: Body, at: int, row: int, width: int | None, name: str) -> NoReturn:
    """Raise the first fault in the rows from position `at`. `row` good rows came before it."""
    while True:
        at, row = _skip_space(text, at), row + 1
        if text[at : at + 1] != b"[":
            _explain_non_row(text, at, row, name)
        at, cells = _explain_row(text, at, row, name)
        if not cells or cells != (width := width or cells):
            raise ragged(row, cells, width, name)
        at = _skip_space(text, at)
        if text[at : at + 1] != b",":
            raise Malformed(f"The JSON is not valid after row {row} of `{name}`.", field=name)
        at += 1


def ragged(row: int, cells: int, width: int | None, name: str) -> UnusableInput:
    beside = f", but row 1 has {width:,}" if width else ""
    return UnusableInput(
        f"Row {row} of `{name}` has {counted(cells, 'value')}{beside}. Give every row a value for "
        "each column, with null where one is missing.",
        code="ragged_rows",
        field=name,
    )


def _explain_non_row(text: Body, at: int, row: int, name: str) -> NoReturn:
    if row == 1 and text[at : at + 1] == b"]":
        raise UnusableInput(f"`{name}` has no rows. Send at least one sample.", field=name)
    if not (_CELL.match(text, at) or _NOT_A_NUMBER.match(text, at)):
        raise Malformed(f"The JSON is not valid at row {row} of `{name}`.", field=name)
    raise UnusableInput(
        f"`{name}` must be a list of rows, but row {row} is not a list. Send one sample as "
        "[[1, 2, 3]], and one feature as [[1], [2], [3]].",
        field=name,
    )


def _explain_row(text: Body, at: int, row: int, name: str) -> tuple[int, int]:
    """Raise the first fault in the row that opens at `at`; else give its end and its length."""
    at, column = _skip_space(text, at + 1), 0
    if text[at : at + 1] == b"]":
        return at + 1, 0
    while True:
        column += 1
        cell = _CELL.match(text, at)
        if not cell or (cell[1] != b"null" and math.isinf(float(cell[1]))):
            break
        after = text[cell.end() : cell.end() + 1]
        if after == b"]":
            return cell.end() + 1, column
        if after != b",":
            cell, at = None, len(text)
            break
        at = _skip_space(text, cell.end() + 1)

    place = f"row {row}, column {column} of `{name}`"
    if cell:
        raise NotANumber(f"The number at {place} is too large for 64 bits.", field=name)
    if other := _NOT_A_NUMBER.match(text, at):
        raise (UnusableInput if other[0] in (b"[", b"{") else NotANumber)(
            f"The cell at {place} is {_KINDS.get(bytes(other[0]), 'true or false')}. "
            "Send a number without quotes, or null for a missing value.",
            field=name,
        )
    if _NOT_FINITE.match(text, at):
        raise Malformed(
            f"The cell at {place} is NaN or Infinity, which JSON lacks. Send null for a missing "
            "value.",
            field=name,
        )
    raise Malformed(f"The JSON is not valid at {place}.", field=name)
