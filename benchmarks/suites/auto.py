"""The automatic calibration against nirs4all-aom's blend, on real spectra."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.race import Race, Timed
from benchmarks.servers import installed
from benchmarks.stage import Row, Stage
from plserve_models.data.dataset import Dataset
from plserve_models.options import train_options
from plserve_models.training import train
from tests.pages import ROOT

TITLE = "The automatic calibration, in CPU time"

# It is under the AGPL, so it only ever runs as a program of its own.
_PEER = "nirs4all-aom==0.10.4"
_SHIPPED = {"file": "gasoline.csv", "target": "octane", "first_feature": "900 nm"}


def rows(spectra: Path | None = None) -> Iterator[Row]:
    """A row for each task in the folder's `tasks.json`, or else one for the shipped spectra."""
    tasks = json.loads((spectra / "tasks.json").read_text()) if spectra else [_SHIPPED]
    for task in tasks:
        path = (spectra or ROOT / "tests/data") / task["file"]
        name = f"auto, {path.name.partition('.')[0]}, {task['target']}"
        yield Row(name, _calibration, path, task["target"], task["first_feature"])


def _calibration(stage: Stage, path: Path, target: str, first_feature: str) -> Race:
    table = pd.read_csv(path).dropna(subset=target)
    table = table[table["set"] == "train"] if "set" in table else table
    features = table.loc[:, first_feature:]
    n, p = stage.shape(*features.shape)
    X, y = features.to_numpy(float)[:n, :p], table[target].to_numpy()[:n]
    data = Dataset(X=X, y=y, feature_names=list(features.columns[:p]))

    def ours() -> Timed:
        start = time.process_time()
        model = train(data, train_options({"engine": "auto"}))
        return Timed(model, time.process_time() - start)

    peers = {}
    if stage.aom_folder:
        python = installed(stage.aom_folder, [_PEER], "lib/*/site-packages/aom_nirs") / "python"
        np.savez(task := stage.folder() / "task.npz", X=X, y=y)
        peers["nirs4all-aom, AOMRidgeBlender"] = lambda: _blend(python, task)
    return Race(
        ours=ours,
        peers=peers,
        peer_once=True,
        tolerance=None,
        target=10,
        note=f"{n:,} x {p:,}; only ours has outer folds",
    )


def _blend(python: Path, task: Path) -> Timed:
    """One BLAS thread costs it the least CPU time."""
    command = [python, ROOT / "benchmarks/peers/aom.py", task]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return Timed(None, float(subprocess.check_output(command, env=one_thread)))
