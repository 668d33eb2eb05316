"""Create the store."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional_text(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text) for name in names]


def _sequence() -> sa.Column[int]:
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "head",
        *_required(sa.Text, "store_id", "audit_hash"),
        *_required(sa.Boolean, "paired"),
        *_required(sa.BigInteger, "version", "audit_seq"),
        sa.PrimaryKeyConstraint("store_id"),
    )
    op.create_table(
        "models",
        _sequence(),
        *_required(sa.Text, "model_id", "engine", "sha256", "search_text"),
        *_optional_text("task", "retired_at"),
        sa.UniqueConstraint("model_id"),
    )
    op.create_table(
        "records",
        *_required(sa.Text, "model_id", "record"),
        sa.PrimaryKeyConstraint("model_id"),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"]),
    )
    op.create_table(
        "aliases",
        *_required(sa.Text, "name", "model_id", "updated_at", "updated_by"),
        *_optional_text("previous_model_id", "reason"),
        sa.PrimaryKeyConstraint("name"),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"]),
        sa.Index("ix_aliases_model_id", "model_id"),
    )
    op.create_table(
        "api_keys",
        *_required(sa.Text, "name", "role", "sha256", "created_at"),
        *_optional_text("revoked_at"),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("sha256"),
    )
    op.create_table(
        "audit",
        _sequence(),
        *_required(sa.Text, "at", "actor", "action", "subject", "hash"),
        *_optional_text("old", "new", "reason", "request_id"),
        sa.Index("ix_audit_action", "action"),
        sa.Index("ix_audit_subject", "subject"),
    )
    op.create_table(
        "idempotency",
        *_required(sa.Text, "owner", "key", "fingerprint"),
        *_required(sa.Double, "lease_until"),
        *_optional_text("token", "model_id", "job_id", "answer"),
        sa.PrimaryKeyConstraint("owner", "key"),
    )
    op.create_table(
        "jobs",
        _sequence(),
        *_required(sa.Text, "job_id", "kind", "owner", "state", "created_at"),
        *_required(sa.Double, "progress", "lease_until"),
        *_required(sa.Integer, "attempt", "crashes"),
        *_optional_text("request_id", "finished_at", "model_id", "request", "result", "error"),
        sa.UniqueConstraint("job_id"),
        sa.Index("ix_jobs_state", "state"),
    )
