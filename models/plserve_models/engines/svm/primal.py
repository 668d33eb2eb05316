"""A linear SVM for many rows: the squared hinge loss, minimised by Newton's method.

The tests hold it equal to `LinearSVC`, which copies the rows at twice their size, is slower on tall
data and cannot be interrupted.
"""

import numpy as np

from plserve_models.engines.svm.solvers import Solution, Solver
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.threads import over_rows
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.scaling import weighted_sums

_NEWTON_STEPS = {True: 200, False: 40}
"""By whether the caller is persist."""
_TOLERANCE = 1e-14
"""The share of the loss that the last step may still promise."""
_INTERCEPT_COLUMN = 10.0
"""The intercept is penalised as a feature: one ten times a row's length is all but free."""


class PrimalSolver(Solver):
    """Gives a coefficient for each feature, in a time that grows only as the rows."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(matrix)
        n, p = matrix.shape
        self._squares = weighted_sums(matrix, np.zeros(p), np.full(n, 1 / n))[1][0]

    def _separate(self, positive: Floats, costs: Floats, persist: bool, work: Work) -> Solution:
        X, signs, squared_length = self.matrix, 2 * positive - 1, self._squares.sum() or 1.0
        costs = 2 * (costs * squared_length).clip(1e-30, 1e30)
        # Of the weights and then the intercept.
        penalties = np.append(np.full(X.shape[1], squared_length), _INTERCEPT_COLUMN**-2)
        units = 1 / np.sqrt(penalties + costs.sum() * np.append(self._squares, 1))
        plane, shortfalls, promise = np.zeros(len(units)), np.ones(len(X)), 1.0
        for _ in range(_NEWTON_STEPS[persist]):
            inside = costs * (shortfalls > 0)
            loss = (penalties @ plane**2 + inside @ shortfalls**2) / 2
            gradient = penalties * plane - _summed(X, inside * shortfalls * signs)
            # Steps are solved the more exactly the less is left to gain.
            tolerance = float(np.clip(np.sqrt(promise), 1e-6, 0.1))
            step = _newton_step(X, inside, penalties, units, gradient, tolerance, work)
            gains = signs * _values(X, step)
            slope, bend = penalties * step @ plane, penalties * step @ step
            length = _best_length(slope, bend, costs, shortfalls, gains)
            plane += length * step
            shortfalls -= length * gains
            if (promise := float(-gradient @ step / loss)) <= _TOLERANCE:
                break
        return Solution(plane[:-1], plane[-1:], promise <= _TOLERANCE, hard_margin=False)


def _newton_step(
    X: Floats,
    costs: Floats,
    penalties: Floats,
    units: Floats,
    gradient: Floats,
    tolerance: float,
    work: Work,
) -> Floats:
    """By conjugate gradients, in `units` that give every feature a like effect, whatever its size.

    Only the rows inside the margin have a cost, and bend the loss.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    if 2 * np.count_nonzero(costs) < len(X):
        X, costs = X[costs > 0], costs[costs > 0]

    def curvature(vector: Floats) -> Floats:
        work.check()
        plane = vector * units
        parts = over_rows(lambda rows: _summed(X[rows], costs[rows] * _values(X[rows], plane)), X)
        return np.asarray(units * (penalties * plane + np.sum(parts, axis=0)))

    hessian = LinearOperator((len(units), len(units)), curvature, dtype=np.float64)
    step, _ = cg(hessian, -units * gradient, rtol=tolerance, maxiter=len(units) + 20)
    return np.asarray(units * step)


def _values(X: Floats, plane: Floats) -> Floats:
    return np.asarray(X @ plane[:-1] + plane[-1])


def _summed(X: Floats, amounts: Floats) -> Floats:
    return np.append(amounts @ X, amounts.sum())


def _best_length(
    slope: float, bend: float, costs: Floats, shortfalls: Floats, gains: Floats
) -> float:
    """How much of a step to take: all, or up to where the loss, piecewise quadratic, stops falling.

    `slope` and `bend` are the penalty's. A whole step takes `gains` off the rows' `shortfalls`.
    """
    from scipy.optimize import brentq

    pulls = costs * gains

    def descent(length: float) -> float:
        return float(pulls @ np.maximum(shortfalls - length * gains, 0) - slope - length * bend)

    if not descent(1) < 0 < descent(0):
        return 1.0
    return float(brentq(descent, 0, 1, rtol=1e-3, xtol=1e-30, disp=False))
