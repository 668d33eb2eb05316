"""Reads, write transactions, and the head counter, whose rise tells caches that they are stale."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from plserve.errors import DiskFull, StoreUnavailable
from plserve.schemas.times import as_timestamp
from plserve.store.database import LOCK_WAIT_SECONDS
from plserve.store.database.dialects import CLOCK, JSON_ROWS, POSTGRESQL_HISTORY_LOCK
from plserve.store.database.schema import aliases, head, keys, metadata, predictions
from plserve.store.database.sqlite_files import SqliteFiles
from plserve.store.database.text import from_json
from plserve.store.faults import translated
from plserve.store.files.volume import Volume, discard

Row: TypeAlias = sa.Row[*tuple[Any, ...]]
Query: TypeAlias = sa.Select[*tuple[Any, ...]]

_Result = TypeVar("_Result")
_VERSION = sa.select(head.c.version)
_TAKE_HEAD = head.update().values(version=head.c.version)  # RETURNING would need SQLite 3.35


@dataclass
class Transaction:
    """A write in progress. It holds the head row, so it is the only one in the whole store."""

    connection: sa.Connection
    now: float
    """The database's clock, in seconds since 1970."""
    audit_seq: int
    audit_hash: str

    @property
    def timestamp(self) -> str:
        return as_timestamp(datetime.fromtimestamp(self.now, UTC))

    def rows(self, query: Query) -> Sequence[Row]:
        return self.connection.execute(query).all()

    def insert(self, table: sa.Table, /, **values: object) -> None:
        self.connection.execute(table.insert(), values)

    def update(self, table: sa.Table, /, *where: sa.ColumnElement[bool], **values: object) -> int:
        """Set values in the matching rows, and count them."""
        return self.connection.execute(table.update().where(*where), values).rowcount

    def delete(self, table: sa.Table, /, *where: sa.ColumnElement[bool]) -> int:
        return self.connection.execute(table.delete().where(*where)).rowcount

    def invalidate_caches(self) -> None:
        """Make every process look up keys and model references afresh."""
        self.connection.execute(head.update().values(version=head.c.version + 1))


