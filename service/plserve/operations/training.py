"""Training and comparison: at once or as a job, and only once for an idempotency key."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

from plserve.admission import COPIES_TO_PREDICT
from plserve.errors import TooLarge
from plserve.fields import Naming
from plserve.operations.context import Context
from plserve.operations.payloads import refuse_unused, required_data
from plserve.readers import Payload, read_request
from plserve.settings import MEGABYTE
from plserve.store import Claim, Job, Lease, Record
from plserve_models import comparison, resources, training
from plserve_models.candidates import candidate_options
from plserve_models.options import (
    CompareOptions,
    SupervisedOptions,
    TrainOptions,
    parse,
    train_options,
)
from plserve_models.results import Comparison
from plserve_models.threads import cores

Kind: TypeAlias = Literal["train", "compare"]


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
class Replayed:
    """The answer to an earlier call with the same idempotency key."""

    answer: Record | Job


def train(context: Context, submission: Submission) -> Record | Job | Replayed:
    payload = submission.payload(context)
    options, naming = _train_fields(context, payload)

    def first_call(claim: Claim | None) -> Record | Job:
        _check_alias(context, naming)
        if submission.as_job:
            return _submit(context, "train", submission, payload, claim)
        with context.service.training.turn(context.work()):
            return _train(context, payload, options, naming, claim=claim)

    return _once(context, submission.idempotency_key, "train", payload, first_call)


def compare(context: Context, submission: Submission) -> Comparison | Record | Job | Replayed:
    payload = submission.payload(context)
    options = _compare_options(payload)
    if submission.as_job:
        submit = partial(_submit, context, "compare", submission, payload)
        return _once(context, submission.idempotency_key, "compare", payload, submit)
    with context.service.training.turn(context.work()):
        return _compare(context, payload, options)


def run_job(context: Context, lease: Lease) -> None:
    """Do what the plain call does, and end the job in the same transaction as its result."""
    jobs = context.store.jobs
    context.memory.claim(jobs.input_size(lease))
    payload = Submission(lease.request["content_type"], jobs.read_input(lease)).payload(context)
    if lease.kind == "compare":
        jobs.succeed(lease, _compare(context, payload, _compare_options(payload)))
    else:
        options, naming = _train_fields(context, payload)
        _check_alias(context, naming)
        _train(context, payload, options, naming, lease=lease)


def _train(
    context: Context,
    payload: Payload,
    options: TrainOptions,
    naming: Naming,
    *,
    claim: Claim | None = None,
    lease: Lease | None = None,
) -> Record:
    data, columns = required_data(payload)
    context.memory.claim(resources.memory_needed(data, options))
    digest = context.service.threads.submit(data.sha256)
    work = context.work()
    model = context.service.cluster.run(partial(training.train, data, options), work)
    data_sha256 = digest.result()
    work.check()
    return context.store.models.save(
        model,
        context.actor,
        data_sha256=data_sha256,
        alias=naming.alias,
        description=naming.description,
        columns=columns,
        claim=claim,
        lease=lease,
    )


def _compare(context: Context, payload: Payload, options: CompareOptions) -> Comparison:
    data, _ = required_data(payload)
    test = required_data(payload.test)[0] if payload.test else None
    predicting = cores() * COPIES_TO_PREDICT * test.X.nbytes if test else 0
    context.memory.claim(resources.memory_needed(data, options) + predicting)
    compute = partial(comparison.compare, data, options, test)
    return context.service.cluster.run(compute, context.work())


def _train_fields(context: Context, payload: Payload) -> tuple[TrainOptions, Naming]:
    refuse_unused(payload)
    fields = dict(payload.fields)
    names = {name: fields.pop(name) for name in Naming.model_fields if name in fields}
    options = train_options(fields)
    _check_permutations(context, options)
    return options, parse(Naming, names)


def _compare_options(payload: Payload) -> CompareOptions:
    options = parse(CompareOptions, payload.fields)
    candidate_options(options)  # checks them, so that a job with a bad one is never queued
    return options


def _check_permutations(context: Context, options: TrainOptions) -> None:
    most = context.service.settings.max_permutations
    if isinstance(options, SupervisedOptions) and options.permutations > most:
        raise TooLarge(
            f"`permutations` is over the limit of {most:,}. Ask for fewer.",
            code="too_many_permutations",
            field="permutations",
        )


def _check_alias(context: Context, naming: Naming) -> None:
    """Say before the work, and not after it, that the alias is taken."""
    if naming.alias:
        context.store.aliases.check_free(naming.alias)


def _submit(
    context: Context, kind: Kind, submission: Submission, payload: Payload, claim: Claim | None
) -> Job:
    if len(submission.body) <= MEGABYTE:
        required_data(payload)  # cheap to read twice, and a misspelt `target` shows at once
    settings = context.service.settings
    job = context.store.jobs.submit(
        kind,
        submission.body,
        {"content_type": submission.content_type, "alias": payload.fields.get("alias")},
        context.actor,
        # Every job waits for a moment, even where no queue is wanted.
        max_queued=max(1, settings.max_queue),
        claim=claim,
    )
    context.service.jobs_changed.set()
    return job


def _once(
    context: Context,
    key: str | None,
    kind: Kind,
    payload: Payload,
    first_call: Callable[[Claim | None], Record | Job],
) -> Record | Job | Replayed:
    if key is None:
        return first_call(None)
    store = context.store
    found = store.idempotency.claim(context.actor.name, key, f"{kind} {payload.fingerprint()}")
    if not isinstance(found, Claim):
        return Replayed(found.record or store.jobs.get(found.job_id or ""))
    try:
        return first_call(found)
    finally:
        store.idempotency.release(found)
