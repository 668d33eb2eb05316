"""What several operations take from a request, and what they refuse in it."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from plserve.readers.payload import Expected, Payload
from plserve.schemas.data_fields import Columns
from plserve.schemas.requests import Naming
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput
from plserve_models.options import parse


def required_data(
    payload: Payload, expected: Expected | None = None
) -> tuple[Dataset, Columns | None]:
    data, columns = payload.read(expected)
    if data is None:
        raise UnusableInput(
            "There are no data. Send a matrix as `X`, or a table as the form field `file`.",
            code="missing_field",
            field="X",
        )
    return payload.like.described(data) if payload.like else data, columns


def split_naming(fields: Mapping[str, Any]) -> tuple[Naming, dict[str, Any]]:
    """A new model's alias and description, and the other fields."""
    others = dict(fields)
    names = {name: others.pop(name) for name in Naming.model_fields if name in fields}
    return parse(Naming, names), others


def refuse_unused(payload: Payload, data_fields: Iterable[str] = ()) -> None:
    """Refuse a test set and the named data fields, which this operation would ignore."""
    if payload.test is not None:
        _refuse("test")
    for name in data_fields:
        value = getattr(payload.data, name, None)
        if value is not None and len(value):
            _refuse(name)


def _refuse(name: str) -> NoReturn:
    raise UnusableInput(
        f"`{name}` is not a field of this call. Remove it.", code="unknown_option", field=name
    )
