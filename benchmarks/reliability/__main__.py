"""Print the tables of docs/reliability.md: `python -m benchmarks.reliability [PART ...]`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.reliability import cost, crashes, footprint, history, latency, limits, load

PARTS = {
    "latency": latency.latency,
    "limits": limits.limits,
    "crashes": crashes.crashes,
    "record-size": history.large,
    "load": load.load,
    "models": load.models,
    "memory": lambda _: footprint.memory(),
    "cost": lambda _: cost.cost(),
    "largest": lambda _: footprint.largest(),
    "growth": lambda _: footprint.growth(),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reliability")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
    for name in names:
        print(f"\n## {name}\n")
        with TemporaryDirectory(prefix="plserve-reliability-") as folder:
            for index, row in enumerate(PARTS[name](Path(folder))):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if index == 0:
                    print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
