"""Put the routes, the middleware and the job runner together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import Route, compile_path
from starlette.types import ASGIApp

from plserve import web
from plserve.api import openapi
from plserve.api.endpoint import Shortcut
from plserve.api.guard import Guard, SubPath
from plserve.api.observer import Observer
from plserve.api.problems import problem, problem_response
from plserve.api.routes import ENDPOINTS
from plserve.errors import NotFound, WrongMethod
from plserve.operations.context import Service
from plserve.operations.job_runner import JobRunner
from plserve.settings import Settings

_PAGES = ("/", "/docs")


def create_app(settings: Settings) -> FastAPI:
    """Open the store and make the app. Jobs run, and the store is closed, by its lifespan."""
    service = Service(settings)
    routes = [Route(each.path, each, methods=[each.method]) for each in ENDPOINTS]
    app = FastAPI(
        routes=[*routes, *web.ROUTES],
        lifespan=_lifespan,
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    app.openapi = cache(partial(openapi.document, ENDPOINTS, settings.public_url))  # type: ignore[method-assign]
    app.middleware_stack = _layers(app.router, service)
    return app


def _layers(router: ASGIApp, service: Service) -> ASGIApp:
    """From the inside out. FastAPI's own would only repeat what the observer does."""
    app: ASGIApp = ExceptionMiddleware(router, {HTTPException: _no_such_route})
    public_paths = [*_PAGES, *(each.path for each in ENDPOINTS if each.role is None)]
    app = Guard(Shortcut(app, ENDPOINTS), service, public_paths)
    if sub_path := service.settings.sub_path:
        app = SubPath(app, sub_path, [*_PAGES, *(each.path for each in ENDPOINTS)])
    return Observer(app, service.metrics)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    runner = JobRunner(app.state.service, problem)
    runner.start()
    try:
        yield
    finally:
        runner.stop()
        app.state.service.close()


async def _no_such_route(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if not (isinstance(error, HTTPException) and error.status_code == 405):
        raise NotFound("There is no such route. /docs lists them.", code="no_such_route")
    methods = {each.method for each in ENDPOINTS if compile_path(each.path)[0].match(path)}
    allowed = ", ".join(sorted(methods or {"GET"}))
    response = problem_response(problem(WrongMethod(f"This route takes {allowed}.")), path)
    response.headers["Allow"] = allowed
    return response
