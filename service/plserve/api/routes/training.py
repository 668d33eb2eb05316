"""Routes that learn from data."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Response

from plserve.api import bodies, examples
from plserve.api.call import Call, json_response
from plserve.api.dependencies import DataCall, needs
from plserve.api.openapi import FORM, gives, takes
from plserve.operations import adjustment, training
from plserve.operations.idempotency import Replayed
from plserve.operations.like import follow_model
from plserve.operations.payloads import refuse_unused
from plserve.schemas.data_fields import Preview
from plserve.schemas.registry import Job
from plserve.schemas.replies import ModelRecord
from plserve_models.options import Options, parse
from plserve_models.results import Comparison

router = APIRouter(tags=["Train"])
_OR_JOB = gives(Job, status=202, errors=[404, 409, 410, 507])
_Parent = Annotated[
    str,
    Path(
        description="The model to adjust, by ID or alias.",
        openapi_examples=examples.REGRESSION_NAME,
    ),
]
_IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        description="Any text of up to 255 characters. A retry with it gets the first answer.",
    ),
]


async def _submission(
    call: DataCall,
    prefer: Annotated[
        str | None, Header(alias="Prefer", description="`respond-async` runs the call as a job.")
    ] = None,
    key: _IdempotencyKey = None,
) -> training.Submission:
    as_job = "respond-async" in re.split(r"[\s,;]+", (prefer or "").lower())
    return training.Submission(call.content_type, call.body, as_job, key)


Submitted = Annotated[training.Submission, Depends(_submission)]


@router.post(
    "/train",
    dependencies=[needs("train")],
    status_code=201,
    openapi_extra=takes(bodies.TRAIN, examples.TRAIN),
    responses=gives(ModelRecord, status=201) | _OR_JOB,
)
def train(call: DataCall, submission: Submitted) -> Response:
    """Train, validate and store a model.

    Run the first example first: it makes the model `example`, which the other routes' examples
    use. To upload a table, choose `multipart/form-data` beside "Request body".
    """
    return reply(call, training.train(call.context, submission))


@router.post(
    "/compare",
    dependencies=[needs("train")],
    openapi_extra=takes(bodies.COMPARE, examples.COMPARE),
    responses=gives(Comparison) | _OR_JOB,
)
def compare(call: DataCall, submission: Submitted) -> Response:
    """Compare candidate models on the same folds or test set. No model is stored."""
    return reply(call, training.compare(call.context, submission))


@router.post(
    "/models/{ref}/adjust",
    dependencies=[needs("train")],
    status_code=201,
    openapi_extra=takes(bodies.ADJUST, examples.ADJUST),
    responses=gives(ModelRecord, status=201, errors=[409, 410, 507]),
)
def adjust(call: DataCall, ref: _Parent, key: _IdempotencyKey = None) -> Response:
    """Correct a model of quantities for a new or drifted instrument, and store it as a new one.

    Send a few samples measured on that instrument, with their reference values, or with the same
    samples from the first instrument as `primary`, or both. The parent stays as it is.
    """
    return reply(call, adjustment.adjust(call.context, ref, call.payload(), key))


@router.post(
    "/preview",
    dependencies=[needs("predict")],
    openapi_extra=takes({FORM: bodies.PREVIEW}),
    responses=gives(Preview, errors=[404, 410]),
)
def preview(call: DataCall) -> Response:
    """See how tables or scans are understood, before training on them."""
    payload = call.payload()
    refuse_unused(payload)
    inherited = follow_model(call.context, payload)
    parse(Options, payload.fields)
    payload.fields = dict(inherited)
    return json_response(payload.preview())


def reply(call: Call, outcome: object) -> Response:
    """201 for a new model's record, 202 for a job, and 200 for any other result."""
    if isinstance(outcome, Replayed):
        response = reply(call, outcome.answer)
        response.headers["Idempotency-Replayed"] = "true"
        return response
    if isinstance(outcome, Job):
        call.log(job_id=outcome.job_id)
        headers = {"Location": call.link(f"/jobs/{outcome.job_id}")}
        response = json_response(outcome, 202)
        response.headers.update(headers | {"Preference-Applied": "respond-async"})
        return response
    return call.created(outcome) if isinstance(outcome, dict) else json_response(outcome)
