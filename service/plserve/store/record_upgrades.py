"""Give the records of an earlier release the summary that their upgraded model has."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields

import sqlalchemy as sa

from plserve.errors import DiskFull, ModelCorrupt, StoreUnavailable
from plserve.store.database.schema import models, records
from plserve.store.database.text import from_json, to_json
from plserve.store.database.transactions import Database, Row, Transaction
from plserve.store.files.loader import Loader
from plserve.store.model_record import derived_columns, model_format, rewrite_record
from plserve_models.results import Summary

_SECONDS_AT_A_TIME = 2.0  # The same thread must renew idempotency claims before they lapse.


class RecordUpgrades:
    """Works in short turns, newest first, so that a large store starts soon."""

    def __init__(self, database: Database, loader: Loader) -> None:
        self._database, self._loader = database, loader
        self._outdated: Iterator[Row] = iter(())

    def begin(self) -> None:
        """Find the outdated records, and take the first turn. The store's upkeep does the rest."""
        query = sa.select(models).where(models.c.record_format < model_format())
        with suppress(StoreUnavailable):  # the next sweep begins again
            self._outdated = iter(self._database.rows(query.order_by(models.c.seq.desc())))
        self.take_turn()

    def take_turn(self) -> None:
        deadline = time.monotonic() + _SECONDS_AT_A_TIME
        for row in self._outdated:
            self.upgrade(row)
            if time.monotonic() > deadline:
                break

    def upgrade(self, row: Row) -> None:
        """Upgrade the record for this row of `models`, if it is outdated."""
        if row.record_format >= model_format():
            return
        with suppress(StoreUnavailable, DiskFull):  # the next sweep tries again
            model = None
            with suppress(ModelCorrupt):
                model = self._loader.load(row.model_id, row.sha256).model
            with self._database.write() as transaction:
                _renew_summary(transaction, row.model_id, model.summary if model else None)
                if model:
                    this = models.c.model_id == row.model_id
                    transaction.update(models, this, **derived_columns(model))


def _renew_summary(transaction: Transaction, model_id: str, summary: Summary | None) -> None:
    """Put this summary into a model's record. Without one, add its missing fields as null."""
    for row in transaction.rows(sa.select(records).where(records.c.model_id == model_id)):
        old = from_json(row.record)
        kept = {field.name: old.get(field.name) for field in fields(Summary)}
        if (new := old | from_json(to_json(summary or kept))) != old:
            rewrite_record(transaction, model_id, to_json(new))
