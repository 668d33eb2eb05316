"""The tables. A change here needs a migration, and `REVISION` then names it."""

from typing import Any

import sqlalchemy as sa

from plserve.store.database.text import storable

REVISION = "0003"


class Text(sa.TypeDecorator[str]):
    """A text column that refuses any character which SQLite or PostgreSQL cannot store."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else storable(value)


def _required(name: str, kind: Any = Text, *constraints: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *constraints, nullable=False, **options)


def _sequence() -> sa.Column[int]:
    """The order of insertion. SQLite numbers rows by itself only in an INTEGER column."""
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _only(condition: str) -> dict[str, Any]:
    """The options of a partial index."""
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


metadata = sa.MetaData()

head = sa.Table(
    "head",
    metadata,
    _required("store_id", primary_key=True),
    _required("paired", sa.Boolean),  # the data folder has been given the store ID
    _required("version", sa.BigInteger),  # rises whenever a cached answer may have changed
    _required("audit_seq", sa.BigInteger),
    _required("audit_hash"),
)

models = sa.Table(
    "models",
    metadata,
    _sequence(),
    _required("model_id", unique=True),
    _required("engine"),
    sa.Column("task", Text),
    _required("sha256"),
    _required("search_text"),
    sa.Column("retired_at", Text),
    _required("record_format", sa.Integer, server_default="1"),  # the model format of `record`
    # These two find the earlier models of a study that a model's features may have come from.
    sa.Column("targets_digest", Text, index=True),
    sa.Column("n_candidates", sa.Integer),
)

# Kept apart from `models`, so that a search scans short rows.
records = sa.Table(
    "records",
    metadata,
    _required("model_id", Text, sa.ForeignKey("models.model_id"), primary_key=True),
    _required("record"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    _required("name", primary_key=True),
    _required("model_id", Text, sa.ForeignKey("models.model_id"), index=True),
    sa.Column("previous_model_id", Text),
    sa.Column("reason", Text),
    _required("updated_at"),
    _required("updated_by"),
)

keys = sa.Table(
    "api_keys",
    metadata,
    _required("name", primary_key=True),
    _required("role"),
    _required("sha256", unique=True),
    _required("created_at"),
    sa.Column("revoked_at", Text),
)

audit = sa.Table(
    "audit",
    metadata,
    _sequence(),
    _required("at"),
    _required("actor"),
    _required("action", index=True),
    _required("subject", index=True),
    sa.Column("old", Text),
    sa.Column("new", Text),
    sa.Column("reason", Text),
    sa.Column("request_id", Text),
    _required("hash"),
)

idempotency = sa.Table(
    "idempotency",
    metadata,
    _required("owner", primary_key=True),
    _required("key", primary_key=True),
    _required("fingerprint"),
    sa.Column("token", Text),  # of the running call; null once it has been answered
    _required("lease_until", sa.Double),
    sa.Column("model_id", Text),
    sa.Column("job_id", Text),
    sa.Column("answer", Text),
)

jobs = sa.Table(
    "jobs",
    metadata,
    _sequence(),
    _required("job_id", unique=True),
    _required("kind"),
    _required("owner"),
    sa.Column("request_id", Text),
    _required("state", index=True),
    _required("progress", sa.Double),
    _required("attempt", sa.Integer),
    _required("crashes", sa.Integer),
    _required("lease_until", sa.Double),
    _required("created_at"),
    sa.Column("finished_at", Text),
    sa.Column("model_id", Text),
    sa.Column("request", Text),
    sa.Column("result", Text),
    sa.Column("error", Text),
)

# The record of predictions. It outlives a purge, so `model_id` is no foreign key.
predictions = sa.Table(
    "predictions",
    metadata,
    _sequence(),
    _required("at", sa.BigInteger),  # milliseconds since 1970, by the database's clock
    _required("sample_id"),
    _required("model_id"),
    sa.Column("alias", Text),
    _required("instrument"),  # empty if the caller named none
    _required("caller"),
    sa.Column("request_id", Text),
    _required("input_sha256", sa.LargeBinary),
    _required("status"),
    _required("result"),
    sa.Column("reference", Text),
    sa.Column("fingerprint", sa.LargeBinary),  # of a call, on its first sample
    sa.Index("ix_predictions_at", "at"),
    sa.Index("ix_predictions_sample", "sample_id", "at"),
    sa.Index("ix_predictions_model", "model_id", "at"),
    sa.Index("ix_predictions_alias", "alias", "at"),
    sa.Index("ix_predictions_instrument", "instrument", "at"),
    sa.Index("ix_predictions_stream", "model_id", "instrument", "at"),
    sa.Index(
        "ix_predictions_referenced",
        *("model_id", "instrument", "at"),
        **_only("reference IS NOT NULL"),
    ),
    sa.Index("ix_predictions_status", "status", "at", **_only("status <> 'ok'")),
    sa.Index("ix_predictions_fingerprint", "fingerprint", **_only("fingerprint IS NOT NULL")),
)

# Reference values that came before their prediction.
waiting_references = sa.Table(
    "waiting_references",
    metadata,
    _sequence(),
    _required("at", sa.BigInteger, index=True),
    _required("sample_id"),
    _required("model_id"),
    _required("instrument"),  # empty for any instrument
    _required("reference"),
    sa.Index("ix_waiting_references_sample", "model_id", "sample_id"),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    _sequence(),
    _required("model_id", Text, sa.ForeignKey("models.model_id"), index=True),
    _required("at"),
    _required("caller"),
    sa.Column("request_id", Text),
    _required("result"),
)
