"""Answer small predictions on the event loop.

FastAPI's routing and the hop to a thread would take longer than such a prediction. Whatever is
declined here goes on to its ordinary route, which gives the same reply.
"""

import asyncio
import re

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plserve.api import problems
from plserve.api.call import Call
from plserve.api.receiving import receive_body
from plserve.api.routes import adapters, predicting
from plserve.api.state import state_of
from plserve.operations import prediction
from plserve.operations.context import Service
from plserve.operations.recording import record_on_loop
from plserve.runtime.admission import Reservation
from plserve.schemas.history import Recording
from plserve_models.errors import PlserveError

_MOST_BODY_BYTES = 2**17
_MODEL_QUERY = re.compile(rb"model_id=[^&]*")
_BY_DEFAULT = Recording()
_ROUTES = [
    route
    for route in (*predicting.router.routes, *adapters.router.routes)
    if isinstance(route, APIRoute) and route.endpoint in (predicting.predict, adapters.infer)
]


async def answer_or_decline(call: Call) -> Response | None:
    """The reply, or None if it needs the disk or much work. Declining has no side effect."""
    context, arrived, infer = call.context, call.state.arrived, None
    # The pauses let concurrent requests do each stage in a row, from the processor's cache, and
    # with one look at the store. With eight clients that saves a fifth of the time.
    await asyncio.sleep(0)
    if ref := call.request.path_params.get("ref"):
        if not (loaded := call.store.models.cached(ref, arrived)):
            return None
        adapters.check_version(call, loaded)
        infer = adapters.read_infer_request(call)
        data, asked = infer.data, _BY_DEFAULT
    else:
        payload = call.payload()
        asked = fields = prediction.prediction_fields(payload)
        loaded = call.store.models.cached(ref := fields.model_id, arrived)
        if not loaded or payload.data is None or fields.average:
            return None
        data = payload.data
    if not prediction.is_small(loaded, data):
        return None
    await asyncio.sleep(0)
    result = prediction.predict_data(context, loaded, data)
    answer = await record_on_loop(context, ref, loaded, data, result, asked)
    await asyncio.sleep(0)
    if infer:
        response = adapters.infer_response(call, loaded, infer, answer)
    else:
        response = call.prediction(loaded, answer)
    await asyncio.sleep(0)
    return response


class SmallPredictions:
    """The innermost middleware. It checks no role, since every key may predict."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (_has_small_body(scope) and _match_route(scope)):
            await self._app(scope, receive, send)
            return
        with Reservation(self._service.memory) as memory:
            call = Call(Request(scope), self._service, memory)
            try:
                most = self._service.settings.max_body_bytes
                call.body = await receive_body(call.state.headers, receive, most, memory)
                response = await answer_or_decline(call)
            except PlserveError as error:
                response = await problems.handle(call.request, error)
        if response:
            await response(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": call.body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send)


def _has_small_body(scope: Scope) -> bool:
    """An upload never counts as small, since a small file can unpack to a large table."""
    headers = state_of(scope).headers
    is_upload = b"multipart/" in headers.get(b"content-type", b"").lower()
    return 0 < int(headers.get(b"content-length", 0)) <= _MOST_BODY_BYTES and not is_upload


def _match_route(scope: Scope) -> bool:
    """Do the router's work for a prediction whose query needs no check."""
    query = scope["query_string"]
    if query and not (scope["path"] == "/predict" and _MODEL_QUERY.fullmatch(query)):
        return False
    for route in _ROUTES:
        if found := route.path_regex.match(scope["path"]):
            scope["route"], scope["path_params"] = route, found.groupdict()
            return True
    return False
