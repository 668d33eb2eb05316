"""Middleware that decides who is calling. `check_request` then checks the caller's role."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from plserve.addresses import is_loopback
from plserve.api.state import state_of
from plserve.errors import Forbidden, Unauthorized
from plserve.operations.context import Service
from plserve.store import ENVIRONMENT_KEY, LOCAL_KEY, Key, same_secret

_FORWARDING = frozenset(
    [b"forwarded", b"via", b"x-real-ip"]
    + [b"x-forwarded-" + end for end in (b"for", b"host", b"port", b"prefix", b"proto", b"server")]
)
_PUBLIC = frozenset(
    ["/", "/docs", "/openapi.json", "/health", "/ready", "/v2/health/live", "/v2/health/ready"]
)
_PREDICTING_ENDS = ("/infer", "/invocations")


def is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith("/static/")


class Guard:
    """Lets local programs in until a key exists, and from then on only the holders of keys.

    The store's `cached_` methods never block. If they cannot answer, a thread asks the database.
    While that is away, only predictions go by the keys as they were last read.
    """

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._keys, self._api_key = app, service.store.keys, service.settings.api_key
        self._may_be_open = service.settings.local_only and not self._api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            state = state_of(scope)
            predicts = scope["path"] == "/predict" or scope["path"].endswith(_PREDICTING_ENDS)
            refusal = _not_local(state.headers) if self._may_be_open else None
            if refusal is not None and await self._is_open(predicts):
                raise refusal
            if not is_public(scope["path"]):
                state.caller = await self._identify(_bearer(state.headers), predicts)
                state.log_fields["caller"] = state.caller.name
        await self._app(scope, receive, send)

    async def _is_open(self, despite_outage: bool) -> bool:
        made = self._keys.cached_ever_made()
        if made is None:
            made = await run_in_threadpool(self._keys.ever_made, despite_outage)
        return not made

    async def _identify(self, secret: str | None, despite_outage: bool) -> Key:
        if self._may_be_open and await self._is_open(despite_outage):
            return LOCAL_KEY
        if not secret:
            raise Unauthorized("This service needs a key. Send it as `Authorization: Bearer KEY`.")
        if self._api_key and same_secret(secret, self._api_key):
            return ENVIRONMENT_KEY
        cached = self._keys.cached_authenticate(secret)
        return cached or await run_in_threadpool(self._keys.authenticate, secret, despite_outage)


class SubPath:
    """Removes the public URL's sub-path from a request, unless the proxy has already."""

    def __init__(self, app: ASGIApp, sub_path: str, routes: Sequence[BaseRoute]) -> None:
        self._app, self._sub_path = app, sub_path
        self._roots = {_root(route.path or "") for route in iter_route_contexts(routes)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path == self._sub_path and _root(path) not in self._roots:
            # The page's relative links need the closing slash.
            await RedirectResponse(f"{path}/")(scope, receive, send)
            return
        rest = path.removeprefix(self._sub_path)
        # Under the sub-path /models, "/models/colon" has been stripped and "/models/train" not.
        if rest.startswith("/") and (_root(rest) in self._roots or _root(path) not in self._roots):
            scope["path"] = rest
        await self._app(scope, receive, send)


def _root(path: str) -> str:
    return path[1:].partition("/")[0]


def _bearer(headers: Mapping[bytes, bytes]) -> str | None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip().decode("latin-1") if scheme.lower() == b"bearer" else None


def _not_local(headers: Mapping[bytes, bytes]) -> Forbidden | None:
    """Why a request seems to come from a web page or a proxy, and not from a local program."""
    port = _loopback_port(b"http://" + headers.get(b"host", b"localhost"))
    if not _FORWARDING.isdisjoint(headers):
        cause, code = "came through a proxy", "forwarded_request"
    elif port is None:
        cause, code = "names another Host than localhost", "foreign_host"
    elif b"origin" in headers and _loopback_port(headers[b"origin"]) != port:
        cause, code = "comes from another site's page", "foreign_origin"
    else:
        return None
    return Forbidden(
        f"This request {cause}, and a service without keys answers only local programs. "
        "Make a key with `plserve keys create`; behind a proxy, also set PLSERVE_PUBLIC_URL.",
        code=code,
    )


@lru_cache(maxsize=16)
def _loopback_port(origin: bytes) -> int | None:
    """The port of an http origin on this machine; None for any other origin."""
    try:
        parts = urlsplit(origin.decode("ascii"))
        local = parts.scheme == "http" and is_loopback(parts.hostname or "")
        return (parts.port or 80) if local and parts.username is None else None
    except ValueError:
        return None
