"""The `plserve` program, which `python -m plserve` runs too."""

import sys
from collections.abc import Sequence

from plserve.cli import main
from plserve.runtime import tuning


def run(command: Sequence[str] = sys.argv) -> int:
    if sys.argv[1:2] == ["serve"]:
        tuning.shorten_blas_spin()
        tuning.restart_with_tuned_allocator(command)
    else:
        tuning.collect_rarely()
    return main()


if __name__ == "__main__":
    sys.exit(run([sys.executable, *sys.orig_argv[1:]]))
