"""Aliases: stable names that callers use while the model behind them is replaced."""

from collections.abc import Callable

import sqlalchemy as sa

from plserve.errors import Conflict, NotFound
from plserve.schemas.registry import Alias
from plserve.store.audit import Actor, append
from plserve.store.database import schema
from plserve.store.database.paging import matching
from plserve.store.database.schema import aliases
from plserve.store.database.text import storable, to_json
from plserve.store.database.transactions import Database, Reader, Transaction
from plserve.store.jobs import fail_jobs_for_alias
from plserve.store.model_record import Record, read_records
from plserve.store.names import check_alias, find, find_in_service, is_model_id, is_name
from plserve_models.errors import quoted


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Alias]:
        """Every alias, by name."""
        found = (Alias(**row._asdict()) for row in self._database.rows(sa.select(aliases)))
        return sorted(found, key=lambda alias: alias.name)

    def check_free(self, name: str | None) -> None:
        """Refuse a new model's alias, if it has one, before time is spent on training."""
        if name is not None:
            require_free(self._database, name)

    def set(
        self,
        name: str,
        ref: str,
        actor: Actor,
        *,
        reason: str,
        expected: str | None = None,
        vet: Callable[[Record | None], None] | None = None,
        force: bool = False,
    ) -> Alias:
        """Create or move an alias. Repeating the last move succeeds and changes nothing.

        Raises `Conflict` if the alias is not at the `expected` model or the call is a late retry,
        and `Retired` for a retired target. `vet` is given the record of the model that the alias
        would leave, and refuses the move by raising.

        With `force`, the move is made, and the audit trail notes the refusal that was overruled.
        """
        check_alias(name)
        storable(reason, "reason")

        def change(transaction: Transaction) -> Alias:
            target = find_in_service(transaction, ref).model_id
            current = _read(transaction, name)
            if expected is not None:
                # An ID needs no look-up, and may be purged by now.
                start = expected if is_model_id(expected) else find(transaction, expected).model_id
                _require_expected(name, current, start, target)
            if current and current.model_id == target:
                return current
            _refuse_late_retry(transaction, name, target, actor, reason)
            if vet:
                left = read_records(transaction, [find(transaction, name)])[0] if current else None
                try:
                    vet(left)
                except Conflict as refusal:
                    if not force:
                        raise
                    overruled = {"model_id": target, "overruled": refusal.code}
                    append(transaction, actor, "alias.force", name, new=overruled, reason=reason)
            transaction.invalidate_caches()
            transaction.delete(aliases, aliases.c.name == name)
            previous = current.model_id if current else None
            return point(transaction, name, target, actor, previous=previous, reason=reason)

        return self._database.write_urgently(change)

    def delete(self, name: str, actor: Actor, *, reason: str | None = None) -> None:
        """Remove the name. Its model stays."""

        def change(transaction: Transaction) -> None:
            current = _read(transaction, name)
            if current is None:
                raise NotFound(f"There is no alias {quoted(name)}. GET /aliases lists them.")
            transaction.delete(aliases, aliases.c.name == name)
            append(transaction, actor, "alias.delete", name, old=current.model_id, reason=reason)
            transaction.invalidate_caches()

        self._database.write_urgently(change)


def require_free(reader: Reader, name: str) -> None:
    check_alias(name)
    if current := _read(reader, name):
        raise _taken(current)


def point(
    transaction: Transaction,
    name: str,
    model_id: str,
    actor: Actor,
    *,
    previous: str | None = None,
    reason: str | None = None,
) -> Alias:
    alias = Alias(name, model_id, previous, reason, transaction.timestamp, actor.name)
    transaction.insert(aliases, **vars(alias))
    append(transaction, actor, "alias.set", name, old=previous, new=model_id, reason=reason)
    fail_jobs_for_alias(transaction, name, _taken(alias))
    return alias


def _taken(alias: Alias) -> Conflict:
    return Conflict(
        f"The alias {quoted(alias.name)} already points at {alias.model_id}. Choose another, "
        f"or leave it out and move it afterwards with PUT /aliases/{alias.name}.",
        code="alias_taken",
        field="alias",
    )


def _read(reader: Reader, name: str) -> Alias | None:
    rows = reader.rows(sa.select(aliases).where(aliases.c.name == name)) if is_name(name) else ()
    return Alias(**rows[0]._asdict()) if rows else None


def _require_expected(name: str, current: Alias | None, expected: str, target: str) -> None:
    if current and current.model_id == expected:
        return
    if current and (current.previous_model_id, current.model_id) == (expected, target):
        return  # this very move was the last one
    state = f"points at {current.model_id}" if current else "does not exist"
    raise Conflict(
        f"The alias {quoted(name)} {state}, but {expected} was expected. "
        "Check that the move is still wanted.",
        code="alias_moved",
        field="expected_model_id",
    )


def _refuse_late_retry(
    transaction: Transaction, name: str, target: str, actor: Actor, reason: str
) -> None:
    """Refuse a repeat of a move that was since rolled back. Only the request ID shows it."""
    if actor.request_id is None:
        return
    same_move = matching(
        schema.audit,
        subject=name,
        new=to_json(target),
        actor=actor.name,
        request_id=actor.request_id,
        reason=reason,
    )
    if transaction.rows(sa.select(schema.audit.c.seq).where(*same_move).limit(1)):
        raise Conflict(
            f"This request has already moved {quoted(name)}, which was changed again since. "
            "To repeat the move, send it with a new request ID.",
            code="alias_moved",
        )
