"""Idempotency keys: one call does the work, and every retry gets its answer."""

import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakSet

import sqlalchemy as sa

from plserve.errors import Conflict, DiskFull, Retired, StoreUnavailable
from plserve.store.database.paging import matching
from plserve.store.database.schema import idempotency, jobs
from plserve.store.database.text import from_json, storable
from plserve.store.database.transactions import Database, Reader, Transaction
from plserve.store.model_record import Record
from plserve_models.errors import UnusableInput

CLAIM_SECONDS = 6.0
_LONGEST_KEY = 255
_HEADER = "Idempotency-Key"
_JOB_MADE_NOTHING = sa.exists().where(
    jobs.c.job_id == idempotency.c.job_id, jobs.c.state.in_(["failed", "cancelled"])
)


@dataclass(frozen=True)
class Claim:
    """One call's hold on an idempotency key. Hand it to `models.save` or `jobs.submit`."""

    owner: str
    key: str
    token: str

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        return matching(idempotency, owner=self.owner, key=self.key, token=self.token)


@dataclass(frozen=True)
class Replay:
    """What the first call made: the model's record as it was answered then, or else a job."""

    record: Record | None
    job_id: str | None


class Idempotency:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: WeakSet[Claim] = WeakSet()
        self._lock = threading.Lock()

    def claim(self, owner: str, key: str, fingerprint: str) -> Claim | Replay:
        """Claim `key` for the API key named `owner`, or get the first answer.

        The store keeps a claim alive while its process lives; call `release` in a `finally`.
        Raises `Conflict` while the first call runs, `UnusableInput` for another fingerprint, and
        `Retired` if the model was purged.
        """
        if not 1 <= len(storable(key, _HEADER)) <= _LONGEST_KEY:
            raise UnusableInput(
                f"{_HEADER} must have 1 to {_LONGEST_KEY} characters.", field=_HEADER
            )
        # A replay needs no write, and so works on a full disk too.
        if replay := self._earlier(self._database, owner, key, fingerprint):
            return replay
        claim = Claim(owner, key, secrets.token_hex(16))
        with self._database.write() as transaction:
            if replay := self._earlier(transaction, owner, key, fingerprint):
                return replay
            transaction.delete(idempotency, *matching(idempotency, owner=owner, key=key))
            until = transaction.now + CLAIM_SECONDS
            transaction.insert(
                idempotency, fingerprint=fingerprint, lease_until=until, **vars(claim)
            )
        with self._lock:
            self._held.add(claim)
        return claim

    def release(self, claim: Claim) -> None:
        """End a claim. If its call stored nothing, the key is free again. Never raises."""
        with self._lock:
            self._held.discard(claim)
        # A claim that cannot be deleted now lapses by itself.
        with suppress(StoreUnavailable, DiskFull):
            if self._database.rows(sa.select(idempotency.c.key).where(*claim.conditions())):
                with self._database.write() as transaction:
                    transaction.delete(idempotency, *claim.conditions())

    def renew(self) -> None:
        """Extend the claims of this process. The store's upkeep thread calls this."""
        with self._lock:
            held = list(self._held)
        if held:
            with self._database.write() as transaction:
                until = transaction.now + CLAIM_SECONDS
                for claim in held:
                    transaction.update(idempotency, *claim.conditions(), lease_until=until)

    def _earlier(self, reader: Reader, owner: str, key: str, fingerprint: str) -> Replay | None:
        """The first answer, or None if the key is free."""
        standing = idempotency.c.token.is_(None) | (
            idempotency.c.lease_until > self._database.clock
        )
        mine = matching(idempotency, owner=owner, key=key)
        rows = reader.rows(sa.select(idempotency).where(standing, ~_JOB_MADE_NOTHING, *mine))
        if not rows:
            return None
        first = rows[0]
        if first.fingerprint != fingerprint:
            raise UnusableInput(
                f"This {_HEADER} was used for a different request. Give each request its own.",
                code="idempotency_mismatch",
                field=_HEADER,
            )
        if first.token:
            raise _in_progress()
        if first.model_id and not first.answer:
            raise Retired(
                f"This {_HEADER} made model {first.model_id}, which has been purged. "
                "Use a new one to train again."
            )
        return Replay(from_json(first.answer), first.job_id)


def settle(transaction: Transaction, claim: Claim, **outcome: str) -> None:
    """Store the call's answer under its key. Raises `Conflict` if a retry took the claim over."""
    if not transaction.update(idempotency, *claim.conditions(), token=None, **outcome):
        raise _in_progress()


def _in_progress() -> Conflict:
    return Conflict(
        f"Another call with this {_HEADER} is running. Try again shortly to get its answer.",
        code="idempotency_in_progress",
    )
