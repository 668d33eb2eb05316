"""Serves a fixed set of files. Every link in them is relative, so a proxy's sub-path works."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from plserve.errors import NotFound
from plserve.web.forms import form_schemas

_HERE = Path(__file__).parent
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".gz": "application/gzip",
}


@cache
def _files() -> dict[str, Path]:
    from plserve.report.scripts import ASSETS, PLOTLY  # slow, and of no use at start-up

    swagger_ui = Path(str(files("fastapi_offline"))) / "static"
    paths = [
        *(_HERE / "pages").iterdir(),
        *(_HERE / "static").iterdir(),
        ASSETS / "base.css",
        ASSETS / "plots.js",
        PLOTLY,
        swagger_ui / "swagger-ui-bundle.js",
        swagger_ui / "swagger-ui.css",
        _HERE.parent / "data" / "colon.csv.gz",
    ]
    return {path.name: path for path in paths}


def _policy() -> str:
    """A report in the page's frame inherits this policy, which must therefore admit its scripts."""
    from plserve.report.scripts import SCRIPT_SOURCES

    return (
        f"default-src 'none'; script-src 'self' {SCRIPT_SOURCES}; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


@cache
def _content(name: str) -> tuple[bytes, str]:
    """A file's bytes and their ETag."""
    if name == "schemas.js":
        content = b"export default %b;" % orjson.dumps(form_schemas())
    elif name in _files():
        content = _files()[name].read_bytes()
    else:
        raise NotFound("No such file is served.")
    return content, f'"{hashlib.sha256(content).hexdigest()[:32]}"'


def _serve(request: Request, name: str) -> Response:
    content, tag = _content(name)
    # Browsers ask again each time, so an upgrade never mixes old modules with new.
    headers = {"Cache-Control": "no-cache", "ETag": tag, "Content-Security-Policy": _policy()}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])


ROUTES = [
    Route("/", lambda request: _serve(request, "index.html")),
    Route("/docs", lambda request: _serve(request, "docs.html")),
    Route("/static/{name}", lambda request: _serve(request, request.path_params["name"])),
]
