"""Jobs: a queue in the database. The process that holds a job's lease runs it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from plserve.errors import Busy, Conflict, NotFound
from plserve.schemas.registry import Job
from plserve.schemas.requests import PAGE_SIZE, JobState
from plserve.store.audit import Actor
from plserve.store.database.paging import Page, matching, read_page
from plserve.store.database.schema import jobs
from plserve.store.database.text import from_json, to_json
from plserve.store.database.transactions import Database, Reader, Row, Transaction
from plserve.store.faults import translated
from plserve.store.files.volume import Bytes, Volume, abandoned, discard, new_id
from plserve.store.idempotency import Claim, settle
from plserve.store.names import is_name
from plserve.store.writing import write_with_file
from plserve_models.errors import Cancelled, counted, quoted

LEASE_SECONDS = 10.0
MAX_CRASHES = 3
_UNKNOWN_SECONDS = 3600.0

_UNFINISHED = jobs.c.state.in_(["queued", "running"])
_CRASHED = {
    "code": "job_crashed",
    "detail": f"The process that ran this job died {MAX_CRASHES} times, perhaps for lack of "
    "memory. Try less data, or look at the server's log.",
}


@dataclass(frozen=True)
class Lease:
    """One attempt at a job. It can write only while it is the latest and the job is running."""

    job_id: str
    attempt: int
    kind: str
    actor: Actor
    request: dict[str, Any]
    """As given to `submit`."""

    @property
    def seconds(self) -> float:
        """The estimated time of the work."""
        return _seconds(self.request)

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        running = matching(jobs, job_id=self.job_id, state="running")
        return [*running, jobs.c.attempt == self.attempt]


class Jobs:
    def __init__(self, database: Database, volume: Volume) -> None:
        self._database = database
        self._volume = volume

    def submit(
        self,
        kind: str,
        body: Bytes,
        request: Mapping[str, Any],
        actor: Actor,
        *,
        max_queued: int,
        claim: Claim | None = None,
    ) -> Job:
        """Queue a job, or raise `Busy` if `max_queued` are waiting.

        `body` goes to a private file. `request` is the small JSON that is needed to read it, such
        as its content type, with any `alias` that the job is to make and its estimated `seconds`.
        Both are erased when the job ends.
        """
        _require_room(self._database, max_queued)  # before a large body is written to disk
        job_id = new_id("j")
        path = self._volume.job_file(job_id)
        with write_with_file(self._database, self._volume, path, body) as transaction:
            _require_room(transaction, max_queued)
            if claim:
                settle(transaction, claim, job_id=job_id)
            transaction.insert(
                jobs,
                job_id=job_id,
                kind=kind,
                owner=actor.name,
                request_id=actor.request_id,
                request=to_json(dict(request)),
                state="queued",
                created_at=transaction.timestamp,
                **dict.fromkeys(("progress", "attempt", "crashes", "lease_until"), 0),
            )
            return _job(_find(transaction, job_id, None))

    def get(self, job_id: str, *, owner: str | None = None) -> Job:
        """The job. With `owner`, another key's job is `NotFound`."""
        return _job(_find(self._database, job_id, owner))

    def page(
        self,
        *,
        owner: str | None = None,
        state: JobState | None = None,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
    ) -> Page[Job]:
        """Jobs, newest first."""
        query = sa.select(jobs).where(*matching(jobs, owner=owner, state=state))
        rows, following = read_page(self._database, jobs, query, limit, cursor)
        return Page([_job(row) for row in rows], following)

    def cancel(self, job_id: str, *, owner: str | None = None) -> Job:
        """End the job now; its runner learns that from `heartbeat`. An ended job stays as it is."""

        def change(transaction: Transaction) -> Job:
            _find(transaction, job_id, owner)
            _end(transaction, [jobs.c.job_id == job_id, _UNFINISHED], "cancelled")
            return _job(_find(transaction, job_id, owner))

        job = self._database.write_urgently(change)
        discard(self._volume.job_file(job_id))
        return job

    def take(self, longest: float = math.inf) -> Lease | None:
        """Start the oldest job of under `longest` seconds that waits or whose lease has lapsed.

        Cheap enough to poll.
        """
        due = sa.select(jobs).where(_UNFINISHED, jobs.c.lease_until < self._database.clock)

        def oldest(reader: Reader) -> Row | None:
            rows = reader.rows(due.order_by(jobs.c.seq))
            return next((row for row in rows if _seconds(from_json(row.request)) < longest), None)

        while oldest(self._database):
            with self._database.write() as transaction:
                if (row := oldest(transaction)) is None:
                    break
                if lease := _start(transaction, row):
                    return lease
            discard(self._volume.job_file(row.job_id))
        return None

    def read_input(self, lease: Lease, reserve: Callable[[int], object]) -> bytes:
        """The body that was submitted. `reserve` is first given its length in bytes."""
        path = self._volume.job_file(lease.job_id)
        with translated():
            try:
                reserve(path.stat().st_size)
                return path.read_bytes()
            except FileNotFoundError:
                self._volume.require_mounted()
                raise NotFound(
                    f"The input of job {lease.job_id} is gone. Submit the job again."
                ) from None

    def heartbeat(self, lease: Lease, progress: float) -> bool:
        """Renew the lease; call it every second or so. False means stop: the job is not ours."""
        with self._database.write() as transaction:
            until = transaction.now + LEASE_SECONDS
            share = min(1.0, max(0.0, progress))
            return bool(
                transaction.update(jobs, *lease.conditions(), lease_until=until, progress=share)
            )

    def succeed(self, lease: Lease, result: object) -> None:
        """End a job that makes no model (`models.save` ends the others). Raises `Cancelled`."""
        with self._database.write() as transaction:
            finish(transaction, lease, result=to_json(result))
        discard(self._volume.job_file(lease.job_id))

    def fail(self, lease: Lease, error: Mapping[str, Any]) -> None:
        """End the job with an error, unless it is no longer ours."""
        with self._database.write() as transaction:
            ended = _end(transaction, lease.conditions(), "failed", error=to_json(dict(error)))
        if ended:
            discard(self._volume.job_file(lease.job_id))

    def hand_back(self, lease: Lease) -> None:
        """Queue the job again, as on shutdown, without counting a crash."""
        with self._database.write() as transaction:
            transaction.update(jobs, *lease.conditions(), state="queued", progress=0, lease_until=0)

    def sweep(self) -> None:
        """Erase the inputs that a killed process left behind."""
        for path in self._volume.jobs.glob("j-*.input"):
            query = sa.select(jobs.c.finished_at).where(jobs.c.job_id == path.stem)
            rows = self._database.rows(query)
            if rows[0].finished_at if rows else abandoned(path):
                discard(path)


