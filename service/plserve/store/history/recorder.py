"""The thread that writes predictions. Calls that wait at the same time share one commit."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import itemgetter
from queue import SimpleQueue
from typing import NamedTuple

import sqlalchemy as sa

from plserve.store.audit import Actor
from plserve.store.database import LOCK_WAIT_SECONDS
from plserve.store.database.schema import predictions
from plserve.store.database.text import to_json
from plserve.store.database.transactions import Database
from plserve.store.history.entries import stored_id
from plserve.store.history.reference_values import take_waiting

MOST_AT_ONCE = 5000
"""The records in one batch, and about as many in one commit, so that none holds the lock long."""

_WAIT_AFTER_FAULT_SECONDS = 1.0
_ROWS_PER_STATEMENT = 100
_COLUMNS = [column.name for column in predictions.c if not column.primary_key]
_ALREADY_WRITTEN = sa.select(predictions.c.fingerprint).where(
    predictions.c.fingerprint.in_(sa.bindparam("fingerprints", expanding=True))
)


class NewRecord(NamedTuple):
    sample_id: str
    input_sha256: bytes
    status: str
    result: str
    """The other fields of `RecordedPrediction` that the model gave, as JSON."""


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The samples of one call, or of one part of a large call."""

    actor: Actor
    model_id: str
    alias: str | None
    instrument: str
    part: int
    records: Sequence[NewRecord]

    @cached_property
    def fingerprint(self) -> bytes:
        """The same for a retry of the call, even if its form has another multipart boundary."""
        samples = [record[:2] for record in self.records]
        call = self.actor, self.model_id, self.instrument, self.part, samples
        return hashlib.sha256(to_json(call).encode()).digest()[:16]


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: SimpleQueue[tuple[Batch, Future[None]] | None] = SimpleQueue()
        self._failing = False
        self._thread = threading.Thread(target=self._run, name="store-recorder", daemon=True)
        self._thread.start()

    def submit(self, batch: Batch) -> Future[None]:
        """Queue a batch without blocking. The future ends when it is on disk, or with the fault."""
        written: Future[None] = Future()
        self._queue.put((batch, written))
        return written

    @property
    def timeout(self) -> float:
        """How long a caller should wait for its batch, in seconds."""
        failing = self._failing or self._database.unreachable
        return _WAIT_AFTER_FAULT_SECONDS if failing else LOCK_WAIT_SECONDS + 1

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(_WAIT_AFTER_FAULT_SECONDS)

    def _run(self) -> None:
        waiting: list[tuple[Batch, Future[None]]] = []
        size = 0
        while item := self._queue.get():
            batch, written = item
            if written.set_running_or_notify_cancel():
                waiting.append(item)
                size += len(batch.records)
            if waiting and (self._queue.empty() or size >= MOST_AT_ONCE):
                self._commit(waiting)
                waiting, size = [], 0
        if waiting:
            self._commit(waiting)

    def _commit(self, waiting: Sequence[tuple[Batch, Future[None]]]) -> None:
        try:
            self._write([batch for batch, _ in waiting])
        except Exception as error:  # The callers report it, and this thread must go on.
            self._failing = True
            for _, written in waiting:
                written.set_exception(error)
        else:
            self._failing = False
            for _, written in waiting:
                written.set_result(None)

    def _write(self, batches: Sequence[Batch]) -> None:
        new = {batch.fingerprint: batch for batch in batches}
        with self._database.write_history() as (connection, now):
            for (fingerprint,) in connection.execute(_ALREADY_WRITTEN, {"fingerprints": list(new)}):
                new.pop(fingerprint, None)
            if rows := [row for batch in new.values() for row in _rows(batch, round(1000 * now))]:
                take_waiting(connection, rows)
                self._insert(connection, rows)

    def _insert(self, connection: sa.Connection, rows: Sequence[dict[str, object]]) -> None:
        """Many rows to a statement. One by one, each would wait for the GIL behind busy threads."""
        marks = f"({','.join(['?' if self._database.embedded else '%s'] * len(_COLUMNS))})"
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            part = rows[start : start + _ROWS_PER_STATEMENT]
            values = ",".join([marks] * len(part))
            connection.exec_driver_sql(
                f"INSERT INTO predictions ({','.join(_COLUMNS)}) VALUES {values}",
                tuple(chain.from_iterable(map(itemgetter(*_COLUMNS), part))),
            )


def _rows(batch: Batch, at: int) -> list[dict[str, object]]:
    shared = {
        "at": at,
        "model_id": batch.model_id,
        "alias": batch.alias,
        "instrument": batch.instrument,
        "caller": batch.actor.name,
        "request_id": batch.actor.request_id,
        "reference": None,
        "fingerprint": None,
    }
    rows: list[dict[str, object]] = [
        dict(shared, sample_id=stored_id(sample), input_sha256=sha256, status=status, result=result)
        for sample, sha256, status, result in batch.records
    ]
    rows[0]["fingerprint"] = batch.fingerprint
    return rows
