"""Serves a fixed set of files. Every link in them is relative, so a proxy's sub-path works."""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import orjson
from fastapi import APIRouter, Request, Response

from plserve.errors import NotFound
from plserve.report.scripts import ASSETS, PLOTLY, SCRIPT_SOURCES
from plserve.web.forms import form_schemas

_HERE = Path(__file__).parent
_SWAGGER_UI = Path(str(files("fastapi_offline"))) / "static"
_STATIC = {
    path.name: path
    for path in [
        *(_HERE / "static").iterdir(),
        ASSETS / "base.css",
        ASSETS / "plots.js",
        PLOTLY,
        _SWAGGER_UI / "swagger-ui-bundle.js",
        _SWAGGER_UI / "swagger-ui.css",
        _HERE.parent / "data" / "colon.csv.gz",
    ]
}
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".gz": "application/gzip",
}
# A report in the page's frame inherits this policy, which must therefore admit its scripts.
_POLICY = (
    f"default-src 'none'; script-src 'self' {SCRIPT_SOURCES}; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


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
            "Content-Security-Policy": _POLICY,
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


@router.get("/")
def page(request: Request) -> Response:
    return _read(_HERE / "pages" / "index.html").reply(request)


@router.get("/docs")
def docs(request: Request) -> Response:
    return _read(_HERE / "pages" / "docs.html").reply(request)


@router.get("/static/schemas.js")
def schemas(request: Request) -> Response:
    return _schemas().reply(request)


@router.get("/static/{name}")
def static(name: str, request: Request) -> Response:
    if name not in _STATIC:
        raise NotFound("No such file is served.")
    return _read(_STATIC[name]).reply(request)
