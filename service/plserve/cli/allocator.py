"""Settings of glibc's allocator for the service. It reads them only as a process starts."""

import os
import sys

_VARIABLE = "GLIBC_TUNABLES"
_TUNABLES = (
    # Huge pages halve the time to receive a large body.
    "glibc.malloc.hugetlb=1",
    # With a heap each, every thread would keep the memory of its largest call.
    "glibc.malloc.arena_max=1",
)


def restart_with_tuned_allocator() -> None:
    """Begin this command again, in the same process, unless the variable is set already."""
    if sys.platform == "linux" and _VARIABLE not in os.environ:
        variables = os.environ | {_VARIABLE: ":".join(_TUNABLES)}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], variables)