def finish(transaction: Transaction, lease: Lease, **outcome: str) -> None:
    """Mark success in the transaction that stores the result, or undo that transaction."""
    if not _end(transaction, lease.conditions(), "succeeded", progress=1, **outcome):
        raise Cancelled(f"Job {lease.job_id} was cancelled, or another attempt took it over.")


def fail_jobs_for_alias(transaction: Transaction, alias: str, taken: Conflict) -> None:
    """Fail the unfinished jobs that want this alias, since another model has taken it."""
    error = {"type": "about:blank", "title": "Conflict", "status": 409}
    problem = to_json(error | {"code": taken.code, "detail": taken.detail, "field": taken.field})
    for row in transaction.rows(sa.select(jobs.c.job_id, jobs.c.request).where(_UNFINISHED)):
        if from_json(row.request).get("alias") == alias:
            _end(transaction, [jobs.c.job_id == row.job_id], "failed", error=problem)


def _end(
    transaction: Transaction, where: list[sa.ColumnElement[bool]], state: JobState, **values: object
) -> int:
    return transaction.update(
        jobs, *where, state=state, finished_at=transaction.timestamp, request=None, **values
    )


def _start(transaction: Transaction, row: Row) -> Lease | None:
    """Begin the next attempt, or fail a job that has crashed too often."""
    this_job = jobs.c.job_id == row.job_id
    crashes = row.crashes + (row.state == "running")
    if crashes >= MAX_CRASHES:
        _end(transaction, [this_job], "failed", crashes=crashes, error=to_json(_CRASHED))
        return None
    transaction.update(
        jobs,
        this_job,
        state="running",
        progress=0,
        attempt=row.attempt + 1,
        crashes=crashes,
        lease_until=transaction.now + LEASE_SECONDS,
    )
    actor = Actor(row.owner, row.request_id)
    return Lease(row.job_id, row.attempt + 1, row.kind, actor, from_json(row.request))


def _seconds(request: Mapping[str, Any]) -> float:
    return float(request.get("seconds", _UNKNOWN_SECONDS))


def _find(reader: Reader, job_id: str, owner: str | None) -> Row:
    query = sa.select(jobs).where(*matching(jobs, job_id=job_id, owner=owner))
    if is_name(job_id) and (rows := reader.rows(query)):
        return rows[0]
    raise NotFound(f"There is no job {quoted(job_id)}. GET /jobs lists them.")


def _require_room(reader: Reader, max_queued: int) -> None:
    [(queued,)] = reader.rows(sa.select(sa.func.count()).where(jobs.c.state == "queued"))
    if queued >= max_queued:
        raise Busy(f"The queue is full, with {counted(max_queued, 'job')}. Try again later.")


def _job(row: Row) -> Job:
    values = {name: getattr(row, name) for name in Job.__dataclass_fields__}
    return Job(**values | {"result": from_json(row.result), "error": from_json(row.error)})
