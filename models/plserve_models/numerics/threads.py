"""Share the cores among BLAS, our own threads for passes over an array, and concurrent calls."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import joblib
from threadpoolctl import OpenBLASController, ThreadpoolController

from plserve_models.numerics.arrays import Floats, blocks

CACHED_CELLS = 2**16
"""How many numbers stay in one core's cache from one operation to the next."""

CELLS_WORTH_A_THREAD = 2**20

_OPERATIONS_WORTH_BLAS_THREADS = 2e9
"""About 20 ms on one core, which is several of the turns that a busy core gives a thread."""

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")

_lock = Lock()
_busy_threads = 0
_large_products = 0
_processes: int | None = None
_users_widths: list[int] = []
"""While we set the threads of the BLAS libraries, the numbers that they had before."""


@cache
def cores() -> int:
    """The cores that this process may use, a container's quota included."""
    return int(joblib.cpu_count())


def idle_cores() -> int:
    """The share of the cores that one computing thread may spread over just now."""
    allowed = min(_users_widths or _blas_widths(), default=1)  # The user may have capped BLAS.
    return min(allowed, max(1, cores() // max(1, _busy_threads)))


def share_among(processes: int) -> None:
    """Say that this is one of so many serving processes, whose BLAS stays narrow between calls too.

    A large product gets only this process's share of the cores, since BLAS cannot see what the
    others do. Our own threads still use them all.
    """
    global _processes
    _processes = processes
    _count()


@contextmanager
def computing(threads: int = 1) -> Iterator[None]:
    """Share the cores among all threads that compute at once, and keep BLAS to one thread.

    BLAS's threads spin at a barrier, so one core that another program holds stalls every product.
    Ours sleep, and take whichever block is next. BLAS's limit is process-wide, so only this module
    sets it, and puts it back when the last call ends.
    """
    _count(threads=threads)
    try:
        yield
    finally:
        _count(threads=-threads)


@contextmanager
def large_product(operations: float) -> Iterator[None]:
    """Let BLAS use the idle cores for one call, if that is long enough to outlast their waits."""
    if operations < _OPERATIONS_WORTH_BLAS_THREADS:
        yield
        return
    _count(products=1)
    try:
        yield
    finally:
        _count(products=-1)


def side_by_side(function: Callable[[_Block], _Result], blocks: Sequence[_Block]) -> list[_Result]:
    """Call `function` on each block of one pass over an array, on this thread and idle cores.

    BLAS does not parallelise copies, and does so badly for narrow products. Unlike those of
    `Work.map`, these blocks may write to shared arrays, and may last under a millisecond.
    """
    if len(blocks) < 2 or (threads := min(len(blocks), idle_cores())) < 2:
        return [function(block) for block in blocks]
    waiting, results = iter(range(len(blocks))), {}

    def take_blocks() -> None:
        try:
            for place in waiting:
                results[place] = function(blocks[place])
        finally:
            deque(waiting, maxlen=0)  # After a fault, no thread begins another block.

    futures = []
    with computing(threads):
        with suppress(RuntimeError):  # Pools take no work once the main thread has ended.
            for _ in range(threads - 1):
                # The context carries NumPy's way of handling floating-point faults.
                futures.append(_pool().submit(copy_context().run, take_blocks))
        try:
            take_blocks()
        finally:
            begun = [future for future in futures if not future.cancel()]
            wait(begun)
    for future in begun:
        future.result()
    return [results[place] for place in range(len(blocks))]


def over_rows(function: Callable[[slice], _Result], X: Floats) -> list[_Result]:
    """Call `function` on the rows of X: at once, or on blocks that stay in cache."""
    if X.size < 2 * CELLS_WORTH_A_THREAD:
        return [function(slice(None))]
    return side_by_side(function, blocks(len(X), max(CACHED_CELLS // X.shape[1], 16)))


@cache
def _pool() -> ThreadPoolExecutor:
    """One lasting pool, since starting a thread takes longer than many passes do."""
    return ThreadPoolExecutor(cores(), "pass")


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _blas_widths() -> list[int]:
    return [library.num_threads for library in _blas()]


def _count(threads: int = 0, products: int = 0) -> None:
    """Add to the threads that compute and to the large products, and set BLAS to suit them."""
    global _busy_threads, _large_products, _users_widths
    with _lock:
        _users_widths = _users_widths or _blas_widths()
        _busy_threads += threads
        _large_products += products
        if _large_products:
            widths = [min(idle_cores(), max(1, cores() // (_processes or 1)))] * len(_blas())
        elif _busy_threads or _processes:
            widths = [1] * len(_blas())
        else:
            widths, _users_widths = _users_widths, []
        for library, width in zip(_blas(), widths, strict=True):
            library.set_num_threads(width)
        # threadpoolctl would ignore every other thread for as long as this one lives.
        OpenBLASController.clear_controlling_thread()


def _forget_other_threads() -> None:
    """Reset the pool after a fork: the child has none of its threads, so tasks would never run."""
    global _lock, _busy_threads, _large_products
    _lock, _busy_threads, _large_products = Lock(), 0, 0
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
