"""The interface of an engine. `training` adds preprocessing, uncertainty and the summary."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.errors import counted
from plserve_models.numerics.arrays import Axes, Floats
from plserve_models.numerics.work import Work
from plserve_models.options import CommonOptions
from plserve_models.preprocessing.scaling import Scaled
from plserve_models.results import Convergence, Notice, Validation
from plserve_models.validation.batched.plan import Folding
from plserve_models.validation.folds import Folds
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.subspace import Distances, Subspace
from plserve_models.validation.training_set import TrainingSet

EngineOptions = TypeVar("EngineOptions", bound=CommonOptions)


@dataclass(frozen=True)
class Hyperplane:
    """A linear model: its values are scaled X times `coefficients`, plus `intercept`."""

    coefficients: Annotated[Floats, Axes("p m")]
    intercept: Annotated[Floats, Axes("m")]


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The stored parameters of a fitted engine.

    Subclasses add arrays (with `Axes`) and built-in values. `__post_init__` raises ValueError for
    any fault, other than a shape, that an imported model could have.
    """

    hyperplane: Hyperplane | None

    @property
    def holds_samples(self) -> bool:
        """Whether it keeps whole training rows, which may be patient data."""
        return False

    def values(self, Z: Floats) -> Floats | None:
        """The n x m predictions for n x p scaled rows. Two classes have one column."""
        if self.hyperplane is None:
            return None
        return np.asarray(Z @ self.hyperplane.coefficients + self.hyperplane.intercept)

    def component_fields(
        self, subspace: Subspace, scores: Floats, Y: Floats | None
    ) -> dict[str, Any]:
        """The engine's own fields of `Components`. Y is given for the training samples only."""
        return {}

    def plot_fields(self) -> dict[str, Any]:
        """The engine's own fields of `PlotData`."""
        return {}


@dataclass(frozen=True, kw_only=True)
class EngineResult:
    """A fit, and what the summary says of it."""

    fit: Fit
    subspace: Subspace | None = None
    """The engine's components, with spare ones for plots. If None, T2 and Q use PCA."""
    n_components: int | None = None
    """How many of those the model uses."""
    explained_y: Floats | None = None
    convergence: Convergence | None = None
    notices: Sequence[Notice] = ()


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The cross-validated results of the final model."""

    values: Floats | None
    """repeats x n x m held-out values."""
    validation: Validation | None = None
    """The engine's own fields of the summary's `validation`."""
    distances: Distances | None = None
    """Held-out T2 and Q in the engine's components. If None, they come from PCA."""
    coefficient_se: Floats | None = None
    """Jack-knife errors, with a row per original column up to the last one in use."""
    notices: Sequence[Notice] = ()


@dataclass(frozen=True)
class Tuning(Generic[EngineOptions]):
    """Options with every "auto" settled by cross-validation."""

    options: EngineOptions
    findings: Callable[[EngineResult, Work], Findings]
    """Called only for the final model, so that nested folds do not pay for diagnostics."""
    scatter: Floats | None = None
    """X'ΩX of all rows about their mean, if the folds have formed it."""


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What the time and memory of training depend on: n samples, p features and m columns of Y."""

    n: int
    p: int
    m: int
    classes: int
    """0 for quantities."""
    groups: int
    """Independent samples."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Rough seconds on one core, with every candidate that "auto" tries."""

    fit: float
    """One fit with settled options."""
    fold: float
    """One fold of `tune`."""
    draw: float
    """One fold in one draw of `null_statistics`."""


class Engine(ABC, Generic[EngineOptions]):
    """One kind of model."""

    fit_type: ClassVar[type[Fit]]
    refits: ClassVar[bool] = False
    """Whether each fold is fitted on a thread of its own, which multiplies the memory needed."""
    statistic: ClassVar[Literal["q2", "balanced_accuracy"]] = "balanced_accuracy"

    @abstractmethod
    def tune(
        self, training_set: TrainingSet, folds: Folds, options: EngineOptions, work: Work
    ) -> Tuning[EngineOptions]:
        """Cross-validate, and settle every "auto". A fold's training rows may lack a class."""

    def nested_in_same_folds(
        self, training_set: TrainingSet, folds: Folds, options: EngineOptions, work: Work
    ) -> Floats | None:
        """n x m nested values, where each outer fold tunes on the other `folds`, of one repeat.

        None if the engine has no quicker way than to tune and fit in each outer fold.
        """
        return None

    def untuned(self, data: Scaled, options: EngineOptions) -> EngineOptions:
        """The options with a fixed default for every "auto", for a fit without validation."""
        return options

    @abstractmethod
    def fit(
        self, data: Scaled, targets: Targets, options: EngineOptions, work: Work
    ) -> EngineResult:
        """Fit with settled options."""

    @abstractmethod
    def memory_needed(
        self, n: int, p: int, m: int, options: EngineOptions, folding: Folding
    ) -> int:
        """Bytes that tuning and fitting need on one thread, beside a few copies of X."""

    @abstractmethod
    def cost(self, shape: Shape, options: EngineOptions) -> Cost:
        """How long the work takes, to within a few times. Long calls are refused by it."""

    def warm_up(self) -> None:
        """Import and compile whatever a first call would wait for."""

    def null_statistics(
        self,
        training_set: TrainingSet,
        folds: Folds,
        shuffles: Shuffles,
        options: EngineOptions,
        work: Work,
    ) -> Floats:
        """The statistic in each draw of a permutation test, with every choice remade in it."""
        raise NotImplementedError("Only an engine that predicts nothing may leave this out.")


def rank_notices(wanted: int, found: int) -> list[Notice]:
    if found >= wanted:
        return []
    message = (
        f"The data support only {counted(found, 'component')}, not {wanted}. Nothing is left to "
        "explain beyond that numerical rank, so further components would be rounding error."
    )
    return [Notice("rank_limited", message)]
