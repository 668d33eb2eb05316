"""Routes that learn from data."""

import re

from starlette.responses import Response

from plserve.api import bodies, examples
from plserve.api.call import Call, json_response
from plserve.api.endpoint import FORM, JSON, Routes
from plserve.operations import training
from plserve.operations.payloads import refuse_unused
from plserve.schemas.data_fields import Preview
from plserve.schemas.replies import ModelRecord
from plserve.store import Job
from plserve_models.options import Options, parse
from plserve_models.results import Comparison

_HEADERS = {
    "Prefer": "`respond-async` runs the call as a job.",
    "Idempotency-Key": "Any text of up to 255 characters. A retry with it gets the first answer.",
}
routes = Routes("Train", role="train", errors=(409, 410, 507), headers=_HEADERS, large_body=True)


@routes.add(
    "POST",
    "/train",
    bodies=bodies.TRAIN,
    examples=examples.TRAIN,
    replies={201: {JSON: ModelRecord}, 202: {JSON: Job}},
)
def train(call: Call) -> Response:
    """Train, validate and store a model."""
    return _reply(call, training.train(call.context, _submission(call)))


@routes.add(
    "POST",
    "/compare",
    bodies=bodies.COMPARE,
    examples=examples.COMPARE,
    replies={200: {JSON: Comparison}, 202: {JSON: Job}},
)
def compare(call: Call) -> Response:
    """Compare candidate models on the same folds or test set. No model is stored."""
    return _reply(call, training.compare(call.context, _submission(call)))


@routes.add(
    "POST",
    "/preview",
    role="predict",
    bodies={FORM: bodies.UploadForm},
    replies={200: {JSON: Preview}},
    errors=(),
    headers={},
)
def preview(call: Call) -> Response:
    """See how a table is understood, before training on it."""
    payload = call.payload()
    refuse_unused(payload)
    parse(Options, payload.fields)
    return json_response(payload.preview())


def _submission(call: Call) -> training.Submission:
    as_job = "respond-async" in re.split(r"[\s,;]+", (call.header("prefer") or "").lower())
    return training.Submission(call.content_type, call.body, as_job, call.header("idempotency-key"))


def _reply(call: Call, outcome: object) -> Response:
    if isinstance(outcome, training.Replayed):
        response = _reply(call, outcome.answer)
        response.headers["Idempotency-Replayed"] = "true"
        return response
    if isinstance(outcome, Job):
        call.note(job_id=outcome.job_id)
        headers = {"Location": call.link(f"/jobs/{outcome.job_id}")}
        response = json_response(outcome, 202)
        response.headers.update(headers | {"Preference-Applied": "respond-async"})
        return response
    return call.created(outcome) if isinstance(outcome, dict) else json_response(outcome)
