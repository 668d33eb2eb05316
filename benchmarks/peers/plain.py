"""The plain scikit-learn way, with a few lines of NumPy for what scikit-learn lacks."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from ikpls.numpy import PLS
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cross_decomposition import PLSRegression

from benchmarks.data import COMPONENTS
from benchmarks.peers.pls import sklearn_press
from plserve_models.numerics.arrays import Floats, Integers

Fit = Callable[[Floats, Floats], Callable[[Floats], Floats]]
"""Learns from X and Y, and gives the function that predicts."""


def held_out(fit: Fit, X: Floats, Y: Floats, ids: Integers, folds: range) -> Floats:
    """The held-out predictions of some folds, fold after fold. A fold with no rows fits all."""
    predictions = []
    for fold in folds:
        predict = fit(X[ids != fold], Y[ids != fold])
        if (ids == fold).any():
            predictions.append(np.ravel(predict(X[ids == fold])))
    return np.concatenate(predictions)


def pls(X: Floats, Y: Floats) -> Callable[[Floats], Floats]:
    return PLSRegression(COMPONENTS, copy=False).fit(X, Y).predict


def exact_pls(X: Floats, Y: Floats) -> Callable[[Floats], Floats]:
    """For several responses scikit-learn iterates to about three digits; ikpls solves."""
    model = PLS(ddof=1).fit(X, Y, COMPONENTS)
    return lambda new: model.predict(new, COMPONENTS)


def after(step: Callable[[], Any]) -> Fit:
    """PLS behind a transformer that is learnt from the same rows."""

    def fit(X: Floats, Y: Floats) -> Callable[[Floats], Floats]:
        transformer = step()
        predict = pls(transformer.fit_transform(X), Y)
        return lambda new: predict(transformer.transform(new))

    return fit


def nested_rmse(X: Floats, Y: Floats, ids: Integers) -> float:
    """Choose the count inside each outer fold, and once more for the model itself."""

    def tuned(rows: Any) -> PLSRegression:
        count = 1 + sklearn_press(X[rows], Y[rows], ids[rows], COMPONENTS).argmin()
        return PLSRegression(count).fit(X[rows], Y[rows])

    tuned(slice(None))
    errors = [tuned(ids != fold).predict(X[ids == fold]) - Y[ids == fold] for fold in set(ids)]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def _standardised(solve: Callable[[Floats, Floats], Floats]) -> Fit:
    """Make a fit of a function that gives the coefficients for standardised data."""

    def fit(X: Floats, Y: Floats) -> Callable[[Floats], Floats]:
        x_mean, x_sd, y_mean, y_sd = X.mean(0), X.std(0, ddof=1), Y.mean(0), Y.std(0, ddof=1)
        coefficients = solve((X - x_mean) / x_sd, (Y - y_mean) / y_sd)
        return lambda new: (new - x_mean) / x_sd @ coefficients * y_sd + y_mean

    return fit


@_standardised
def simpls(Z: Floats, Y: Floats) -> Floats:
    cross, basis = Z.T @ Y, np.empty((Z.shape[1], 0))
    coefficients = np.zeros_like(cross)
    for _ in range(COMPONENTS):
        weights = cross @ np.linalg.eigh(cross.T @ cross).eigenvectors[:, -1]
        scores = Z @ weights
        coefficients += np.outer(weights, scores @ Y) / (scores @ scores)
        loadings = scores @ Z
        loadings -= basis @ (loadings @ basis)
        basis = np.column_stack([basis, loadings / np.linalg.norm(loadings)])
        cross -= basis @ (basis.T @ cross)
    return coefficients


def sparse_pls(keep: int) -> Fit:
    """For one response."""

    @_standardised
    def fit(Z: Floats, Y: Floats) -> Floats:
        residual = Y[:, 0].copy()
        rotations, loadings = np.zeros((2, COMPONENTS, Z.shape[1]))
        y_loadings = np.zeros(COMPONENTS)
        for a in range(COMPONENTS):
            weights = residual @ Z
            cut = np.partition(np.abs(weights), -keep - 1)[-keep - 1]
            weights -= weights.clip(-cut, cut)
            rotations[a] = weights - loadings @ weights @ rotations
            scores = Z @ rotations[a]
            loadings[a] = scores @ Z / (scores @ scores)
            y_loadings[a] = scores @ residual / (scores @ scores)
            residual -= y_loadings[a] * scores
        return (y_loadings @ rotations)[:, None]

    return fit


def snv(X: Floats) -> Floats:
    return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)


class Msc(TransformerMixin, BaseEstimator):
    def fit(self, X: Floats) -> Self:
        self.reference_ = X.mean(axis=0)
        return self

    def transform(self, X: Floats) -> Floats:
        level = self.reference_.mean()
        centred, shape = X - X.mean(axis=1, keepdims=True), self.reference_ - level
        return centred / (centred @ shape / (shape @ shape))[:, None] + level


class Pqn(TransformerMixin, BaseEstimator):
    def fit(self, X: Floats) -> Self:
        self.reference_ = np.median(X, axis=0)
        return self

    def transform(self, X: Floats) -> Floats:
        return X / np.median(X / self.reference_, axis=1, keepdims=True)
