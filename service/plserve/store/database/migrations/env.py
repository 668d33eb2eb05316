"""Alembic's entry point. It runs inside the locked transaction that `opening` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
