"""The database: its tables, migrations and transactions, on SQLite or PostgreSQL."""
