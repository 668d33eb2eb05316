"""The one table from exceptions to statuses, and errors as RFC 9457 problems."""

import asyncio
from http.client import responses
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from plserve import errors
from plserve.api.state import state_of
from plserve.runtime.logs import fault
from plserve.schemas.replies import InferenceError, Problem
from plserve_models.errors import Cancelled, PlserveError, UnusableInput
from plserve_models.options.faults import explained

EXPECTED = (PlserveError, HTTPException, RequestValidationError)
MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 2
_MOST_DETAIL_BYTES = 3000

STATUSES: dict[type[Exception], int] = {
    errors.Malformed: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Retired: 410,
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    UnusableInput: 422,
    Cancelled: 499,  # nginx's number for a client that has gone; only the log sees it
    errors.Busy: 503,
    errors.StoreUnavailable: 503,
    errors.DiskFull: 507,
    Exception: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_SECONDS)}}


async def handle(request: Request, error: BaseException) -> Response:
    """Answer any exception with a problem, and add its code to the log line."""
    path = request.scope["path"]
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if isinstance(error, RequestValidationError):
        faults: list[Any] = [each | {"loc": each["loc"][1:]} for each in error.errors()]
        body = error.body if isinstance(error.body, dict) else {}
        given = {**request.path_params, **request.query_params, **body}
        error = explained(faults, given, "this call")
    elif isinstance(error, HTTPException) and error.status_code == 405:
        headers["Allow"] = ", ".join(_methods(request))
        error = HTTPException(405, f"This route takes {headers['Allow']}.")
    elif isinstance(error, HTTPException) and error.status_code == 404 and not _methods(request):
        error = errors.NotFound("There is no such route. /docs lists them.", code="no_such_route")
    found = problem(error)
    logged = {"code": found.code} | (fault(error) if found.status == 500 else {})
    state_of(request.scope).log_fields.update(logged)
    response = problem_response(found, path)
    response.headers.update(headers)
    return response


def problem(error: BaseException) -> Problem:
    """Describe any exception. The text of an unexpected one is withheld: it may quote data."""
    if isinstance(error, HTTPException):
        title = responses.get(error.status_code, "Error")
        code, detail = title.lower().replace(" ", "_"), str(error.detail)
        return Problem(title=title, status=error.status_code, code=code, detail=detail, field=None)
    if isinstance(error, MemoryError):
        error = errors.Busy("The machine ran out of memory. Try again shortly, or send less.")
    if isinstance(error, asyncio.CancelledError):
        # The server cancels the requests that outlast its time for shutting down.
        error = errors.Busy("The service is stopping. Send the request again.", code="stopping")
    if not isinstance(error, PlserveError):
        detail = "The service has a fault. Its log has the place, under this request's ID."
        error = PlserveError(detail, code="internal_error")
    status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    return Problem(
        title=responses.get(status, "Cancelled"),
        status=status,
        code=error.code,
        detail=_clipped(error.detail, _MOST_DETAIL_BYTES),
        field=error.field and _clipped(error.field, 200),
    )


def problem_response(found: Problem, path: str) -> Response:
    """The reply for a problem. The Open Inference Protocol has its own form."""
    headers = None if found.code == errors.StoreCorrupt.code else _HEADERS.get(found.status)
    if is_inference_path(path):
        body = orjson.dumps(InferenceError(found.detail))
        return Response(body, found.status, headers, "application/json")
    return Response(orjson.dumps(found), found.status, headers, MEDIA_TYPE)


def is_inference_path(path: str) -> bool:
    return f"{path}/".startswith("/v2/")


def _methods(request: Request) -> list[str]:
    """The methods of all routes that match the path. Starlette names only the first route's."""
    routes, path = iter_route_contexts(request.app.routes), request.scope["path"]
    matching = [each for each in routes if compile_path(each.path or "")[0].match(path)]
    return sorted({method for each in matching for method in each.methods or ()} - {"HEAD"})


def _clipped(text: str, most_bytes: int) -> str:
    """Shorten text until its JSON fits; a lone surrogate from the input cannot be written."""
    text = text[:most_bytes].encode(errors="replace").decode()
    while len(orjson.dumps(text)) > most_bytes:
        text = text[: len(text) * 3 // 4] + "..."
    return text
