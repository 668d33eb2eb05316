"""A store and exports as this version writes them, which every later version must still read.

`python -m tests.stored_format` writes them for the current format, with the list of stored fields.
"""

import shutil
from dataclasses import is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args, get_origin, get_type_hints

import orjson
from fastapi.testclient import TestClient

from plserve.api import create_app
from plserve.settings import Settings
from plserve_models.engines import ENGINES
from plserve_models.model.model import Model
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
    "baselines": quantities(p=8)
    | {"preprocess": [{"step": "remove_baseline"}, {"step": "detrend"}, {"step": "emsc"}]},
    "panel": classes(p=8) | {"panel": 3, "threshold": "youden", "batches": [1, 1, 2, 2] * 4},
    "auto": quantities(p=8) | {"engine": "auto"},
    "perceptron": classes(p=8) | {"engine": "perceptron", "algorithm": "dual"},
    "svm-linear": classes(p=8) | {"engine": "svm"},
    "svm-rbf": classes(p=8) | {"engine": "svm", "kernel": "rbf"},
    "pca": {"X": classes(p=8)["X"], "engine": "pca"},
}


def layout():
    """A line for each class that a model stores, with the names of its fields."""
    found, waiting = {}, [Model, *(engine.fit_type for engine in ENGINES.values())]
    while waiting:
        kind = waiting.pop()
        waiting += filter(None, [get_origin(kind), *get_args(kind)])
        if isinstance(kind, type) and is_dataclass(kind) and kind.__name__ not in found:
            hints = get_type_hints(kind)
            found[kind.__name__] = " ".join(kind.__dataclass_fields__)
            waiting += hints.values()
    return "".join(f"{name}: {fields}\n" for name, fields in sorted(found.items()))


def write(folder: Path):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    X, predictions = classes(4, 8, seed=1)["X"], {}
    with TemporaryDirectory() as scratch:
        app = create_app(Settings(data_dir=Path(scratch)))
        with TestClient(app, base_url="http://127.0.0.1") as client:
            for alias, request in REQUESTS.items():
                headers = ASYNC | {"Idempotency-Key": alias}
                queued = client.post("/train", json=request | {"alias": alias}, headers=headers)
                job_in(client, ok(queued, 202), "succeeded")
            standards = quantities(p=8) | {"method": "spectral", "alias": "adjusted"}
            ok(client.post("/models/pls/adjust", json=standards), 201)
            for alias in [*REQUESTS, "adjusted"]:
                predictions[alias] = predict(client, alias, X)
                exported = client.get(f"/models/{alias}/export").content
                (folder / f"{alias}.export.json").write_bytes(exported)
            predict(client, "pls", X, sample_ids=list("ABCD"), instrument="nir-1")
            references = {"model_id": "pls", "sample_ids": ["A", "E"], "y": [0.5, 1.5]}
            ok(client.post("/references", json=references))
            ok(client.post("/evaluate", json=quantities(p=8) | {"model_id": "pls"}))
            app.state.service.store.backup(Path(scratch) / "copy")
        unneeded = shutil.ignore_patterns("*-wal", "*-shm", "jobs", "tmp")
        shutil.copytree(Path(scratch) / "copy", folder / "store", ignore=unneeded)
    (folder / "expected.json").write_bytes(orjson.dumps({"X": X, "predictions": predictions}))


if __name__ == "__main__":
    write(DATA / f"format{FORMAT}")
    (DATA / "layout.txt").write_text(layout())
