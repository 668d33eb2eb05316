"""What operations work with: the `Service` of a process, and the `Context` of one call or job."""

from dataclasses import dataclass
from threading import Event

from plserve.operations.monitoring import Monitors
from plserve.readers.limits import ReadLimits
from plserve.runtime import logs
from plserve.runtime.admission import MemoryBudget, Reservation, TrainingQueue
from plserve.runtime.cluster import Cluster
from plserve.runtime.meters import Meters
from plserve.settings import MEGABYTE, Settings
from plserve.store import Actor, Store
from plserve_models.numerics.work import Work


class Service:
    """What all calls in one process share."""

    def __init__(self, settings: Settings) -> None:
        self.store = Store.open(
            settings.data_dir,
            settings.database_url,
            int(settings.model_cache_mb * MEGABYTE),
            record_days=settings.record_days,
            outage_seconds=settings.outage_seconds,
        )
        self.store.models.upgrades.begin()
        # Clients read PLSERVE_API_KEY too. A stored key left there must not become an admin key.
        if settings.api_key and self.store.keys.knows(settings.api_key):
            settings = settings.model_copy(update={"api_key": None})
        self.settings = settings
        self.memory = MemoryBudget(settings)
        self.training = TrainingQueue(settings)
        self.cluster = Cluster(settings.dask_scheduler)
        self.metrics = Meters()
        self.monitors = Monitors(self.store)
        self.jobs_changed = Event()

    def close(self) -> None:
        self.cluster.close()
        self.store.close()
        logs.flush()  # A worker ends by a signal, which skips `atexit`.


@dataclass(slots=True)
class Context:
    """Who asks, the memory that the call holds, and whether it is still wanted."""

    service: Service
    actor: Actor
    memory: Reservation
    abandoned: bool = False
    progress: float = 0.0

    @property
    def store(self) -> Store:
        return self.service.store

    def abandon(self) -> None:
        self.abandoned = True

    def work(self) -> Work:
        return Work(report=self._advance, cancelled=lambda: self.abandoned)

    def read_limits(self) -> ReadLimits:
        settings = self.service.settings
        return ReadLimits(
            max_cells=settings.max_cells,
            max_unpacked_bytes=settings.max_body_bytes,
            reserve=self.memory.claim,
        )

    def _advance(self, fraction: float) -> None:
        self.progress = max(self.progress, fraction)
