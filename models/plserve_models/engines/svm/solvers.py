"""The interface of a solver, and LIBSVM (Chang and Lin 2011) with a limit on its iterations.

LIBSVM is called directly, not through scikit-learn's `SVC`, whose checks cost several times a small
fit and whose warnings cannot be caught by one thread alone. The tests hold it equal to `SVC`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np

from plserve_models.engines.svm.kernels import LARGEST_KERNEL_VALUE
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.numerics.work import Work, run_detached


@dataclass(frozen=True)
class Solution:
    """Decision values are a solver's matrix times `coefficients`, plus `intercept`."""

    coefficients: Floats
    intercept: Floats
    converged: bool
    hard_margin: bool
    """No sample is at its bound, so every larger C has this solution too."""


class Solver(ABC):
    """Fits each column of `signs` on the rows of one matrix."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def solve(self, signs: Floats, costs: Floats, persist: bool, work: Work) -> Solution:
        """Fit the n x m `signs` (-1 or 1), with the n `costs` C times each row's weight.

        `persist` allows the full number of iterations. Without it, a slow fit is given up early.
        """
        count = signs.shape[1]
        coefficients = np.zeros((self.matrix.shape[1], count))
        intercept, converged, hard_margin = signs[0].copy(), True, True
        for column in np.flatnonzero((signs != signs[0]).any(axis=0)):
            work.check()
            positive = (signs[:, column] + 1) / 2
            one = self._separate(positive, costs, persist, work)
            coefficients[:, column], intercept[column] = one.coefficients, one.intercept[0]
            converged, hard_margin = converged and one.converged, hard_margin and one.hard_margin
            if not (converged or persist):
                break
        if count > 1 and not (present := (signs > 0).any(axis=0)).all():
            # A class with no sample stays below the mean of the others, so it never wins.
            coefficients[:, ~present] = coefficients[:, present].mean(axis=1, keepdims=True)
            intercept[~present] = intercept[present].mean() - 2
        if not np.abs(intercept).max() < LARGEST_KERNEL_VALUE:
            _refuse_overflow()
        return Solution(coefficients, intercept, converged, hard_margin)

    @abstractmethod
    def _separate(self, positive: Floats, costs: Floats, persist: bool, work: Work) -> Solution:
        """Fit the rows that are 1 in `positive` against those that are 0."""


class KernelSolver(Solver):
    """LIBSVM on an n x n kernel matrix, which gives a coefficient for each row."""

    def __init__(self, matrix: Floats) -> None:
        largest = matrix.diagonal().max()
        if not largest <= LARGEST_KERNEL_VALUE:
            _refuse_overflow()
        # LIBSVM keeps the kernel in single precision. A power of two changes none of its steps.
        self.unit = 1.0 if 1e-9 < largest < 1e9 else 2.0 ** int(np.frexp(largest)[1])
        super().__init__(matrix if self.unit == 1 else matrix / self.unit)

    def _separate(self, positive: Floats, costs: Floats, persist: bool, work: Work) -> Solution:
        n = len(positive)
        iterations = min(100_000 + 2000 * n, 2_000_000_000 // n) if persist else 5000 + 5 * n
        bounds = np.maximum(costs * self.unit, 1e-300)
        fit = partial(
            _libsvm().fit,
            self.matrix,
            positive,
            kernel="precomputed",
            sample_weight=bounds,
            cache_size=4e-6 * n * n + 1,
            random_seed=-1,
        )
        # Most fits are over long before a thread could start.
        brief = 30_000_000 // n if n <= 2000 else 0
        result = fit(max_iter=min(iterations, brief)) if brief else None
        if result is None or (result[7] and brief < iterations):
            # LIBSVM cannot be interrupted, so cancelled work leaves it to reach its bound alone.
            whole = partial(fit, max_iter=iterations)
            result = run_detached(whole, work.check, every=0.1, name="svm-solver")
        support, _, _, dual, intercept, _, _, stopped, _ = result
        coefficients = np.zeros(n)
        coefficients[support] = dual[0] / -self.unit
        sizes, limits = np.abs(dual[0]), bounds[support]
        slack = np.minimum(sizes, limits - sizes)
        if 0 < slack.max(initial=0) < 1e-10 * sizes.max():
            at_bound = np.abs(coefficients) * self.unit > bounds / 2
            intercept = -self._middle_intercept(coefficients, positive, at_bound)
        return Solution(
            coefficients, -intercept, not stopped, not stopped and bool((sizes < limits).all())
        )

    def _middle_intercept(
        self, coefficients: Floats, positive: Floats, at_bound: Booleans
    ) -> Floats:
        """The middle of the range of intercepts that are optimal when no sample is on the margin.

        LIBSVM takes an end of that range if rounding leaves one coefficient just off its bound.
        With balanced classes the end depends on their counts, so under leave-one-out it would
        give away the held-out label.
        """
        on_margin = 2 * positive - 1 - self.matrix @ coefficients * self.unit
        ceilings = at_bound == (positive > 0)
        return np.array([(on_margin[ceilings].min() + on_margin[~ceilings].max()) / 2])


@cache
def _libsvm() -> Any:
    from sklearn.svm import _libsvm

    _libsvm.set_verbosity_wrap(0)
    return _libsvm


def _refuse_overflow() -> NoReturn:
    raise UnusableInput(
        'The SVM\'s numbers overflow on these data. Set `scale` to "standard", or use a smaller '
        "`C`, `gamma` or `degree`.",
        code="invalid_option",
        field="scale",
    )
