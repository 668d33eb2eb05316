"""The evaluations of each model, which its report shows as its test-set validation."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from plserve.store.audit import Actor, append
from plserve.store.database.schema import evaluations, models
from plserve.store.database.text import from_json, to_json
from plserve.store.database.transactions import Database


@dataclass(frozen=True)
class KeptEvaluation:
    at: str
    caller: str
    result: dict[str, Any]


class Evaluations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, actor: Actor, model_id: str, result: object, *, noted: object) -> None:
        """Keep the `result` until the model is purged, and what is `noted` in the audit trail."""
        text = to_json(result)
        with self._database.write() as transaction:
            append(transaction, actor, "model.evaluate", model_id, new=noted)
            if transaction.rows(sa.select(models.c.seq).where(models.c.model_id == model_id)):
                transaction.insert(
                    evaluations,
                    model_id=model_id,
                    at=transaction.timestamp,
                    caller=actor.name,
                    request_id=actor.request_id,
                    result=text,
                )

    def latest(self, model_id: str, most: int) -> list[KeptEvaluation]:
        """Newest first."""
        query = sa.select(evaluations).where(evaluations.c.model_id == model_id)
        rows = self._database.rows(query.order_by(evaluations.c.seq.desc()).limit(most))
        return [KeptEvaluation(row.at, row.caller, from_json(row.result)) for row in rows]
