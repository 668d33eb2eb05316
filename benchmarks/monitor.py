"""Simulate the monitor: `python -m benchmarks.monitor [quantity|classes] [RUNS]`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from tests.models.monitoring import simulation

STARTS = (0, 30, 100, 300)
FIRST_SEED = 10_000
"""The monitor's constants were chosen on seeds below this one."""


def quantity(n, seed):
    model, X, Y = simulation.lab(n, 1000, seed)
    faulty = [simulation.with_bias(model, X, Y, start, (-1) ** seed) for start in STARTS]
    return _alarms(model, X, Y, faulty)


def classes(n, seed):
    model, X, labels = simulation.classifying_lab(n, 1000, seed)
    return _alarms(model, X, labels, [simulation.with_guesses(labels, start) for start in STARTS])


def _alarms(model, X, sound, faulty):
    caught = map(partial(simulation.caught, model, X), faulty, STARTS)
    return simulation.false_alarm(model, X, sound), *caught


def main(target="quantity", runs="200"):
    run = {"quantity": quantity, "classes": classes}[target]
    print("| Training samples | False alarm |", *(f"From day {day + 1} |" for day in STARTS))
    print("|---" * (2 + len(STARTS)) + "|")
    seeds = range(FIRST_SEED, FIRST_SEED + int(runs))
    with ProcessPoolExecutor() as pool:
        for n in (20, 60, 200):
            shares = np.mean(list(pool.map(partial(run, n), seeds)), axis=0)
            print(f"| {n} |", *(f"{share:.1%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
