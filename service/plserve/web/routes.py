"""Serves a fixed set of files. Every link in them is relative, so a proxy's sub-path works."""

import hashlib
from dataclasses import dataclass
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
def _static_files() -> dict[str, Path]:
    from plserve.report.scripts import ASSETS, PLOTLY  # slow, and of no use at start-up

    swagger_ui = Path(str(files("fastapi_offline"))) / "static"
    paths = [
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


@dataclass(frozen=True)
class _File:
    content: bytes
    media_type: str
    tag: str

    @classmethod
    def of(cls, content: bytes, suffix: str) -> "_File":
        return cls(content, _MEDIA_TYPES[suffix], f'"{hashlib.sha256(content).hexdigest()[:32]}"')

    def reply(self, request: Request) -> Response:
        # Browsers ask again each time, so an upgrade never mixes old modules with new.
        headers = {
            "Cache-Control": "no-cache",
            "ETag": self.tag,
            "Content-Security-Policy": _policy(),
        }
        if self.tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(self.content, headers=headers, media_type=self.media_type)


@cache
def _read(path: Path) -> _File:
    return _File.of(path.read_bytes(), path.suffix)


@cache
def _schemas() -> _File:
    return _File.of(b"export default %b;" % orjson.dumps(form_schemas()), ".js")


def _static(request: Request) -> Response:
    if not (path := _static_files().get(request.path_params["name"])):
        raise NotFound("No such file is served.")
    return _read(path).reply(request)


ROUTES = [
    Route("/", lambda request: _read(_HERE / "pages" / "index.html").reply(request)),
    Route("/docs", lambda request: _read(_HERE / "pages" / "docs.html").reply(request)),
    Route("/static/schemas.js", lambda request: _schemas().reply(request)),
    Route("/static/{name}", _static),
]
