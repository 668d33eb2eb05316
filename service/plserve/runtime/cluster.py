"""Where blocks of work run: on a Dask cluster while it answers, and otherwise on local threads.

Results do not depend on the place, so a cluster that fails costs time and nothing else.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from threading import Event, Lock
from typing import Any, TypeVar

from plserve.runtime.logs import fault, log
from plserve_models.errors import PlserveError, UnusableInput
from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work, run_detached

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 5
_REST_SECONDS = 30
_WATCH_SECONDS = 0.5


class Cluster:
    """The connection to a Dask scheduler, if one is set."""

    def __init__(self, scheduler: str | None) -> None:
        if scheduler and not find_spec("distributed"):
            raise UnusableInput(
                "PLSERVE_DASK_SCHEDULER needs Dask. Install plserve with the `cluster` extra."
            )
        self._scheduler = scheduler
        self._client: Any = None
        self._next_try = 0.0
        self._lock = Lock()

    def run(self, compute: Callable[[Work], _Result], work: Work) -> _Result:
        if self._scheduler and self._has_workers():
            try:
                return self._watched(compute, work)
            except PlserveError:
                raise
            # Dask fails in many ways. If the fault is ours, the local run raises it again.
            except (Exception, asyncio.CancelledError) as error:
                log(logging.WARNING, "cluster_failed", **fault(error))
        return compute(work)

    def close(self) -> None:
        if self._client is not None:
            self._client.close(timeout=_CONNECT_SECONDS)
            self._client = None

    def _watched(self, compute: Callable[[Work], _Result], work: Work) -> _Result:
        """Compute on a thread that we can abandon, since Dask waits for lost workers for ever."""
        left, fan_out = Event(), partial(_fan_out, self._client)
        remote = partial(compute, replace(work, fan_out=fan_out, cancelled=left.is_set))

        def check() -> None:
            work.check()
            if not self._has_workers():
                raise ConnectionError

        try:
            return run_detached(remote, check, every=_WATCH_SECONDS, name="cluster")
        finally:
            left.set()

    def _has_workers(self) -> bool:
        from distributed import Client

        with self._lock:
            if time.monotonic() < self._next_try:
                return False
            try:
                if self._client is None or self._client.status != "running":
                    self.close()
                    self._client = Client(self._scheduler, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
                if self._client.nthreads(callback_timeout=_CONNECT_SECONDS):
                    return True
                log(logging.WARNING, "cluster_empty")
            except Exception as error:
                self._next_try = time.monotonic() + _REST_SECONDS
                log(logging.WARNING, "cluster_unreachable", **fault(error))
            return False


def _fan_out(
    client: Any, function: Callable[[Any, Work], Any], blocks: Sequence[Any], work: Work
) -> Generator[Any]:
    """Run each block as a Dask task, and yield the results in order."""
    import distributed

    # Dask cannot stop a task that has begun, so each asks whether it is still wanted.
    wanted: Any = distributed.Event(client=client)  # type: ignore[no-untyped-call]
    wanted.set()
    # The function holds the data, and is sent once. Unlike scattered data, the result of a task
    # can be made again when its worker is lost.
    sent = client.submit(partial(_itself, function), pure=False)
    tasks = deque(client.submit(partial(_run, b, wanted.name), sent, pure=False) for b in blocks)
    try:
        while tasks:
            work.check()
            with suppress(TimeoutError):
                tasks[0].exception(timeout=_WATCH_SECONDS)  # Waits for the task's end.
            if tasks[0].done():
                yield tasks.popleft().result()
    finally:
        client.cancel(list(tasks))
        wanted.clear()


def _itself(function: object) -> object:
    return function


def _run(block: object, event: str, function: Callable[[object, Work], object]) -> object:
    """On a worker: compute a block, and stop early if the event of that name is cleared."""
    import distributed

    wanted: Any = distributed.Event(event, distributed.get_client())  # type: ignore[no-untyped-call]
    next_check = time.monotonic() + _WATCH_SECONDS

    def cancelled() -> bool:
        nonlocal next_check
        if time.monotonic() > next_check:
            if not wanted.is_set():
                return True
            next_check = time.monotonic() + _WATCH_SECONDS
        return False

    with computing():
        return function(block, Work(cancelled=cancelled, fan_out=None))
