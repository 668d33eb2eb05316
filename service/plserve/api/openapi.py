"""The OpenAPI document, derived from the endpoints and the declarations that they name."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from http.client import responses
from importlib.metadata import metadata
from types import GenericAlias
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from plserve.api import problems
from plserve.api.endpoint import JSON, Endpoint
from plserve.api.examples import PATH_PARAMETERS
from plserve.schemas.replies import InferenceError, Problem

Schema = dict[str, Any]
_TEXT: Schema = {"type": "string"}
_BYTES: Schema = {"type": "string", "format": "binary"}


def document(endpoints: Sequence[Endpoint], public_url: str | None) -> Schema:
    kinds = [Problem, InferenceError, *(kind for each in endpoints for kind in _kinds(each))]
    schemas, components = _schemas(list(dict.fromkeys(kinds)))
    paths: dict[str, Schema] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    about = metadata("plserve")
    return {
        "openapi": "3.1.0",
        "info": {"title": "plserve", "version": about["Version"], "description": about["Summary"]},
        "servers": [{"url": public_url or "/"}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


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


def _kinds(endpoint: Endpoint) -> Iterator[Any]:
    for by_media_type in (endpoint.bodies, *endpoint.replies.values()):
        yield from filter(None, by_media_type.values())


def _schemas(kinds: list[Any]) -> tuple[dict[Any, Schema], Schema]:
    """Each kind's schema, and the named schemas that they refer to."""
    together: Any = GenericAlias(tuple, tuple(kinds))
    whole = TypeAdapter(together).json_schema(
        ref_template="#/components/schemas/{model}", schema_generator=_Generator
    )
    return dict(zip(kinds, whole["prefixItems"], strict=True)), whole["$defs"]


def _operation(endpoint: Endpoint, schemas: Mapping[Any, Schema]) -> Schema:
    summary, _, description = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
    role = f"Needs the role `{endpoint.role}`." if endpoint.role else "Needs no key."
    error_form = (
        {JSON: InferenceError}
        if problems.is_inference_path(endpoint.path)
        else {problems.MEDIA_TYPE: Problem}
    )
    replies = {**endpoint.replies, **dict.fromkeys(_error_statuses(endpoint), error_form)}
    operation = {
        "operationId": re.sub(r"\W+", "_", f"{endpoint.method.lower()}{endpoint.path}").strip("_"),
        "tags": [endpoint.tag],
        "summary": summary,
        "description": f"{description}\n\n{role}".strip(),
        "security": [{"key": []}, {}] if endpoint.role else [],
        "parameters": list(_parameters(endpoint)),
        "responses": {
            str(status): {"description": responses[status]}
            | ({"content": _content(forms, schemas)} if forms else {})
            for status, forms in replies.items()
        },
    }
    if endpoint.bodies:
        content = _content(endpoint.bodies, schemas)
        if endpoint.examples:
            content[JSON]["examples"] = {
                name: {"value": value} for name, value in endpoint.examples.items()
            }
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _content(forms: Mapping[str, Any], schemas: Mapping[Any, Schema]) -> Schema:
    return {
        media_type: {
            "schema": schemas[kind] if kind else _TEXT if media_type.startswith("text/") else _BYTES
        }
        for media_type, kind in forms.items()
    }


def _error_statuses(endpoint: Endpoint) -> list[int]:
    statuses = {403, 422, *endpoint.errors}
    if endpoint.role:
        statuses |= {401, 500, 503}
    if endpoint.method != "GET":
        statuses |= {400, 413, 415}
    if "{" in endpoint.path:
        statuses.add(404)
    return sorted(statuses)


def _parameters(endpoint: Endpoint) -> Iterator[Schema]:
    for name in re.findall(r"{(\w+)}", endpoint.path):
        yield {"name": name, "in": "path", "required": True, "schema": _TEXT} | PATH_PARAMETERS[
            name
        ]
    if endpoint.query:
        query = endpoint.query.model_json_schema(schema_generator=_Generator)
        for name, schema in query["properties"].items():
            yield {
                "name": name,
                "in": "query",
                "required": name in query.get("required", ()),
                "description": schema.pop("description"),
                "schema": _without_null(schema),
            }
    for name, description in endpoint.headers.items():
        yield {"name": name, "in": "header", "description": description, "schema": _TEXT}


def _without_null(schema: Schema) -> Schema:
    """A query has no null: the parameter is left out instead."""
    return schema["anyOf"][0] if schema.get("default", ...) is None else schema
