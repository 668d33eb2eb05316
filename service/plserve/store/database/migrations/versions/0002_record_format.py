"""Note the model format that each record's summary is in."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "models", sa.Column("record_format", sa.Integer, nullable=False, server_default="1")
    )
