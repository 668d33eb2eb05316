"""Reading CSV and OPUS files, the Python client, `--help` and the report."""

import io
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import httpx
import numpy as np
import orjson
import pandas as pd
import plotly.express as px
from brukeropus import read_opus
from sklearn.cross_decomposition import PLSRegression

from benchmarks.calls import as_json, as_npy, as_npz
from benchmarks.data import COMPONENTS, as_csv, latent
from benchmarks.race import Race
from benchmarks.stage import Row, Stage
from plserve import Client
from plserve.readers.bodies.request import read_request
from plserve.readers.limits import ReadLimits
from plserve_models.numerics.arrays import Floats
from tests.service.readers.instruments import ABSORBANCE, REFERENCE, SAMPLE, opus

TITLE = "Tables, client, command line and report"

_LARGE_SHAPES = [(200, 20_000), (100_000, 50)]
_OPUS_SETTINGS = (12, 8, 13, 10, 28, 12, 13, 8, 27)
"""The parameters in each block of settings, as in the files of the YAMSYS soil library."""
_CLIENT_TARGET = 1 / 1.2
_RAW = "a raw call encodes the arrays and parses the reply with orjson"


def rows() -> Iterator[Row]:
    for n, p in _LARGE_SHAPES:
        yield Row(f"Read a CSV, {n:,} x {p:,}", _read_csv, n, p)
    yield Row("Read 500 OPUS files of 1,716 points", _read_opus, 500, 1716)
    yield Row("Client, train on 62 x 2,000", _client_train, 62, 2000)
    for n, p in [(1, 2000), (1000, 2000), (100_000, 50)]:
        yield Row(f"Client, predict {n:,} x {p:,}", _client_predict, n, p)
    yield Row("`plserve --help`", _help, [])
    yield Row("`plserve train --help`", _help, ["train"])
    for n, p in _LARGE_SHAPES:
        yield Row(f"Report, {n:,} x {p:,}", _report, n, p)


def _read_csv(stage: Stage, n: int, p: int) -> Race:
    table = as_csv(*latent(*stage.shape(n, p)))
    form = httpx.Request("POST", "/", data={"target": "y"}, files={"file": table})
    kind, body = form.headers["Content-Type"], form.read()

    def by_pandas(engine: str) -> Floats:
        frame = pd.read_csv(io.BytesIO(table), engine=engine)
        return frame.iloc[:, 2:].to_numpy()

    return Race(
        ours=lambda: read_request(kind, body, ReadLimits()).read()[0].X,
        peers={
            "pandas": partial(by_pandas, "c"),
            "pandas with pyarrow": partial(by_pandas, "pyarrow"),
        },
        target=1 if p > n else None,
    )


def _read_opus(stage: Stage, n: int, p: int) -> Race:
    X, _ = latent(*stage.shape(n, p))
    axis, folder = np.linspace(4000, 500, X.shape[1]), stage.folder()
    paths = [folder / f"soil_{row // 3}.{row % 3}" for row in range(len(X))]
    for path, y in zip(paths, X, strict=True):
        # As after atmospheric compensation: both channels, and the absorbance before and after.
        others = [(SAMPLE, y), (ABSORBANCE, y / 2), (REFERENCE, y)]
        path.write_bytes(opus(y, axis, others=others, settings=_OPUS_SETTINGS))
    files = [("file", (path.name, path.read_bytes())) for path in paths]
    form = httpx.Request("POST", "/", files=files)
    kind, body = form.headers["Content-Type"], form.read()
    return Race(
        ours=lambda: read_request(kind, body, ReadLimits()).read()[0].X,
        peers={"a loop over brukeropus": lambda: np.array([read_opus(path).a.y for path in paths])},
    )


def _client_train(stage: Stage, n: int, p: int) -> Race:
    (X, Y), server = latent(*stage.shape(n, p)), stage.plserve()
    client = stage.row_scope.enter_context(Client(server.url, server.key))
    post, options = partial(_raw_call, server.http, "/train"), {"n_components": COMPONENTS}
    return Race(
        ours=partial(client.train, X, Y, **options),
        peers={
            "httpx, JSON": lambda: post(content=as_json(X=X, y=Y, **options)),
            "httpx, NPZ": lambda: post(data=options, files={"file": as_npz(X=X, y=Y)}),
        },
        our_values=lambda record: record.validation.press,
        peer_values=lambda reply: reply["validation"]["press"],
        target=_CLIENT_TARGET,
        note=_RAW,
    )


def _client_predict(stage: Stage, n: int, p: int) -> Race:
    n, p = stage.shape(n, p)
    (X, Y), server = latent(62 + n, p), stage.plserve()
    model_id, new = server.train(X[:62], Y[:62], COMPONENTS), X[62:]
    client = stage.row_scope.enter_context(Client(server.url, server.key))
    post = partial(_raw_call, server.http, "/predict")
    npy = {"params": {"model_id": model_id}, "headers": {"Content-Type": "application/x-npy"}}
    return Race(
        ours=partial(client.predict, model_id, new),
        peers={
            "httpx, JSON": lambda: post(content=as_json(model_id=model_id, X=new)),
            "httpx, NPY": lambda: post(content=as_npy(new), **npy),
        },
        our_values=lambda prediction: prediction.values,
        peer_values=lambda reply: reply["values"],
        target=_CLIENT_TARGET,
        note=_RAW,
    )


def _raw_call(http: httpx.Client, path: str, **request: Any) -> Any:
    return orjson.loads(http.post(path, **request).raise_for_status().content)


def _help(_: Stage, words: list[str]) -> Race:
    command = [sys.executable, "-m", "plserve", *words, "--help"]
    return Race(ours=partial(subprocess.check_output, command), most_seconds=0.3, memory=None)


def _report(stage: Stage, n: int, p: int) -> Race:
    (X, Y), server = latent(*stage.shape(n, p)), stage.plserve()
    model_id = server.train(X, Y, COMPONENTS)
    return Race(
        ours=server.request(f"/models/{model_id}/report").send,
        peers={"Plotly Express": partial(_plain_report, PLSRegression(COMPONENTS).fit(X, Y), X, Y)},
        tolerance=None,
        most_seconds=2,
        most_output=10_000_000,
        memory=server.memory,
        note="the peer draws five of the figures, in process",
    )


def _plain_report(model: PLSRegression, X: Floats, Y: Floats) -> str:
    scores = model.x_scores_.T
    first, *others = [
        px.scatter(x=scores[0], y=scores[1]),
        px.scatter_3d(x=scores[0], y=scores[1], z=scores[2]),
        px.scatter(x=Y[:, 0], y=model.predict(X)[:, 0]),
        px.line(y=model.x_loadings_[:, 0]),
        px.line(y=model.coef_[0]),
    ]
    parts = (figure.to_html(full_html=False, include_plotlyjs=False) for figure in others)
    return first.to_html(full_html=False) + "".join(parts)
