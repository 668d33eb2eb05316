"""Turn a JSON reply into the dataclass that declares it, with NumPy arrays for its numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from plserve.schemas import replies
from plserve_models.numerics.arrays import Axes

_Reply = TypeVar("_Reply")
Json: TypeAlias = Mapping[str, Any]
# Takes a value and the object that holds it.
_Converter: TypeAlias = Callable[[Any, Json], Any]


def decode(kind: type[_Reply], content: Json) -> _Reply:
    reply: _Reply = _instance(kind, content)
    vars(reply)["_json"] = content
    return reply


class Row(SimpleNamespace):
    """An alias, a job, an audit entry or a verification.

    It has the attributes of the store's class, which only a type checker needs to import.
    """


def row(content: Json) -> Any:
    return Row(**content)


def as_json(reply: object) -> dict[str, Any]:
    """A reply of the client as the service sent it, in built-in values."""
    return dict(vars(reply) if isinstance(reply, Row) else vars(reply)["_json"])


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


def _array(value: list[Any], axes: Axes, parent: Json) -> NDArray[Any]:
    """JSON lists as an array. Null becomes NaN, and a rejected sample's null a row of NaN."""
    if " " in axes.names and None in value:
        width = next((len(row) for row in value if row is not None), _width(axes, parent))
        value = [[None] * width if row is None else row for row in value]
    array = np.array(value, dtype=np.intp if axes.whole else np.float64)
    return array.reshape(0, _width(axes, parent)) if " " in axes.names and not value else array


def _width(axes: Axes, parent: Json) -> int:
    """The number of columns of a matrix with only null rows; 0 if unknown, as for `scores`."""
    n_classes = len(parent.get("classes") or ())
    n_responses = n_classes or len(parent.get("target_names") or ())
    widths = {"K": n_classes, "m": 1 if n_classes == 2 else n_responses}
    return widths.get(axes.names.split()[1], 0)
