"""The Open Inference Protocol and MLflow's scoring route, over the operation behind /predict."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from starlette.responses import Response

from plserve import writers
from plserve.api import examples, protocols
from plserve.api.call import Call, json_response
from plserve.api.endpoint import BINARY, CSV, JSON, Handler, Routes
from plserve.errors import NotFound
from plserve.operations.prediction import expected_table, predict_data
from plserve.readers.bodies.mlflow import read_invocation
from plserve.readers.bodies.oip import read_infer
from plserve.store import Loaded

routes = Routes("Other protocols", role="predict")
_HEADER_LENGTH = "Inference-Header-Content-Length"


def _on_model(method: str, end: str, **declared: Any) -> Callable[[Handler], Handler]:
    """The protocol has each route on a model twice: with its version and without."""

    def register(handler: Handler) -> Handler:
        for start in ("/v2/models/{ref}", "/v2/models/{ref}/versions/{version}"):
            routes.add(method, start + end, errors=(410,), **declared)(handler)
        return handler

    return register


@_on_model(
    "POST",
    "/infer",
    headers={_HEADER_LENGTH: "The length of the JSON, where binary entries follow it."},
    bodies={JSON: protocols.InferenceRequest, BINARY: None},
    examples=examples.INFER,
    replies={200: {JSON: protocols.InferenceReply, BINARY: None}},
    large_body=True,
    runs="quick",
)
def infer(call: Call) -> Response:
    """Predict the rows of one tensor."""
    loaded, limits = _model(call), call.context.read_limits()
    request = read_infer(call.body, call.header(_HEADER_LENGTH.lower()), limits)
    result = predict_data(call.context, loaded, request.data)
    body, json_length = writers.infer_reply(result, request, call.path("ref"), loaded.model_id)
    if json_length is None:
        return Response(body, media_type=JSON)
    return Response(body, headers={_HEADER_LENGTH: str(json_length)}, media_type=BINARY)


@_on_model("GET", "", replies={200: {JSON: protocols.ModelMetadata}})
def model_metadata(call: Call) -> Response:
    """Get a model's input and output tensors."""
    loaded = _model(call)
    tensors = writers.model_tensors(loaded.model.summary, has_q=loaded.model.fitted.q is not None)
    return json_response(
        tensors, name=call.path("ref"), versions=[loaded.model_id], platform="plserve"
    )


@_on_model("GET", "/ready", replies={200: {JSON: protocols.ModelReady}})
def model_ready(call: Call) -> Response:
    """Check that a model can predict."""
    _model(call)
    return json_response(protocols.ModelReady(True, call.path("ref")))


@routes.add("GET", "/v2", replies={200: {JSON: protocols.ServerMetadata}})
def server_metadata(_: Call) -> Response:
    """Get the service's name, version and extensions."""
    about = protocols.ServerMetadata("plserve", version("plserve"), ["binary_tensor_data"])
    return json_response(about)


@routes.add("GET", "/v2/health/live", role=None, replies={200: {JSON: protocols.Live}}, runs="loop")
def live(_: Call) -> Response:
    """Check that the process is alive."""
    return json_response(protocols.Live(True))


@routes.add(
    "GET", "/v2/health/ready", role=None, replies={200: {JSON: protocols.Ready}}, errors=(503,)
)
def ready(call: Call) -> Response:
    """Check that the database and the data folder answer."""
    call.store.check()
    return json_response(protocols.Ready(True))


@routes.add(
    "POST",
    "/models/{ref}/invocations",
    bodies={JSON: protocols.Invocation, CSV: None},
    examples=examples.INVOCATION,
    replies={200: {JSON: protocols.InvocationReply}},
    errors=(410,),
    large_body=True,
)
def invocations(call: Call) -> Response:
    """Predict samples in MLflow's scoring formats."""
    loaded, limits = _model(call), call.context.read_limits()
    expected = expected_table(call.context, loaded)
    data = read_invocation(call.content_type, call.body, limits, expected)
    result = predict_data(call.context, loaded, data)
    return Response(writers.invocation_reply(result), media_type=JSON)


def _model(call: Call) -> Loaded:
    loaded = call.context.load(call.path("ref"))
    call.note(model_id=loaded.model_id)
    if call.scope["path_params"].get("version", loaded.model_id) != loaded.model_id:
        raise NotFound(
            f"This model's only version is its ID, {loaded.model_id}. Give that or none."
        )
    return loaded
