"""Join the reference method's values to recorded predictions, whichever of the two comes first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import sqlalchemy as sa

from plserve.store.audit import Actor, append
from plserve.store.database.schema import audit, predictions, waiting_references
from plserve.store.database.text import from_json, to_json
from plserve.store.database.transactions import Database, Row, Transaction
from plserve.store.history.entries import milliseconds, stored_id
from plserve.store.history.queries import NEWEST_FIRST, equal_to, let_recorder_in
from plserve_models.options import Label

Reference: TypeAlias = Label | list[float | None]
"""A class, or a value for each response, with None for one that the lab has not sent."""

_AT_ONCE = 1000
_RETRY_WITHIN = 10_000
"""How many entries of the audit trail are searched for a call's earlier attempt."""
_waiting = waiting_references.c
# Building a statement takes longer than running it, so those for single samples are built once.
_OF_MODELS = sa.select(waiting_references).where(
    _waiting.model_id.in_(sa.bindparam("models", expanding=True))
)
_ANY_OF_MODELS = _OF_MODELS.limit(1)
_OF_SAMPLES = _OF_MODELS.where(
    _waiting.sample_id.in_(sa.bindparam("samples", expanding=True))
).order_by(_waiting.seq)
_OF_KEY = sa.select(_waiting.seq, _waiting.reference).filter_by(
    **{name: sa.bindparam(name) for name in ("model_id", "sample_id", "instrument")}
)
_SET_IN_RECORD = predictions.update().where(predictions.c.seq == sa.bindparam("row"))
_SET_WAITING = waiting_references.update().where(_waiting.seq == sa.bindparam("row"))


class ReferenceValues:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, model_id: str, instrument: str | None, values: Mapping[str, Reference], actor: Actor
    ) -> list[str]:
        """Give each sample's latest record its value. Return the IDs that wait for their next."""
        unmatched: list[str] = []
        remaining = iter(values.items())
        while part := dict(islice(remaining, _AT_ONCE)):
            with self._database.write(history=True) as transaction:
                unmatched += _add(transaction, model_id, instrument, part, actor)
            if len(part) == _AT_ONCE:
                let_recorder_in()
        return unmatched


def take_waiting(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    """Move each waiting reference to the first of these new records that it fits."""
    wanted = {"models": list({row["model_id"] for row in rows})}
    if not connection.execute(_ANY_OF_MODELS, wanted).first():
        return
    wanted["samples"] = list({row["sample_id"] for row in rows})
    by_sample = defaultdict(list)
    for waiting in connection.execute(_OF_SAMPLES, wanted):
        by_sample[waiting.model_id, waiting.sample_id].append(waiting)
    taken: set[int] = set()
    for row in rows if by_sample else ():
        for waiting in by_sample.get((row["model_id"], row["sample_id"]), ()):
            if waiting.seq not in taken and waiting.instrument in ("", row["instrument"]):
                new = _merged(from_json(row["reference"]), from_json(waiting.reference))
                row["reference"] = to_json(new)
                taken.add(waiting.seq)
    if taken:
        connection.execute(waiting_references.delete().where(_waiting.seq.in_(taken)))


def _add(
    transaction: Transaction,
    model_id: str,
    instrument: str | None,
    values: Mapping[str, Reference],
    actor: Actor,
) -> list[str]:
    latest = _latest_record(transaction, model_id, instrument)
    attempted = _last_attempt(transaction, model_id, actor)
    unmatched, replaced, repeats = [], {}, 0
    for sample_id, value in values.items():
        sample = stored_id(sample_id)
        if attempted:  # By the time of a retry, the next plate may have taken the ID.
            then = latest.where(predictions.c.at <= attempted)
            joined = transaction.connection.execute(then, {"sample": sample}).first()
            if joined and _merged(old := from_json(joined.reference), value) == old:
                repeats += 1
                continue
        record = transaction.connection.execute(latest, {"sample": sample}).first()
        if record is None:
            unmatched.append(sample_id)
        update = _SET_IN_RECORD if record else _SET_WAITING
        row = record or _waiting_row(transaction, model_id, instrument or "", sample)
        old = from_json(row.reference)
        new = _merged(old, value)
        transaction.connection.execute(update, {"row": row.seq, "reference": to_json(new)})
        if old is not None and _merged(new, old) != new:
            # By number, since the trail must not keep the ID of a sample that is erased.
            replaced[f"{'record' if record else 'waiting'} {row.seq}"] = old, new
    counts = {"matched": len(values) - len(unmatched), "unmatched": len(unmatched)}
    if not repeats or repeats < counts["matched"]:
        append(transaction, actor, "references.add", model_id, new=counts)
    if replaced:
        old, new = ({name: pair[side] for name, pair in replaced.items()} for side in (0, 1))
        append(transaction, actor, "references.replace", model_id, old=old, new=new)
    return unmatched


def _last_attempt(transaction: Transaction, model_id: str, actor: Actor) -> int | None:
    """When a call with this request ID added references before, in milliseconds."""
    query = (
        sa.select(sa.func.max(audit.c.at))
        .where(audit.c.seq > transaction.audit_seq - _RETRY_WITHIN)
        .filter_by(action="references.add", subject=model_id)
        .filter_by(actor=actor.name, request_id=actor.request_id)
    )
    at = transaction.rows(query)[0][0]
    return at and milliseconds(at)


def _latest_record(
    transaction: Transaction, model_id: str, instrument: str | None
) -> sa.Select[Any, Any]:
    """Select the latest record of the bound ID `sample`, within the time of the model's use."""
    wanted = {"model_id": model_id} | ({"instrument": instrument} if instrument else {})
    used = predictions.alias()
    ends = (
        sa.select(end(used.c.at))
        .where(*(used.c[name] == value for name, value in wanted.items()))
        .scalar_subquery()
        for end in (sa.func.min, sa.func.max)
    )
    first, last = transaction.rows(sa.select(*ends))[0]
    embedded = transaction.connection.dialect.name == "sqlite"
    return (
        sa.select(predictions.c.seq, predictions.c.reference)
        .where(*equal_to(wanted | {"sample_id": sa.bindparam("sample")}, embedded=embedded))
        .where(predictions.c.at.between(first or 0, last or 0))
        .order_by(*NEWEST_FIRST)
        .limit(1)
    )


def _waiting_row(transaction: Transaction, model_id: str, instrument: str, sample: str) -> Row:
    """The row in which this sample's reference waits, made empty if there is none."""
    key = {"model_id": model_id, "sample_id": sample, "instrument": instrument}
    if row := transaction.connection.execute(_OF_KEY, key).first():
        return row
    at = round(1000 * transaction.now)
    transaction.insert(waiting_references, at=at, reference=to_json(None), **key)
    return transaction.connection.execute(_OF_KEY, key).one()


def _merged(old: Any, new: Any) -> Any:
    """The new value. Of several responses, those that it lacks keep their old ones."""
    if not (isinstance(old, list) and isinstance(new, list)):
        return new
    return [before if after is None else after for before, after in zip(old, new, strict=True)]
