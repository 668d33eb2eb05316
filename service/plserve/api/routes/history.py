"""Routes on the record of predictions, and on what it shows about a model."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from plserve import writers
from plserve.api import bodies, examples
from plserve.api.call import json_response
from plserve.api.dependencies import DataCall, PlainCall, Ref, needs
from plserve.api.listings import page_or_csv
from plserve.api.openapi import CSV, gives, page_of, takes
from plserve.operations import history
from plserve.operations.references import add_references
from plserve.readers.references import read_references
from plserve.schemas.history import Erasure, MonitorFilter, PredictionFilter
from plserve.schemas.replies import Erased, ModelMonitor, RecordedPrediction, ReferenceReceipt
from plserve.schemas.requests import ModelQuery

router = APIRouter(tags=["History"])


@router.get(
    "/predictions",
    dependencies=[needs("read")],
    responses=gives(page_of(RecordedPrediction), CSV, errors=[404, 413]),
)
def predictions(call: PlainCall, query: Annotated[PredictionFilter, Query()]) -> Response:
    """List the recorded predictions, newest first.

    A CSV reply has no `next`, so it holds every record unless `limit` is given.
    """
    filters = history.filters(call.context, query)
    return page_or_csv(call, call.store.history.page, filters, writers.history_csv)


@router.delete("/predictions", dependencies=[needs("admin")], responses=gives(Erased))
def erase(call: PlainCall, query: Annotated[Erasure, Query()]) -> Response:
    """Erase the records of a sample, or those up to a date. The audit trail notes how many."""
    return json_response(history.erase(call.context, call.with_body(query)))


@router.post(
    "/references",
    dependencies=[needs("predict")],
    openapi_extra=takes(bodies.REFERENCES, examples.REFERENCES),
    responses=gives(ReferenceReceipt, errors=[404, 410, 507]),
)
def references(call: DataCall, _: Annotated[ModelQuery, Query()]) -> Response:
    """Send the reference method's values, before or after the samples are predicted.

    Each joins the latest record of its sample and model, or else waits for the next one.
    """
    sent = read_references(call.content_type, call.body, call.context.read_limits())
    call.with_query(sent.fields)
    receipt = add_references(call.context, sent)
    call.log(model_id=receipt.model_id)
    return json_response(receipt)


@router.get(
    "/models/{ref}/monitor",
    dependencies=[needs("read")],
    responses=gives(ModelMonitor, errors=[410]),
)
def monitor(call: PlainCall, ref: Ref, query: Annotated[MonitorFilter, Query()]) -> Response:
    """Check from the recorded predictions and their references whether a model has drifted."""
    found = call.context.service.monitors.of_model(ref, query)
    call.log(model_id=found.model_id)
    return json_response(found)
