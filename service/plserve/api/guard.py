"""Middleware that decides who is calling. Each endpoint then checks the caller's role."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from plserve.addresses import is_loopback
from plserve.errors import Forbidden
from plserve.operations import access
from plserve.operations.context import Service

_FORWARDING = frozenset(
    [b"forwarded", b"via", b"x-real-ip"]
    + [b"x-forwarded-" + end for end in (b"for", b"host", b"port", b"prefix", b"proto", b"server")]
)
_STATIC = "/static/"


class Guard:
    """Puts the caller in `scope["caller"]`, for every path but the public ones."""

    def __init__(self, app: ASGIApp, service: Service, public_paths: Collection[str]) -> None:
        self._app, self._service, self._public_paths = app, service, frozenset(public_paths)
        self._may_be_open = access.may_be_open(service.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            service, headers = self._service, scope["header_values"]
            refusal = _not_local(headers) if self._may_be_open else None
            if refusal is not None and await service.ask_store(access.is_open):
                raise refusal
            if scope["path"] not in self._public_paths and not scope["path"].startswith(_STATIC):
                scope["caller"] = await service.ask_store(access.identify, _bearer(headers))
                scope["noted"]["caller"] = scope["caller"].name
        await self._app(scope, receive, send)


class SubPath:
    """Removes the public URL's sub-path from a request, unless the proxy has already."""

    def __init__(self, app: ASGIApp, sub_path: str, paths: Collection[str]) -> None:
        self._app, self._sub_path = app, sub_path
        self._roots = {_root(path) for path in [*paths, _STATIC]}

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
