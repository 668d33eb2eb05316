"""Do a call only once for an idempotency key."""

from collections.abc import Callable
from dataclasses import dataclass

from plserve.operations.context import Context
from plserve.readers.payload import Payload
from plserve.schemas.registry import Job
from plserve.store import Claim, Record


@dataclass(frozen=True)
class Replayed:
    """The answer to an earlier call with the same idempotency key."""

    answer: Record | Job


def once(
    context: Context,
    key: str | None,
    kind: str,
    payload: Payload,
    first_call: Callable[[Claim | None], Record | Job],
) -> Record | Job | Replayed:
    """Run `first_call`, which stores its result with the claim, or replay an earlier answer."""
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
