"""A request as routes see it, and the usual replies."""

from contextlib import suppress
from typing import Any, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel
from python_multipart.multipart import parse_options_header

from plserve import writers
from plserve.api.state import state_of
from plserve.operations import access
from plserve.operations.context import Context, Service
from plserve.operations.recording import Answer
from plserve.readers.bodies.request import read_fields, read_request
from plserve.readers.payload import Payload
from plserve.runtime.admission import Reservation
from plserve.store import Actor, Loaded, Record, Store
from plserve.writers.json_reply import label_text
from plserve_models.errors import UnusableInput
from plserve_models.options import parse

_Fields = TypeVar("_Fields", bound=BaseModel)


class Call:
    """A request with its caller, its raw body and the `Context` that operations take."""

    def __init__(self, request: Request, service: Service, memory: Reservation) -> None:
        self.request, self.state = request, state_of(request.scope)
        self.caller = access.require(self.state.caller, "predict")
        self.context = Context(service, Actor(self.caller.name, self.state.request_id), memory)
        self.body: bytes | bytearray = b""

    def header(self, name: str) -> str | None:
        value = self.state.headers.get(name.lower().encode())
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
        payload = read_request(self.content_type, self.body, self.context.read_limits())
        payload.fields = self.with_query(payload.fields)
        return payload

    def fields(self, kind: type[_Fields]) -> _Fields:
        """The fields of a call without data, from the query or a JSON body."""
        limits = self.context.read_limits()
        given = read_fields(self.content_type, self.body, limits) if self.body else {}
        return parse(kind, self.with_query(given))

    def with_body(self, query: _Fields) -> _Fields:
        """The query's fields, with any that were sent as a JSON body instead."""
        return self.fields(type(query)) if self.body else query

    def json(self, loaded: Loaded, result: object) -> Response:
        self.log(model_id=loaded.model_id)
        return json_response(result, model_id=loaded.model_id)

    def table_or_json(self, loaded: Loaded, result: Any) -> Response:
        if not self.wants_csv:
            return self.json(loaded, result)
        self.log(model_id=loaded.model_id)
        names = loaded.model.summary.target_names
        return csv_response(writers.to_csv(result, loaded.model_id, names))

    def prediction(self, loaded: Loaded, answer: Answer) -> Response:
        result, model_id = answer.result, loaded.model_id
        self.log(model_id=model_id)
        if self.wants_csv:
            return csv_response(writers.to_csv(result, model_id, recorded=answer.recorded))
        return json_response(result, model_id=model_id, recorded=answer.recorded)

    def created(self, record: Record) -> Response:
        self.log(model_id=record["model_id"])
        response = json_response(record, 201)
        response.headers["Location"] = self.link(f"/models/{record['model_id']}")
        return response

    def link(self, path: str) -> str:
        return (self.context.service.settings.public_url or "") + path

    def log(self, **fields: str) -> None:
        """Add names that the service made, never the caller's data, to the request's log line."""
        self.state.log_fields.update(fields)

    def with_query(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Add the query's fields to those of the body."""
        if self.request.scope["query_string"]:
            for name, value in self.request.query_params.items():
                if label_text(fields.setdefault(name, value)) != value:
                    raise given_twice(name)
        return fields


def json_response(result: object, status: int = 200, /, **extra: object) -> Response:
    return Response(writers.to_json(result, **extra), status, media_type="application/json")


def csv_response(content: bytes) -> Response:
    return Response(content, media_type="text/csv")


def given_twice(name: str) -> UnusableInput:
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
