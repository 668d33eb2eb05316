"""Read a JSON list of rows into an array, strictly, a block at a time.

Blocks bound the parser's memory, and let other threads run in between. Only a block that fails is
walked cell by cell, to say where and why.
"""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import orjson
import simdjson

from plserve.errors import Malformed
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body
from plserve_models.errors import UnusableInput, counted
from plserve_models.numerics.arrays import Floats

_BLOCK = 2**18
# What a parser's tree and Python's objects take for each byte of the densest text, `[0],[0],`.
_PARSED_BYTES = 40
_FAULTS = (ValueError, TypeError, IndexError)
STRING = rb'"(?:[^"\\]++|\\.)*+"'
# A row, up to its closing bracket or to a list or object inside it.
_ROW = re.compile(rb'\s*+(\[(?:[^\[\]{}"]++|%b)*+.?)' % STRING)
_AFTER_ROW = re.compile(rb"\s*+([,\]])")
_OTHER_VALUE = re.compile(rb'\s*+(?:["{]|-?\d|true|false|null)')
_KINDS = {str: "text", bool: "true or false", list: "a list", dict: "an object"}
# NaN and Infinity become bytes, which no other JSON value does.
_DECODER = json.JSONDecoder(parse_int=float, parse_constant=str.encode)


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
    limits.claim_cells(height * width, f"`{name}`")
    if width > _BLOCK:
        limits.reserve(2 * width * _PARSED_BYTES)
    if height <= 0:
        _explain(text, start + 1, 0, None, name)

    matrix = np.empty((height, width))
    done = 0
    for begin, end in _blocks(text, start + 1, last, b"]"):
        try:
            rows = _numbers(text[begin:end])
            matrix[done : done + len(rows)] = rows.reshape(len(rows), width)
        except _FAULTS:
            _explain(text, begin, done, width if done else None, name)
        done += len(rows)
    if done != height:
        _explain(text, start + 1, 0, None, name)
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
        _check_numbers(_decode_row(text, 0, 1, name)[0], 1, name)
        raise UnusableInput(f"`{name}` holds no numbers.", field=name) from None
    return np.concatenate(pieces)


def _end_of_numbers(text: Body, start: int) -> int:
    """The position of the next quote or closing brace, before which the matrix must end."""
    end = len(text)
    for mark in (b'"', b"}"):
        if (found := text.find(mark, start, end)) >= 0:
            end = found
    return end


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
    text = b"".join((b"[", block, b"]"))
    if b"n" not in text:
        with suppress(*_FAULTS):
            return _plain_numbers(text)
    # The conversion would accept true, false and "1.5". No number or null has these bytes.
    if b"t" in text or b"f" in text or b'"' in text:
        raise TypeError
    numbers = np.array(orjson.loads(text), dtype=np.float64)
    if numbers.ndim != 2 or not numbers.size:
        raise ValueError
    return numbers


def _plain_numbers(text: bytes) -> Floats:
    """Twice as fast, since simdjson makes no Python numbers. It refuses null and huge integers."""
    rows: Any = simdjson.Parser().parse(text)
    [width] = set(map(len, rows))
    # The buffer would flatten a list inside a row, so each opening bracket must belong to a row.
    if not width or len(text) - len(text.replace(b"[", b"")) != 1 + len(rows):
        raise ValueError
    return np.frombuffer(rows.as_buffer(of_type="d")).reshape(-1, width)


def row_by_row(
    text: Body, at: int, row: int, width: int | None, name: str
) -> Iterator[tuple[list[Any], int]]:
    """Decode the rows from position `at` slowly, whatever their cells hold, and name any fault.

    `row` good rows came before. Yields each row's cells, and the position after its comma or after
    the closing bracket of the matrix.
    """
    while True:
        row += 1
        cells, at = _decode_row(text, at, row, name)
        if not cells or len(cells) != (width := width or len(cells)):
            beside = f", but row 1 has {width:,}" if width else ""
            raise UnusableInput(
                f"Row {row} of `{name}` has {counted(len(cells), 'value')}{beside}. Give every row "
                "a value for each column, with null where one is missing.",
                code="ragged_rows",
                field=name,
            )
        if not (after := _AFTER_ROW.match(text, at)):
            raise Malformed(f"The JSON is not valid after row {row} of `{name}`.", field=name)
        yield cells, (at := after.end())
        if after[1] == b"]":
            return


def _explain(text: Body, at: int, row: int, width: int | None, name: str) -> NoReturn:
    """Raise the first fault in the rows from position `at`. `row` good rows came before it."""
    for number, (cells, _) in enumerate(row_by_row(text, at, row, width, name), row + 1):
        _check_numbers(cells, number, name)
        row = number
    raise Malformed(f"The JSON is not valid after row {row} of `{name}`.", field=name)


def _decode_row(text: Body, at: int, row: int, name: str) -> tuple[list[Any], int]:
    if not (found := _ROW.match(text, at)):
        if row == 1 and (after := _AFTER_ROW.match(text, at)) and after[1] == b"]":
            raise UnusableInput(f"`{name}` has no rows. Send at least one sample.", field=name)
        if not _OTHER_VALUE.match(text, at):
            raise Malformed(f"The JSON is not valid at row {row} of `{name}`.", field=name)
        raise UnusableInput(
            f"`{name}` must be a list of rows, but row {row} is not a list. Send one sample as "
            "[[1, 2, 3]], and one feature as [[1], [2], [3]].",
            field=name,
        )
    # A list or object inside is closed at once, so that it is decoded as a cell and named.
    closing = {b"[": "]]", b"{": "}]"}.get(bytes(found[1][1:][-1:]), "")
    try:
        cells = _DECODER.decode(found[1].decode() + closing)
    except ValueError as error:
        column = found[1].count(b",", 0, getattr(error, "pos", 0)) + 1
        place = f"row {row}, column {column} of `{name}`"
        raise Malformed(f"The JSON is not valid at {place}.", field=name) from None
    if {bytes, list, dict} & set(map(type, cells)):
        _check_numbers(cells, row, name, allowed=(str, bool, float))
    return cells, found.end()


def _check_numbers(cells: list[Any], row: int, name: str, allowed: tuple[type, ...] = ()) -> None:
    for column, cell in enumerate(cells, 1):
        kind = type(cell)
        if cell is None or kind in allowed or (kind is float and math.isfinite(cell)):
            continue
        place = f"row {row}, column {column} of `{name}`"
        if kind is float:
            raise NotANumber(f"The number at {place} is too large for 64 bits.", field=name)
        if kind is bytes:
            raise Malformed(
                f"The cell at {place} is NaN or Infinity, which JSON lacks. Send null for a "
                "missing value.",
                field=name,
            )
        raise (NotANumber if kind in (str, bool) else UnusableInput)(
            f"The cell at {place} is {_KINDS[kind]}. "
            "Send a number without quotes, or null for a missing value.",
            field=name,
        )
