"""The rules for IDs and names, and finding a model by its ID or alias.

An alias may not have the form of an ID, so neither can hide the other.
"""

import re
from collections.abc import Collection

import sqlalchemy as sa
from pydantic import TypeAdapter

from plserve.errors import NotFound, Retired
from plserve.schemas.requests import AliasName
from plserve.store.database.schema import aliases, models
from plserve.store.database.transactions import Reader, Row
from plserve_models.errors import UnusableInput, quoted

_MODEL_ID = re.compile("m-[0-9a-f]{20}")
_NAME = re.compile(TypeAdapter(AliasName).json_schema()["pattern"])
_ROUTE_WORDS = ("import",)


def is_model_id(ref: str) -> bool:
    return _MODEL_ID.fullmatch(ref) is not None


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(name: str, field: str, reserved: Collection[str]) -> None:
    if not is_name(name):
        raise UnusableInput(
            f"`{field}` must be 1 to 64 letters, digits, dots, hyphens or underscores, "
            "and start with a letter or digit.",
            field=field,
        )
    if name.lower() in reserved:
        raise UnusableInput(f"{quoted(name)} is reserved. Choose another `{field}`.", field=field)


def check_alias(name: str) -> None:
    check_name(name, "alias", _ROUTE_WORDS)
    if is_model_id(name.lower()):
        raise UnusableInput(
            f"{quoted(name)} has the form of a model ID. Choose another `alias`.", field="alias"
        )


def find(reader: Reader, ref: str) -> Row:
    """The row of the model with this ID or alias, retired or not."""
    target = sa.select(aliases.c.model_id).where(aliases.c.name == ref).scalar_subquery()
    query = sa.select(models).where(models.c.model_id == (ref if is_model_id(ref) else target))
    if is_name(ref) and (rows := reader.rows(query)):
        return rows[0]
    raise unknown_model(ref)


def find_in_service(reader: Reader, ref: str) -> Row:
    row = find(reader, ref)
    if row.retired_at:
        raise Retired(f"Model {row.model_id} was retired at {row.retired_at}. Restore it first.")
    return row


def unknown_model(ref: str) -> NotFound:
    return NotFound(f"No model has the ID or alias {quoted(ref)}. GET /models lists them.")
