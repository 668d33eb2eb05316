"""The dependencies of routes: the least role, the check of the query, and the `Call`."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any, cast, get_args, get_origin

from fastapi import Depends, Path, Request, params
from fastapi.datastructures import QueryParams
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import RouteContext, iter_route_contexts
from fastapi.security import HTTPBearer

from plserve.api import examples
from plserve.api.call import Call, given_twice
from plserve.api.guard import is_public
from plserve.api.receiving import receive_body
from plserve.api.state import state_of
from plserve.operations import access
from plserve.operations.context import Service
from plserve.runtime.admission import Reservation
from plserve.schemas.requests import Role, alternatives
from plserve_models.errors import UnusableInput, quoted

_BEARER = HTTPBearer(scheme_name="key", auto_error=False)
_FIELDS_BODY_BYTES = 2**16


def needs(role: Role) -> params.Security:
    """Declare the least role of a route or a router. `check_request` enforces it."""
    return params.Security(_BEARER, scopes=[role])


def role_of(route: RouteContext) -> Role | None:
    """The highest role that a route or its routers declare; `admin` if they declare none."""
    declared = [
        role for each in route.dependencies if each.dependency is _BEARER for role in each.scopes
    ]
    unstated = None if is_public(route.path or "") else "admin"
    return cast(Role | None, max(declared, key=get_args(Role).index, default=unstated))


async def check_request(request: Request) -> None:
    """Before every route: refuse too low a role, and a query that would be partly ignored."""
    query, path = request.query_params, request.scope["path"]
    if is_public(path) and not query:
        return
    # Only the route's context has the dependencies that `include_router` added.
    route = next(
        each
        for each in iter_route_contexts(request.app.routes)
        if each.original_route is request.scope["route"] and each.path_regex.match(path)
    )
    if role := role_of(route):
        access.require(state_of(request.scope).caller, role)
    if query:
        _check_query(query, route)


def _check_query(query: QueryParams, route: RouteContext) -> None:
    known: dict[str, Any] = {
        field.alias: field.field_info.annotation
        for field in get_flat_params(route.dependant)
        if not isinstance(field.field_info, params.Path | params.Header)
    }
    for name, value in query.multi_items():
        if name not in known:
            raise UnusableInput(
                f"{quoted(name)} is not a query parameter of this route. Remove it, correct its "
                "spelling, or send it in the body.",
                code="unknown_option",
                field=name[:60],
            )
        is_list = any(get_origin(kind) is list for kind in alternatives(known[name]))
        if value != query[name] and not is_list:
            raise given_twice(name)


class _OpenCall:
    """Receives the body, and holds the call's memory until the reply is sent."""

    def __init__(self, *, with_data: bool) -> None:
        self._with_data = with_data

    async def __call__(self, request: Request) -> AsyncIterator[Call]:
        service: Service = request.app.state.service
        most = service.settings.max_body_bytes if self._with_data else _FIELDS_BODY_BYTES
        with Reservation(service.memory) as memory:
            call = Call(request, service, memory)
            # FastAPI has already read a body that the route declares as a parameter.
            if request.method != "GET" and not request.scope["route"].body_field:
                call.body = await receive_body(call.state.headers, request.receive, most, memory)
            watcher = asyncio.create_task(_abandon_on_disconnect(call))
            task, open_calls = asyncio.current_task(), request.app.state.open_calls
            open_calls[task] = call
            try:
                yield call
            finally:
                watcher.cancel()
                open_calls.pop(task, None)


async def _abandon_on_disconnect(call: Call) -> None:
    while (await call.request.receive())["type"] != "http.disconnect":
        pass
    call.context.abandon()


PlainCall = Annotated[Call, Depends(_OpenCall(with_data=False))]
"""A call with no body, or with a few fields as JSON."""
DataCall = Annotated[Call, Depends(_OpenCall(with_data=True))]
"""A call whose body may hold samples, up to PLSERVE_MAX_BODY_MB."""
Ref = Annotated[
    str, Path(description="A model's ID or alias.", openapi_examples=examples.MODEL_NAME)
]
