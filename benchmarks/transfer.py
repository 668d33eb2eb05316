"""Move corn calibrations to a second instrument: `python -m benchmarks.transfer FOLDER [ENGINE]`.

FOLDER holds corn_m5.csv.gz, corn_mp5.csv.gz and corn_mp6.csv.gz: the same 80 samples on three
instruments, with the columns `sample_id`, `set` (train or test), four targets and the spectrum.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from plserve_models.adjustment import adjust
from plserve_models.data.dataset import Dataset
from plserve_models.model.prediction import predict
from plserve_models.options import train_options
from plserve_models.options.adjustment import AdjustOptions
from plserve_models.training import train

TARGETS = ("moisture", "oil", "protein", "starch")
WAYS = {
    "`bias`": ("bias", True, False),
    "`slope_bias`": ("slope_bias", True, False),
    "`spectral`": ("spectral", True, False),
    "`auto`": ("auto", True, False),
    "`auto`, with `primary` alone": ("auto", False, True),
    "`auto`, with both": ("auto", True, True),
}


def dataset(table, target=None):
    spectra = table.loc[:, "1100":]
    y = table[target].to_numpy() if target else None
    return Dataset(X=spectra.to_numpy(), y=y, feature_names=list(spectra.columns))


def tested(model, test):
    """The RMSEP, its ratio to the stated error, the share that is `ok`, and the coverage."""
    found, y = predict(model, test), test.y[:, None]
    error = np.sqrt(np.mean((found.values - y) ** 2))
    stated = (model.summary.nested or model.summary.validation).metrics.rmse[0]
    covered = np.mean((found.lower <= y) & (y <= found.upper))
    return error, error / stated, found.status.count("ok") / len(y), covered


def trials(folder, engine):
    """For each way, tasks x the four ways to take every fourth training sample x 4 figures."""
    options, found = train_options({"engine": engine}), defaultdict(list)
    first, *others = (pd.read_csv(folder / f"corn_{name}.csv.gz") for name in ("m5", "mp5", "mp6"))
    first = first[first["set"] == "train"]
    for target in TARGETS:
        parent = train(dataset(first, target), options)
        for table in others:
            second, test = (
                table[table["set"] == "train"],
                dataset(table[table["set"] == "test"], target),
            )
            unit = [tested(train(dataset(second, target), options), test)[0], 1, 1, 1]
            found["None"].append([np.divide(tested(parent, test), unit)] * 4)
            for name, (method, with_y, with_primary) in WAYS.items():
                models = (
                    adjust(
                        parent,
                        dataset(second[start::4], target if with_y else None),
                        dataset(first[start::4]) if with_primary else None,
                        AdjustOptions(method=method),
                    )
                    for start in range(4)
                )
                found[name].append([np.divide(tested(model, test), unit) for model in models])
    return {name: np.array(figures) for name, figures in found.items()}


def main(folder, engine="pls"):
    print("| Method | Error | Error, all four sets | True / stated error | `ok` | Coverage |")
    print("|---" * 6 + "|")
    for name, figures in trials(Path(folder), engine).items():
        ratios = (figures[:, 0, 0], figures[..., 0], figures[..., 1])
        cells = [f"{np.exp(np.log(ratio).mean()):.2f}" for ratio in ratios]
        cells += [f"{figures[..., at].mean():.0%}" for at in (2, 3)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
