"""Note the model format that each record's summary is in, and the study of each model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "models", sa.Column("record_format", sa.Integer, nullable=False, server_default="1")
    )
    op.add_column("models", sa.Column("targets_digest", sa.Text))
    op.add_column("models", sa.Column("n_candidates", sa.Integer))
    op.create_index("ix_models_targets_digest", "models", ["targets_digest"])
