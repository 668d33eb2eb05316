"""Print the monitor's false alarms and its power: `python -m benchmarks.monitor [RUNS]`."""

import sys

import numpy as np

from tests.models.monitoring.simulation import caught, false_alarm

STARTS = (0, 30, 100, 300)


def main(runs=200):
    print("| Training samples | False alarm |", *(f"From day {day + 1} |" for day in STARTS))
    print("|---" * (2 + len(STARTS)) + "|")
    for n in (20, 60, 200):
        shares = [np.mean([false_alarm(n, seed) for seed in range(runs)])]
        shares += [np.mean([caught(n, day, seed) for seed in range(runs)]) for day in STARTS]
        print(f"| {n} |", *(f"{share:.1%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
