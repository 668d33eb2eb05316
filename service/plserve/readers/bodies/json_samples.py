"""Read a JSON matrix of samples, some of whose cells may hold text such as "NA" or "<LOD"."""

import math
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from plserve.errors import Malformed
from plserve.readers.formats import json_values
from plserve.readers.formats.json_matrix import STRING, NotANumber, read_matrix, row_by_row
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected
from plserve_models.data.dataset import Dataset
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, quoted
from plserve_models.numerics.arrays import Floats

_NOT_FINITE = re.compile(rb"(%b)|NaN|-?Infinity" % STRING)
_MISSING = re.compile(r"\s*(?:NA|na|(?i:#?n/a|[-+]?nan))?\s*")  # As in a table. Na is sodium.
_BYTES_PER_FAULT = 500


@dataclass(frozen=True)
class Fault:
    """A cell that holds no number. Its row and column count from 0."""

    row: int
    column: int
    text: str


def decode_with_nan(decoder: msgspec.json.Decoder[Any], body: Body, limits: ReadLimits) -> Any:
    """Python writes NaN and Infinity, which JSON lacks. Read them as null and as text."""
    try:
        return json_values.decode(decoder, body)
    except Malformed:
        if b"NaN" not in body and b"Infinity" not in body:
            raise
    limits.reserve(2 * len(body) + 200 * (body.count(b'"') + body.count(b"N") + body.count(b"I")))
    body = _NOT_FINITE.sub(lambda m: m[1] or (b"null" if m[0] == b"NaN" else b'"%b"' % m[0]), body)
    return json_values.decode(decoder, body)


def read_samples(
    text: Body, start: int, name: str, limits: ReadLimits
) -> tuple[Floats, list[Fault], int]:
    """The list of rows that opens at `start`, its faulty cells, and the position after it."""
    try:
        X, end = read_matrix(text, start, name, limits)
    except NotANumber:
        return _read_row_by_row(text, start, name, limits)
    return X, [], end


def _read_row_by_row(
    text: Body, start: int, name: str, limits: ReadLimits
) -> tuple[Floats, list[Fault], int]:
    values, faults = array("d"), list[Fault]()
    for row, (cells, end) in enumerate(row_by_row(text, start + 1, 0, None, name)):
        limits.claim_cells(len(values) + len(cells), f"`{name}`", bytes_each=0)
        before = len(faults)
        for column, cell in enumerate(cells):
            if type(cell) is not float or math.isinf(cell):
                cells[column] = math.nan
                if not (cell is None or (type(cell) is str and _MISSING.fullmatch(cell))):
                    faults.append(Fault(row, column, str(cell)))
        limits.reserve(8 * len(cells) + _BYTES_PER_FAULT * (len(faults) - before))
        values.extend(cells)
        after = end
    return np.frombuffer(values).reshape(-1, len(cells)), faults, after


def with_faults(
    data: Dataset, faults: Sequence[Fault], name: str, expected: Expected | None
) -> Dataset:
    """Mark new samples with a faulty cell among the model's features. In training, raise."""
    if not faults:
        return data
    names, used = data.feature_names, set[int | None](range(data.X.shape[1]))
    if expected and expected.feature_names and names:
        found = set(positions(expected.feature_names, names))
        used = used if None in found else found  # Renamed or resampled, any column may count.
    missing = {text.strip().lower() for text in expected.missing_values} if expected else set()
    unreadable: dict[int, str] = {}
    for fault in faults:
        if fault.row in unreadable or fault.column not in used:
            continue
        if fault.text.strip().lower() in missing:
            continue
        feature = f" ({quoted(names[fault.column])})" if names else ""
        unreadable[fault.row] = (
            f"The cell at row {fault.row + 1}, column {fault.column + 1} of `{name}`{feature} "
            f"holds {quoted(fault.text, 40)}. Send a number without quotes, or null for a missing "
            "value."
        )
        if expected is None:
            raise UnusableInput(unreadable[fault.row], field=name)
    X = data.X.copy()
    X[list(unreadable)] = np.nan  # So that nothing can impute the cell.
    return replace(data, X=X, unreadable=unreadable)
