"""A model's record: the JSON that /train and GET /models/{ref} answer with."""

import platform
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias

import sqlalchemy as sa

from plserve.store.database.schema import aliases, idempotency, jobs, models, records
from plserve.store.database.text import from_json
from plserve.store.database.transactions import Reader, Row, Transaction

if TYPE_CHECKING:
    from plserve_models.model.model import Model

Record: TypeAlias = dict[str, Any]
"""The fields of `Summary` as JSON values, with `model_id`, `created_at`, `retired_at`, `aliases`,
`description`, `columns` and `provenance`."""

_PACKAGES = ("plserve", "numpy", "scipy", "scikit-learn", "numba", "joblib")
_MOST_WORDS = 50  # SQLite limits the depth of an expression


@cache
def software() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def read_records(reader: Reader, rows: Sequence[Row]) -> list[Record]:
    """The current records of these rows of `models`, except any that were purged meanwhile."""
    ids = [row.model_id for row in rows]
    found = reader.rows(sa.select(records).where(records.c.model_id.in_(ids)))
    stored = {row.model_id: row.record for row in found}
    names = defaultdict(list)
    for alias in reader.rows(sa.select(aliases).where(aliases.c.model_id.in_(ids))):
        names[alias.model_id].append(alias.name)
    return [
        from_json(stored[row.model_id])
        | {"aliases": sorted(names[row.model_id]), "retired_at": row.retired_at}
        for row in rows
        if row.model_id in stored
    ]


def rewrite_record(transaction: Transaction, model_id: str, text: str | None) -> None:
    """Replace a model's record, and the copies that a job or an idempotency key answers with."""
    for table, column in ((records, "record"), (idempotency, "answer"), (jobs, "result")):
        transaction.update(table, table.c.model_id == model_id, **{column: text})


def model_format() -> int:
    """The store imports models only on first use, since `plserve keys` has no need of Numba."""
    from plserve_models.model.stored.upgrades import FORMAT

    return FORMAT


def derived_columns(model: "Model") -> dict[str, Any]:
    """The columns of `models` that follow from the model as this version reads it."""
    from plserve_models.model.picked_features import n_candidates, targets_digest

    return {
        "record_format": model_format(),
        "targets_digest": targets_digest(model),
        "n_candidates": n_candidates(model),
    }


def search_text(record: Record) -> str:
    """The text to search, with its case folded here: the two databases fold it differently."""
    parts = [record["model_id"], record["description"] or "", *(record["target_names"] or ())]
    return "\n".join(parts).casefold().replace("\x00", " ")


def mentioning(text: str) -> sa.ColumnElement[bool]:
    """Models with each word of this text in their ID, description, target names or aliases."""
    return sa.and_(sa.true(), *map(_with_word, text.casefold().split()[:_MOST_WORDS]))


def _with_word(word: str) -> sa.ColumnElement[bool]:
    in_alias = sa.func.lower(aliases.c.name).contains(word, autoescape=True)
    aliased = models.c.model_id.in_(sa.select(aliases.c.model_id).where(in_alias))
    return models.c.search_text.contains(word, autoescape=True) | aliased
