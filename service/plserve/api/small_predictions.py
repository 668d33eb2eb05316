"""Answer small predictions on the event loop.

FastAPI's routing and the hop to a thread would take longer than such a prediction. Whatever is
declined here goes on to its ordinary route, which gives the same reply.
"""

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
from plserve.operations.recording import Answer, record_on_loop
from plserve.runtime.admission import Reservation
from plserve.runtime.lockstep import Lockstep, Stages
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


def answer_or_decline(call: Call) -> Stages[Response | None]:
    """The reply, or None if it needs the disk or much work. Declining has no side effect."""
    context, arrived, infer = call.context, call.state.arrived, None
    if ref := call.request.path_params.get("ref"):
        if not (loaded := call.store.models.cached(ref, arrived)):
            return None
        adapters.check_version(call, loaded)
        infer = adapters.read_infer_request(call)
        yield None
        data, asked = infer.data, _BY_DEFAULT
    else:
        payload = call.payload()
        yield None
        asked = fields = prediction.prediction_fields(payload)
        loaded = call.store.models.cached(ref := fields.model_id, arrived)
        if not loaded or payload.data is None or fields.average:
            return None
        data = payload.data
    if not prediction.is_small(loaded, data):
        return None
    yield None
    result = prediction.predict_data(context, loaded, data)
    recording = record_on_loop(context, ref, loaded, data, result, asked)
    yield recording
    answer = recording.result() if recording else Answer(result, recorded=False)
    if infer:
        return adapters.infer_response(call, loaded, infer, answer)
    return call.prediction(loaded, answer)


class SmallPredictions:
    """The innermost middleware. It checks no role, since every key may predict."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service, self._lockstep = app, service, Lockstep()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (_has_small_body(scope) and _match_route(scope)):
            await self._app(scope, receive, send)
            return
        with Reservation(self._service.memory) as memory:
            call = Call(Request(scope), self._service, memory)
            try:
                most = self._service.settings.max_body_bytes
                call.body = await receive_body(call.state.headers, receive, most, memory)
                response = await self._lockstep.run(answer_or_decline(call))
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
