"""Routes that put samples through a model."""

from starlette.responses import Response

from plserve.api import bodies, examples
from plserve.api.call import Call
from plserve.api.endpoint import CSV, JSON, NPY, Routes
from plserve.operations import prediction
from plserve.readers.payload import Payload
from plserve.schemas import replies
from plserve.schemas.requests import ModelChoice, ModelQuery

routes = Routes("Predict", role="predict", errors=(404, 410), large_body=True)


@routes.add(
    "POST",
    "/predict",
    query=ModelQuery,
    bodies=bodies.PREDICT | {NPY: None},
    examples=examples.PREDICT,
    replies={200: {JSON: replies.ModelPrediction, CSV: None}},
    runs="quick",
    reads_ahead=True,
)
def predict(call: Call) -> Response:
    """Predict samples, with a verdict on each.

    Columns are matched by name where both the model and the request have names. A sample that
    cannot be predicted is rejected alone.
    """
    return call.table_or_json(*prediction.predict(call.context, call.payload()))


@routes.add(
    "POST",
    "/components",
    query=ModelQuery,
    bodies=bodies.COMPONENTS | {NPY: None},
    examples=examples.COMPONENTS,
    replies={200: {JSON: replies.ModelComponents, CSV: None}},
)
def components(call: Call) -> Response:
    """Get a model's loadings and coefficients, with the scores of new or training samples."""
    return call.table_or_json(
        *prediction.components(call.context, call.payload(), call.scope["caller"])
    )


@routes.add(
    "GET",
    "/components",
    query=ModelChoice,
    replies={200: {JSON: replies.ModelComponents, CSV: None}},
)
def own_components(call: Call) -> Response:
    """Get a model's loadings and coefficients, and for the role `read` its training scores."""
    payload = Payload(fields=dict(call.query))
    return call.table_or_json(*prediction.components(call.context, payload, call.scope["caller"]))


@routes.add(
    "POST",
    "/evaluate",
    query=ModelQuery,
    bodies=bodies.EVALUATE,
    examples=examples.EVALUATE,
    replies={200: {JSON: replies.ModelEvaluation}},
    errors=(404, 410, 507),
)
def evaluate(call: Call) -> Response:
    """Test a model on samples whose classes or values are known. The audit trail records it."""
    return call.json(*prediction.evaluate(call.context, call.payload(), call.scope["caller"]))
