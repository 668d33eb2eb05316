"""The command line of the benchmarks that print a docs page's tables: FOLDER [TABLE ...]."""

import sys
from pathlib import Path


def print_tables(tables, usage):
    """Each table is a function of the folder, which yields its heading and then its rows."""
    if len(sys.argv) < 2:
        sys.exit(usage)
    for table in tables:
        if table.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            print(f"\n{table.__name__}\n")
            for number, cells in enumerate(table(Path(sys.argv[1]))):
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                if number == 0:
                    print("|---" * len(cells) + "|")
