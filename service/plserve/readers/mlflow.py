"""Read the scoring formats of MLflow."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from plserve.readers import json_values
from plserve.readers.json_matrix import read_flat, read_matrix
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected
from plserve.readers.request import media_type
from plserve.readers.scanning import count_bytes
from plserve.readers.upload import Upload
from plserve_models.dataset import Dataset
from plserve_models.errors import UnusableInput, quoted
from plserve_models.names import positions

_FORMATS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_Cell = float | str | bool | None


class _Split(msgspec.Struct, forbid_unknown_fields=True):
    data: msgspec.Raw
    columns: list[str | int | float] | None = None
    index: list[str | int | float] | None = None


_SPLIT = msgspec.json.Decoder(_Split)
_ROWS = msgspec.json.Decoder(list[list[_Cell]])
_RECORDS = msgspec.json.Decoder(list[dict[str, _Cell]])
_COLUMNS = msgspec.json.Decoder(dict[str, list[_Cell] | _Cell])


def read_invocation(
    content_type: str, body: Body, limits: ReadLimits, expected: Expected
) -> Dataset:
    """Read text/csv, or JSON with one of MLflow's four keys."""
    if media_type(content_type) == "text/csv":
        return Upload(file=memoryview(body), limits=limits).read(expected)[0]
    limits.reserve(100 * count_bytes(body, b":"))
    texts = json_values.decode(json_values.OBJECT, body)
    if unknown := sorted(texts.keys() - {*_FORMATS, "params"}):
        raise UnusableInput(
            f"{quoted(unknown[0])} is not a field of this request. Send exactly one of "
            f"{', '.join(_FORMATS)}.",
            code="unknown_option",
            field=unknown[0][:60],
        )
    found = [name for name in _FORMATS if name in texts]
    if len(found) != 1:
        raise UnusableInput(f"The body must have exactly one of {', '.join(_FORMATS)}.")
    [name] = found
    text = bytes(texts[name])
    if name == "dataframe_split":
        return _split(json_values.decode(_SPLIT, text, name), expected, limits)
    if re.match(rb"\[\s*[\[\]]", text):
        return Dataset(X=read_matrix(text, 0, name, limits)[0])
    if re.match(rb"\[\s*[-\dn]", text):
        values, names = read_flat(text, name, limits), expected.feature_names
        return Dataset(X=values[:, None] if names and len(names) == 1 else values[None])
    json_values.claim_values(text, limits)
    if text.startswith(b"{"):
        columns = json_values.decode(_COLUMNS, text, name)
        lists = [cells if isinstance(cells, list) else [cells] for cells in columns.values()]
        if len(set(map(len, lists))) > 1:
            raise UnusableInput(f"The columns of `{name}` differ in length.", field=name)
        return _named(list(columns), list(zip(*lists, strict=True)), name, expected)
    records = json_values.decode(_RECORDS, text, name)
    keys = list(dict.fromkeys(key for record in records for key in record))
    limits.claim_cells(len(keys) * len(records), f"`{name}`", bytes_each=24)
    return _named(keys, [list(map(record.get, keys)) for record in records], name, expected)


def _split(split: _Split, expected: Expected, limits: ReadLimits) -> Dataset:
    text = bytes(split.data)
    names = list(map(str, split.columns or ()))
    if not text.startswith(b"["):
        raise UnusableInput("`data` must be a list of rows.", field="dataframe_split")
    if names and any(mark in text for mark in (b'"', b"t", b"f")):
        json_values.claim_values(text, limits)
        data = _named(names, json_values.decode(_ROWS, text, "data"), "data", expected)
    else:
        data = Dataset(X=read_matrix(text, 0, "data", limits)[0], feature_names=names or None)
    # Pandas numbers the columns of a frame that was made from a bare array.
    if split.columns == list(range(data.X.shape[1])) and names != expected.feature_names:
        data = replace(data, feature_names=None)
    return replace(data, sample_ids=list(map(str, split.index))) if split.index else data


def _named(names: list[str], rows: Sequence[Sequence[Any]], field: str, model: Expected) -> Dataset:
    """Keep the columns of numbers, and any of the model's, which must then hold only numbers."""
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise UnusableInput(
                f"Row {number} of `{field}` has {len(row):,} values for {len(names):,} columns.",
                code="ragged_rows",
                field=field,
            )
    wanted = set(positions(model.feature_names or (), names))
    kept = {}
    for place, cells in enumerate(zip(*rows, strict=True)):
        kinds = set(map(type, cells))
        if kinds <= {float, type(None)}:
            kept[place] = cells
        elif place in wanted or (float in kinds and not model.feature_names):
            number = next(at for at, cell in enumerate(cells, 1) if isinstance(cell, str | bool))
            raise UnusableInput(
                f"The cell at row {number}, column {quoted(names[place])} of `{field}` is not a "
                "number. Send a number without quotes, or null for a missing value.",
                field=field,
            )
    X = np.array(list(kept.values()), dtype=np.float64).T
    return Dataset(X=X, feature_names=[names[place] for place in kept])
