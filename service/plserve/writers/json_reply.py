"""Write results as JSON, straight from their arrays."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_type_hints

import numpy as np
import orjson
from pydantic import BaseModel

from plserve_models.numerics.arrays import Axes, Floats
from plserve_models.results import Prediction

_PIECE = 2**14


def to_json(result: object, /, **extra: object) -> bytes:
    """Write a result, a mapping or a list; `extra` fields, such as `model_id`, come first.

    NaN becomes null, and so does the whole row of a sample that has no result.
    """
    content = _prepared(result)
    if extra:
        content = extra | (content if isinstance(content, dict) else vars(content))
    if isinstance(result, Prediction) and len(result.status) == 1:
        return _dumps(content)  # a small prediction skips the search for large parts
    return b"".join(_pieces(content))


def to_builtin(result: object, /, **extra: object) -> Any:
    """What `to_json` writes, as lists and dictionaries."""
    return orjson.loads(to_json(result, **extra))


def label_text(label: object) -> str:
    """A label where only text will do, spelled as in JSON."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def _dumps(content: object) -> bytes:
    return orjson.dumps(content, default=_convert, option=orjson.OPT_SERIALIZE_NUMPY)


def _pieces(content: Any) -> Iterator[bytes]:
    """The JSON in small pieces, since no other thread runs while orjson writes one."""
    if is_dataclass(content):
        content = {field.name: getattr(content, field.name) for field in fields(content)}
    if isinstance(content, dict) and content:
        for index, (name, value) in enumerate(content.items()):
            yield (b",%b:" if index else b"{%b:") % _dumps(name)
            yield from _pieces(value)
        yield b"}"
    elif (count := _entries(content)) > _PIECE:
        step = max(1, len(content) * _PIECE // count)
        for start in range(0, len(content), step):
            yield b"," if start else b"["
            yield _dumps(content[start : start + step])[1:-1]
        yield b"]"
    else:
        yield _dumps(content)


def _entries(content: object) -> int:
    if isinstance(content, np.ndarray):
        return content.size
    return len(content) if isinstance(content, list) else 0


def _prepared(result: object) -> object:
    kind: type = type(result)
    matrices = _row_per_sample(kind)
    if not matrices or (isinstance(result, Prediction) and "rejected" not in result.status):
        return result
    return {
        name: with_null_rows(value) if name in matrices and value is not None else _prepared(value)
        for name, value in vars(result).items()
    }


@cache
def _row_per_sample(kind: type) -> list[str]:
    """The fields of a result that are matrices with a row for each sample."""
    hints = get_type_hints(kind, include_extras=True) if is_dataclass(kind) else {}
    return [
        name
        for name, hint in hints.items()
        for axes in getattr(hint, "__metadata__", ())
        if isinstance(axes, Axes) and axes.names.startswith("n ")
    ]


def with_null_rows(matrix: Floats) -> object:
    """The matrix, with None in place of each row that is all NaN."""
    absent = np.flatnonzero(np.isnan(matrix).all(axis=1))
    if not absent.size or not matrix.size:
        return matrix
    rows = matrix.tolist()
    for row in absent.tolist():
        rows[row] = None
    return rows


def _convert(value: object) -> object:
    """Convert a value that orjson cannot write by itself."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.flags.c_contiguous else np.ascontiguousarray(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} has no JSON form")
