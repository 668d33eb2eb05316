"""Training and comparison: at once or as a job."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from plserve.errors import Busy, TooLarge
from plserve.operations.context import Context
from plserve.operations.idempotency import Replayed, once
from plserve.operations.like import follow_model
from plserve.operations.payloads import refuse_unused, required_data, split_naming
from plserve.readers.bodies.request import read_request
from plserve.readers.payload import Payload
from plserve.runtime.admission import COPIES_TO_PREDICT
from plserve.schemas.data_fields import Columns
from plserve.schemas.registry import Job
from plserve.schemas.requests import Naming
from plserve.store import Claim, Lease, Record
from plserve_models import training
from plserve_models.data.dataset import Dataset
from plserve_models.model import picked_features
from plserve_models.model.model import Model
from plserve_models.numerics.threads import cores
from plserve_models.options import (
    CompareOptions,
    SupervisedOptions,
    TrainOptions,
    parse,
    train_options,
)
from plserve_models.options.candidates import candidate_options
from plserve_models.results import Comparison
from plserve_models.training import comparison, resources
from plserve_models.training.cost import seconds_needed


@dataclass(frozen=True)
class Submission:
    """A request as it came in, which is how a job keeps it."""

    content_type: str
    body: bytes | bytearray
    as_job: bool = False
    idempotency_key: str | None = None

    def payload(self, context: Context) -> Payload:
        return read_request(self.content_type, self.body, context.read_limits())


@dataclass(frozen=True)
class _Workload:
    """A request's data, and the estimated time of its work."""

    data: Dataset
    columns: Columns | None
    test: Dataset | None
    seconds: float


def train(context: Context, submission: Submission) -> Record | Job | Replayed:
    payload = submission.payload(context)
    options, naming = _train_fields(context, payload)

    def first_call(claim: Claim | None) -> Record | Job:
        context.store.aliases.check_free(naming.alias)
        if submission.as_job:
            return _submit(context, "train", submission, payload, options, claim)
        workload = _workload(context, payload, options)
        with context.service.training.turn(workload.seconds, context.work()):
            return _train(context, workload, options, naming, claim=claim)

    return once(context, submission.idempotency_key, "train", payload, first_call)


def compare(context: Context, submission: Submission) -> Comparison | Record | Job | Replayed:
    payload = submission.payload(context)
    options = _compare_options(payload)
    if submission.as_job:
        submit = partial(_submit, context, "compare", submission, payload, options)
        return once(context, submission.idempotency_key, "compare", payload, submit)
    workload = _workload(context, payload, options)
    with context.service.training.turn(workload.seconds, context.work()):
        return _compare(context, workload, options)


def run_job(context: Context, lease: Lease) -> None:
    """Do what the plain call does, and end the job in the same transaction as its result."""
    jobs = context.store.jobs
    body = jobs.read_input(lease, context.memory.claim)
    payload = Submission(lease.request["content_type"], body).payload(context)
    if lease.kind == "compare":
        shared = _compare_options(payload)
        jobs.succeed(lease, _compare(context, _workload(context, payload, shared), shared))
    else:
        options, naming = _train_fields(context, payload, lease.request.get("like"))
        context.store.aliases.check_free(naming.alias)
        _train(context, _workload(context, payload, options), options, naming, lease=lease)


def _workload(
    context: Context, payload: Payload, options: TrainOptions | CompareOptions
) -> _Workload:
    """Read the data, and refuse work that would take too long."""
    data, columns = required_data(payload)
    test = required_data(payload.test)[0] if payload.test else None
    seconds = seconds_needed(data, options, tested=test is not None)
    hours, most = seconds / 3600, context.service.settings.max_work_hours
    if hours > most:
        about = f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"
        raise TooLarge(
            f"This request would compute for about {about} hours on one core, and the limit is "
            f"{most:g}. Ask for fewer permutations, folds or repeats, set a value in place of "
            '"auto", or raise PLSERVE_MAX_WORK_HOURS.',
            code="too_much_work",
        )
    return _Workload(data, columns, test, seconds)


def _train(
    context: Context,
    workload: _Workload,
    options: TrainOptions,
    naming: Naming,
    *,
    claim: Claim | None = None,
    lease: Lease | None = None,
) -> Record:
    data = workload.data
    context.memory.claim(resources.memory_needed(data, options))
    work = context.work()
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(data.sha256)
        model = context.service.cluster.run(partial(training.train, data, options), work)
    work.check()
    return context.store.models.save(
        _checked_against_earlier(context, model, data),
        context.actor,
        data_sha256=digest.result(),
        alias=naming.alias,
        description=naming.description,
        columns=workload.columns,
        claim=claim,
        lease=lease,
    )


def _checked_against_earlier(context: Context, model: Model, data: Dataset) -> Model:
    """The model, with a warning if its features seem to be picked from an earlier one."""
    for earlier in context.store.models.wider_than(model):
        if warned := picked_features.with_warning(model, data, earlier.model, earlier.model_id):
            return warned
    return model


def _compare(context: Context, workload: _Workload, options: CompareOptions) -> Comparison:
    data, test = workload.data, workload.test
    predicting = cores() * COPIES_TO_PREDICT * test.X.nbytes if test else 0
    context.memory.claim(resources.memory_needed(data, options) + predicting)
    compute = partial(comparison.compare, data, options, test)
    return context.service.cluster.run(compute, context.work())


def _train_fields(
    context: Context, payload: Payload, like: str | None = None
) -> tuple[TrainOptions, Naming]:
    refuse_unused(payload)
    inherited = follow_model(context, payload, like)
    payload.fields = {**inherited, **payload.fields}
    naming, fields = split_naming(payload.fields)
    options, most = train_options(fields), context.service.settings.max_permutations
    if isinstance(options, SupervisedOptions) and options.permutations > most:
        raise TooLarge(
            f"`permutations` is over the limit of {most:,}. Ask for fewer.",
            code="too_many_permutations",
            field="permutations",
        )
    return options, naming


def _compare_options(payload: Payload) -> CompareOptions:
    options = parse(CompareOptions, payload.fields)
    candidate_options(options)  # checks them, so that a job with a bad one is never queued
    return options


def _submit(
    context: Context,
    kind: Literal["train", "compare"],
    submission: Submission,
    payload: Payload,
    options: TrainOptions | CompareOptions,
    claim: Claim | None,
) -> Job:
    request = {"content_type": submission.content_type, "alias": payload.fields.get("alias")}
    request["like"] = payload.like and payload.like.model_id
    with suppress(Busy):  # The job waits for the memory to read its data, and is checked then.
        request["seconds"] = _workload(context, payload, options).seconds
    settings = context.service.settings
    job = context.store.jobs.submit(
        kind,
        submission.body,
        request,
        context.actor,
        # Every job waits for a moment, even where no queue is wanted.
        max_queued=max(1, settings.max_queue),
        claim=claim,
    )
    context.service.jobs_changed.set()
    return job
