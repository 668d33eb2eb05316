"""Read an exported model. Its long arrays are read in blocks, so that other threads can run."""

import re
import secrets
from collections.abc import Mapping
from typing import Any

from plserve.readers.formats.json_matrix import read_flat, read_matrix
from plserve.readers.formats.json_values import read_object
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body

_LONG = 2**16
# A field whose list, or list of rows, starts with a fraction. After a letter, a quote ends a name.
_ARRAY = re.compile(rb'":(?<=\w":)\s*+(\[)\s*+(\[)?\s*+-?\d++\.')
_END_OF_ROWS = re.compile(rb"\]\s*+\]")
_NOT_ARRAYS = ("summary", "labels")
_DEEPEST = 8


def read_export(body: Body, limits: ReadLimits) -> dict[str, Any]:
    """The export's fields, with arrays in place of the model's long lists of numbers."""
    rest, cut = _cut_out_arrays(body)
    export = read_object(rest, limits)
    for name, value in export.items():
        export[name] = _restored(value, cut, limits, as_array=name == "model", depth=0)
    return export


def _cut_out_arrays(body: Body) -> tuple[bytes, dict[str, memoryview]]:
    view, secret = memoryview(body), secrets.token_hex(8)
    pieces: list[bytes | memoryview] = []
    cut: dict[str, memoryview] = {}
    at = kept = 0
    while found := _ARRAY.search(body, at):
        start = found.start(1)
        if found[2]:
            closing = _END_OF_ROWS.search(body, start)
            at = closing.end() if closing else 0
        else:
            at = body.find(b"]", start) + 1
        if not at:
            break
        if at - start > _LONG and body.find(b'"', start, at) < 0:
            cut[placeholder := f"{secret}{len(cut)}"] = view[start:at]
            pieces += view[kept:start], f'"{placeholder}"'.encode()
            kept = at
    return b"".join([*pieces, view[kept:]]), cut


def _restored(
    value: Any, cut: Mapping[str, memoryview], limits: ReadLimits, *, as_array: bool, depth: int
) -> Any:
    def inner(item: Any, name: str = "") -> Any:
        wanted = as_array and name not in _NOT_ARRAYS
        return _restored(item, cut, limits, as_array=wanted, depth=depth + 1)

    if not cut or depth > _DEEPEST:
        return value
    if isinstance(value, dict):
        return {name: inner(item, name) for name, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [inner(item) for item in value]
    if not isinstance(value, str) or value not in cut:
        return value
    text = bytes(cut[value])
    if not as_array:
        return read_object(b'{"list":%b}' % text, limits)["list"]
    if text.find(b"[", 1) < 0:
        return read_flat(text, "model", limits)
    return read_matrix(text, 0, "model", limits)[0]
