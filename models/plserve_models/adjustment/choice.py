"""Cross-validate the corrections on the standards, choose one, and fit it."""

from dataclasses import dataclass

import numpy as np

from plserve_models.adjustment.methods import Regression
from plserve_models.adjustment.standards import Standards
from plserve_models.model.correction import Correction
from plserve_models.model.predictor import Predictor
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.work import Work
from plserve_models.options.adjustment import Method

_MOST_LEFT_OUT_SINGLY = 100
_FOLDS = 10
_TIE = 1e-6


@dataclass(frozen=True, kw_only=True)
class ChosenCorrection:
    method: Method
    correction: Correction
    rmse: dict[str, Floats]
    """Each method's held-out RMSE of the m responses."""
    held_out: Floats
    """n x m values of rows that had no part in their fit, nor in the choice of its method."""
    n_folds: int


def fold_count(n_standards: int) -> int:
    return n_standards if n_standards <= _MOST_LEFT_OUT_SINGLY else _FOLDS


def choose_correction(
    predictor: Predictor,
    standards: Standards,
    tried: list[Method],
    allowed: list[Method],
    work: Work,
) -> ChosenCorrection:
    """Give the error of each method `tried`, and fit the best of those `allowed`."""
    new, n_folds, m = standards.new, fold_count(standards.count), standards.Y.shape[1]
    folds, everyone = np.arange(standards.count) % n_folds, np.arange(standards.count)
    row_folds = folds[standards.groups]
    values = {method: new.values.copy() for method in tried}
    fits: dict[Method, list[tuple[Floats, float]]] = {method: [] for method in allowed}
    for response in range(m):
        U = np.column_stack([new.Z, new.values[:, response]])
        regression = _regression(predictor, standards, U, response)
        for fold in range(n_folds):
            work.check((response + fold / n_folds) / m)
            for method in tried:
                weights, offset = regression.fit(method, everyone[folds != fold])
                values[method][row_folds == fold, response] += (
                    U[row_folds == fold] @ weights + offset
                )
        for method in allowed:
            fits[method].append(regression.fit(method, everyone))

    candidates = np.array([values[method] for method in allowed])
    # Rounding errors must not decide between exact fits; then the simplest method wins.
    squares = (
        (candidates - standards.Y) ** 2 + (1e-9 * np.abs(standards.Y).max(axis=0)) ** 2 + 1e-300
    )
    best = _best(allowed, squares)
    # The winner's errors have a selection bias, so each fold gets the method the others choose.
    nested = np.empty_like(new.values)
    for fold in range(n_folds):
        own = row_folds == fold
        nested[own] = candidates[_best(allowed, squares[:, ~own]), own]
    worse = ((nested - standards.Y) ** 2).sum(axis=0) > squares[best].sum(axis=0)
    weights, offsets = map(np.array, zip(*fits[allowed[best]], strict=True))
    return ChosenCorrection(
        method=allowed[best],
        correction=Correction(
            slope=1 + weights[:, -1], coefficients=weights[:, :-1].T.copy(), offset=offsets
        ),
        rmse={
            name: np.sqrt(((found - standards.Y) ** 2).mean(axis=0))
            for name, found in [("none", new.values), *values.items()]
        },
        held_out=np.where(worse, nested, candidates[best]),
        n_folds=n_folds,
    )


def _regression(predictor: Predictor, standards: Standards, U: Floats, response: int) -> Regression:
    aims = (
        standards.Y if standards.primary is None else (standards.Y + standards.primary.values) / 2
    )
    errors, steadier = (standards.means(Y - standards.new.values) for Y in (standards.Y, aims))
    return Regression(
        predictor, response, standards.means(U), errors[:, response], steadier[:, response]
    )


def _best(methods: list[Method], squares: Floats) -> int:
    """From methods x rows x m `squares` of errors, the first method with the least geometric mean.

    `spectral` averages over corrections, a plain bias among them, so it is the steadiest. Another
    method must beat it by half a standard error.
    """
    sizes = np.log(squares.sum(axis=1)).mean(axis=1)
    best = int(np.argmax(sizes <= sizes.min() + _TIE))
    if methods[-1] != "spectral":
        return best
    gaps = ((squares[-1] - squares[best]) / squares[best].mean(axis=0)).mean(axis=1)
    margin = gaps.std(ddof=1) / np.sqrt(len(gaps)) / 2
    return len(methods) - 1 if _TIE < gaps.mean() < margin else best
