"""Routes that put samples through a model."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from plserve.api import bodies, examples
from plserve.api.dependencies import DataCall, PlainCall, needs
from plserve.api.openapi import CSV, NPY, gives, takes
from plserve.operations import prediction
from plserve.readers.payload import Payload
from plserve.schemas.history import PredictQuery
from plserve.schemas.replies import ModelComponents, ModelEvaluation, ModelPrediction
from plserve.schemas.requests import ModelQuery

router = APIRouter(tags=["Predict"], dependencies=[needs("predict")], responses={404: {}, 410: {}})
_ModelInQuery = Annotated[ModelQuery, Query()]
"""`Call.payload` merges it with the body's fields."""
_ModelId = Annotated[
    str, Query(description="The model, by ID or alias.", openapi_examples=examples.MODEL_NAME)
]


@router.post(
    "/predict",
    openapi_extra=takes(bodies.PREDICT | {NPY: None}, examples.PREDICT),
    responses=gives(ModelPrediction, CSV),
)
def predict(call: DataCall, _: Annotated[PredictQuery, Query()]) -> Response:
    """Predict samples, with a verdict on each.

    Columns are matched by name where both the model and the request have names. A sample that
    cannot be predicted is rejected alone. Samples that have an ID are recorded before the reply.
    """
    return call.prediction(*prediction.predict(call.context, call.payload()))


@router.post(
    "/components",
    openapi_extra=takes(bodies.COMPONENTS | {NPY: None}, examples.COMPONENTS),
    responses=gives(ModelComponents, CSV),
)
def components(call: DataCall, _: _ModelInQuery) -> Response:
    """Get a model's loadings and coefficients, with the scores of new or training samples."""
    return call.table_or_json(*prediction.components(call.context, call.payload(), call.caller))


@router.get("/components", responses=gives(ModelComponents, CSV))
def own_components(call: PlainCall, model_id: _ModelId) -> Response:
    """Get a model's loadings and coefficients, and for the role `read` its training scores."""
    payload = Payload(fields={"model_id": model_id})
    return call.table_or_json(*prediction.components(call.context, payload, call.caller))


@router.post(
    "/evaluate",
    openapi_extra=takes(bodies.EVALUATE, examples.EVALUATE),
    responses=gives(ModelEvaluation, errors=[507]),
)
def evaluate(call: DataCall, _: _ModelInQuery) -> Response:
    """Test a model on samples whose classes or values are known. The audit trail records it."""
    return call.json(*prediction.evaluate(call.context, call.payload(), call.caller))
