"""Simulate the monitor: `python -m benchmarks.monitor [quantity|classes|habits|bound] [RUNS]`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from tests.models.monitoring import simulation

SIZES = (20, 60, 200)
STARTS = (0, 30, 100, 300)
HABITS = ("Heavy tails", "Three targets", "Five references a day", "Three check samples a day")
FIRST_SEED = 30_000
"""The monitor's constants were chosen on seeds below this one."""


def quantity(n, seed):
    model, X, Y = simulation.lab(n, 1000, seed)
    faulty = [simulation.with_bias(model, X, Y, start, (-1) ** seed) for start in STARTS]
    return _alarms(model, X, Y, faulty)


def classes(n, seed):
    model, X, labels = simulation.classifying_lab(n, 1000, seed)
    return _alarms(model, X, labels, [simulation.with_guesses(labels, start) for start in STARTS])


def habits(habit, seed):
    heavy, several, often, checked = (habit == each for each in HABITS)
    per_day = 5 if often else 1
    model, X, Y = simulation.lab(60, 365 * per_day, seed, 3 if several else 1, heavy_tails=heavy)
    history = simulation.history_of(model, X, Y, at=np.arange(len(X)) // per_day * simulation.DAY)
    if checked:
        history, per_day = simulation.with_check_samples(model, history, seed), 4
    return simulation.stable_year(model, history, per_day)


def bound(n, runs):
    """The share of biases that no monitor can beat on its worst starting day.

    An oracle knows the true SEP and the size of the bias, and that errors are normal. Like the
    monitor, it knows neither the start, nor the sign, nor the model's own bias of about SEP / √n.
    An alarm within 30 days is an alarm within the year, so by Neyman and Pearson no rule finds
    more, averaged over the starts, than the test of the averaged likelihood ratio. Any weights of
    the starts give a bound, and the least is taken.
    """
    random, starts = np.random.default_rng(FIRST_SEED), np.arange(336)
    errors = random.normal(size=(runs, 365)) + random.normal(size=(runs, 1)) / np.sqrt(n)
    sums, size = np.pad(errors.cumsum(axis=1), [(0, 0), (1, 0)]), 1 / (1 / 30 + 1 / (n + starts))
    shifts = (sums[:, 30:] - sums[:, :-30]) / 30 - sums[:, :-30] / (n + starts)
    ratios = np.cosh(size * shifts) * np.exp(-size / 2)
    means = [np.average(ratios, axis=1, weights=np.exp(-k * size)) for k in np.linspace(0, 1, 11)]
    return min(1 - np.mean(mean * (mean <= np.quantile(mean, 0.95))) for mean in means)


def _alarms(model, X, sound, faulty):
    caught = map(partial(simulation.caught, model, X), faulty, STARTS)
    return *simulation.stable_year(model, simulation.history_of(model, X, sound)), *caught


def main(target="quantity", runs="200"):
    if target == "bound":
        print(*(f"{n} training samples: {bound(n, 200 * int(runs)):.0%}" for n in SIZES), sep="\n")
        return
    run = {"quantity": quantity, "classes": classes, "habits": habits}[target]
    head = ["Training samples", "False alarm", "Days in doubt"]
    head += [f"From day {day + 1}" for day in STARTS]
    rows, head = (HABITS, ["Lab", *head[1:3]]) if run is habits else (SIZES, head)
    print("|", " | ".join(head), "|\n" + "|---" * len(head) + "|")
    seeds = range(FIRST_SEED, FIRST_SEED + int(runs))
    with ProcessPoolExecutor() as pool:
        for row in rows:
            shares = np.mean(list(pool.map(partial(run, row), seeds)), axis=0)
            print(f"| {row} |", *(f"{share:.1%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
