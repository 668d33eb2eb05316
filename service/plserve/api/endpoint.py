"""An endpoint: declared once, for the router, the guard and OpenAPI alike.

Endpoints are plain ASGI apps, since FastAPI's dependency machinery would take longer than a
prediction. Their handlers are ordinary functions, which run on a thread unless marked quick.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from plserve.api.call import Call, read_query
from plserve.api.receiving import receive_body
from plserve.errors import UnsupportedFormat
from plserve.operations import access
from plserve.operations.context import Context, NotQuick, Service
from plserve.runtime.admission import Reservation
from plserve.schemas.requests import Role
from plserve.store import Actor

Handler: TypeAlias = Callable[[Call], Response]
JSON, CSV = "application/json", "text/csv"
FORM, NPY, BINARY = "multipart/form-data", "application/x-npy", "application/octet-stream"

_QUICK_BODY_BYTES = 2**17
_FIELDS_BODY_BYTES = 2**16


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A route. Its handler's docstring describes it in OpenAPI."""

    method: str
    path: str
    handler: Handler
    tag: str
    role: Role | None
    """The least role that may call it; None if it needs no key."""
    replies: Mapping[int, Mapping[str, Any]]
    """By status and media type, the reply's declaration; None for text or bytes."""
    errors: Sequence[int] = ()
    """Statuses beyond those that any route with such a role and body can give."""
    query: type[BaseModel] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    bodies: Mapping[str, Any] = field(default_factory=dict)
    """By media type, the body's declaration; None for bytes."""
    examples: Mapping[str, Any] = field(default_factory=dict)
    large_body: bool = False
    """Whether the body may hold data, or only a few fields."""
    runs: Literal["thread", "quick", "loop"] = "thread"
    """`quick` tries the event loop first, where a hop to a thread would be most of the work."""
    reads_ahead: bool = False
    """Whether a quick try reads the payload as a step of its own."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service: Service = scope["app"].state.service
        scope["route"] = self
        if self.role:
            access.require(scope["caller"], self.role)
        actor = Actor(scope["caller"].name if self.role else "", scope["noted"]["request_id"])
        text = scope["query_string"]
        query = read_query(text, self._query_fields) if text else {}
        with Reservation(service.memory) as memory:
            body = await self._body(scope, receive, service, memory)
            call = Call(Context(service, actor, memory), scope, query, body)
            if not (response := await self._answer_on_loop(call)):
                response = await self._answer_on_thread(call, receive)
            await response(scope, receive, send)

    @cached_property
    def _query_fields(self) -> Mapping[str, object]:
        return self.query.model_fields if self.query else {}

    async def _body(
        self, scope: Scope, receive: Receive, service: Service, memory: Reservation
    ) -> bytes | bytearray:
        if self.method == "GET":
            return b""
        headers = scope["header_values"]
        if headers.get(b"content-encoding", b"").lower() not in (b"", b"identity"):
            raise UnsupportedFormat(
                "Content-Encoding is not supported. Upload a gzipped table as the field `file`."
            )
        most = service.settings.max_body_bytes if self.large_body else _FIELDS_BODY_BYTES
        return await receive_body(headers, receive, most, memory)

    async def _answer_on_loop(self, call: Call) -> Response | None:
        """Each pause lets other requests take the same step while its code is still in cache."""
        if self.runs == "loop":
            return self.handler(call)
        if self.runs == "thread" or len(call.body) > _QUICK_BODY_BYTES:
            return None
        # A small upload can unpack to much.
        if call.content_type.lower().startswith("multipart/"):
            return None
        if self.reads_ahead:
            call.read_ahead = call.payload()
            await asyncio.sleep(0)
        call.context.quick = True
        try:
            response = self.handler(call)
        except NotQuick:
            call.context.quick = False
            return None
        await asyncio.sleep(0)
        return response

    async def _answer_on_thread(self, call: Call, receive: Receive) -> Response:
        """The work is told to stop once its client has gone, or the server gives up on it."""
        departure = asyncio.create_task(_departure(receive))
        departure.add_done_callback(lambda _: call.context.abandon())
        try:
            return await call.context.service.on_thread(self.handler, call)
        finally:
            departure.cancel()


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class Routes(list[Endpoint]):
    """The endpoints of one topic, and what they declare unless they say otherwise."""

    def __init__(self, tag: str, **shared: Any) -> None:
        self._shared = {"tag": tag, **shared}

    def add(self, method: str, path: str, **declared: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(
                Endpoint(method=method, path=path, handler=handler, **self._shared | declared)
            )
            return handler

        return register


class Shortcut:
    """Hands a request straight to a quick endpoint, past the router and its wrappers."""

    def __init__(self, app: ASGIApp, endpoints: Sequence[Endpoint]) -> None:
        self._app = app
        self._quick = [(compile_path(e.path)[0], e) for e in endpoints if e.runs == "quick"]

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        for pattern, endpoint in self._quick:
            if endpoint.method == scope.get("method") and (found := pattern.match(scope["path"])):
                scope["path_params"] = found.groupdict()
                return endpoint(scope, receive, send)
        return self._app(scope, receive, send)
