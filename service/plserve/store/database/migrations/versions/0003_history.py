"""Add the record of predictions, references that wait for theirs, and kept evaluations."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _sequence() -> sa.Column[int]:
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _only(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "predictions",
        _sequence(),
        *_required(sa.BigInteger, "at"),
        *_required(sa.Text, "sample_id", "model_id", "instrument", "caller", "status", "result"),
        *_required(sa.LargeBinary, "input_sha256"),
        *(sa.Column(name, sa.Text) for name in ("alias", "request_id", "reference")),
        sa.Column("fingerprint", sa.LargeBinary),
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
    op.create_table(
        "waiting_references",
        _sequence(),
        *_required(sa.BigInteger, "at"),
        *_required(sa.Text, "sample_id", "model_id", "instrument", "reference"),
        sa.Index("ix_waiting_references_at", "at"),
        sa.Index("ix_waiting_references_sample", "model_id", "sample_id"),
    )
    op.create_table(
        "evaluations",
        _sequence(),
        *_required(sa.Text, "model_id", "at", "caller", "result"),
        sa.Column("request_id", sa.Text),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"]),
        sa.Index("ix_evaluations_model_id", "model_id"),
    )
