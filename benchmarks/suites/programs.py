"""Commands and start-up, against a small script and a small service around scikit-learn."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import joblib
from sklearn.cross_decomposition import PLSRegression

from benchmarks import peers
from benchmarks.calls import Request, as_json
from benchmarks.data import COMPONENTS, as_csv, latent, predictions_in, title
from benchmarks.race import Call, Race, Timed, timed
from benchmarks.servers import Plserve, free_ports, running
from benchmarks.stage import Row, Stage

TITLE = "Commands and start-up"

_PEERS = Path(peers.__file__).parent
_SHAPE = 62, 2000

_Started = Callable[[Path], AbstractContextManager[Callable[..., Request]]]
"""Starts a server, and gives the function that makes requests to it."""


def rows() -> Iterator[Row]:
    yield Row(f"`plserve train`, {title(*_SHAPE, None)}", _train_command)
    for n, p in [(96, 2000), (50_000, 50)]:
        yield Row(f"`plserve predict`, {n:,} x {p:,}", _predict_command, n, p)
    yield Row("Start-up, until /health answers", _start, None)
    yield Row("First /predict after start-up, one row of 2,000", _start, "/predict")
    yield Row(f"First /train after start-up, {title(*_SHAPE, None)}", _start, "/train")


def _command(server: Plserve, folder: Path, *words: str) -> Call:
    variables = os.environ | {"PLSERVE_URL": server.url, "PLSERVE_API_KEY": server.key}
    command = [sys.executable, "-m", "plserve", *words]
    run = partial(subprocess.run, command, capture_output=True, check=True)
    return lambda: run(cwd=folder, env=variables).stdout


def _script(folder: Path, *words: str) -> dict[str, Call]:
    command = [sys.executable, _PEERS / "script.py", *words]
    return {"pandas and scikit-learn": partial(subprocess.check_output, command, cwd=folder)}


def _rmse(reply: bytes) -> Any:
    return json.loads(reply)["validation"]["metrics"]["rmse"]


def _train_command(stage: Stage) -> Race:
    server, folder = stage.plserve(), stage.folder()
    (folder / "table.csv").write_bytes(as_csv(*latent(*stage.shape(*_SHAPE))))
    flags = ["--target=y", f"--n-components={COMPONENTS}", "--json"]
    return Race(
        ours=_command(server, folder, "train", "table.csv", *flags),
        peers=_script(folder, "train", "table.csv", str(COMPONENTS)),
        our_values=_rmse,
        peer_values=float,
        memory=server.memory,
    )


def _predict_command(stage: Stage, n: int, p: int) -> Race:
    server, folder, (known, n, p) = stage.plserve(), stage.folder(), stage.shape(_SHAPE[0], n, p)
    X, Y = latent(known + n, p)
    (folder / "table.csv").write_bytes(as_csv(X[known:]))
    joblib.dump(PLSRegression(COMPONENTS).fit(X[:known], Y[:known]), folder / "model.joblib")
    model_id = server.train(X[:known], Y[:known], COMPONENTS)
    return Race(
        ours=_command(server, folder, "predict", model_id, "table.csv", "--no-record", "-o", "-"),
        peers=_script(folder, "predict", "table.csv"),
        our_values=predictions_in,
        peer_values=predictions_in,
        memory=server.memory,
    )


def _start(stage: Stage, path: str | None) -> Race:
    """A restart on a store with one model. A first request goes as soon as /health answers."""
    (X, Y), folder = latent(*stage.shape(*_SHAPE)), stage.folder()
    joblib.dump(PLSRegression(COMPONENTS).fit(X, Y), folder / "model.joblib")
    with Plserve(folder) as server:
        model_id = server.train(X, Y, COMPONENTS)
        server.wait_until_warm()
    body, values = {
        None: (None, None),
        "/predict": (as_json(model_id=model_id, X=X[:1]), lambda r: json.loads(r)["values"]),
        "/train": (as_json(X=X, y=Y, n_components=COMPONENTS), _rmse),
    }[path]

    def measure(started: _Started) -> Timed:
        start = time.perf_counter()
        with started(folder) as request:
            if path is None:
                return Timed(None, time.perf_counter() - start)
            return timed(request(path, body).send)

    return Race(
        ours=partial(measure, _our_service),
        peers={"FastAPI and scikit-learn": partial(measure, _plain_service)},
        our_values=values,
        peer_values=values,
        tolerance=1e-8 if path else None,
        memory=None,
    )


@contextmanager
def _our_service(folder: Path) -> Iterator[Callable[..., Request]]:
    with Plserve(folder) as server:
        yield server.request


@contextmanager
def _plain_service(folder: Path) -> Iterator[Callable[..., Request]]:
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    with running([sys.executable, _PEERS / "service.py", str(port)], folder, f"{url}/health"):
        yield lambda path, body: Request(url + path, body)
