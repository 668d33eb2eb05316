"""The registry: saving, finding, listing, retiring and purging models."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from plserve.errors import Conflict, ModelCorrupt, NotFound, Retired, StoreUnavailable
from plserve.schemas.requests import PAGE_SIZE
from plserve.store.aliases import point, require_free
from plserve.store.audit import Actor, append
from plserve.store.database import schema
from plserve.store.database.paging import Page, matching, read_page
from plserve.store.database.schema import models
from plserve.store.database.text import from_json, storable, to_json
from plserve.store.database.transactions import Database, Row, Transaction
from plserve.store.files import model_files
from plserve.store.files.loader import Loaded, Loader
from plserve.store.files.volume import Volume, discard, new_id
from plserve.store.idempotency import Claim, settle
from plserve.store.jobs import Lease, finish
from plserve.store.model_record import (
    Record,
    derived_columns,
    mentioning,
    read_records,
    rewrite_record,
    search_text,
    software,
)
from plserve.store.names import find, find_in_service, is_model_id, unknown_model
from plserve.store.record_upgrades import RecordUpgrades
from plserve.store.writing import write_with_file
from plserve_models.errors import listed

if TYPE_CHECKING:
    from plserve_models.model.model import Model

_PRELOADED = 3
_MOST_WIDER = 20
_COLUMNS_KEPT = 256


@dataclass(frozen=True)
class _Resolved:
    """The ID and file hash behind each reference, as of one value of the head counter."""

    version: int
    by_ref: dict[str, tuple[str, str]] = field(default_factory=dict)


class Models:
    def __init__(self, database: Database, volume: Volume, cache_bytes: int) -> None:
        self._database = database
        self._volume = volume
        self._loader = Loader(volume, cache_bytes)
        self._resolved = _Resolved(-1)
        self.upgrades = RecordUpgrades(database, self._loader)
        self.columns = lru_cache(_COLUMNS_KEPT)(lambda model_id: self.record(model_id)["columns"])
        """The roles of the columns in a model's training table, by its ID. They never change."""

    def save(
        self,
        model: "Model",
        actor: Actor,
        *,
        data_sha256: str | None,
        alias: str | None = None,
        description: str | None = None,
        columns: object = None,
        imported_from: Mapping[str, Any] | None = None,
        claim: Claim | None = None,
        lease: Lease | None = None,
    ) -> Record:
        """Store a model durably with its alias, audit entry, claim and job, or store nothing.

        `columns` is a dataclass or JSON value. `imported_from` marks an import, and is what the
        export said of its origin. Raises `Conflict` if the alias is taken or the claim lost, and
        `Cancelled` if the lease is lost.
        """
        from plserve_models.model.stored import to_plain

        derived = derived_columns(model)
        model_id, content = new_id("m"), model_files.encode(to_plain(model))
        record = {"model_id": model_id} | from_json(to_json(model.summary))
        record |= {
            "aliases": [] if alias is None else [alias],
            "description": description and storable(description, "description"),
            "columns": columns,
            "retired_at": None,
            "provenance": {
                "data_sha256": data_sha256,
                "model_sha256": hashlib.sha256(content).hexdigest(),
                "software": software(),
                "created_by": actor.name,
                "imported_from": None if imported_from is None else dict(imported_from),
            },
        }
        path = self._volume.model_file(model_id)
        with write_with_file(self._database, self._volume, path, content) as transaction:
            answer = to_json(record | {"created_at": transaction.timestamp})
            if claim:
                settle(transaction, claim, model_id=model_id, answer=answer)
            if lease:
                finish(transaction, lease, model_id=model_id, result=answer)
            _register(transaction, record, answer, actor, derived)
        if lease:
            discard(self._volume.job_file(lease.job_id))
        saved: Record = from_json(answer)
        return saved

    def load(self, ref: str, *, retired_too: bool = False, despite_outage: bool = False) -> Loaded:
        """The model with this ID or alias. Raises `NotFound`, `Retired` or `ModelCorrupt`."""
        if retired_too:
            row = find(self._database, ref)
            model_id, sha256 = row.model_id, row.sha256
        else:
            model_id, sha256 = self._resolve(ref, despite_outage)
        try:
            return self._loader.load(model_id, sha256)
        except ModelCorrupt:
            find(self._database, model_id)  # a model purged just now is not a damaged one
            raise

    def cached(self, ref: str, since: float = math.inf) -> Loaded | None:
        """As `load` without blocking or raising, or None if that must be called in a thread.

        Changes after `since` may go unseen, as in `Database.peek_version`.
        """
        resolved = self._resolved
        if ref in resolved.by_ref and resolved.version == self._database.peek_version(since):
            return self._loader.cached(resolved.by_ref[ref][0], since)
        return None

    def preload(self) -> None:
        """Load a few models before the first calls: those with an alias, then the newest."""
        aliased = models.c.model_id.in_(sa.select(schema.aliases.c.model_id))
        query = sa.select(models.c.model_id).where(models.c.retired_at.is_(None))
        query = query.order_by(aliased.desc(), models.c.seq.desc()).limit(_PRELOADED)
        with suppress(StoreUnavailable):
            for row in reversed(self._database.rows(query)):
                with suppress(NotFound, Retired, ModelCorrupt):  # reported when a call needs it
                    self.load(row.model_id)

    def record(self, ref: str) -> Record:
        """The record of the model with this ID or alias, retired or not."""
        found = self._current_records([find(self._database, ref)])
        if not found:
            raise unknown_model(ref)
        return found[0]

    def page(
        self,
        *,
        engine: str | None = None,
        task: str | None = None,
        text: str | None = None,
        retired: bool = False,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
    ) -> Page[Record]:
        """Models in service, or else the retired ones, newest first.

        `text` is sought in the ID, aliases, description and target names, in any letter case.
        """
        query = sa.select(models).where(
            models.c.retired_at.is_not(None) if retired else models.c.retired_at.is_(None),
            *matching(models, engine=engine, task=task),
        )
        if text:
            query = query.where(mentioning(text))
        rows, following = read_page(self._database, models, query, limit, cursor)
        return Page(self._current_records(rows), following)

    def wider_than(self, model: "Model") -> Iterator[Loaded]:
        """The latest models, retired or not, with like targets and at least twice the features."""
        own = derived_columns(model)
        if own["targets_digest"] is None:
            return
        query = sa.select(models).where(
            models.c.targets_digest == own["targets_digest"],
            models.c.n_candidates >= 2 * own["n_candidates"],
        )
        for row in self._database.rows(query.order_by(models.c.seq.desc()).limit(_MOST_WIDER)):
            with suppress(ModelCorrupt):
                yield self._loader.load(row.model_id, row.sha256)

    def retire(self, ref: str, actor: Actor, *, reason: str | None = None) -> None:
        """Take a model out of service. Raises `Conflict` while an alias points at it."""

        def change(transaction: Transaction) -> None:
            row = find(transaction, ref)
            if names := read_records(transaction, [row])[0]["aliases"]:
                raise Conflict(
                    f"Model {row.model_id} is in use as {listed(names)}. "
                    "Move or delete its aliases first.",
                    code="model_in_use",
                )
            if not row.retired_at:
                _set_retired(transaction, row.model_id, transaction.timestamp)
                _note(transaction, actor, "retire", row.model_id, reason)

        self._database.write_urgently(change)

    def restore(self, ref: str, actor: Actor, *, reason: str | None = None) -> Record:
        """Put a retired model back into service."""

        def change(transaction: Transaction) -> str:
            row = find(transaction, ref)
            if row.retired_at:
                _set_retired(transaction, row.model_id, None)
                _note(transaction, actor, "restore", row.model_id, reason)
            return str(row.model_id)

        return self.record(self._database.write_urgently(change))

    def purge(self, ref: str, actor: Actor, *, reason: str | None = None) -> None:
        """Erase a retired model and every copy of its record. Raises `Conflict` if not retired."""

        def change(transaction: Transaction) -> str:
            row = find(transaction, ref)
            model_id = row.model_id
            if not row.retired_at:
                raise Conflict(
                    f"Model {model_id} is in service. Retire it before purging it.",
                    code="model_not_retired",
                )
            for table in (schema.records, schema.evaluations, schema.waiting_references, models):
                transaction.delete(table, table.c.model_id == model_id)
            rewrite_record(transaction, model_id, None)
            _note(transaction, actor, "purge", model_id, reason)
            return str(model_id)

        self._erase(self._database.write_urgently(change))
        self._database.flush_log()

    def sweep(self) -> None:
        """Finish any purge whose process was killed between its commit and its file."""
        trail = schema.audit.c
        gone = ~sa.exists().where(models.c.model_id == trail.subject)
        query = sa.select(trail.subject).where(trail.action == "model.purge", gone)
        for row in self._database.rows(query):
            if is_model_id(row.subject):
                self._erase(row.subject)

    def _current_records(self, rows: Sequence[Row]) -> list[Record]:
        for row in rows:
            self.upgrades.upgrade(row)
        return read_records(self._database, rows)

    def _erase(self, model_id: str) -> None:
        self._loader.forget(model_id)
        discard(self._volume.model_file(model_id))

    def _resolve(self, ref: str, despite_outage: bool) -> tuple[str, str]:
        version, resolved = self._database.version(despite_outage=despite_outage), self._resolved
        if resolved.version != version:
            resolved = self._resolved = _Resolved(version)
        if ref not in resolved.by_ref:
            row = find_in_service(self._database, ref)
            self.columns(row.model_id)  # Read now, so that a table can be predicted in an outage.
            resolved.by_ref[ref] = row.model_id, row.sha256
        return resolved.by_ref[ref]


