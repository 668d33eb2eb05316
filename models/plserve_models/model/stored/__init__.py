"""A model's plain form: the arrays and built-in values that files and exports hold.

`tests/data/layout.txt` lists every stored field. A change to that list needs an upgrade.
"""

from dataclasses import fields, is_dataclass, replace
from functools import cache
from types import GenericAlias
from typing import Any, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from plserve_models.engines import ENGINES
from plserve_models.errors import UnusableInput, quoted
from plserve_models.model.model import Model
from plserve_models.model.stored.checks import check_parts_agree, check_sizes
from plserve_models.model.stored.upgrades import FORMAT, upgraded
from plserve_models.options import train_options

_STORED_NAMES = {"uncertainty": "calibration"}
"""The parts of a `Model` that files and exports know by another name."""


def to_plain(model: Model) -> dict[str, Any]:
    """The model as dicts, lists, built-in values and numeric arrays. It holds no classes, so no
    refactoring or library upgrade can orphan it."""
    return {"format": FORMAT, **_renamed(_plain(model), _STORED_NAMES)}


def _renamed(parts: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): part for name, part in parts.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | tuple):
        return list(value) if value and type(value[0]) is str else [_plain(item) for item in value]
    return value


def from_plain(plain: Any) -> Model:
    """Rebuild a model from the plain form of any release, and check all of it."""
    if not isinstance(plain, dict) or type(plain.get("format")) is not int:
        raise _invalid("it has no `format` number")
    if not 1 <= plain["format"] <= FORMAT:
        raise _invalid(
            f"it has format {quoted(plain['format'])}, and this version reads 1 to {FORMAT}"
        )
    try:
        plain = upgraded(plain)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, UnusableInput):
        raise _invalid(f"its parts are not those of format {plain['format']}") from None
    summary = plain.get("summary")
    engine = summary.get("engine") if isinstance(summary, dict) else None
    if not isinstance(engine, str) or engine not in ENGINES:
        raise _invalid("`summary.engine` names no engine")
    lengths: dict[str, int] = {"ends": 2}
    body = {name: value for name, value in plain.items() if name != "format"}
    body = _renamed(body, {stored: name for name, stored in _STORED_NAMES.items()})
    try:
        (model,) = _reader(engine).validate_python([body], context=lengths)
        check_parts_agree(model, lengths)
        check_sizes(model)
        options = model.summary.options | train_options(model.summary.options).model_dump()
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = quoted(".".join(map(str, fault["loc"][1:])), 100)
        raise _invalid(f"at {place}: {fault['msg'].removeprefix('Value error, ')[:200]}") from None
    except (ValueError, UnusableInput) as error:
        raise _invalid(str(error).removesuffix(".")) from None
    return replace(model, summary=replace(model.summary, options=options))


@cache
def _reader(engine: str) -> TypeAdapter[list[Model]]:
    # Dataclasses take their configuration from the type around them.
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    kind: Any = GenericAlias(list, cast(Any, Model)[ENGINES[engine].fit_type])
    return TypeAdapter(kind, config=config)


def _invalid(cause: str) -> UnusableInput:
    return UnusableInput(
        f"This is not a usable plserve model: {cause}. Send an export as it was written.",
        code="invalid_model",
    )
