"""All that `plserve` changes in its own process for speed. The library and the client use none.

`docs/speed.md` gives what each setting gains.
"""

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

_ALLOCATOR = "GLIBC_TUNABLES"
_ALLOCATOR_SETTINGS = (
    # Huge pages halve the time to receive a large body.
    "glibc.malloc.hugetlb=1",
    # With a heap each, every thread would keep the memory of its largest call.
    "glibc.malloc.arena_max=1",
    # Reuse freed memory. A small fit would otherwise pay page faults for each temporary array.
    f"glibc.malloc.mmap_threshold={30 * 2**20}",
    f"glibc.malloc.trim_threshold={60 * 2**20}",
)
_SWITCH_SECONDS = 0.0002
_OBJECTS_PER_COLLECTION = 100_000


def restart_with_tuned_allocator(command: Sequence[str]) -> None:
    """Replace this process by `command`, since glibc reads its settings only at the start."""
    if sys.platform == "linux" and _ALLOCATOR not in os.environ:
        variables = os.environ | {_ALLOCATOR: ":".join(_ALLOCATOR_SETTINGS)}
        with suppress(OSError):  # If the script is not executable, the server runs untuned.
            os.execve(command[0], list(command), variables)


def shorten_blas_spin() -> None:
    """Let idle OpenBLAS threads spin for 3 ms, not 100. Call this before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "23")


def switch_threads_often() -> None:
    """By default a small prediction waits 5 ms behind a busy thread, dozens of times over."""
    sys.setswitchinterval(_SWITCH_SECONDS)


def collect_rarely() -> None:
    """Spare a short command the collections among its imports, and the last one as it ends."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


@contextmanager
def loading() -> Iterator[None]:
    """Keep the garbage collector off the modules and models that the block loads for good."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
