"""What real studies add to a /train call: gaps, steps that each fold learns, and nesting."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.calls import as_npz
from benchmarks.data import COMPONENTS, dealt_folds, latent, title, with_gaps
from benchmarks.peers.pls import ikpls_settings
from benchmarks.race import Race
from benchmarks.stage import Row, Stage

TITLE = "Real data against clean data"

_USUAL = 120, 800, None
_MSC, _PQN, _SAVGOL = ({"step": name} for name in ("msc", "pqn", "savgol"))
_OMICS = [{"step": "impute", "by": "half_min"}, _PQN, {"step": "log"}]

# name, (n, p, folds), share of values missing, steps, nested, how many times as long it may take
_STUDIES = [
    ("One missing value", _USUAL, 1e-9, [], False, 2),
    ("5% missing", _USUAL, 0.05, [], False, 2),
    ("pqn", _USUAL, 0, [_PQN], False, 2.5),
    ("msc and savgol", _USUAL, 0, [_MSC, _SAVGOL], False, 2.5),
    ("msc", (10_000, 1050, 10), 0, [_MSC], False, 2),
    ("Nested, 5% missing", _USUAL, 0.05, [], True, 2),
    ("5% missing, half_min, pqn and log", _USUAL, 0.05, _OMICS, False, None),
    ("5% missing and savgol", _USUAL, 0.05, [_SAVGOL], False, None),
    ("5% missing", (20_000, 60, 10), 0.05, [], False, None),
]


def rows() -> Iterator[Row]:
    for name, shape, *study in _STUDIES:
        yield Row(f"{name}: /train, {title(*shape)}", _against_clean, *shape, *study)
    yield Row(f"Only centred: /train, {title(200, 20_000, None)}", _centred, 200, 20_000)


def _against_clean(
    stage: Stage,
    n: int,
    p: int,
    folds: int | None,
    missing: float,
    steps: list[dict[str, Any]],
    nested: bool,
    most: float | None,
) -> Race:
    """The two sides fit different data, so it is the tests that check their numbers."""
    (X, Y), server = latent(*stage.shape(n, p)), stage.plserve()
    options = {"cv": {"folds": folds or "loo"}} | ({"nested": True} if nested else {})
    clean = server.upload("/train", as_npz(X=X, y=Y), **options)
    if missing:
        X = with_gaps(X, missing)
        X[0, 1] = np.nan
    real = server.upload("/train", as_npz(X=X, y=Y), preprocess=steps, **options)
    return Race(
        ours=real.send,
        peers={"plserve, with no gaps or steps": clean.send},
        tolerance=None,
        target=most and 1 / most,
        memory=server.memory,
    )


def _centred(stage: Stage, n: int, p: int) -> Race:
    (X, Y), server = latent(*stage.shape(n, p)), stage.plserve()
    options = {"n_components": COMPONENTS, "scale": "center", "cv": {"folds": "loo"}}
    return Race(
        ours=server.upload("/train", as_npz(X=X, y=Y), **options).send,
        peers=ikpls_settings(X, Y, dealt_folds(len(X), None), COMPONENTS, scaled=False),
        our_values=lambda reply: json.loads(reply)["validation"]["press"][1:],
        target=25,
        memory=server.memory,
        note="the peer only cross-validates, in process",
    )
