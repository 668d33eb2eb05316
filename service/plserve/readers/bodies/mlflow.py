"""Read the scoring formats of MLflow."""

import re
from dataclasses import replace

import msgspec

from plserve.readers.bodies.form import Part
from plserve.readers.bodies.json_frames import Cell, frame_of, read_records
from plserve.readers.bodies.json_samples import decode_with_nan, read_samples, with_faults
from plserve.readers.bodies.request import media_type
from plserve.readers.bodies.upload import Upload
from plserve.readers.formats import json_values
from plserve.readers.formats.charsets import in_utf8
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput, quoted

_FORMATS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_ROWS = re.compile(rb"\[\s*[\[\]]")
_RECORDS = re.compile(rb"\[\s*\{")
_RECORDS_OF_TENSORS = re.compile(rb'\[\s*\{\s*"[^"]*"\s*:\s*\[')


class _Split(msgspec.Struct, forbid_unknown_fields=True):
    data: msgspec.Raw
    columns: list[str | int | float] | None = None
    index: list[str | int | float] | None = None


_SPLIT = msgspec.json.Decoder(_Split)
_CELLS = msgspec.json.Decoder(list[list[Cell]])
_COLUMNS = msgspec.json.Decoder(dict[str, list[Cell | tuple[Cell]] | Cell])
_OBJECTS = msgspec.json.Decoder(list[dict[str, msgspec.Raw]])


def read_invocation(
    content_type: str, body: Body, limits: ReadLimits, expected: Expected
) -> Dataset:
    """Read text/csv, or JSON with one of MLflow's four keys."""
    body = in_utf8(content_type, body, limits)
    if media_type(content_type) == "text/csv":
        return Upload(files=[Part(memoryview(body), "")], limits=limits).read(expected)[0]
    limits.reserve(100 * count_bytes(body, b":"))
    name, text = _samples_field(decode_with_nan(json_values.OBJECT, body, limits))
    if name == "dataframe_split":
        return _split(json_values.decode(_SPLIT, text, name), expected, limits)
    if text.startswith(b"{"):
        return _named_tensors(text, name, expected, limits)
    if _RECORDS_OF_TENSORS.match(text):
        return _tensor(_stacked(text, name), name, expected, limits)
    if _RECORDS.match(text):
        json_values.claim_values(text, limits)
        return read_records(text, name, limits).read(expected)[0]
    return _tensor(text, name, expected, limits)


def _samples_field(texts: dict[str, msgspec.Raw]) -> tuple[str, bytes]:
    if unknown := sorted(texts.keys() - {*_FORMATS, "params"}):
        raise UnusableInput(
            f"{quoted(unknown[0])} is not a field of this request. Send exactly one of "
            f"{', '.join(_FORMATS)}.",
            code="unknown_option",
            field=unknown[0][:60],
        )
    if not re.fullmatch(rb"null|\{\s*\}", bytes(texts.get("params", b"null"))):
        raise UnusableInput(
            "A model takes no `params`: all its options are set in training. Remove them.",
            code="unknown_option",
            field="params",
        )
    found = [name for name in _FORMATS if name in texts]
    if len(found) != 1:
        raise UnusableInput(f"The body must have exactly one of {', '.join(_FORMATS)}.")
    return found[0], bytes(texts[found[0]])


def _tensor(text: bytes, name: str, expected: Expected, limits: ReadLimits) -> Dataset:
    """A row per sample; or a flat list, which is one sample unless the model has one feature."""
    if not text.startswith(b"["):
        raise UnusableInput(f"`{name}` must be a list of rows.", field=name)
    flat = not _ROWS.match(text)
    X, faults, _ = read_samples(b"[%b]" % text if flat else text, 0, name, limits)
    if flat and len(expected.feature_names or ()) == 1:
        X, faults = X.T, [replace(fault, row=fault.column, column=0) for fault in faults]
    return with_faults(Dataset(X=X), faults, name, expected)


def _named_tensors(text: bytes, name: str, expected: Expected, limits: ReadLimits) -> Dataset:
    """One tensor with all the features, under any name, or a tensor for each feature."""
    tensors = json_values.decode(json_values.OBJECT, text, name)
    if len(tensors) == 1 and tensors.keys().isdisjoint(expected.feature_names or ()):
        return _tensor(bytes(*tensors.values()), name, expected, limits)
    json_values.claim_values(text, limits)
    columns = json_values.decode(_COLUMNS, text, name)
    lists = [cells if isinstance(cells, list) else [cells] for cells in columns.values()]
    if len(set(map(len, lists))) > 1:
        raise UnusableInput(f"The columns of `{name}` differ in length.", field=name)
    rows = [
        [cell[0] if isinstance(cell, tuple) else cell for cell in row]
        for row in zip(*lists, strict=True)
    ]
    return frame_of(list(columns), rows, name).read(expected)[0]


def _stacked(text: bytes, name: str) -> bytes:
    """The rows of instances that each hold one named tensor."""
    instances = json_values.decode(_OBJECTS, text, name)
    if any(len(instance) != 1 for instance in instances):
        raise UnusableInput(
            f"Each entry of `{name}` must hold one list with all the features, or a number for "
            "each feature.",
            field=name,
        )
    return b"[%b]" % b",".join(bytes(*instance.values()) for instance in instances)


def _split(split: _Split, expected: Expected, limits: ReadLimits) -> Dataset:
    text = bytes(split.data)
    names = list(map(str, split.columns or ()))
    # Pandas numbers the columns of a frame that was made from a bare array.
    if split.columns == list(range(len(names))) and names != expected.feature_names:
        names = []
    if not text.startswith(b"["):
        raise UnusableInput("`data` must be a list of rows.", field="dataframe_split")
    if names and any(mark in text for mark in (b'"', b"t", b"f")):
        json_values.claim_values(text, limits)
        data = frame_of(names, json_values.decode(_CELLS, text, "data"), "data").read(expected)[0]
    else:
        X, faults, _ = read_samples(text, 0, "data", limits)
        data = with_faults(Dataset(X=X, feature_names=names or None), faults, "data", expected)
    if not split.index:
        return data
    ids = list(map(str, split.index))
    # Pandas numbers the rows of a frame that was given no index.
    counted = split.index == list(range(len(ids)))
    if counted and data.sample_ids:
        return data
    return replace(data, sample_ids=ids, made_up_ids=ids if counted else ())
