"""/train against ikpls's cross-validation alone, and /predict against MLServer."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.calls import CONNECTIONS, Request, as_json, as_npy, as_npz, as_tensor
from benchmarks.data import COMPONENTS, latent, title
from benchmarks.peers import plain
from benchmarks.peers.pls import ikpls_settings
from benchmarks.race import Call, Race
from benchmarks.servers import Plserve
from benchmarks.stage import Row, Skipped, Stage
from plserve_models.data.dataset import Dataset
from plserve_models.numerics.arrays import Floats
from plserve_models.options import train_options
from plserve_models.training import plan_folds, sample_selection

TITLE = "Over HTTP"

# form, n, p, folds (None leaves one out), components, target
_TRAININGS = [
    ("JSON", 62, 2000, None, 10, 2),
    ("NPZ", 200, 20_000, None, 10, 8),
    ("NPZ", 100_000, 200, 10, 20, 0.5),
]
_TRAINING_ROWS = 62

Encoding = Callable[[Plserve, str, Floats], Request]
"""Makes the request that asks a server's model to predict X."""


def rows() -> Iterator[Row]:
    for form, n, p, folds, count, target in _TRAININGS:
        name = f"/train as {form}, {title(n, p, folds)}, {count} components"
        yield Row(name, _train, form, n, p, folds, count, target)
    yield Row(f"/predict, one row of 2,000, {CONNECTIONS} connections", predict, _json, 1, 2000, 2)
    yield Row("/predict, 1,000 x 2,000 as JSON", predict, _json, 1000, 2000, 2)
    yield Row("/predict, 1,000 x 2,000 as NPY", predict, _npy, 1000, 2000, 8)
    yield Row("/predict, a CSV plate of 96 x 1,050, recorded", predict, _plate, 96, 1050, 2)


def _train(
    stage: Stage, form: str, n: int, p: int, folds: int | None, count: int, target: float
) -> Race:
    (X, Y), server = latent(*stage.shape(n, p)), stage.plserve()
    options = {"n_components": count, "cv": {"folds": folds or "loo"}}
    if form == "JSON":
        request = server.request("/train", as_json(X=X, y=Y, **options))
    else:
        request = server.upload("/train", as_npz(X=X, y=Y), **options)
    return Race(
        ours=request.send,
        peers=ikpls_settings(X, Y, _drawn_folds(X, Y, options), count),
        our_values=lambda reply: json.loads(reply)["validation"]["press"][1:],
        target=target,
        memory=server.memory,
        most_memory=4 * X.nbytes + 300_000_000 + len(request.body),
        note="the peer only cross-validates, in process",
    )


def _drawn_folds(X: Floats, Y: Floats, fields: dict[str, Any]) -> list[int]:
    """The folds that the server will draw, so that the peer can use the same."""
    options = train_options(fields)
    folds, _ = plan_folds(sample_selection.select_samples(Dataset(X=X, y=Y), options), options)
    return folds.assignment[0].tolist()


def _json(server: Plserve, model_id: str, X: Floats) -> Request:
    return server.request("/predict", as_json(model_id=model_id, X=X))


def _npy(server: Plserve, model_id: str, X: Floats) -> Request:
    headers = {"Content-Type": "application/x-npy"}
    return server.request(f"/predict?model_id={model_id}", as_npy(X), **headers)


def _plate(server: Plserve, model_id: str, X: Floats) -> Request:
    """Each call gets a new request ID, so each writes all its records to disk."""
    lines = [["well", *(f"f{column}" for column in range(X.shape[1]))]]
    lines += [[f"A{well}", *map(repr, row)] for well, row in enumerate(X.tolist())]
    request = server.upload("/predict", "\n".join(map(",".join, lines)).encode(), model_id=model_id)
    if not json.loads(request.send())["recorded"]:
        raise RuntimeError("The plate was not recorded.")
    return request


def predict(stage: Stage, encode: Encoding, n: int, p: int, target: float) -> Race:
    """Both servers hold the same model. One row is timed under load, and a batch alone."""
    if n == 1 and not shutil.which("wrk"):
        raise Skipped("needs wrk")
    n, p = stage.shape(n, p)
    X, Y = latent(_TRAINING_ROWS + n, p)
    known, new, server = (X[:_TRAINING_ROWS], Y[:_TRAINING_ROWS]), X[-n:], stage.plserve()

    def sending(request: Request) -> Call:
        return request.send if n > 1 else partial(request.under_load, stage.folder(), 1)

    url = stage.mlserver(*known, COMPONENTS)
    return Race(
        ours=sending(encode(server, server.train(*known, COMPONENTS), new)),
        peers={"MLServer, JSON": sending(Request(url, as_tensor(new)))} if url else {},
        fewest_rounds=9 if n == 1 else 2,
        our_values=_values,
        peer_values=_values,
        reference=None if url else lambda: plain.pls(*known)(new),
        target=target,
        memory=server.memory,
        note="time between replies, by wrk" if n == 1 else "",
    )


def _values(body: bytes) -> Any:
    """From a reply of /predict, or of the Open Inference Protocol."""
    reply = json.loads(body)
    if "outputs" not in reply:
        return reply["values"]
    return next(out["data"] for out in reply["outputs"] if out["name"] in ("values", "predict"))
