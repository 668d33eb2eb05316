"""All that differs between SQLite and PostgreSQL: connecting, locks, the clock and JSON."""

import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from plserve.store.database import LOCK_WAIT_SECONDS
from plserve_models.errors import UnusableInput

_CONNECT_SECONDS = 3
_POOL: dict[str, Any] = {"pool_size": 8, "max_overflow": 8, "pool_timeout": 5}

CLOCK = {
    "sqlite": "(julianday('now') - 2440587.5) * 86400.0",
    "postgresql": "extract(epoch from clock_timestamp())::float8",
}
JSON_ROWS = {
    "sqlite": "json_group_array(json_array({}))",
    "postgresql": "coalesce(json_agg(json_build_array({})), '[]')::text",
}
MIGRATION_LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": f"SELECT pg_advisory_xact_lock({int.from_bytes(b'plserve')})",
}
POSTGRESQL_HISTORY_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'history')})"


def sqlite_engine(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_WAIT_SECONDS},
        hide_parameters=True,
        **_POOL,
    )
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def postgresql_engine(database_url: str) -> sa.Engine:
    url = _postgresql_url(database_url)
    defaults = {
        "connect_timeout": _CONNECT_SECONDS,
        "client_encoding": "utf8",
        "application_name": "plserve",
    }
    try:
        engine = sa.create_engine(
            url,
            connect_args={name: value for name, value in defaults.items() if name not in url.query},
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            hide_parameters=True,
            **_POOL,
        )
    except ImportError as error:
        raise UnusableInput(
            "PostgreSQL needs its driver. Install plserve with the `cluster` extra.",
            field="database_url",
        ) from error
    sa.event.listen(engine, "do_connect", _connect_to_postgresql)
    return engine


def _postgresql_url(text: str) -> sa.URL:
    refusal = UnusableInput(
        "The database URL must look like postgresql://user:password@host/database. "
        "Leave it unset to use SQLite in the data folder.",
        field="database_url",
    )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise refusal from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise refusal
    return url.set(drivername="postgresql+psycopg")


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    _switch_to_wal(connection)
    connection.executescript(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"  # the second is for macOS
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
    )


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """Turn on the write-ahead log, with retries: SQLite ignores its busy timeout for this step."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _connect_to_postgresql(
    _dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]
) -> object:
    """Connect with timeouts, so that a frozen server or replica cannot block the others."""
    from plserve.store.database.postgres import ConnectionWithTimeout

    connection = ConnectionWithTimeout.connect(*arguments, **options)
    connection.execute(
        f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s';"
        f"SET idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'"
    )
    connection.commit()
    return connection
