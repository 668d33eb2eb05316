"""Turn a JSON reply into the dataclass that declares it, with NumPy arrays for its numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import httpx
import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from plserve.client.connection import parsed
from plserve.schemas import replies
from plserve_models.numerics.arrays import Axes

_Reply = TypeVar("_Reply")
Json: TypeAlias = Mapping[str, Any]
# Takes a value and the object that holds it.
_Converter: TypeAlias = Callable[[Any, Json], Any]
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_LONG_REPLY_BYTES = 2**19
_MATRIX = re.compile(rb"\[\[[-\d]")


def decode(kind: type[_Reply], content: Json) -> _Reply:
    reply: _Reply = _instance(kind, content)
    vars(reply)["_sent"] = content
    return reply


def decode_matrices(kind: type[_Reply], response: httpx.Response) -> _Reply:
    """As `decode`, for a reply with many rows of numbers. Each matrix is parsed as one flat list.

    A Python list for every row would spend most of the time in the garbage collector.
    """
    if len(response.content) < _LONG_REPLY_BYTES:
        return decode(kind, parsed(response))
    fields = {name: _field(bytes(raw)) for name, raw in parsed(response, _FIELDS.decode).items()}
    reply: _Reply = _instance(kind, fields)
    vars(reply)["_sent"] = response.content
    return reply


def as_json(reply: object) -> dict[str, Any]:
    """A reply of the client as the service sent it, in built-in values."""
    sent = vars(reply)["_sent"]
    return dict(orjson.loads(sent) if isinstance(sent, bytes) else sent)


def to_csv(
    reply: replies.ModelPrediction
    | replies.ModelComponents
    | replies.ModelSamples
    | replies.ModelFeatures,
    target_names: Sequence[str] | None = None,
) -> bytes:
    """A reply as the table that `Accept: text/csv` gives, without a second call.

    `target_names` heads the columns of several responses where the reply does not name them.
    """
    from plserve import writers

    return writers.to_csv(reply, reply.model_id, target_names, getattr(reply, "recorded", False))


def _field(text: bytes) -> Any:
    if not _MATRIX.match(text) or b"null" in text:
        return orjson.loads(text)
    numbers = orjson.loads(b"[%b]" % text.translate(None, b"[]"))
    return np.array(numbers, dtype=np.float64).reshape(text.count(b"[") - 1, -1)


def _instance(kind: type, content: Json) -> Any:
    fields = {}
    for name, convert in _converters(kind):
        value = content.get(name)
        fields[name] = convert(value, content) if convert and value is not None else value
    return kind(**fields)


@cache
def _converters(kind: type) -> list[tuple[str, _Converter | None]]:
    hints = get_type_hints(kind, include_extras=True)
    return [(name, _converter(hint)) for name, hint in hints.items()]


def _converter(hint: Any) -> _Converter | None:
    """The function that turns a JSON value into this type, or None if it needs no change."""
    origin, inner = get_origin(hint), [arg for arg in get_args(hint) if arg is not NoneType]
    if origin is Annotated and isinstance(axes := inner[-1], Axes):
        return lambda value, parent: _array(value, axes, parent)
    if origin in (Union, UnionType) and len(inner) == 1:
        return _converter(inner[0])
    if origin is list and is_dataclass(inner[0]):
        return lambda items, _: [_instance(inner[0], item) for item in items]
    if isinstance(hint, type) and is_dataclass(hint):
        return lambda value, _: _instance(hint, value)
    return None


def _array(value: Any, axes: Axes, parent: Json) -> NDArray[Any]:
    """JSON lists as an array. Null becomes NaN, and a rejected sample's null a row of NaN."""
    is_rows = " " in axes.names and isinstance(value, list)
    if is_rows and None in value:
        width = next((len(row) for row in value if row is not None), _width(axes, parent))
        value = [[None] * width if row is None else row for row in value]
    array = np.asarray(value, dtype=np.intp if axes.whole else np.float64)
    return array.reshape(0, _width(axes, parent)) if is_rows and not value else array


def _width(axes: Axes, parent: Json) -> int:
    """The number of columns of a matrix with only null rows; 0 if unknown, as for `scores`."""
    n_classes = len(parent.get("classes") or ())
    n_responses = n_classes or len(parent.get("target_names") or ())
    widths = {"K": n_classes, "m": 1 if n_classes == 2 else n_responses}
    return widths.get(axes.names.split()[1], 0)