_STATES = {
    "retire": ("in service", "retired"),
    "restore": ("retired", "in service"),
    "purge": ("retired", "purged"),
}


def _note(
    transaction: Transaction, actor: Actor, verb: str, model_id: str, reason: str | None
) -> None:
    old, new = _STATES[verb]
    append(transaction, actor, f"model.{verb}", model_id, old=old, new=new, reason=reason)
    transaction.invalidate_caches()


def _set_retired(transaction: Transaction, model_id: str, at: str | None) -> None:
    transaction.update(models, models.c.model_id == model_id, retired_at=at)


def _register(
    transaction: Transaction, record: Record, answer: str, actor: Actor, derived: Mapping[str, Any]
) -> None:
    model_id, provenance = record["model_id"], record["provenance"]
    kind = {"engine": record["engine"], "task": record["task"]}
    transaction.insert(
        models,
        model_id=model_id,
        sha256=provenance["model_sha256"],
        search_text=search_text(record),
        **derived,
        **kind,
    )
    transaction.insert(schema.records, model_id=model_id, record=answer)
    # The trail outlives a purge, so it gets no sample IDs, labels or free text from the model.
    hashes = {name: provenance[name] for name in ("data_sha256", "model_sha256")}
    action = "model.train" if record["parent_id"] is None else "model.adjust"
    action = action if provenance["imported_from"] is None else "model.import"
    if action == "model.adjust":
        kind |= {"parent_id": record["parent_id"], "method": record["adjustment"]["method"]}
    append(transaction, actor, action, model_id, new=kind | hashes)
    for alias in record["aliases"]:
        require_free(transaction, alias)
        point(transaction, alias, model_id, actor)
