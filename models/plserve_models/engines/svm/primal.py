"""A linear SVM for many rows: the squared hinge loss, minimised by Newton's method.

The tests hold it equal to `LinearSVC`, which copies the rows at twice their size, is slower on tall
data and cannot be interrupted.
"""

import numpy as np

from plserve_models.arrays import Floats
from plserve_models.engines.svm.solvers import Solution, Solver
from plserve_models.threads import over_rows
from plserve_models.work import Work

_NEWTON_STEPS = {True: 200, False: 40}
"""By whether the caller is patient."""
_TOLERANCE = 1e-11
"""The share of the loss that the last step may still promise."""
_INTERCEPT_COLUMN = 10.0
"""The intercept is penalised as a feature: one ten times a row's length is all but free."""


class PrimalSolver(Solver):
    """Gives a coefficient for each feature, in a time that grows only as the rows."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(matrix)
        n, p = matrix.shape
        self._row_length = float(np.sqrt(np.vdot(matrix, matrix) / n)) or 1.0
        # A point holds the weights and the intercept, in units that give each a like effect.
        self._units = np.append(np.full(p, np.sqrt(p) / self._row_length), 1.0)
        self._penalties = np.append(np.full(p, p), _INTERCEPT_COLUMN**-2)

    def _separate(self, positive: Floats, costs: Floats, patient: bool, work: Work) -> Solution:
        X, signs = self.matrix, 2 * positive - 1
        costs = 2 * (costs * self._row_length**2).clip(1e-30, 1e30)
        point, shortfalls = np.zeros(len(self._units)), np.ones(len(X))
        for _ in range(_NEWTON_STEPS[patient]):
            inside = costs * (shortfalls > 0)
            loss = (self._penalties @ point**2 + inside @ shortfalls**2) / 2
            gradient = self._penalties * point - self._summed(X, inside * shortfalls * signs)
            step = self._newton_step(inside, gradient, work)
            gains = signs * self._values(X, step)
            slope, bend = self._penalties * step @ point, self._penalties * step @ step
            length = _best_length(slope, bend, costs, shortfalls, gains)
            point += length * step
            shortfalls -= length * gains
            if converged := bool(-gradient @ step <= _TOLERANCE * loss):
                break
        plane = point * self._units
        return Solution(plane[:-1], plane[-1:], converged, hard_margin=False)

    def _newton_step(self, costs: Floats, gradient: Floats, work: Work) -> Floats:
        """Only the rows inside the margin have a cost, and bend the loss."""
        from scipy.sparse.linalg import LinearOperator, cg

        X, size = self.matrix, len(gradient)
        if 2 * np.count_nonzero(costs) < len(X):
            X, costs = X[costs > 0], costs[costs > 0]

        def curvature(vector: Floats) -> Floats:
            work.check()
            parts = over_rows(
                lambda rows: self._summed(X[rows], costs[rows] * self._values(X[rows], vector)), X
            )
            return np.asarray(self._penalties * vector + np.sum(parts, axis=0))

        hessian = LinearOperator((size, size), curvature, dtype=np.float64)
        return np.asarray(cg(hessian, -gradient, rtol=0.1, maxiter=size + 20)[0])

    def _values(self, X: Floats, point: Floats) -> Floats:
        plane = point * self._units
        return np.asarray(X @ plane[:-1] + plane[-1])

    def _summed(self, X: Floats, amounts: Floats) -> Floats:
        return np.asarray(np.append(amounts @ X, amounts.sum()) * self._units)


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
