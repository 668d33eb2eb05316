"""The audit trail. Each entry's hash covers the one before, and the head row holds the last."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from plserve.errors import StoreCorrupt
from plserve.schemas.registry import AuditEntry, Verification
from plserve.schemas.requests import MAX_PAGE_SIZE, PAGE_SIZE
from plserve.store.database.paging import Page, matching, read_page
from plserve.store.database.schema import audit, head
from plserve.store.database.text import from_json, to_json
from plserve.store.database.transactions import Database, Row, Transaction

_HASHED = ("seq", "at", "actor", "action", "subject", "old", "new", "reason", "request_id")


@dataclass(frozen=True)
class Actor:
    """Who makes a change: the name of a key, and the request that it came in."""

    name: str
    request_id: str | None = None


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self,
        *,
        action: str | None = None,
        subject: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
    ) -> Page[AuditEntry]:
        """Entries, newest first. `since` and `until` are timestamps in the form of `at`."""
        query = sa.select(audit).where(*matching(audit, action=action, subject=subject))
        query = query.where(audit.c.at >= since) if since else query
        query = query.where(audit.c.at <= until) if until else query
        rows, following = read_page(self._database, audit, query, limit, cursor)
        return Page([_entry(row) for row in rows], following)

    def verify(self, known_hash: str | None = None) -> Verification:
        """Recompute the chain. `known_hash`, an earlier `head_hash`, exposes a rewritten one."""
        found = self._verify_chain(known_hash)
        try:
            self._database.check(now=True)
        except StoreCorrupt as error:
            return replace(found, ok=False, problem=found.problem or error.detail)
        return found

    def _verify_chain(self, known_hash: str | None) -> Verification:
        highest = sa.select(sa.func.max(audit.c.seq)).scalar_subquery().label("highest")
        end = self._database.rows(sa.select(head, highest))[0]
        count, last = 0, end.store_id
        known = known_hash in (None, last)
        for row in self._oldest_first(end.audit_seq):
            if row.seq != count + 1:
                return Verification(False, count, last, f"Entry {count + 1} was removed.")
            if row.hash != _hash(last, row._asdict()):
                return Verification(False, count, last, f"Entry {row.seq} was changed.")
            count, last = row.seq, row.hash
            known = known or last == known_hash
        problem = None
        if count < end.audit_seq:
            problem = f"The trail ends at entry {count}, but {end.audit_seq} were written."
        elif last != end.audit_hash or (end.highest or 0) > count:
            problem = f"The end of the trail, at entry {count}, is not the one that was written."
        elif not known:
            problem = "No entry has the known hash. The trail was rewritten, or is another store's."
        return Verification(problem is None, count, last, problem)

    def _oldest_first(self, last_seq: int) -> Iterator[Row]:
        query = sa.select(audit).where(audit.c.seq <= last_seq)
        query = batch = query.order_by(audit.c.seq).limit(MAX_PAGE_SIZE)
        while rows := self._database.rows(batch):
            yield from rows
            batch = query.where(audit.c.seq > rows[-1].seq)


def append(
    transaction: Transaction,
    actor: Actor,
    action: str,
    subject: str,
    *,
    old: object = None,
    new: object = None,
    reason: str | None = None,
) -> None:
    """Add an entry in the transaction that makes the change."""
    entry = {
        "seq": transaction.audit_seq + 1,
        "at": transaction.timestamp,
        "actor": actor.name,
        "action": action,
        "subject": subject,
        "old": None if old is None else to_json(old),
        "new": None if new is None else to_json(new),
        "reason": reason,
        "request_id": actor.request_id,
    }
    transaction.audit_seq += 1
    transaction.audit_hash = _hash(transaction.audit_hash, entry)
    transaction.insert(audit, hash=transaction.audit_hash, **entry)
    transaction.update(head, audit_seq=transaction.audit_seq, audit_hash=transaction.audit_hash)


def _hash(previous: str, entry: Mapping[str, object]) -> str:
    # An edited SQLite row can hold bytes, which must fail the check and not the checker.
    text = json.dumps([previous, *(entry[name] for name in _HASHED)], default=repr)
    return hashlib.sha256(text.encode()).hexdigest()


def _entry(row: Row) -> AuditEntry:
    values: dict[str, Any] = {"old": _value(row.old), "new": _value(row.new)}
    return AuditEntry(**(row._asdict() | values))


def _value(text: str | None) -> Any:
    """Parse `old` or `new`. Text that is not JSON stays text, so an edited trail can be read."""
    try:
        return from_json(text)
    except ValueError:
        return text
