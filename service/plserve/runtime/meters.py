"""Prometheus metrics. The counts' labels come from fixed sets, never from what a caller sends."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from plserve_models.results import State

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600)


class Meters:
    """One worker's counts. With several workers, each also writes them to a shared folder."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Counter(
            "plserve_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        seconds = Histogram(
            "plserve_request_seconds",
            "Time to answer.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        samples = Counter("plserve_samples", "Samples predicted.", ["status"], registry=registry)
        self._jobs = Counter("plserve_jobs", "Job attempts ended.", ["outcome"], registry=registry)
        self._unrecorded = Counter(
            "plserve_unrecorded_calls", "Predictions that failed to be recorded.", registry=registry
        )
        # Looking labels up costs more than counting.
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._samples = cache(samples.labels)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).inc()
        self._seconds(method, route).observe(seconds)

    def count_samples(self, statuses: Sequence[str]) -> None:
        for status in set(statuses):
            self._samples(status).inc(statuses.count(status))

    def count_unrecorded(self) -> None:
        self._unrecorded.inc()

    def count_job(self, outcome: str) -> None:
        self._jobs.labels(outcome).inc()

    def text(self) -> bytes:
        """The counts of all workers, in Prometheus's text format."""
        if FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        everyone = CollectorRegistry()
        MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
        return generate_latest(everyone)


def states_text(states: Mapping[tuple[str, str], State]) -> bytes:
    """The monitor's state by model and instrument. They come from the store, not from a worker."""
    gauge = GaugeMetricFamily(
        "plserve_monitor_state",
        "1 for the state of a model on an instrument, and 0 for the other states.",
        labels=["model_id", "instrument", "state"],
    )
    for stream, present in states.items():
        for state in get_args(State):
            gauge.add_metric([*stream, state], state == present)
    return generate_latest(SimpleNamespace(collect=lambda: [gauge]))
