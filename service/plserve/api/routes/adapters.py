"""The Open Inference Protocol and MLflow's scoring route, over the operation behind /predict."""

from collections.abc import Callable
from importlib import metadata
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response

from plserve import writers
from plserve.api import examples, protocols
from plserve.api.call import Call, json_response
from plserve.api.dependencies import DataCall, PlainCall, Ref, needs
from plserve.api.openapi import BINARY, CSV, JSON, gives, takes
from plserve.errors import NotFound
from plserve.operations.prediction import expected_table, predict_data
from plserve.operations.recording import Answer, record
from plserve.readers.bodies.mlflow import read_invocation
from plserve.readers.bodies.oip import InferRequest, read_infer
from plserve.schemas.history import RecordingQuery
from plserve.store import Loaded

router = APIRouter(tags=["Other protocols"])
_JSON_LENGTH = "Inference-Header-Content-Length"
_Recording = Annotated[RecordingQuery, Query()]
_JsonLength = Annotated[
    str | None,
    Header(alias=_JSON_LENGTH, description="The length of the JSON, if binary entries follow it."),
]


async def _version(version: Annotated[str, Path(description="The model's real ID.")]) -> None:
    """Declares the parameter that `check_version` reads."""


def _on_model(method: str, end: str, **declared: Any) -> Callable[[Any], Any]:
    """The protocol has each route on a model twice: with its version and without."""

    def register(handler: Any) -> Any:
        for start, more in [("", []), ("/versions/{version}", [Depends(_version)])]:
            path, dependencies = "/v2/models/{ref}" + start + end, [needs("predict"), *more]
            router.add_api_route(
                path, handler, methods=[method], dependencies=dependencies, **declared
            )
        return handler

    return register


@_on_model(
    "POST",
    "/infer",
    openapi_extra=takes({JSON: protocols.InferenceRequest, BINARY: None}, examples.INFER),
    responses=gives(protocols.InferenceReply, BINARY, errors=[410]),
)
def infer(call: DataCall, ref: Ref, asked: _Recording, _: _JsonLength = None) -> Response:
    """Predict the rows of one tensor."""
    loaded, request = _model(call, ref, despite_outage=True), read_infer_request(call)
    result = predict_data(call.context, loaded, request.data)
    answer = record(call.context, ref, loaded, request.data, result, asked)
    return infer_response(call, loaded, request, answer)


@_on_model("GET", "", responses=gives(protocols.ModelMetadata, errors=[410]))
def model_metadata(call: PlainCall, ref: Ref) -> Response:
    """Get a model's input and output tensors."""
    loaded = _model(call, ref)
    tensors = writers.model_tensors(loaded.model.summary, has_q=loaded.model.fitted.q is not None)
    return json_response(tensors, name=ref, versions=[loaded.model_id], platform="plserve")


@_on_model("GET", "/ready", responses=gives(protocols.ModelReady, errors=[410]))
def model_ready(call: PlainCall, ref: Ref) -> Response:
    """Check that a model can predict."""
    _model(call, ref)
    return json_response(protocols.ModelReady(True, ref))


@router.get("/v2", dependencies=[needs("predict")], responses=gives(protocols.ServerMetadata))
def server_metadata() -> Response:
    """Get the service's name, version and extensions."""
    about = protocols.ServerMetadata("plserve", metadata.version("plserve"), ["binary_tensor_data"])
    return json_response(about)


@router.get("/v2/health/live", responses=gives(protocols.Live))
async def live() -> Response:
    """Check that the process is alive."""
    return json_response(protocols.Live(True))


@router.get("/v2/health/ready", responses=gives(protocols.Ready, errors=[503]))
def ready(request: Request) -> Response:
    """Check that the database and the data folder answer."""
    request.app.state.service.store.check()
    return json_response(protocols.Ready(True))


@router.post(
    "/models/{ref}/invocations",
    dependencies=[needs("predict")],
    openapi_extra=takes({JSON: protocols.Invocation, CSV: None}, examples.INVOCATION),
    responses=gives(protocols.InvocationReply, errors=[410]),
)
def invocations(call: DataCall, ref: Ref, asked: _Recording) -> Response:
    """Predict samples in MLflow's scoring formats."""
    loaded, limits = _model(call, ref, despite_outage=True), call.context.read_limits()
    expected = expected_table(call.context, loaded)
    data = read_invocation(call.content_type, call.body, limits, expected)
    result = predict_data(call.context, loaded, data)
    answer = record(call.context, ref, loaded, data, result, asked)
    return Response(writers.invocation_reply(*answer), media_type=JSON)


def read_infer_request(call: Call) -> InferRequest:
    return read_infer(call.body, call.header(_JSON_LENGTH), call.context.read_limits())


def infer_response(call: Call, loaded: Loaded, asked: InferRequest, answer: Answer) -> Response:
    ref = call.request.path_params["ref"]
    body, json_length = writers.infer_reply(
        answer.result, asked, ref, loaded.model_id, answer.recorded
    )
    if json_length is None:
        return Response(body, media_type=JSON)
    return Response(body, headers={_JSON_LENGTH: str(json_length)}, media_type=BINARY)


def check_version(call: Call, loaded: Loaded) -> None:
    call.log(model_id=loaded.model_id)
    if call.request.path_params.get("version", loaded.model_id) != loaded.model_id:
        raise NotFound(
            f"This model's only version is its ID, {loaded.model_id}. Give that or none."
        )


def _model(call: Call, ref: str, despite_outage: bool = False) -> Loaded:
    loaded = call.store.models.load(ref, despite_outage=despite_outage)
    check_version(call, loaded)
    return loaded
