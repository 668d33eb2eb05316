"""Search the record, give the monitor its part of it, and erase from it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from plserve.schemas.replies import RecordedPrediction
from plserve.schemas.requests import PAGE_SIZE
from plserve.store.audit import Actor, append
from plserve.store.database.paging import Page, bad_cursor, matching
from plserve.store.database.schema import head, models, predictions, waiting_references
from plserve.store.database.transactions import Database, Query, Transaction
from plserve.store.history.entries import entry, stored_id, timestamp
from plserve.store.history.queries import NEWEST_FIRST, between, equal_to, let_recorder_in
from plserve.store.keys import LOCAL_ACTOR

_ERASED_AT_ONCE = 20_000
_DAY = 86_400_000
_record = predictions.c


class Stream(NamedTuple):
    """The records of one model on one instrument, which is "" where the caller named none."""

    model_id: str
    instrument: str
    seq: int
    """The newest."""


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self,
        *,
        sample_id: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
        **filters: str | None,
    ) -> Page[RecordedPrediction]:
        """Records, newest first. `filters` are `model_id`, `alias`, `instrument` and `status`."""
        filters["sample_id"] = sample_id and stored_id(sample_id)
        query = sa.select(predictions).where(
            *between(predictions, since, until),
            *equal_to(filters, embedded=self._database.embedded),
        )
        if cursor:
            if not re.fullmatch("[0-9]{1,18}-[0-9]{1,18}", cursor):
                raise bad_cursor()
            at, seq = map(int, cursor.split("-"))
            query = query.where(_record.at <= at, (_record.at < at) | (_record.seq < seq))
        rows = self._database.rows(query.order_by(*NEWEST_FIRST).limit(limit + 1))
        following = f"{rows[limit - 1].at}-{rows[limit - 1].seq}" if len(rows) > limit else None
        return Page([entry(row) for row in rows[:limit]], following)

    def streams(self, model_id: str) -> Iterator[Stream]:
        """A model's instruments, each found by one step in the index."""
        query = sa.select(_record.model_id, _record.instrument, _record.seq)
        query = query.where(_record.model_id == model_id)
        query = step = query.order_by(_record.instrument.desc(), *NEWEST_FIRST).limit(1)
        while rows := self._database.rows(step):
            yield Stream(*rows[0])
            step = query.where(_record.instrument < rows[0].instrument)

    def models_in_use(self, most: int) -> list[str]:
        """The models in service that have records, the most recently used first."""
        of_model = _record.model_id == models.c.model_id
        latest = sa.select(sa.func.max(_record.at)).where(of_model).scalar_subquery()
        query = sa.select(models.c.model_id).where(models.c.retired_at.is_(None), latest > 0)
        rows = self._database.rows(query.order_by(latest.desc()).limit(most))
        return [row.model_id for row in rows]

    def latest(
        self,
        model_id: str,
        instrument: str,
        since: str | None,
        most: int,
        *,
        with_reference: bool = False,
    ) -> list[list[Any]]:
        """A stream's newest `at`, `seq`, `sample_id`, `status`, `result` and `reference`."""
        query = sa.select(*_record["at", "seq", "sample_id", "status", "result", "reference"])
        query = query.filter_by(model_id=model_id, instrument=instrument)
        query = query.where(*between(predictions, since, None))
        if with_reference:
            query = query.where(_record.reference.is_not(None))
        rows = self._database.many_rows(query.order_by(*NEWEST_FIRST).limit(most))
        return sorted(rows, reverse=True)

    def revision(self) -> int:
        """A number that rises whenever existing records change: the length of the audit trail."""
        return int(self._database.rows(sa.select(head.c.audit_seq))[0].audit_seq)

    def erase(self, actor: Actor, *, sample_id: str | None, until: str | None, reason: str) -> int:
        """Erase the matching records and waiting references. Return the number of records."""
        erase = partial(_erase, actor, "predictions.erase", sample_id, until, reason)
        counts = [self._database.write_urgently(erase, history=True)]
        while _ERASED_AT_ONCE in counts[-1]:
            let_recorder_in()
            counts.append(self._database.write_urgently(erase, history=True))
        self._database.flush_log()
        return sum(records for records, _ in counts)

    def expire(self, days: int) -> None:
        """Erase some of what was recorded over `days` whole days ago. Call this regularly."""
        now = 1000 * self._database.rows(sa.select(self._database.clock))[0][0]
        until = timestamp((int(now // _DAY) - days) * _DAY - 1)
        tables = predictions, waiting_references
        if any(self._database.rows(_to_erase(table, None, until).limit(1)) for table in tables):
            reason = f"Records are kept for {days} days."
            expire = partial(_erase, LOCAL_ACTOR, "predictions.expire", None, until, reason)
            self._database.write_urgently(expire, history=True)


def _to_erase(table: sa.Table, sample_id: str | None, until: str | None) -> Query:
    sample = matching(table, sample_id=sample_id and stored_id(sample_id))
    return sa.select(table.c.seq).where(*sample, *between(table, None, until))


def _erase(
    actor: Actor,
    action: str,
    sample_id: str | None,
    until: str | None,
    reason: str,
    transaction: Transaction,
) -> tuple[int, int]:
    """Erase one portion, with an entry of its own, so that a crash leaves the trail true."""
    records, references = (
        transaction.delete(
            table, table.c.seq.in_(_to_erase(table, sample_id, until).limit(_ERASED_AT_ONCE))
        )
        for table in (predictions, waiting_references)
    )
    # The trail cannot be erased, so it does not get the sample's ID.
    counts = {"erased": records, "waiting_references": references, "until": until}
    append(transaction, actor, action, "predictions", new=counts, reason=reason)
    return records, references
