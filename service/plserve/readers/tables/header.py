"""Find the row of column names, below any titles."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from plserve.readers.tables.id_names import may_name_an_id
from plserve.readers.tables.sheet import COMMA, EMPTY, MISSING, TEXT, Sheet
from plserve_models.data.names import loose_keys
from plserve_models.numerics.arrays import Booleans, Integers

_HEAD_ROWS = 1000
_MOST_ROWS_ABOVE = 20
_MOST_HINTS = 50
_LONG_AXIS = 10

Holds: TypeAlias = Literal["names", "likely names", "data", "either"]


@dataclass(frozen=True)
class Header:
    """The table's first row, and what it seems to hold."""

    row: int
    holds: Holds = "names"


def count_found(wanted: Sequence[str], cells: Sequence[str]) -> int:
    """Take an evenly spaced sample of `wanted`, and count how many of those are in `cells`."""
    sample = wanted[:: len(wanted) // _MOST_HINTS + 1]
    if exact := len(set(sample).intersection(cells)):
        return exact
    return len(loose_keys(sample) & loose_keys(cells)) if sample else 0


def find_header(sheet: Sheet, rows: Integers, hints: Sequence[str]) -> Header:
    """Find the header among the filled `rows`. `hints` are names that the caller expects there."""
    rows = rows[:_HEAD_ROWS]
    kinds = sheet.kinds[rows]
    filled, numbers = kinds < EMPTY, kinds <= COMMA
    fills = filled.sum(axis=1)
    # Find the first row of data. Only the fuller rows count, as titles and gaps would mislead.
    full = 2 * fills > np.sort(fills)[math.ceil(0.9 * (len(fills) - 1))]
    numeric = numbers[full].sum(axis=0) > (kinds[full] == TEXT).sum(axis=0)
    data = np.flatnonzero(full & (2 * numbers[:, numeric].sum(axis=1) > numeric.sum()))
    first = int(data[0]) if data.size else min(int(full.argmax()) + 2, len(rows) - 1)

    # `corner` is the table's first column.
    corner = int(filled[first:].any(axis=0).argmax())
    while data.size and first and _is_sample_with_gaps(sheet, rows[first - 1 : first + 1], corner):
        first -= 1
    # The header is the fullest row above the data. It may lack the cell above the IDs.
    short = (sheet.widths[rows] == sheet.widths[rows[first]] - 1) & (fills > 3)
    fullness = fills + (~filled[:, corner] | short)
    above = [
        at
        for at in range(max(first - _MOST_ROWS_ABOVE, 0), first)
        if 2 * fullness[at] >= fills[first] and (fills[at] > 1 or fills[first] <= 2)
    ]
    # A peak list may begin with many sparse rows.
    if first > _MOST_ROWS_ABOVE and not numbers[0].any() and fills[0] > fills[1:].max():
        above.append(0)
    # Among equally full rows, prefer one with no empty row before the data, then the first.
    above.sort(key=lambda at: (-fullness[at], rows[first] - rows[at] != first - at))
    complete = bool(above) and fullness[above[0]] >= fills[first]
    if above and hints and not (complete and len(above) == 1):
        found = [count_found(hints, _cells(sheet, rows[at])[corner + 1 :]) for at in above]
        if max(found):
            return Header(int(rows[above[found.index(max(found))]]))
    row = int(rows[first])
    if complete or not data.size:
        return Header(int(rows[above[0]]) if complete else row)
    holds = _judge_numeric_row(sheet, rows[first : first + 2], corner, numeric, hints)
    if above and holds in ("data", "either"):
        return Header(int(rows[above[0]]))
    return Header(row, holds)


def _cells(sheet: Sheet, row: int) -> list[str]:
    return sheet.text(row, np.arange(sheet.kinds.shape[1])).to_list()


def _is_sample_with_gaps(sheet: Sheet, rows: Integers, corner: int) -> bool:
    """Whether the upper of two rows is a sample like the lower one, with values missing."""
    upper, lower = sheet.kinds[rows][:, corner:]
    if (
        np.ptp(rows) > 1
        or np.ptp(sheet.widths[rows])
        or (upper[1:] == TEXT)[lower[1:] != TEXT].any()
    ):
        return False
    if lower[0] == TEXT:
        return _start_alike(sheet, rows, corner)
    return bool(upper[0] != TEXT and (upper == MISSING).any())


def _start_alike(sheet: Sheet, rows: Integers, corner: int) -> bool:
    return len(set(map(shape_of, sheet.text(rows, corner)))) == 1


def shape_of(name: str) -> str:
    """A name with its numbers masked, so that s9 and s10 compare as equal."""
    return re.sub("[0-9]+", "0", name)


def _judge_numeric_row(
    sheet: Sheet, rows: Integers, corner: int, numeric: Booleans, hints: Sequence[str]
) -> Holds:
    """Tell a header of wavelengths or masses from a first sample."""
    cells, kinds = _cells(sheet, rows[0]), sheet.kinds[rows[0]]
    below = sheet.kinds[rows[-1], corner]
    # R writes no cell above the row names, so its header is one cell short.
    short = sheet.widths[rows[0]] == sheet.widths[rows[-1]] - 1
    if (
        (kinds[numeric] == TEXT).any()
        or (kinds[corner] == EMPTY and below != EMPTY)
        or (short and kinds[corner] <= COMMA and below == TEXT)
        or may_name_an_id(cells[corner])
        or 2 * count_found(hints, cells) > min(len(hints), _MOST_HINTS)
    ):
        return "names"
    if len(rows) > 1 and _is_axis(sheet, rows, numeric & (kinds < EMPTY) if short else numeric):
        # A few counts, such as 1, 2, 3, may be evenly spaced by chance.
        return "names" if numeric.sum() >= _LONG_AXIS else "likely names"
    return "data" if kinds[corner] != TEXT or _start_alike(sheet, rows, corner) else "either"


def _is_axis(sheet: Sheet, rows: Integers, numeric: Booleans) -> bool:
    """Whether the first row's numbers are in order, or evenly spaced, and the second's are not."""
    steps = np.diff(sheet.values(rows, np.flatnonzero(numeric)) / 4)  # / 4 prevents overflow.
    if steps.shape[1] < 2:
        return False
    ordered = ((steps > 0).all(axis=1) | (steps < 0).all(axis=1)) & (numeric.sum() >= _LONG_AXIS)
    even = np.isclose(steps, steps[:, :1], rtol=1e-3, atol=0).all(axis=1) & (steps[:, 0] != 0)
    return bool((even[0] and not even[1]) or (ordered[0] and not ordered[1]))
