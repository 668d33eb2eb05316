"""The store as a whole: its parts, and the thread that looks after them."""

import threading
import time
from pathlib import Path
from typing import Self

from plserve.errors import DiskFull, NotFound, StoreCorrupt, StoreUnavailable
from plserve.settings import MEGABYTE, MODEL_CACHE_MB
from plserve.store.aliases import Aliases
from plserve.store.audit import Audit
from plserve.store.backup import Backup, back_up
from plserve.store.database.opening import open_database
from plserve.store.database.transactions import Database
from plserve.store.evaluations import Evaluations
from plserve.store.faults import log, translated
from plserve.store.files.volume import Volume
from plserve.store.history import History, Recorder, ReferenceValues
from plserve.store.idempotency import Idempotency
from plserve.store.jobs import Jobs
from plserve.store.keys import Keys
from plserve.store.models import Models

RENEW_SECONDS = 1.5
SWEEP_SECONDS = 60


class Store:
    """A database and a data folder that belong together. Open one per process, and close it."""

    def __init__(
        self, database: Database, volume: Volume, cache_bytes: int, record_days: int | None
    ) -> None:
        self.models = Models(database, volume, cache_bytes)
        self.aliases = Aliases(database)
        self.keys = Keys(database)
        self.audit = Audit(database)
        self.idempotency = Idempotency(database)
        self.jobs = Jobs(database, volume)
        self.history = History(database)
        self.recorder = Recorder(database)
        self.reference_values = ReferenceValues(database)
        self.evaluations = Evaluations(database)
        self.is_new = database.is_new
        self._database = database
        self._volume = volume
        self._record_days = record_days
        self._closing = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, name="store-upkeep", daemon=True)
        self._upkeep.start()

    @classmethod
    def open(
        cls,
        data_dir: Path,
        database_url: str | None = None,
        cache_bytes: int = MODEL_CACHE_MB * MEGABYTE,
        *,
        create: bool = True,
        record_days: int | None = None,
        outage_seconds: float = 0,
    ) -> Self:
        """Open the store, creating or migrating it as needed. Many processes may do so at once.

        Raises `StoreMismatch` if database and folder are not a pair and, without `create`,
        `NotFound` if the folder holds no store.
        """
        volume = Volume(data_dir)
        try:
            with translated():
                if not create and volume.store_id() is None:
                    raise NotFound(f"There is no store in {volume.root}. Check the data folder.")
            database = open_database(volume, database_url)
            database.outage_seconds = outage_seconds
            return cls(database, volume, cache_bytes, record_days)
        except StoreUnavailable as error:
            # Whoever starts the service needs the cause, which replies to callers leave out.
            cause = str(error.__cause__ or error).partition("\n")[0]
            if isinstance(error, StoreCorrupt):
                cause += ". Restore it from a backup."
            raise type(error)(f"Cannot open the store in {volume.root}: {cause}") from error

    def check(self) -> None:
        """Raise `StoreUnavailable` unless the data folder answers and the database is sound."""
        self._volume.require_folders()
        self._database.check()

    def backup(self, folder: Path) -> Backup:
        """Copy the embedded store, while it runs, into a new or empty folder."""
        return back_up(self._database, self._volume, folder)

    def sweep(self) -> None:
        """Look for damage, and finish what was left undone. This runs by itself every minute."""
        self.check()
        with translated():
            self._volume.sweep()
            self.jobs.sweep()
            self.models.sweep()
            if self._record_days:
                self.history.expire(self._record_days)
            self.models.upgrades.begin()

    def close(self) -> None:
        self._closing.set()
        self.recorder.close()
        self._upkeep.join(RENEW_SECONDS)
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_up(self) -> None:
        next_sweep = time.monotonic()
        while not self._closing.wait(RENEW_SECONDS):
            try:
                self._database.version()  # notices that PostgreSQL is back
                self.idempotency.renew()
                if time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + SWEEP_SECONDS
                    self.sweep()
                else:
                    self.models.upgrades.take_turn()
            except (StoreUnavailable, DiskFull):
                pass  # Logged already, and tried again next round.
            except Exception:  # Without this thread, claims would lapse and records never expire.
                log.exception("The store's upkeep failed.")
