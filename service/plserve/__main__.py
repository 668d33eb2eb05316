"""The `plserve` program, which `python -m plserve` runs too."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from plserve.cli import main

_ALLOCATOR = "GLIBC_TUNABLES"
_ALLOCATOR_SETTINGS = (
    # Huge pages halve the time to receive a large body.
    "glibc.malloc.hugetlb=1",
    # With a heap each, every thread would keep the memory of its largest call.
    "glibc.malloc.arena_max=1",
)


def run(command: Sequence[str] = sys.argv) -> int:
    """The service begins `command` again, since glibc reads its settings only at the start."""
    if sys.argv[1:2] == ["serve"] and sys.platform == "linux" and _ALLOCATOR not in os.environ:
        variables = os.environ | {_ALLOCATOR: ":".join(_ALLOCATOR_SETTINGS)}
        with suppress(OSError):  # They are worth no failure, as where the script is not executable.
            os.execve(command[0], list(command), variables)
    return main()


if __name__ == "__main__":
    sys.exit(run([sys.executable, *sys.orig_argv[1:]]))
