"""Routes on the service itself."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from plserve.api.call import json_response
from plserve.api.dependencies import PlainCall, needs
from plserve.api.openapi import gives
from plserve.errors import StoreUnavailable
from plserve.runtime.meters import states_text
from plserve.schemas.replies import Health

router = APIRouter(tags=["Service"])


@router.get("/health", responses=gives(Health))
async def health() -> Response:
    """Check that the process is alive."""
    return json_response(Health("ok"))


@router.get("/ready", responses=gives(Health, errors=[503]))
def ready(request: Request) -> Response:
    """Check that the database and the data folder answer."""
    request.app.state.service.store.check()
    return json_response(Health("ready"))


@router.get("/metrics", dependencies=[needs("predict")], response_class=PlainTextResponse)
def metrics(call: PlainCall) -> Response:
    """Get the counts of all workers, and the monitor's states, for Prometheus."""
    service = call.context.service
    text = service.metrics.text()
    with suppress(StoreUnavailable):  # The counts matter most when the database is away.
        text += states_text(service.monitors.states())
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json")
def openapi(request: Request) -> Response:
    """Get this description of the API."""
    return json_response(request.app.openapi())
