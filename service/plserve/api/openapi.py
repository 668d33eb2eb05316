"""Describe raw bodies and replies, and complete the document that FastAPI generates.

Matrices bypass pydantic, so FastAPI cannot see their types. Routes name them with `takes` and
`gives`. Their schemas are built only when the document is asked for, which keeps start-up short.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from http.client import responses
from types import GenericAlias
from typing import Any, get_args

from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema
from starlette.routing import BaseRoute

from plserve.api import problems
from plserve.api.dependencies import role_of
from plserve.schemas.replies import InferenceError, Problem

Schema = dict[str, Any]
JSON, CSV = "application/json", "text/csv"
FORM, NPY, BINARY = "multipart/form-data", "application/x-npy", "application/octet-stream"

_REFERENCE = "#/components/schemas/{model}"
_named: list[Any] = []
"""The classes that routes refer to."""


def takes(bodies: Mapping[str, Any], examples: Mapping[str, Any] | None = None) -> Schema:
    """For `openapi_extra=`: the class of the body by media type, None for text or bytes."""
    content = _content(bodies)
    if examples:
        content[JSON]["examples"] = {name: {"value": body} for name, body in examples.items()}
    return {"requestBody": {"required": True, "content": content}}


def gives(
    kind: Any, *others: str, status: int = 200, errors: Sequence[int] = ()
) -> dict[int | str, Schema]:
    """For `responses=`: the JSON reply's class, other media types, and the less usual errors."""
    content = _content({JSON: kind} | dict.fromkeys(others))
    return {status: {"content": content}, **{error: {} for error in errors}}


def page_of(item: Any) -> type[BaseModel]:
    return create_model(
        f"{item.__name__}Page",
        __doc__="Part of a listing.",
        __config__=ConfigDict(defer_build=True),
        items=(list[item], Field(description="Newest first; aliases by name.")),
        next=(str | None, Field(description="The `cursor` of the next page; null on the last.")),
    )


def operation_id(route: APIRoute) -> str:
    method = min(route.methods or [""]).lower()
    return re.sub(r"\W+", "_", method + route.path_format).strip("_")


def complete(document: Schema, routes: Sequence[BaseRoute]) -> None:
    """Add each operation's role and errors, and the schemas of the named classes."""
    for route in iter_route_contexts(routes):
        for method, operation in document["paths"].get(route.path_format, {}).items():
            if method.upper() in (route.methods or ()):
                _complete_operation(operation, method, route)
    together: Any = GenericAlias(tuple, tuple(dict.fromkeys(_named)))
    whole = TypeAdapter(together).json_schema(ref_template=_REFERENCE, schema_generator=_Generator)
    schemas = document["components"].setdefault("schemas", {})
    schemas |= whole["$defs"]
    for replaced_by_problem in ("HTTPValidationError", "ValidationError"):
        schemas.pop(replaced_by_problem, None)


def _complete_operation(operation: Schema, method: str, route: RouteContext) -> None:
    role, path = role_of(route), route.path or ""
    first_line, _, description = operation.get("description", "").partition("\n\n")
    needs = f"Needs the role `{role}`." if role else "Needs no key."
    operation["summary"] = route.summary or first_line or operation["summary"]
    description = route.description if route.summary else description
    operation["description"] = f"{description}\n\n{needs}".strip()
    operation["security"] = [{"key": []}, {}] if role else []
    for parameter in operation.get("parameters", ()):
        # A query has no null: the parameter is left out instead.
        if parameter["schema"].get("anyOf", [])[1:] == [{"type": "null"}]:
            parameter["schema"] = parameter["schema"]["anyOf"][0]

    errors = {403, 422, *(int(each) for each in operation["responses"] if each.isdigit())}
    errors.update([401, 500, 503] if role else [], [400, 413, 415] if method != "get" else [])
    errors.update([404] if "{" in path else [])
    inference = problems.is_inference_path(path)
    content = _content({JSON: InferenceError} if inference else {problems.MEDIA_TYPE: Problem})
    for status in sorted(each for each in errors if each >= 400):
        operation["responses"][str(status)] = {"description": responses[status], "content": content}


def _content(kinds: Mapping[str, Any]) -> Schema:
    return {media: {"schema": _schema(kind, media)} for media, kind in kinds.items()}


def _schema(kind: Any, media_type: str) -> Schema:
    if kind is None:
        return {"type": "string"} | ({} if media_type.startswith("text/") else {"format": "binary"})
    if members := get_args(kind):
        return {"anyOf": [_schema(member, media_type) for member in members]}
    _named.append(kind)
    return {"$ref": _REFERENCE.format(model=kind.__name__)}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def dataclass_schema(self, schema: Any) -> Schema:
        """pydantic reads only a class's own attribute docstrings, and not those of its bases."""
        result = super().dataclass_schema(schema)
        kinds: list[Any] = list(filter(is_dataclass, schema["cls"].__mro__))
        for kind in reversed(kinds):
            for name, description in _own_descriptions(kind).items():
                result["properties"][name]["description"] = description
        return result


@cache
def _own_descriptions(kind: Any) -> dict[str, str]:
    adapter = TypeAdapter(tuple[kind], config=ConfigDict(use_attribute_docstrings=True))
    fields = adapter.json_schema()["$defs"][kind.__name__]["properties"]
    return {name: field["description"] for name, field in fields.items() if "description" in field}
