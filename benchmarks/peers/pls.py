"""Cross-validated PLS by ikpls and scikit-learn. Each call gives PRESS by count from 1."""

import contextlib
import io
from functools import partial
from typing import Any

import joblib
import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastCrossValidation
from ikpls.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from threadpoolctl import ThreadpoolController

from benchmarks.race import Call
from plserve_models.numerics.arrays import Booleans, Floats

_BLAS = ThreadpoolController().select(user_api="blas")
# Fast CV forms X'X whatever the algorithm, which is slow on wide data and can crash OpenBLAS.
_MOST_FEATURES_FOR_FAST_CV = 5000


def ikpls_settings(
    X: Floats, Y: Floats, folds: list[int], count: int, scaled: bool = True
) -> dict[str, Call]:
    """The settings of ikpls that can be fastest on this shape."""
    n, p = X.shape
    settings: dict[str, Call] = {}
    for algorithm in [1] if p > 2 * n else [2] if n > 10 * p else [1, 2]:
        model = {"algorithm": algorithm, "scale_X": scaled, "ddof": 1, "copy": False}
        name, work = f"ikpls, algorithm {algorithm}", (X, Y, folds, count, model)
        settings[f"{name}, loop"] = partial(_ikpls_loop, *work)
        if p > _MOST_FEATURES_FOR_FAST_CV:
            settings[f"{name}, loop, all cores"] = partial(_ikpls_loop, *work, jobs=-1)
            continue
        settings[f"{name}, fast CV"] = partial(_ikpls_fast, *work, 1)
        settings[f"{name}, fast CV, all cores"] = partial(_ikpls_fast, *work, -1)
    serial = {name: call for name, call in settings.items() if "all cores" not in name}
    return settings | on_one_thread(serial, X)


def on_one_thread(settings: dict[str, Call], X: Floats) -> dict[str, Call]:
    """The same settings with one BLAS thread, where X is small enough for that to be quicker."""
    if X.size > 1e6:
        return {}
    return {f"{name}, 1 thread": partial(_one_thread, call) for name, call in settings.items()}


def _one_thread(call: Call) -> Any:
    with _BLAS.limit(limits=1):
        return call()


def _squared_errors(observed: Floats, predicted: Floats) -> Floats:
    return ((predicted - observed) ** 2).sum(axis=1)


def _ikpls_fast(
    X: Floats, Y: Floats, folds: list[int], count: int, model: dict[str, Any], jobs: int
) -> Floats:
    peer = FastCrossValidation(**model)
    with contextlib.redirect_stdout(io.StringIO()):
        by_fold = peer.cross_validate(X, Y, count, folds, _squared_errors, n_jobs=jobs, verbose=0)
    return sum(by_fold.values())


def _ikpls_loop(
    X: Floats, Y: Floats, folds: list[int], count: int, model: dict[str, Any], jobs: int = 1
) -> Floats:
    def errors(held: Booleans) -> Floats:
        peer = PLS(**model)
        peer.fit(X[~held], Y[~held], count)
        return _squared_errors(Y[held], peer.predict(X[held]))

    masks = np.unique(folds)[:, None] == np.array(folds)
    if jobs == 1:
        return sum(map(errors, masks))
    with _BLAS.limit(limits=1):
        return sum(joblib.Parallel(jobs, prefer="threads")(map(joblib.delayed(errors), masks)))


def sklearn_press(X: Floats, Y: Floats, folds: list[int], count: int) -> Floats:
    """One fit per fold, from whose scores every smaller count follows."""
    press, ids = 0, np.array(folds)
    for fold in np.unique(ids):
        training = Y[ids != fold]
        peer = PLSRegression(count, copy=False).fit(X[ids != fold], training.copy())
        steps = peer.transform(X[ids == fold]).T[:, :, None] * peer.y_loadings_.T[:, None]
        predicted = training.mean(axis=0) + steps.cumsum(axis=0) * training.std(axis=0, ddof=1)
        press += _squared_errors(Y[ids == fold], predicted)
    return press
