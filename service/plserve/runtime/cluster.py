"""Where blocks of work run: on a Dask cluster while it answers, and otherwise on local threads.

Results do not depend on the place, so a cluster that fails costs time and nothing else.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from threading import Event, Lock
from typing import Any, TypeVar

from plserve.runtime.dask_backend import DaskBackend
from plserve.runtime.logs import fault, log
from plserve_models.errors import PlserveError, UnusableInput
from plserve_models.numerics.work import Work, run_detached

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 5
_REST_SECONDS = 30
_WATCH_SECONDS = 0.5


class Cluster:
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
            # Dask fails in many ways. A fault of our own shows again below.
            except (Exception, asyncio.CancelledError) as error:
                log(logging.WARNING, "cluster_failed", **fault(error))
        return compute(work)

    def close(self) -> None:
        if self._client is not None:
            self._client.close(timeout=_CONNECT_SECONDS)
            self._client = None

    def _watched(self, compute: Callable[[Work], _Result], work: Work) -> _Result:
        """Dask waits for lost workers without end, so the work gets a thread that can be left."""
        left, backend = Event(), DaskBackend(self._client)
        remote = partial(compute, replace(work, fan_out=backend.fan_out, cancelled=left.is_set))

        def check() -> None:
            work.check()
            if not self._has_workers():
                raise ConnectionError

        try:
            return run_detached(remote, check, every=_WATCH_SECONDS, name="cluster")
        finally:
            left.set()
            backend.abort_everything()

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
