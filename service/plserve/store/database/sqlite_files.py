"""Notices when SQLite's files are damaged, deleted or replaced, which SQLite itself does not."""

import math
import os
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from plserve.errors import StoreCorrupt, StoreUnavailable
from plserve.store.database import LOCK_WAIT_SECONDS
from plserve.store.database.schema import metadata, predictions
from plserve.store.faults import corrupt, log, translated

_QUICK_CHECK_SECONDS = 0.05
_REST_PER_SECOND = 100
_MOST_BYTES_CHECKED_WHOLE = 32 * 2**20


class SqliteFiles:
    """The database and its write-ahead log, as this process opened them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: dict[Path, os.stat_result] = {}
        self._damaged = False
        self._next_check = -math.inf
        self._checking = threading.Lock()

    def remember(self) -> None:
        """Note which files are open. Keep a connection open: the last to close deletes the log."""
        paths = self._path, Path(f"{self._path}-wal")
        self._opened = {path: path.stat() for path in paths}

    def require_in_place(self) -> None:
        """Raise if a file was deleted or replaced. SQLite would write to it, and lose the data."""
        for path, opened in self._opened.items():
            if not (path.exists() and os.path.samestat(path.stat(), opened)):
                raise StoreUnavailable(
                    f"{path.name} was deleted, moved or replaced while the service ran. Put it "
                    "back, or stop the service and restore the data folder from a backup."
                )

    def require_sound(self) -> None:
        """Raise `StoreCorrupt` if the last check found damage."""
        if self._damaged:
            raise corrupt()

    def check(self, *, now: bool = False) -> None:
        """Check the database. Unless `now`, slow checks take at most 1% of the time."""
        with translated():
            self.require_in_place()
        if (now or time.monotonic() >= self._next_check) and self._checking.acquire(blocking=now):
            try:
                started = time.monotonic()
                self._damaged = is_damaged(self._path, whole=False)
                took = time.monotonic() - started
                rest = _REST_PER_SECOND * took if took > _QUICK_CHECK_SECONDS else 0
                self._next_check = started + rest
            finally:
                self._checking.release()
        self.require_sound()


def is_damaged(path: Path, *, whole: bool = True) -> bool:
    """Check every page and index, on a new connection, which has none of them in its cache.

    Unless `whole`, a large file's record of predictions is left out: it could take minutes.
    """
    try:
        with translated(), closing(sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)) as connection:
            if whole or path.stat().st_size <= _MOST_BYTES_CHECKED_WHOLE:
                checks = ["PRAGMA integrity_check(1)"]
            else:
                tables = metadata.tables.keys() - {predictions.name}
                checks = [f"PRAGMA integrity_check({name})" for name in tables]
            findings = {found for check in checks for (found,) in connection.execute(check)}
    except StoreCorrupt:
        return True
    if faults := findings - {"ok"}:
        log.warning("Store fault: %s", min(faults).splitlines()[-1])
    return bool(faults)
