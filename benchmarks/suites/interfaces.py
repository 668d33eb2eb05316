"""Whole HTTP calls, against pandas and scikit-learn at work on the same bytes in process."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression

from benchmarks.calls import CONNECTIONS, Request, as_json, as_tensor
from benchmarks.data import COMPONENTS, as_csv, as_xlsx, dealt_folds, latent, predictions_in, title
from benchmarks.peers import plain
from benchmarks.race import Race
from benchmarks.servers import Plserve
from benchmarks.stage import Row, Stage
from benchmarks.suites import serving
from plserve_models.numerics.arrays import Floats

TITLE = "Uploads, replies and protocols"

_Reader = Callable[[io.BytesIO], pd.DataFrame]
_WRITERS = {"CSV": as_csv, "XLSX": as_xlsx}
_READERS: dict[str, _Reader] = {
    "CSV": partial(pd.read_csv, index_col=0),
    "XLSX": partial(pd.read_excel, index_col=0, engine="calamine"),
}
_SHAPES = {"CSV": [(20, 50), (200, 10_000), (50_000, 50)], "XLSX": [(62, 2000), (5000, 50)]}
_FOLDS = 5
_TRAINING_ROWS = 200


def rows() -> Iterator[Row]:
    for form, shapes in _SHAPES.items():
        for n, p in shapes:
            yield Row(f"/train, {form} upload, {title(n, p, _FOLDS)}", _train, form, n, p)
    for form, shapes in _SHAPES.items():
        for n, p in shapes[-2:]:
            yield Row(f"/predict, {form} upload, CSV reply, {n:,} x {p:,}", _predict, form, n, p)
    yield Row("/predict, CSV upload, CSV reply, 50,000 x 50, recorded", _recorded, 50_000, 50)
    for n, p in [(200, 10_000), (20_000, 50)]:
        yield Row(f"/components, {n:,} x {p:,}", _components, n, p)
    name = f"/v2, one row of 2,000, {CONNECTIONS} connections"
    yield Row(name, serving.predict, _tensor, 1, 2000, 1)
    for n, p in [(1000, 2000), (20_000, 50)]:
        yield Row(f"/v2, {n:,} x {p:,}", serving.predict, _tensor, n, p, 1)


def _train(stage: Stage, form: str, n: int, p: int) -> Race:
    n, p = stage.shape(n, p)
    file, ids, server = _WRITERS[form](*latent(n, p)), dealt_folds(n, _FOLDS), stage.plserve()
    options = {"target": "y", "n_components": COMPONENTS, "cv": {"folds": ids}}
    folds = np.array(ids)

    def rmse() -> float:
        table = _READERS[form](io.BytesIO(file))
        y = table.pop("y").to_numpy()
        values = plain.held_out(plain.pls, table.to_numpy(), y, folds, range(_FOLDS + 1))
        return np.sqrt(np.mean((values - y[folds.argsort(kind="stable")]) ** 2))

    return Race(
        ours=server.upload("/train", file, **options).send,
        peers={"pandas and scikit-learn": rmse},
        our_values=lambda reply: json.loads(reply)["validation"]["metrics"]["rmse"],
        # On so small a table the time is that of storing the model, which the peer does not do.
        target=None if n * p <= 1000 else 1,
        memory=server.memory,
    )


def _deployed(stage: Stage, n: int, p: int) -> tuple[Plserve, str, PLSRegression, Floats]:
    """A server, a model there and in scikit-learn, and n new rows."""
    known, n, p = stage.shape(_TRAINING_ROWS, n, p)
    (X, Y), server = latent(known + n, p), stage.plserve()
    peer = PLSRegression(COMPONENTS).fit(X[:known], Y[:known])
    return server, server.train(X[:known], Y[:known], COMPONENTS), peer, X[known:]


def _predict(stage: Stage, form: str, n: int, p: int, record: bool = False) -> Race:
    """The peer keeps no record of its predictions, so by default neither do we."""
    server, model_id, peer, new = _deployed(stage, n, p)
    file = _WRITERS[form](new)

    def by_pandas() -> bytes:
        table = _READERS[form](io.BytesIO(file))
        values = peer.predict(table.to_numpy())
        return pd.DataFrame(values, index=table.index, columns=["y"]).to_csv().encode()

    return Race(
        ours=server.upload(
            "/predict", file, accept="text/csv", model_id=model_id, record=record
        ).send,
        peers={"pandas and scikit-learn": by_pandas},
        our_values=predictions_in,
        peer_values=predictions_in,
        memory=server.memory,
    )


def _recorded(stage: Stage, n: int, p: int) -> Race:
    race = _predict(stage, "CSV", n, p, record=True)
    return replace(race, target=None, note="the peer records nothing")


def _components(stage: Stage, n: int, p: int) -> Race:
    server, model_id, peer, new = _deployed(stage, n, p)
    body = as_json(model_id=model_id, X=new)

    def by_scikit_learn() -> str:
        parts = {
            "scores": peer.transform(np.array(json.loads(body)["X"])),
            "loadings": peer.x_loadings_,
            "weights": peer.x_weights_,
            "rotations": peer.x_rotations_,
            "coefficients": peer.coef_,
        }
        return json.dumps({name: part.tolist() for name, part in parts.items()})

    def unsigned_scores(reply: str | bytes) -> Floats:
        return np.abs(json.loads(reply)["scores"])

    return Race(
        ours=server.request("/components", body).send,
        peers={"json and scikit-learn": by_scikit_learn},
        our_values=unsigned_scores,
        peer_values=unsigned_scores,
        memory=server.memory,
    )


def _tensor(server: Plserve, model_id: str, X: Floats) -> Request:
    return server.request(f"/v2/models/{model_id}/infer", as_tensor(X))
