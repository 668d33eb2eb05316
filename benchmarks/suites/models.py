"""Every kind of model and option, whole, against the plain scikit-learn way."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from scipy.signal import savgol_filter
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Perceptron
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from benchmarks import study
from benchmarks.data import COMPONENTS, classes_of, dealt_folds, latent, overlapping, title
from benchmarks.peers import plain
from benchmarks.peers.pls import on_one_thread
from benchmarks.race import Race
from benchmarks.stage import Row, Stage
from benchmarks.study import Study
from plserve_models.data.dataset import Dataset
from plserve_models.model.prediction import predict
from plserve_models.numerics.arrays import Floats
from plserve_models.options import CompareOptions, parse, train_options
from plserve_models.training import train
from plserve_models.training.comparison import compare

TITLE = "Models and options"

# n, p, folds (None leaves one out)
_EXTREMES = [(20, 50, None), (150, 150, None), (500, 50_000, 10), (500_000, 50, 10)]
_WIDE_AND_TALL = [(120, 8000, 10), (30_000, 60, 10)]
_FOR_STEPS = [(80, 1500, None), (8000, 100, 10)]
_SVM_TOLERANCE = 1e-2
"""LIBSVM stops at a gradient of 1e-3, so two of its runs agree only roughly."""


def _row_step(function: Callable[[Floats], Floats], **step: Any) -> Study:
    return Study(options={"preprocess": [step]}, row_step=function)


def _learnt_step(transformer: Callable[[], Any], gaps: bool = False, **step: Any) -> Study:
    return Study(options={"preprocess": [step]}, fit=plain.after(transformer), gaps=gaps)


_VARIANTS = {
    "5 responses": Study(responses=5),
    "12 classes": Study(classes=12),
    "SIMPLS, 5 responses": Study(
        responses=5, options={"algorithm": "simpls"}, peer="NumPy", fit=plain.simpls
    ),
    "Weights": Study(weighted=True),
    "Groups": Study(grouped=True),
    "Sparse PLS": Study(options={"keep": 20}, peer="NumPy", fit=plain.sparse_pls(20)),
}
_STEPS = {
    "log": _row_step(np.log10, step="log"),
    "snv": _row_step(plain.snv, step="snv"),
    "normalize": _row_step(lambda X: X / X.sum(axis=1, keepdims=True), step="normalize"),
    "savgol": _row_step(lambda X: savgol_filter(X, 11, 2, deriv=1), step="savgol", derivative=1),
    "select": _row_step(lambda X: X[:, 2:], step="select", drop=["1", "2"]),
    "msc": _learnt_step(plain.Msc, step="msc"),
    "pqn": _learnt_step(plain.Pqn, step="pqn"),
    "impute by median": _learnt_step(
        partial(SimpleImputer, strategy="median"), gaps=True, step="impute", by="median"
    ),
}
_MISSING = Study(gaps=True, fit=plain.after(SimpleImputer))


def rows() -> Iterator[Row]:
    studies = [("One response", Study(), _EXTREMES)]
    studies += [(name, variant, _WIDE_AND_TALL) for name, variant in _VARIANTS.items()]
    studies += [(f"Step {name}", step, _FOR_STEPS) for name, step in _STEPS.items()]
    for name, variant, shapes in [*studies, ("Missing values", _MISSING, _FOR_STEPS)]:
        for shape in shapes:
            yield Row(f"{name}, {title(*shape)}", study.race, variant, *shape)
    for name, builder, shapes in [
        ("Nested validation", _nested, [(80, 1500, 10), (8000, 60, 5)]),
        ("Compare PLS and two SVMs", _compare, [(80, 1500, 10), (1500, 60, 5)]),
        ("Dual perceptron", _dual_perceptron, [(62, 2000, None), (400, 10_000, 10)]),
    ]:
        for shape in shapes:
            yield Row(f"{name}, {title(*shape)}", builder, *shape)
    for kernel in ("linear", "rbf"):
        for n, p in [(1, 2000), (1000, 2000), (20_000, 50)]:
            yield Row(f"SVM prediction, {kernel}, {n:,} x {p:,}", _svm_prediction, kernel, n, p)


def _nested(stage: Stage, n: int, p: int, folds: int) -> Race:
    n, p = stage.shape(n, p)
    (X, Y), ids = latent(n, p), dealt_folds(n, folds)
    options = train_options({"nested": True, "max_components": COMPONENTS, "cv": {"folds": ids}})
    peers = {"scikit-learn": partial(plain.nested_rmse, X, Y, np.array(ids))}
    return Race(
        ours=lambda: train(Dataset(X=X, y=Y), options).summary.nested.metrics.rmse,
        peers=peers | on_one_thread(peers, X),
        note="the peer fits once for all component counts",
    )


def _compare(stage: Stage, n: int, p: int, folds: int) -> Race:
    n, p = stage.shape(n, p)
    (X, Y), ids = latent(n, p), np.array(dealt_folds(n, folds))
    y = classes_of(Y, 2)
    machines = [{"kernel": "linear", "C": 1 / p}, {"kernel": "rbf", "C": 1.0, "gamma": 0.3 / p}]
    candidates = [{"engine": "svm", "scale": "center", **machine} for machine in machines]
    fields = {"candidates": [{"n_components": COMPONENTS}, *candidates]}
    options = parse(CompareOptions, fields | {"cv": {"folds": ids.tolist()}})

    def accuracies() -> list[float]:
        estimates = plain.held_out(plain.pls, X, y.astype(float), ids, range(folds))
        by_pls = (estimates > 0.5) == y[ids.argsort(kind="stable")]
        split = PredefinedSplit(ids)
        by_svms = (cross_val_predict(SVC(**svm), X, y, cv=split) == y for svm in machines)
        return [correct.mean() for correct in (by_pls, *by_svms)]

    peers = {"scikit-learn": accuracies}
    return Race(
        ours=lambda: compare(Dataset(X=X, y=y), options),
        peers=peers | on_one_thread(peers, X),
        our_values=lambda comparison: [result.metrics.accuracy for result in comparison.results],
        tolerance=_SVM_TOLERANCE,
    )


def _dual_perceptron(stage: Stage, n: int, p: int, folds: int | None) -> Race:
    n, p = stage.shape(n, p)
    (X, signs), ids = overlapping(n, p), np.array(dealt_folds(n, folds))
    cv = {"folds": ids.tolist()}
    options = train_options({"engine": "perceptron", "algorithm": "dual", "cv": cv})
    fits = range(ids.max() + 2)
    epochs = max(_epochs_to_separate(X[ids != fold], signs[ids != fold]) for fold in fits)

    def fit(X: Floats, signs: Floats) -> Callable[[Floats], Floats]:
        return Perceptron(shuffle=False, tol=None, max_iter=epochs).fit(X, signs).decision_function

    return Race(
        ours=lambda: train(Dataset(X=X, y=signs), options),
        peers={"scikit-learn": partial(plain.held_out, fit, X, signs, ids, fits)},
        our_values=lambda model: model.held_out.values[ids.argsort(kind="stable")],
        note=f"the peer is told that {epochs} epochs are enough",
    )


def _epochs_to_separate(X: Floats, signs: Floats) -> int:
    """scikit-learn's own rule for stopping can end training too soon."""
    peer = Perceptron(shuffle=False)
    return next(e for e in count(1) if peer.partial_fit(X, signs, [-1, 1]).score(X, signs) == 1)


def _svm_prediction(stage: Stage, kernel: str, n: int, p: int) -> Race:
    known, n, p = stage.shape(500, n, p)
    X, signs = overlapping(known + n, p)
    machine = {"kernel": kernel, "C": 1.0} | ({"gamma": 1 / p} if kernel == "rbf" else {})
    options = train_options({"engine": "svm", "scale": "none", **machine})
    model = train(Dataset(X=X[:known], y=signs[:known]), options)
    peer, new = SVC(**machine).fit(X[:known], signs[:known]), X[known:]
    return Race(
        ours=lambda: predict(model, Dataset(X=new)).values,
        peers={"scikit-learn": partial(peer.decision_function, new)},
        tolerance=_SVM_TOLERANCE,
    )