class Database:
    """One way to read and one to write, the same on SQLite and PostgreSQL."""

    def __init__(self, engine: sa.Engine, volume: Volume) -> None:
        self.engine = engine
        self._volume = volume
        self.embedded = engine.dialect.name == "sqlite"
        self.clock = sa.literal_column(CLOCK[engine.dialect.name], sa.Double)
        # A lone SELECT needs no transaction, which would cost PostgreSQL two more round trips.
        self._reader = (
            engine if self.embedded else engine.execution_options(isolation_level="AUTOCOMMIT")
        )
        self._head = sa.select(self.clock, head.c.audit_seq, head.c.audit_hash)
        self._now = sa.select(self.clock)
        self._files = SqliteFiles(volume.database)
        self.is_new = False
        """Whether this opening made the store."""
        self.unreachable = False
        """Whether the last attempt to read the head counter failed."""
        self.outage_seconds = 0.0
        """How long after the last reading of that counter `despite_outage` may rely on it."""
        self._last_version, self._last_read = 0, -math.inf
        self._writing = threading.Lock()
        self._peeking = threading.Lock()
        self._peeker: sqlite3.Connection | None = None
        self._peeked = -math.inf, 0

    def watch_files(self) -> None:
        """From now on, refuse to write if SQLite's open files are deleted or replaced."""
        if self.embedded:
            self._peeker = sqlite3.connect(
                self._volume.database, timeout=LOCK_WAIT_SECONDS, check_same_thread=False
            )
            self._peeker.executescript("SELECT version FROM head; PRAGMA busy_timeout = 0")
            self._files.remember()
            # A new connection would make an empty database in the place of a lost one.
            sa.event.listen(self.engine, "do_connect", lambda *_: self._files.require_in_place())

    def check(self, *, now: bool = False) -> None:
        """Raise unless the database answers and shows no damage.

        PostgreSQL checks the pages that it reads: of all tables but the record of predictions if
        `now`, else of those that every call needs. Counting `ctid` keeps it from reading an index
        in a table's place.
        """
        if self.embedded:
            self._files.check(now=now)
        else:
            for table in set(metadata.sorted_tables) - {predictions} if now else (aliases, keys):
                self.rows(sa.select(sa.func.count(sa.column("ctid"))).select_from(table))
        self.version()

    def require_sound(self) -> None:
        """Raise `StoreCorrupt` if the last `check` found damage."""
        self._files.require_sound()

    def rows(self, query: Query) -> Sequence[Row]:
        with translated(), self._reader.connect() as connection:
            return connection.execute(query).all()

    def many_rows(self, query: Query) -> list[list[Any]]:
        """Thousands of rows of text and integers, in no order, fetched as one JSON value.

        SQLite's driver gives up the GIL for each row, and would wait for it behind busy threads.
        """
        columns = ", ".join(query.selected_columns.keys())
        as_json = sa.text(JSON_ROWS[self.engine.dialect.name].format(columns))
        return list(from_json(self.rows(sa.select(as_json).select_from(query.subquery()))[0][0]))

    @contextmanager
    def write(self, *, history: bool = False) -> Iterator[Transaction]:
        """Commit all that the block does, or none of it. `history` locks the record too."""
        with self._turn(), translated(), self.engine.begin() as connection:
            connection.execute(_TAKE_HEAD)
            if history and not self.embedded:
                connection.exec_driver_sql(POSTGRESQL_HISTORY_LOCK)
            self._files.require_in_place()
            yield Transaction(connection, *connection.execute(self._head).one())

    @contextmanager
    def write_history(self) -> Iterator[tuple[sa.Connection, float]]:
        """A transaction that only adds predictions, and the clock. It leaves the head row free.

        SQLite has one writer for the whole file, so there it still takes its turn.
        """
        turn = self._turn() if self.embedded else nullcontext()
        with turn, translated(), self.engine.begin() as connection:
            if self.embedded:
                self.require_sound()
                self._volume.keep_reserve()  # Records must not use up the room for a roll-back.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                self._files.require_in_place()
            else:
                connection.exec_driver_sql(POSTGRESQL_HISTORY_LOCK)
            yield connection, connection.execute(self._now).scalar_one()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Threads wait here. In SQLite they would poll, and use up the pool's connections.
        if not self._writing.acquire(timeout=LOCK_WAIT_SECONDS):
            raise StoreUnavailable("The database is not taking writes just now. Try again shortly.")
        try:
            yield
        finally:
            self._writing.release()

    def despite_full_disk(self, action: Callable[[], _Result]) -> _Result:
        """Run `action`. If the disk is full, delete the reserve file and try once more."""
        try:
            return action()
        except DiskFull:
            discard(self._volume.reserve)
            self.flush_log()
            return action()

    def write_urgently(
        self, change: Callable[[Transaction], _Result], *, history: bool = False
    ) -> _Result:
        """As `write`, for a removal or a roll-back, which must work on a full disk."""

        def commit() -> _Result:
            with self.write(history=history) as transaction:
                return change(transaction)

        return self.despite_full_disk(commit)

    def version(self, *, despite_outage: bool = False) -> int:
        """The head counter. Read it before the rows that are to be cached under it.

        While PostgreSQL is away, `despite_outage` settles for the last value read, so that the
        caches stay in use. That has a time limit, since a replica that still reaches the database
        may revoke a key. The store's upkeep notices when it is back.
        """
        if (version := self.peek_version()) is not None:
            return version
        if despite_outage and self._in_short_outage():
            return self._last_version
        try:
            version = int(self.rows(_VERSION)[0].version)
        except StoreUnavailable:
            self.unreachable = not self.embedded
            if despite_outage and self._in_short_outage():
                return self._last_version
            raise
        self._last_version, self._last_read, self.unreachable = version, time.monotonic(), False
        return version

    def _in_short_outage(self) -> bool:
        return self.unreachable and time.monotonic() - self._last_read < self.outage_seconds

    def peek_version(self, since: float = math.inf) -> int | None:
        """The head counter if it can be had without waiting, which only SQLite allows.

        A reading that began after `since`, a time by `perf_counter`, is used again. Requests that
        give their arrival thus share one, and still see every change that was made before them.
        """
        read_at, earlier = self._peeked
        if read_at > since:
            return earlier
        if not self._peeking.acquire(blocking=False):
            return None
        try:
            if self._peeker is None:
                return None
            read_at = time.perf_counter()
            version: int = self._peeker.execute("SELECT version FROM head").fetchall()[0][0]
            self._peeked = read_at, version
            return version
        except sqlite3.Error:
            return None
        finally:
            self._peeking.release()

    def flush_log(self) -> None:
        """Empty SQLite's write-ahead log, which holds old copies of deleted rows."""
        if self.embedded:
            with suppress(sa.exc.DBAPIError), self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

    def close(self) -> None:
        with self._peeking:
            if self._peeker is not None:
                self._peeker.close()
                self._peeker = None
        self.engine.dispose()


Reader: TypeAlias = Database | Transaction
