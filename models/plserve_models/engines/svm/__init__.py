"""The SVM engine: one machine for two classes, else one for each against the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.engines import refitting
from plserve_models.engines.base import Cost, EngineResult, Fit, Hyperplane, Shape
from plserve_models.engines.svm import search
from plserve_models.engines.svm.kernels import CACHED_ENTRIES, Kernel, row_products
from plserve_models.engines.svm.primal import PrimalSolver
from plserve_models.engines.svm.search import Grid
from plserve_models.engines.svm.solvers import KernelSolver
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Axes, Floats, blocks
from plserve_models.numerics.work import Work
from plserve_models.options import SvmOptions
from plserve_models.preprocessing.scaling import Scaled, Scaling
from plserve_models.results import Notice
from plserve_models.validation.batched.plan import Folding
from plserve_models.validation.training_set import TrainingSet

MOST_ROWS_FOR_KERNEL = 10_000


@dataclass(frozen=True)
class Expansion:
    """A kernel SVM: kernel(Z - `origin`, support `vectors`) @ `coefficients` + `intercept`."""

    kernel: Kernel
    origin: Annotated[Floats, Axes("p")]
    vectors: Annotated[Floats, Axes("support p")]
    coefficients: Annotated[Floats, Axes("support m")]
    intercept: Annotated[Floats, Axes("m")]

    def values(self, Z: Floats) -> Floats:
        values = np.empty((len(Z), len(self.intercept)))
        for some in blocks(len(Z), max(CACHED_ENTRIES // max(self.vectors.shape), 64)):
            rows = Z[some] - self.origin
            products, lengths = rows @ self.vectors.T, np.vecdot(rows, rows)
            kernel = self.kernel.of(products, lengths, self._lengths, Work())
            values[some] = kernel @ self.coefficients + self.intercept
        return values

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.vecdot(self.vectors, self.vectors))


@dataclass(frozen=True, kw_only=True)
class SvmFit(Fit):
    """A hyperplane for the linear kernel, else an expansion in the support vectors."""

    expansion: Expansion | None

    @property
    def holds_samples(self) -> bool:
        return self.expansion is not None

    def __post_init__(self) -> None:
        if (self.hyperplane is None) == (self.expansion is None):
            raise ValueError("an SVM needs either a hyperplane or an expansion")
        if self.expansion is not None:
            kernel = self.expansion.kernel
            # A stored kernel obeys the bounds of the options.
            SvmOptions(kernel=kernel.name, gamma=kernel.gamma, degree=kernel.degree)

    def values(self, Z: Floats) -> Floats | None:
        return super().values(Z) if self.expansion is None else self.expansion.values(Z)


class Svm(refitting.RefittedClassifier[SvmOptions]):
    """Cross-validation chooses C and gamma by balanced accuracy."""

    fit_type = SvmFit

    def refitter(self, training_set: TrainingSet, options: SvmOptions) -> Grid:
        _check_size(len(training_set), options)
        X, weights = training_set.prepared().X, training_set.sample_weight
        Z = Scaling.learn(X, weights, training_set.scale).apply(X)
        return Grid.around(Z, weights, options, search=True)

    def untuned(self, data: Scaled, options: SvmOptions) -> SvmOptions:
        return Grid.around(data.Z, data.weights, options, search=False).settled(0)

    def fit(self, data: Scaled, targets: Targets, options: SvmOptions, work: Work) -> EngineResult:
        n = len(data.Z)
        _check_size(n, options)
        assert options.C != "auto" and options.gamma != "auto"
        origin = search.origin(data.Z, np.arange(n), options)
        rows = data.Z - origin if origin.any() else data.Z
        kernel = Kernel(options.kernel, options.gamma, options.degree)
        primal = search.is_primal(n, options)
        solver = PrimalSolver(rows) if primal else KernelSolver(_matrix(kernel, rows, work))
        solution = solver.solve(2 * targets.Y - 1, options.C * data.weights, True, work)

        coefficients, intercept = solution.coefficients, solution.intercept
        if options.kernel == "linear":
            weights = coefficients if primal else rows.T @ coefficients
            fit = SvmFit(
                hyperplane=Hyperplane(weights, intercept - origin @ weights), expansion=None
            )
        else:
            support = coefficients.any(axis=1)
            expansion = Expansion(kernel, origin, rows[support], coefficients[support], intercept)
            fit = SvmFit(hyperplane=None, expansion=expansion)
        notices = [_SQUARED_HINGE] if primal else []
        return EngineResult(
            fit=fit, notices=notices if solution.converged else [*notices, _STOPPED]
        )

    def memory_needed(self, n: int, p: int, m: int, options: SvmOptions, folding: Folding) -> int:
        if search.is_primal(n, options):
            at_once = 3 * n * p + 20 * n
        else:
            # More rows than this are refused, with a better message than a lack of memory gives.
            matrices = 2 if options.kernel == "linear" else 4
            at_once = 2 * n * p + (matrices * n * n if n <= MOST_ROWS_FOR_KERNEL else 0)
        batch = min(refitting.BATCH_ENTRIES, n * m * options.permutations)
        values = search.MOST_CANDIDATES * n * m * folding.repeats
        return 8 * (at_once + search.MOST_CANDIDATES * batch + values)

    def cost(self, shape: Shape, options: SvmOptions) -> Cost:
        n, p = shape.n, shape.p
        if search.is_primal(n, options):
            kernel, solve = 0.0, 2e-8 * n * p
        elif n <= MOST_ROWS_FOR_KERNEL:
            kernel, solve = n * p * (5e-9 + 3e-11 * n), 2e-5 + 5e-9 * n * n
        else:  # Training refuses these at once, with a better message.
            kernel = solve = 0.0
        draw = search.count_candidates(options) * shape.m * solve
        return Cost(fit=kernel + shape.m * solve, fold=kernel + draw, draw=draw)


def _matrix(kernel: Kernel, rows: Floats, work: Work) -> Floats:
    gram = row_products(rows, rows, work)
    return kernel.of(gram, gram.diagonal(), gram.diagonal(), work)


def _check_size(n: int, options: SvmOptions) -> None:
    if options.kernel != "linear" and n > MOST_ROWS_FOR_KERNEL:
        raise UnusableInput(
            f"The `{options.kernel}` kernel compares every pair of samples and takes at most "
            f"{MOST_ROWS_FOR_KERNEL:,}, but there are {n:,}. Use the linear kernel or fewer "
            "samples.",
            code="too_many_samples",
            field="kernel",
        )


_SQUARED_HINGE = Notice(
    "squared_hinge",
    f"With over {search.MOST_ROWS_FOR_EXACT_LINEAR:,} samples, the linear SVM penalises the "
    "squares of margin violations, which a solver for large data needs.",
)
_STOPPED = Notice(
    "not_converged",
    "The SVM's solver reached its limit of iterations, so the model is approximate. Set "
    '`scale` to "standard", or use a smaller `C`.',
)
