"""The machine: what it is, how fast it multiplies, whether it is idle, and memory in use."""

import platform
import re
import time
import timeit
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from plserve_models.numerics.threads import cores

Call = Callable[[], Any]

_PACKAGES = ["plserve", "numpy", "scipy", "numba", "polars", "ikpls", "scikit-learn", "pandas"]
_PATIENCE_SECONDS = 300


def hardware() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{_processor()}, {cores()} cores, {memory:.0f} GB, {platform.system()}"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return named[1] if named else platform.machine()


def blas() -> str:
    libraries = {
        f"{found['internal_api']} {found['version']}, {found.get('architecture')} kernel, "
        f"{found['num_threads']} threads"
        for found in threadpool_info()
        if found["user_api"] == "blas"
    }
    return "; ".join(sorted(libraries))


def versions() -> list[str]:
    return [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in _PACKAGES)]


def matrix_multiply_rate() -> float:
    """The floating-point operations a second that BLAS reaches here on large matrices."""
    left, right, product = np.random.default_rng(0).standard_normal((3, 1500, 1500))
    times = timeit.repeat(lambda: np.matmul(left, right, out=product), number=1, repeat=8)
    return 2 * 1500**3 / min(times)


def wait_until_idle(seconds: float = 0.04) -> None:
    """Wait until this process and all that it started have been idle for that long.

    BLAS threads spin for a while after their work, and would take a core from the next side.
    """
    children = psutil.Process().children(recursive=True)
    for _ in range(int(_PATIENCE_SECONDS / seconds)):
        before = _cpu_seconds(children)
        time.sleep(seconds)
        if _cpu_seconds(children) - before < 0.1 * seconds:
            return
    raise TimeoutError("A process of the benchmark stays busy between turns.")


def _cpu_seconds(children: list[psutil.Process]) -> float:
    total = time.process_time()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def resident_memory(pid: int, call: Call) -> int:
    """The most bytes that a process holds during the call, sampled each millisecond."""
    process, done = psutil.Process(pid), Event()

    def watch() -> int:
        peak = process.memory_info().rss
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)
        return peak

    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(watch)
        try:
            call()
        finally:
            done.set()
    return peak.result()


def added_memory(call: Call) -> int:
    """The most bytes that a call adds to this process.

    Tracing misses what native libraries take, and the resident size misses what is reused.
    """
    process = psutil.Process()
    before = process.memory_info().rss
    tracemalloc.start()
    try:
        grown = resident_memory(process.pid, call) - before - tracemalloc.get_tracemalloc_memory()
        return max(grown, tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
