"""The public data sets and reference values that tests share."""

import csv
import gzip
import json
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from plserve_models.data.dataset import Dataset

DATA = Path(__file__).parent / "data"
PATHS = {
    "colon": Path(str(files("plserve") / "data" / "colon.csv.gz")),
    "srbct": DATA / "srbct.csv.gz",
    "gasoline": DATA / "gasoline.csv",
    "oliveoil": DATA / "oliveoil.csv",
}
LOG_SNV = [{"step": "log"}, {"step": "snv"}]


@cache
def reference(name):
    return json.loads((DATA / "reference" / f"{name}.json").read_text())


@cache
def load(name):
    opener = gzip.open if PATHS[name].suffix == ".gz" else open
    with opener(PATHS[name], "rt", newline="") as file:
        header, *rows = csv.reader(file)
    first_feature = 1 + len(reference(name)["targets"])
    labelled = reference(name)["classes"] is not None
    return Dataset(
        X=np.array([row[first_feature:] for row in rows], dtype=float),
        y=[row[1] if labelled else [float(cell) for cell in row[1:first_feature]] for row in rows],
        feature_names=header[first_feature:],
        sample_ids=[row[0] for row in rows],
        target_names=header[1:first_feature],
    )


def as_json(name, rows=None):
    """A data set, or some of its rows, as the data fields of a JSON request."""
    data = load(name)
    rows = range(len(data.X)) if rows is None else rows
    return {
        "X": [data.X[row].tolist() for row in rows],
        "y": [data.y[row] for row in rows],
        "feature_names": data.feature_names,
        "sample_ids": [data.sample_ids[row] for row in rows],
        "target_names": data.target_names,
    }
