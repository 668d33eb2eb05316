"""Routes on the service itself."""

from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from plserve.api.call import Call, json_response
from plserve.api.endpoint import JSON, Routes
from plserve.schemas.replies import Health

routes = Routes("Service", role=None)


@routes.add("GET", "/health", replies={200: {JSON: Health}}, runs="loop")
def health(_: Call) -> Response:
    """Check that the process is alive."""
    return json_response(Health("ok"))


@routes.add("GET", "/ready", replies={200: {JSON: Health}}, errors=(503,))
def ready(call: Call) -> Response:
    """Check that the database and the data folder answer."""
    call.store.check()
    return json_response(Health("ready"))


@routes.add("GET", "/metrics", role="predict", replies={200: {"text/plain": None}})
def metrics(call: Call) -> Response:
    """Get the counts of all workers, for Prometheus."""
    return Response(call.context.service.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@routes.add("GET", "/openapi.json", replies={200: {JSON: dict[str, Any]}})
def openapi(call: Call) -> Response:
    """Get this description of the API."""
    return json_response(call.scope["app"].openapi())
