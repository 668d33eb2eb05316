"""The one argument through which long work fans out, reports progress and learns to stop."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from plserve_models.arrays import Floats, blocks
from plserve_models.errors import Cancelled

CELLS_WORTH_A_THREAD = 2**19

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")


def _never() -> bool:
    return False


def _ignore(_fraction: float) -> None:
    pass


@dataclass(frozen=True)
class Work:
    """A stretch of a computation. The default runs on this machine's threads, unobserved."""

    report: Callable[[float], None] = _ignore
    """Told the finished fraction of the whole computation, from 0 to 1."""
    cancelled: Callable[[], bool] = _never
    """Asked often, from any thread, so it must be quick."""
    backend: Any = "threading"
    """The joblib back end for `map`, or its name; "sequential" inside a block."""
    start: float = 0.0
    end: float = 1.0

    def check(self, done: float | None = None) -> None:
        """Stop if the caller has gone, and report how much of this stretch is done."""
        if self.cancelled():
            raise Cancelled("The work was cancelled.")
        if done is not None:
            self.report(self._at(done))

    def part(self, start: float, end: float) -> "Work":
        """The stretch between two fractions of this one."""
        return replace(self, start=self._at(start), end=self._at(end))

    def unreported(self) -> "Work":
        """The same work for a step that has no share of the progress bar."""
        return replace(self, report=_ignore)

    def in_turn(self) -> "Work":
        """The same work for blocks that are too quick, or too large, to fan out."""
        return replace(self, backend="sequential")

    def map(
        self, function: Callable[[_Block, "Work"], _Result], blocks: Sequence[_Block]
    ) -> Iterator[_Result]:
        """Yield `function(block, work)` for each block in order, wherever the blocks run."""
        if self.backend == "sequential" or len(blocks) == 1:
            for index, block in enumerate(blocks):
                self.check(index / len(blocks))
                yield function(block, self.part(index / len(blocks), (index + 1) / len(blocks)))
            return
        local = self.backend == "threading"
        inner = Work(cancelled=self.cancelled if local else _never, backend="sequential")
        with joblib.parallel_config(backend=self.backend):
            fan_out = joblib.Parallel(n_jobs=cores() if local else -1, return_as="generator")
        with computing(cores() if local else 0), fan_out:
            results = fan_out(joblib.delayed(function)(block, inner) for block in blocks)
            for index, result in enumerate(results, start=1):
                yield result
                self.check(index / len(blocks))

    def _at(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


@cache
def cores() -> int:
    """The cores that this process may use, a container's quota included."""
    return int(joblib.cpu_count())


@cache
def _blas() -> tuple[Any, int]:
    """The BLAS libraries, and the threads that they began with, which the user may have capped."""
    libraries = ThreadpoolController().select(user_api="blas")
    return libraries, min((library["num_threads"] for library in libraries.info()), default=1)


@cache
def _keep_freed_memory() -> None:
    """Spare small fits a page fault for every temporary array, which can double their time.

    glibc hands freed memory straight back to the system until it has seen a block this large go.
    """
    np.empty(30 * 2**20, dtype=np.uint8)


_lock = Lock()
_busy_threads = 0


@contextmanager
def computing(threads: int = 1) -> Iterator[None]:
    """Share the cores among all threads that compute at once.

    BLAS threads collapse under contention and their limit is process-wide, so only this sets it.
    """
    _keep_freed_memory()
    _add_busy_threads(threads)
    try:
        yield
    finally:
        _add_busy_threads(-threads)


def side_by_side(function: Callable[[_Block], _Result], blocks: Sequence[_Block]) -> list[_Result]:
    """Run the blocks of one pass over a large array on this machine's idle cores.

    BLAS cannot share out copies, and shares narrow products badly. `Work.map` would take longer to
    notice that such blocks are done than they take.
    """
    if len(blocks) < 2 or (threads := min(len(blocks), _idle_cores())) < 2:
        return [function(block) for block in blocks]
    with computing(threads), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, blocks))


def over_rows(function: Callable[[slice], _Result], X: Floats) -> list[_Result]:
    """Call `function` on all rows of X: at once, or side by side on blocks if there are many."""
    if X.size <= CELLS_WORTH_A_THREAD:
        return [function(slice(None))]
    size = max(CELLS_WORTH_A_THREAD // X.shape[1], -(-len(X) // 16))
    return side_by_side(function, blocks(len(X), size))


def _idle_cores() -> int:
    return min(_blas()[1], max(1, cores() // max(1, _busy_threads)))


def _add_busy_threads(count: int) -> None:
    global _busy_threads
    with _lock:
        _busy_threads += count
        _blas()[0].limit(limits=_idle_cores())
