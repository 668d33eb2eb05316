"""What operations work with: the `Service` of a process, and the `Context` of one call or job."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any, TypeVar

from plserve.readers.limits import ReadLimits
from plserve.runtime import logs
from plserve.runtime.admission import MemoryBudget, Reservation, TrainingQueue
from plserve.runtime.cluster import Cluster
from plserve.runtime.meters import Meters
from plserve.settings import MEGABYTE, Settings
from plserve.store import Actor, Loaded, Store
from plserve_models.numerics.work import Work

_Result = TypeVar("_Result")
_THREADS_BESIDE_TRAINING = 32


class NotQuick(Exception):
    """What was tried on the event loop would block it, and must be done on a thread."""


def open_store(settings: Settings) -> Store:
    cache_bytes = int(settings.model_cache_mb * MEGABYTE)
    return Store.open(settings.data_dir, settings.database_url, cache_bytes)


class Service:
    """What all calls in one process share."""

    def __init__(self, settings: Settings) -> None:
        self.store = open_store(settings)
        self.store.models.upgrade_records()
        # Clients read PLSERVE_API_KEY too. A stored key left there must not become an admin key.
        if settings.api_key and self.store.keys.knows(settings.api_key):
            settings = settings.model_copy(update={"api_key": None})
        self.settings = settings
        self.memory = MemoryBudget(settings)
        self.training = TrainingQueue(settings)
        self.cluster = Cluster(settings.dask_scheduler)
        self.metrics = Meters()
        self.threads = ThreadPoolExecutor(self.training.capacity + _THREADS_BESIDE_TRAINING, "call")
        self.jobs_changed = Event()

    async def on_thread(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self.threads, function, *arguments)

    async def ask_store(self, question: Callable[..., _Result], *arguments: Any) -> _Result:
        """Answer `question(service, quick, ...)` from the caches if they can, else on a thread."""
        try:
            return question(self, True, *arguments)
        except NotQuick:
            pass
        return await self.on_thread(question, self, False, *arguments)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self.cluster.close()
        self.store.close()
        logs.flush()  # A worker ends by a signal, which skips `atexit`.


@dataclass(slots=True)
class Context:
    """Who asks, the memory that the call holds, and whether it is still wanted."""

    service: Service
    actor: Actor
    memory: Reservation
    quick: bool = False
    """True on the event loop, where anything slow raises `NotQuick`."""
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

    def load(self, ref: str) -> Loaded:
        """The model in service under this ID or alias."""
        if not self.quick:
            return self.store.models.load(ref)
        if loaded := self.store.models.cached(ref):
            return loaded
        raise NotQuick

    def _advance(self, fraction: float) -> None:
        self.progress = max(self.progress, fraction)
