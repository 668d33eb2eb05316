"""A store and exports as this version writes them, which every later version must still read.

`python -m tests.stored_format` writes them, once for each format number.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from fastapi.testclient import TestClient

from plserve.api import create_app
from plserve.settings import Settings
from plserve_models.model.stored.upgrades import FORMAT
from tests.datasets import DATA
from tests.service.api.helpers import ASYNC, classes, job_in, ok, predict, quantities

_STEPS = ("impute", "log", "savgol", "msc", "pqn", "normalize", "snv")
_SHIFTED = {"savgol": {"window": 3, "order": 1}, "log": {"offset": 20}}
_NAMES = list("abcdefgh")
REQUESTS = {
    "pls": quantities(p=8) | {"permutations": 9, "nested": True},
    "pls-steps": classes(p=8)
    | {
        "feature_names": _NAMES,
        "keep": 3,
        "preprocess": [{"step": "select", "drop": ["h"]}]
        + [{"step": name} | _SHIFTED.get(name, {}) for name in _STEPS],
    },
    "auto": quantities(p=8) | {"engine": "auto"},
    "perceptron": classes(p=8) | {"engine": "perceptron", "algorithm": "dual"},
    "svm-linear": classes(p=8) | {"engine": "svm"},
    "svm-rbf": classes(p=8) | {"engine": "svm", "kernel": "rbf"},
    "pca": {"X": classes(p=8)["X"], "engine": "pca"},
}


def write(folder: Path):
    folder.mkdir()
    X, predictions = classes(4, 8, seed=1)["X"], {}
    with TemporaryDirectory() as scratch:
        app = create_app(Settings(data_dir=Path(scratch)))
        with TestClient(app, base_url="http://127.0.0.1") as client:
            for alias, request in REQUESTS.items():
                headers = ASYNC | {"Idempotency-Key": alias}
                queued = client.post("/train", json=request | {"alias": alias}, headers=headers)
                job_in(client, ok(queued, 202), "succeeded")
                predictions[alias] = predict(client, alias, X)
                exported = client.get(f"/models/{alias}/export").content
                (folder / f"{alias}.export.json").write_bytes(exported)
            app.state.service.store.backup(Path(scratch) / "copy")
        unneeded = shutil.ignore_patterns("*-wal", "*-shm", "jobs", "tmp")
        shutil.copytree(Path(scratch) / "copy", folder / "store", ignore=unneeded)
    (folder / "expected.json").write_bytes(orjson.dumps({"X": X, "predictions": predictions}))


if __name__ == "__main__":
    write(DATA / f"format{FORMAT}")
