"""Put the routers, the middleware and the job runner together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import metadata
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import Depends, FastAPI
from fastapi.middleware import Middleware
from starlette.types import ASGIApp

from plserve import web
from plserve.api import openapi, problems
from plserve.api.dependencies import check_request
from plserve.api.guard import Guard, SubPath
from plserve.api.observer import Observer
from plserve.api.routes import ROUTERS
from plserve.api.small_predictions import SmallPredictions
from plserve.operations.context import Service
from plserve.operations.job_runner import JobRunner
from plserve.settings import Settings

_THREADS_BESIDE_TRAINING = 32
_STOP_SECONDS = 2.0


def create_app(settings: Settings) -> FastAPI:
    """Open the store and make the app. Its lifespan runs the jobs and closes the store."""
    about = metadata("plserve")
    app = _App(
        title="plserve",
        version=about["Version"],
        description=about["Summary"],
        servers=[{"url": settings.public_url or "/"}],
        routes=list(web.ROUTES),
        dependencies=[Depends(check_request)],
        exception_handlers=dict.fromkeys(problems.EXPECTED, problems.handle),
        lifespan=_lifespan,
        openapi_url=None,  # FastAPI's own /docs would load its scripts from the internet.
        generate_unique_id_function=openapi.operation_id,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = Service(settings)
    app.state.open_calls = {}  # Each `Call` in progress, by its asyncio task.
    for router in ROUTERS:
        app.include_router(router)
    return app


class _App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Put added middleware behind the guard, and in front of every prediction."""
        service: Service = self.state.service
        sub_path = service.settings.sub_path
        self.user_middleware = [
            Middleware(Observer, service.metrics),
            *([Middleware(SubPath, sub_path, self.routes)] if sub_path else []),
            Middleware(Guard, service),
            *self.user_middleware,
            Middleware(SmallPredictions, service),
        ]
        return super().build_middleware_stack()

    def openapi(self) -> dict[str, Any]:
        cached, document = self.openapi_schema, super().openapi()
        if document is not cached:
            openapi.complete(document, self.routes)
        return document


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    # A call that waits for its turn to train holds a thread.
    threads = service.training.capacity + _THREADS_BESIDE_TRAINING
    current_default_thread_limiter().total_tokens = threads
    runner = JobRunner(service, problems.problem)
    runner.start()
    try:
        yield
    finally:
        # The server has cancelled the calls that are left, but each still waits for its thread.
        for call in app.state.open_calls.values():
            call.context.abandon()
        runner.stop()
        if app.state.open_calls:
            await asyncio.wait(list(app.state.open_calls), timeout=_STOP_SECONDS)
        service.close()
