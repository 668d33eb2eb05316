"""Time each row against itself, with and without another program that keeps one core busy."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.race import Race

MOST_SLOWDOWN = 2.5

_SPIN = """
import os
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    sum(range(100_000))
"""


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-S", "-c", _SPIN], stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            yield
        finally:
            program.kill()


def against_idle(race: Race) -> Race:
    """Our call beside a busy core, with the same call on an idle machine as its peer."""
    return Race(
        ours=race.ours,
        our_conditions=busy_core,
        peers={"plserve, on idle cores": race.ours},
        tolerance=None,
        target=1 / MOST_SLOWDOWN,
        memory=None,
    )
