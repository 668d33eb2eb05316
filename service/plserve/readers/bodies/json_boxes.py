"""Give JSON fields their declared shapes.

R has no scalars. Its jsonlite writes "pls" as ["pls"] or, with `auto_unbox`, a list of one as that
one entry.
"""

from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from plserve.schemas.requests import TableFields, alternatives
from plserve_models.options import ENGINE_OPTIONS, CompareOptions, Options
from plserve_models.preprocessing import STEPS

_Types = tuple[Any, ...]
_REQUESTS: _Types = (*ENGINE_OPTIONS.values(), CompareOptions, TableFields)


def reshaped(fields: dict[str, Any], owners: _Types = _REQUESTS) -> dict[str, Any]:
    """Wrap or unwrap each value as the `owners` declare it. An unknown field is a scalar."""
    declared = _declared(owners)
    return {name: _fitted(value, declared.get(name, (str,))) for name, value in fields.items()}


def _fitted(value: Any, types: _Types) -> Any:
    if value == {} and not any(_is_model(kind) or _container(kind) is dict for kind in types):
        return None  # R's NULL
    if isinstance(value, dict):
        # The one free-form object, a candidate, holds an engine's options.
        return reshaped(value, _REQUESTS if dict in map(_container, types) else types)
    takes_scalar, entries = _shapes(types)
    if not isinstance(value, list):
        return value if takes_scalar or value is None or not _shapes(entries)[0] else [value]
    if len(value) == 1 and takes_scalar and not isinstance(value[0], list | dict):
        return value[0]
    if entries and any(isinstance(entry, list | dict) for entry in value):
        return [_fitted(entry, entries) for entry in value]
    return value


@cache
def _shapes(types: _Types) -> tuple[bool, _Types]:
    """Whether any of the types is a scalar, and the entries' types of those that are lists."""
    lists = [kind for kind in types if _container(kind) is list]
    scalar = any(_container(kind) not in (list, dict) and not _is_model(kind) for kind in types)
    return scalar, tuple(entry for kind in lists for entry in alternatives(get_args(kind)[0]))


@cache
def _declared(owners: _Types) -> dict[str, _Types]:
    declared: dict[str, _Types] = {}
    # A step is annotated as bare `Options`, since the steps are loaded late.
    for owner in STEPS if owners == (Options,) else filter(_is_model, owners):
        for name, field in owner.model_fields.items():
            declared[name] = (*declared.get(name, ()), *alternatives(field.annotation))
    return {name: tuple(dict.fromkeys(types)) for name, types in declared.items()}


def _is_model(kind: Any) -> bool:
    return _container(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _container(kind: Any) -> object:
    return get_origin(kind)
