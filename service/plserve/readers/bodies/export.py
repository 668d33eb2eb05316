"""Read an exported model. Its long arrays are read in blocks, so that other threads can run."""

import re
from collections.abc import Mapping
from typing import Any

from plserve.readers.formats.json_matrix import read_flat, read_matrix
from plserve.readers.formats.json_splicing import cut_out
from plserve.readers.formats.json_values import read_object
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body

_LONG = 2**16
# The end of a field's name, where a list or a list of rows follows that starts with a decimal.
_BEFORE_NUMBERS = re.compile(rb'":(?<=\w":)\s*+(?=\[\s*+\[?\s*+-?\d++\.)')
_ROWS = re.compile(rb"\[\s*+\[")
_END = re.compile(rb"\]")
_END_OF_ROWS = re.compile(rb"\]\s*+\]")
_NOT_ARRAYS = ("summary", "labels")
_DEEPEST = 8


def read_export(body: Body, limits: ReadLimits) -> dict[str, Any]:
    """The export's fields, with arrays in place of the model's long lists of numbers."""

    def long_list(start: int) -> tuple[memoryview | None, int]:
        closing = (_END_OF_ROWS if _ROWS.match(body, start) else _END).search(body, start)
        end = closing.end() if closing else len(body)
        wanted = closing and end - start > _LONG and body.find(b'"', start, end) < 0
        return memoryview(body)[start:end] if wanted else None, end

    rest, cut = cut_out(body, _BEFORE_NUMBERS, long_list)
    return {
        name: _restored(value, cut, limits, as_array=name == "model", depth=0)
        for name, value in read_object(rest, limits).items()
    }


def _restored(
    value: Any, cut: Mapping[str, memoryview], limits: ReadLimits, *, as_array: bool, depth: int
) -> Any:
    """`value` with each placeholder replaced by its list, or by its array if `as_array`."""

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
