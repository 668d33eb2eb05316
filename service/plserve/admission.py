"""What keeps a busy service alive: one memory budget, and a bounded line for long work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Condition, Lock
from typing import Self

import psutil

from plserve.errors import Busy, TooLarge
from plserve.settings import MEGABYTE, Settings
from plserve_models.work import Work

BYTES_PER_WRITTEN_NUMBER = 48
"""What a number in a reply takes: its float, and its text in a buffer that grows."""
COPIES_TO_PREDICT = 3
"""Working copies of the samples that are put through a model."""

_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
_SHARE_OF_MACHINE = 0.6
_CHECK_SECONDS = 0.25
# So small a request is always let in: large ones must not starve a production line.
_PETTY_BYTES = MEGABYTE


def machine_memory(limit_files: tuple[Path, ...] = _CONTAINER_LIMITS) -> int:
    """The machine's memory in bytes, or the container's limit where that is less."""
    limits = [path.read_text().strip() for path in limit_files if path.exists()]
    return min([int(psutil.virtual_memory().total), *map(int, filter(str.isdigit, limits))])


class MemoryBudget:
    """One worker's share of the memory that requests may take."""

    def __init__(self, settings: Settings) -> None:
        given = settings.memory_mb
        whole = given * MEGABYTE if given else _SHARE_OF_MACHINE * machine_memory()
        self.total = int(whole / settings.workers)
        self.reserved = 0
        self.lock = Lock()


class Reservation:
    """What one request holds of the budget, until its `with` block ends."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self.held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._budget.lock:
            self._budget.reserved -= self.held
        self.held = 0

    def claim(self, size: int) -> None:
        """Reserve `size` more bytes, before taking them."""
        budget, need = self._budget, self.held + size
        if need > budget.total:
            raise TooLarge(
                f"This request needs about {need / MEGABYTE:,.0f} MB, and a worker's memory budget "
                f"is {budget.total / MEGABYTE:,.0f} MB. Send less, or raise PLSERVE_MEMORY_MB.",
                code="memory_limit",
            )
        with budget.lock:
            if budget.reserved + size > budget.total and need > _PETTY_BYTES:
                raise Busy("Other requests hold the memory that this one needs. Try again shortly.")
            budget.reserved += size
            self.held = need


class TrainingQueue:
    """A few calls compute, some more wait in order of arrival, and the rest are turned away."""

    def __init__(self, settings: Settings) -> None:
        self.capacity = settings.max_training + settings.max_queue
        self._most_running = settings.max_training
        self._line: list[object] = []
        self._changed = Condition()

    @contextmanager
    def turn(self, work: Work) -> Iterator[None]:
        """Wait for a turn to compute, unless the caller leaves first."""
        ticket = object()
        with self._changed:
            if len(self._line) >= self.capacity:
                raise Busy("The training queue is full. Try again shortly.")
            self._line.append(ticket)
        try:
            with self._changed:
                while self._line.index(ticket) >= self._most_running:
                    self._changed.wait(_CHECK_SECONDS)
                    work.check()
            yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._changed.notify_all()
