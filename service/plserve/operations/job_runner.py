"""Runs the store's queued jobs, a few at a time, in every worker process."""

import logging
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread, current_thread

from plserve.errors import Busy, DiskFull, StoreUnavailable
from plserve.operations.context import Context, Service
from plserve.operations.training import run_job
from plserve.runtime.admission import Reservation, longest_to_start
from plserve.runtime.logs import fault, log
from plserve.schemas.replies import Problem
from plserve.store import Lease
from plserve_models.errors import Cancelled

_ROUND_SECONDS = 0.5
_STOP_SECONDS = 1.0


@dataclass(frozen=True)
class _Attempt:
    lease: Lease
    context: Context


class JobRunner:
    """One thread takes jobs and renews their leases; each job has a thread of its own."""

    def __init__(self, service: Service, describe: Callable[[BaseException], Problem]) -> None:
        self._service, self._jobs, self._describe = service, service.store.jobs, describe
        self._running: dict[Thread, _Attempt] = {}
        self._stopping = False
        self._supervisor = Thread(target=self._supervise, name="jobs", daemon=True)

    def start(self) -> None:
        self._supervisor.start()

    def stop(self) -> None:
        """Hand unfinished jobs back, so that the next process can start them at once."""
        self._stopping = True
        self._service.jobs_changed.set()
        self._supervisor.join()
        running = dict(self._running)
        for attempt in running.values():
            attempt.context.abandon()
            with suppress(StoreUnavailable, DiskFull):  # The lease then expires by itself.
                self._jobs.hand_back(attempt.lease)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in running:
            thread.join(max(0, deadline - time.monotonic()))

    def _supervise(self) -> None:
        while not self._stopping:
            self._service.jobs_changed.clear()
            try:
                self._renew_leases()
                self._take_jobs()
            except (StoreUnavailable, DiskFull):
                pass  # The store has logged it.
            except Exception as error:
                log(logging.ERROR, "job_queue_failed", **fault(error))
            if not self._stopping:
                self._service.jobs_changed.wait(_ROUND_SECONDS)

    def _renew_leases(self) -> None:
        for attempt in list(self._running.values()):
            if not self._jobs.heartbeat(attempt.lease, attempt.context.progress):
                attempt.context.abandon()

    def _take_jobs(self) -> None:
        service = self._service
        while (longest := self._longest_to_start()) and (lease := self._jobs.take(longest)):
            attempt = _Attempt(lease, Context(service, lease.actor, Reservation(service.memory)))
            thread = Thread(target=self._run, args=[attempt], name=lease.job_id, daemon=True)
            self._running[thread] = attempt
            thread.start()

    def _longest_to_start(self) -> float:
        running = [attempt.lease.seconds for attempt in list(self._running.values())]
        return longest_to_start(running, self._service.settings.max_training)

    def _run(self, attempt: _Attempt) -> None:
        lease, started = attempt.lease, time.monotonic()
        details: dict[str, object] = {}
        try:
            self._compute(attempt)
            outcome = "succeeded"
        except Cancelled:
            outcome = "stopped"
        except BaseException as error:  # A panic in a Rust library is not an `Exception`.
            outcome, problem = "failed", self._describe(error)
            details = {"code": problem.code} | (fault(error) if problem.status == 500 else {})
            with suppress(StoreUnavailable, DiskFull):  # The lease then expires by itself.
                self._jobs.fail(lease, vars(problem))
        del self._running[current_thread()]
        self._service.jobs_changed.set()
        self._service.metrics.count_job(outcome)
        log(
            logging.ERROR if "exception" in details else logging.INFO,
            "job",
            job_id=lease.job_id,
            attempt=lease.attempt,
            outcome=outcome,
            ms=round(1000 * (time.monotonic() - started)),
            request_id=lease.actor.request_id,
            **details,
        )

    def _compute(self, attempt: _Attempt) -> None:
        """Run a job. Where a plain call would get 503, it waits and tries again."""
        context = attempt.context
        while True:
            context.work().check()
            with suppress(Busy, StoreUnavailable), context.memory:
                context.store.check()
                run_job(context, attempt.lease)
                return
            # Unequal pauses keep two jobs from refusing each other's memory for ever.
            time.sleep(random.uniform(0.2, 1))
