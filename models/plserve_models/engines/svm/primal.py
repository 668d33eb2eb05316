"""A linear SVM for many rows: squared hinge loss, by Newton's method (Keerthi and DeCoste 2005).

The tests hold it equal to `LinearSVC`, which copies the rows at twice their size, is slower on tall
data and cannot be interrupted.
"""

import numpy as np

from plserve_models.engines.svm.solvers import Solution, Solver
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.threads import over_rows
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.scaling import weighted_sums

_MOST_STEPS, _MOST_STEPS_IN_SEARCH = 200, 40
_TOLERANCE = 1e-14
"""Newton's method stops when the squared Newton decrement is this share of the loss."""
_INTERCEPT_COLUMN = 10.0
"""The intercept is a constant feature of this many row lengths, so it is hardly penalised."""


class PrimalSolver(Solver):
    """Solves for p weights on n x p rows, in a time that is linear in n."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(matrix)
        n, p = matrix.shape
        self._squares = weighted_sums(matrix, np.zeros(p), np.full(n, 1 / n))[1][0]

    def _separate(self, positive: Floats, costs: Floats, persist: bool, work: Work) -> Solution:
        X, signs, squared_length = self.matrix, 2 * positive - 1, self._squares.sum() or 1.0
        costs = 2 * (costs * squared_length).clip(1e-30, 1e30)
        # The L2 penalty on each weight, and last on the intercept.
        penalties = np.append(np.full(X.shape[1], squared_length), _INTERCEPT_COLUMN**-2)
        units = 1 / np.sqrt(penalties + costs.sum() * np.append(self._squares, 1))
        plane, slacks, decrement = np.zeros(len(units)), np.ones(len(X)), 1.0
        for _ in range(_MOST_STEPS if persist else _MOST_STEPS_IN_SEARCH):
            inside = costs * (slacks > 0)
            loss = (penalties @ plane**2 + inside @ slacks**2) / 2
            gradient = penalties * plane - _transposed_product(X, inside * slacks * signs)
            # Inexact Newton: the tolerance tightens near the optimum.
            tolerance = float(np.clip(np.sqrt(decrement), 1e-6, 0.1))
            step = _newton_step(X, inside, penalties, units, gradient, tolerance, work)
            gains = signs * _values(X, step)
            slope, curvature = penalties * step @ plane, penalties * step @ step
            length = _line_search(slope, curvature, costs, slacks, gains)
            plane += length * step
            slacks -= length * gains
            if (decrement := float(-gradient @ step / loss)) <= _TOLERANCE:
                break
        return Solution(plane[:-1], plane[-1:], decrement <= _TOLERANCE, hard_margin=False)


def _newton_step(
    X: Floats,
    costs: Floats,
    penalties: Floats,
    units: Floats,
    gradient: Floats,
    tolerance: float,
    work: Work,
) -> Floats:
    """The Newton step (p + 1), by conjugate gradients with the diagonal preconditioner `units`.

    Only rows inside the margin have a cost, and so enter the Hessian.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    if 2 * np.count_nonzero(costs) < len(X):
        X, costs = X[costs > 0], costs[costs > 0]

    def hessian_times(vector: Floats) -> Floats:
        work.check()
        plane = vector * units
        parts = over_rows(
            lambda rows: _transposed_product(X[rows], costs[rows] * _values(X[rows], plane)), X
        )
        return np.asarray(units * (penalties * plane + np.sum(parts, axis=0)))

    hessian = LinearOperator((len(units), len(units)), hessian_times, dtype=np.float64)
    step, _ = cg(hessian, -units * gradient, rtol=tolerance, maxiter=len(units) + 20)
    return np.asarray(units * step)


def _values(X: Floats, plane: Floats) -> Floats:
    return np.asarray(X @ plane[:-1] + plane[-1])


def _transposed_product(X: Floats, amounts: Floats) -> Floats:
    return np.append(amounts @ X, amounts.sum())


def _line_search(
    slope: float, curvature: float, costs: Floats, slacks: Floats, gains: Floats
) -> float:
    """The step length, at most 1, that minimises the piecewise quadratic loss.

    `slope` and `curvature` are those of the penalty. A whole step lowers the n `slacks` by `gains`.
    """
    from scipy.optimize import brentq

    pulls = costs * gains

    def descent(length: float) -> float:
        return float(pulls @ np.maximum(slacks - length * gains, 0) - slope - length * curvature)

    if not descent(1) < 0 < descent(0):
        return 1.0
    return float(brentq(descent, 0, 1, rtol=1e-3, xtol=1e-30, disp=False))
