"""Admission control: the memory budget of a worker, and its queue for training."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from threading import Condition, Lock
from typing import Self

import psutil

from plserve.errors import Busy, TooLarge
from plserve.settings import MEGABYTE, Settings
from plserve_models.numerics.work import Work

BYTES_PER_WRITTEN_NUMBER = 48
"""The memory for one number in a reply: its float and its text."""
COPIES_TO_PREDICT = 3
"""Working copies of the samples that are put through a model."""

_SHARE_OF_MACHINE = 0.6
_TIMES_SHORTER_TO_PASS = 10
_LEAST_SECONDS = 1.0
_CHECK_SECONDS = 0.25
# A request this small is always let in, so that large ones cannot block routine predictions.
_PETTY_BYTES = MEGABYTE


def machine_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or less where a container, systemd or Slurm limits it."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _cgroup_limit_files(root):
        with suppress(OSError, ValueError):  # The file is absent, or says "max".
            limits.append(int(path.read_text()))
    return min(limits)


def _cgroup_limit_files(root: Path) -> Iterator[Path]:
    """The limits of this process's control groups and of all above them, in versions 1 and 2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # Only Linux has them.
        return
    mount = root / "sys/fs/cgroup"
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                yield from (mount / group / name for name in ("memory.max", "memory.high"))
            elif "memory" in controllers.split(","):
                yield mount / controllers / group / "memory.limit_in_bytes"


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
        with self._budget.lock:
            self.check(size)
            self._budget.reserved += size
            self.held += size

    def check(self, size: int) -> None:
        """Refuse now if `size` more bytes do not fit, without reserving them."""
        budget, need = self._budget, self.held + size
        if need > budget.total:
            raise TooLarge(
                f"This request needs about {need / MEGABYTE:,.0f} MB, and a worker's memory budget "
                f"is {budget.total / MEGABYTE:,.0f} MB. Send less, or raise PLSERVE_MEMORY_MB.",
                code="memory_limit",
            )
        if budget.reserved + size > budget.total and need > _PETTY_BYTES:
            raise Busy("Other requests hold the memory that this one needs. Try again shortly.")


def longest_to_start(running: Collection[float], most_running: int) -> float:
    """The longest work that may start now, in estimated seconds; 0 if none may.

    `running` holds the estimates of the work in progress. When all places are taken, new work
    may still start if it is ten times shorter than each of those. Few calls can overtake in this
    way, and they end soon, so long work still gets its turn.
    """
    if len(running) < most_running:
        return math.inf
    longest = min(running) / _TIMES_SHORTER_TO_PASS
    return longest if longest >= _LEAST_SECONDS else 0


class TrainingQueue:
    """A few calls compute, some more wait in order of arrival, and the rest are turned away."""

    def __init__(self, settings: Settings) -> None:
        self.capacity = settings.max_training + settings.max_queue
        self._most_running = settings.max_training
        self._waiting: dict[object, float] = {}
        self._running: dict[object, float] = {}
        self._changed = Condition()

    @contextmanager
    def turn(self, seconds: float, work: Work) -> Iterator[None]:
        """Wait for a turn to compute for about `seconds`, unless the caller leaves first."""
        ticket = object()
        try:
            with self._changed:
                self._waiting[ticket] = seconds
                self._start_waiting()
                if ticket in self._waiting and self._count() > self.capacity:
                    raise Busy("The training queue is full. Try again shortly.")
                while ticket in self._waiting:
                    self._changed.wait(_CHECK_SECONDS)
                    work.check()
            yield
        finally:
            with self._changed:
                self._waiting.pop(ticket, None)
                self._running.pop(ticket, None)
                self._start_waiting()

    def _count(self) -> int:
        return len(self._waiting) + len(self._running)

    def _start_waiting(self) -> None:
        for ticket, seconds in list(self._waiting.items()):
            if seconds < longest_to_start(self._running.values(), self._most_running):
                self._running[ticket] = self._waiting.pop(ticket)
                self._changed.notify_all()
