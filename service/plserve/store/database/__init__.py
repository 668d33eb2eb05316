"""The database: its tables, migrations and transactions, on SQLite or PostgreSQL."""

LOCK_WAIT_SECONDS = 10
