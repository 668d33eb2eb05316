"""The outermost middleware: each request gets an ID, an answer, a log line and its metrics."""

import asyncio
import logging
import re
from random import getrandbits
from time import perf_counter

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plserve.api import problems
from plserve.api.state import RequestState
from plserve.runtime.logs import log
from plserve.runtime.meters import Meters

_USABLE_ID = re.compile(rb"[A-Za-z0-9._:-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class Observer:
    """Makes the `RequestState`, and answers the exceptions that no inner layer has handled."""

    def __init__(self, app: ASGIApp, metrics: Meters) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        arrived, status = perf_counter(), 0
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        if not _USABLE_ID.fullmatch(request_id):
            request_id = b"%016x" % getrandbits(64)
        name = request_id.decode()
        state = RequestState(name, arrived, headers, {"request_id": name})
        scope.setdefault("state", {})["plserve"] = state

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except (Exception, asyncio.CancelledError) as error:
            if status:
                raise
            response = await problems.handle(Request(scope), error)
            await response(scope, receive, send_marked)
        finally:
            self._record(scope, state, status, perf_counter() - arrived)

    def _record(self, scope: Scope, state: RequestState, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        # The route's pattern, since the path itself holds whatever the caller typed.
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.count_request(method, route, status, seconds)
        level = (
            logging.INFO if status < 500 else logging.WARNING if status == 503 else logging.ERROR
        )
        ms = round(seconds * 1000, 2)
        log(level, "request", method=method, route=route, status=status, ms=ms, **state.log_fields)
