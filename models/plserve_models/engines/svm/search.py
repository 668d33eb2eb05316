"""The values that "auto" tries for C and gamma, and their cross-validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plserve_models.engines import refitting
from plserve_models.engines.svm.kernels import Kernel, row_products
from plserve_models.engines.svm.primal import PrimalSolver
from plserve_models.engines.svm.solvers import KernelSolver, Solver
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.numerics.threads import CELLS_WORTH_A_THREAD
from plserve_models.numerics.work import Work
from plserve_models.options import SvmOptions
from plserve_models.preprocessing.scaling import origin_of

MOST_ROWS_FOR_EXACT_LINEAR = 5000

# In units of the kernel's own scale, from the simplest model on.
_COSTS = (0.1, 1.0, 10.0, 100.0, 1000.0)
_GAMMAS = {"poly": (1 / 4, 1.0, 4.0), "rbf": (1 / 16, 1 / 4, 1.0, 4.0, 16.0)}
_USUAL_COST = 10.0

MOST_CANDIDATES = len(_COSTS) * max(map(len, _GAMMAS.values()))


def is_primal(n: int, options: SvmOptions) -> bool:
    """Whether the rows are so many that a linear SVM does without their Gram matrix."""
    return options.kernel == "linear" and n > MOST_ROWS_FOR_EXACT_LINEAR


def count_candidates(options: SvmOptions) -> int:
    """How many settings the search tries."""
    gammas = (
        len(_GAMMAS[options.kernel]) if _gamma_matters(options) and options.gamma == "auto" else 1
    )
    return gammas * (len(_COSTS) if options.C == "auto" else 1)


def _gamma_matters(options: SvmOptions) -> bool:
    """Whether gamma shapes the kernel. At degree 1 it only rescales C."""
    return options.kernel == "rbf" or (options.kernel == "poly" and options.degree > 1)


def origin(Z: Floats, rows: Integers, options: SvmOptions) -> Floats:
    """The point to subtract from unscaled rows, whose offset would cost digits.

    It is 0 for `poly`, the one kernel whose model changes with a shift.
    """
    movable = options.scale == "none" and options.kernel != "poly"
    return origin_of(Z, rows) if movable else np.zeros(Z.shape[1])


@dataclass(frozen=True)
class Grid(refitting.Refitter[SvmOptions]):
    """Candidates in the order that ties are broken: by gamma, then by C, the smallest first."""

    options: SvmOptions
    kernels: list[Kernel]
    costs: Floats
    """kernels x values of C, in rising order."""
    primal: bool
    cells: int
    """The size of X."""

    @classmethod
    def around(cls, Z: Floats, weights: Floats, options: SvmOptions, *, search: bool) -> Self:
        """Scale the grid to the rows' mean squared length; without `search`, keep one point."""
        shares = weights / weights.sum()
        rows = Z if options.kernel == "poly" or options.scale != "none" else Z - shares @ Z
        size = float(shares @ np.vecdot(rows, rows)) or 1.0
        shapes = _gamma_matters(options)
        gammas = _allowed(np.array(_GAMMAS[options.kernel] if search and shapes else [1.0]) / size)
        kernels = [
            Kernel(options.kernel, gamma, options.degree)
            for gamma in (gammas.tolist() if options.gamma == "auto" else [options.gamma])
        ]
        if options.C == "auto":
            units = _allowed(np.array([[kernel.spread(size)] for kernel in kernels]))
            costs = _allowed(
                (_COSTS if search else [_USUAL_COST]) / _allowed(units * weights.mean())
            )
        else:
            costs = np.full((len(kernels), 1), options.C)
        return cls(options, kernels, costs, is_primal(len(Z), options), Z.size)

    @property
    def n_candidates(self) -> int:
        return self.costs.size

    @property
    def fills_cores(self) -> bool:
        return self.primal and self.cells > 4 * CELLS_WORTH_A_THREAD

    def settled(self, candidate: int) -> SvmOptions:
        kernel, index = divmod(candidate, self.costs.shape[1])
        numbers = {"C": float(self.costs[kernel, index]), "gamma": self.kernels[kernel].gamma}
        return self.options.model_copy(update=numbers)

    def seconds(self, n: int, p: int) -> float:
        return self.n_candidates * (n * p * 2e-8 if self.primal else n * n * 2e-8)

    def held_out(self, batch: refitting.FitBatch, work: Work) -> Floats:
        (training,) = batch.training
        rows = np.flatnonzero(training)
        known, held = batch.Z[rows], batch.Z[~training]
        if (shift := origin(batch.Z, rows, self.options)).any():
            known -= shift
            held -= shift
        signs, weights = batch.signs[:, rows], batch.weights[0][:, rows]
        values = np.zeros((*self.costs.shape, len(signs), len(held), signs.shape[2]))
        withdrawn = np.reshape(batch.withdrawn, values.shape[:3], copy=False)
        if not self.primal:
            gram, products = row_products(known, known, work), row_products(held, known, work)
            lengths, held_lengths = gram.diagonal(), np.vecdot(held, held)
        for k, kernel in enumerate(self.kernels):
            if self.primal:
                solver: Solver = PrimalSolver(known)
                basis = held
            else:
                solver = KernelSolver(kernel.of(gram, lengths, lengths, work))
                basis = kernel.of(products, held_lengths, lengths, work)
            for d in range(len(signs)):
                work.check((k + d / len(signs)) / len(self.kernels))
                cost_path = self.costs[k, ~withdrawn[k, :, d], None] * weights[d]
                reached = _fit_rising_costs(
                    solver, basis, signs[d], cost_path, values[k, :, d], work
                )
                withdrawn[k, reached:, d] = True
        return values.reshape(-1, *values.shape[2:])


def _fit_rising_costs(
    solver: Solver, basis: Floats, signs: Floats, cost_path: Floats, values: Floats, work: Work
) -> int:
    """Write held-out `values` for each row of `cost_path`, and return how many converged.

    Where classes overlap, the solver's time grows with C while the model hardly changes, so the
    search ends at the first C that is slow. The smallest C always counts.
    """
    for index, costs in enumerate(cost_path):
        solution = solver.solve(signs, costs, index == 0, work)
        if index > 0 and not solution.converged:
            return index
        values[index:] = basis @ solution.coefficients + solution.intercept
        if solution.hard_margin:
            break
    return len(cost_path)


def _allowed(values: Floats) -> Floats:
    """Keep within what the options accept."""
    return values.clip(1e-200, 1e100)
