"""A request as routes see it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel
from python_multipart.multipart import parse_options_header
from starlette.responses import Response
from starlette.types import Scope

from plserve import writers
from plserve.operations.context import Context
from plserve.readers.bodies.request import read_fields, read_request
from plserve.readers.payload import Payload
from plserve.store import Loaded, Record, Store
from plserve_models.errors import UnusableInput, quoted
from plserve_models.options import parse

_Fields = TypeVar("_Fields", bound=BaseModel)


@dataclass(slots=True)
class Call:
    """One request, with its body received."""

    context: Context
    scope: Scope
    query: Mapping[str, str]
    body: bytes | bytearray
    read_ahead: Payload | None = None

    def path(self, name: str) -> str:
        value: str = self.scope["path_params"][name]
        return value

    def header(self, name: str) -> str | None:
        """A header by its lower-case name."""
        value: bytes | None = self.scope["header_values"].get(name.encode())
        return None if value is None else value.decode("latin-1")

    @property
    def store(self) -> Store:
        return self.context.store

    @property
    def content_type(self) -> str:
        return self.header("content-type") or ""

    @property
    def wants_csv(self) -> bool:
        """Whether the caller's Accept header ranks CSV above JSON."""
        accept = (self.header("accept") or "").lower()
        return "text/csv" in accept and _prefers_csv(accept)

    def payload(self) -> Payload:
        """The body's data and fields, with the query's fields among the latter."""
        if self.read_ahead:
            return self.read_ahead
        payload = read_request(self.content_type, self.body, self.context.read_limits())
        payload.fields = self._with_query(payload.fields)
        return payload

    def fields(self, kind: type[_Fields]) -> _Fields:
        """The fields of a call without data, from the query or a JSON body."""
        limits = self.context.read_limits()
        given = read_fields(self.content_type, self.body, limits) if self.body else {}
        return parse(kind, self._with_query(given))

    def json(self, loaded: Loaded, result: object) -> Response:
        self.note(model_id=loaded.model_id)
        return json_response(result, model_id=loaded.model_id)

    def table_or_json(self, loaded: Loaded, result: Any) -> Response:
        if not self.wants_csv:
            return self.json(loaded, result)
        self.note(model_id=loaded.model_id)
        names = loaded.model.summary.target_names
        return csv_response(writers.to_csv(result, loaded.model_id, names))

    def created(self, record: Record) -> Response:
        self.note(model_id=record["model_id"])
        response = json_response(record, 201)
        response.headers["Location"] = self.link(f"/models/{record['model_id']}")
        return response

    def link(self, path: str) -> str:
        return (self.context.service.settings.public_url or "") + path

    def note(self, **fields: str) -> None:
        """Add names that the service made, never the caller's data, to the request's log line."""
        self.scope["noted"].update(fields)

    def _with_query(self, fields: dict[str, Any]) -> dict[str, Any]:
        for name, value in self.query.items():
            if fields.setdefault(name, value) != value:
                raise _given_twice(name)
        return fields


def json_response(result: object, status: int = 200, /, **extra: object) -> Response:
    return Response(writers.to_json(result, **extra), status, media_type="application/json")


def csv_response(content: bytes) -> Response:
    return Response(content, media_type="text/csv")


def read_query(text: bytes, known: Mapping[str, object]) -> dict[str, str]:
    """The query's fields. One that the route does not know is refused, never ignored."""
    fields: dict[str, str] = {}
    for name, value in parse_qsl(text.decode("latin-1"), keep_blank_values=True):
        if name not in known:
            raise UnusableInput(
                f"{quoted(name)} is not a query parameter of this route. Remove it, correct its "
                "spelling, or send it in the body.",
                code="unknown_option",
                field=name[:60],
            )
        if fields.setdefault(name, value) != value:
            raise _given_twice(name)
    return fields


def _given_twice(name: str) -> UnusableInput:
    return UnusableInput(f"`{name}` has two different values.", code="invalid_option", field=name)


def _prefers_csv(accept: str) -> bool:
    """Of two types with the same quality, the first named is preferred."""
    best, chosen = 0.0, b""
    for kind, parameters in map(parse_options_header, accept.split(",")):
        with suppress(ValueError):
            quality = float(parameters.get(b"q", 1))
            if quality > best and kind in (b"text/csv", b"application/json"):
                best, chosen = quality, kind
    return chosen == b"text/csv"
