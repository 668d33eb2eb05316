"""Each engine's own options."""

from collections.abc import Mapping
from typing import ClassVar, Literal, TypeAlias

from pydantic import Field

from plserve_models.options.base import (
    Auto,
    CentredScale,
    ComponentCount,
    Count,
    Options,
    Positive,
    Scale,
)
from plserve_models.options.common import CommonOptions, CrossValidation, SupervisedOptions

_ENGINE = "The kind of model."
_SCALE = "Scaling of each feature: by its standard deviation, by the root of that, or only centred."


class PlsOptions(SupervisedOptions):
    """Partial least squares regression and discriminant analysis."""

    predicts = "estimates"

    engine: Literal["pls"] = Field(default="pls", description=_ENGINE)
    scale: CentredScale = Field(default="standard", description=_SCALE)
    algorithm: Literal["nipals", "simpls"] = Field(
        default="nipals", description="The PLS algorithm; the two agree for one response."
    )
    n_components: Auto | ComponentCount = Field(
        default="auto", description='Number of components; "auto" lets cross-validation choose.'
    )
    max_components: ComponentCount = Field(default=15, description='The most that "auto" tries.')
    selection: Literal["min_press", "van_der_voet", "one_sigma"] = Field(
        default="min_press", description="The rule that chooses the number of components."
    )
    scale_y: bool = Field(default=True, description="Give every response the same variance.")
    keep: Auto | Count | None = Field(
        default=None,
        description='Sparse PLS: features kept per component, or "auto"; null keeps all.',
    )

    @property
    def searches(self) -> bool:
        return self.keep == "auto"


class AutoOptions(SupervisedOptions):
    """A blend of the best PLS models over preprocessings, regions and scalings."""

    predicts = "estimates"
    scale: ClassVar[CentredScale] = "standard"
    """For what is done before the search has chosen."""

    engine: Literal["auto"] = Field(default="auto", description=_ENGINE)
    linear: bool = Field(
        default=False, description="Admit no kernel members, so that the model is an equation."
    )

    @property
    def nests(self) -> bool:
        return False  # Its own folds lie around the whole search already.

    @property
    def has_choices(self) -> bool:
        return True

    def cv_for(self, n_groups: int) -> CrossValidation | None:
        if self.cv is None or self.cv.folds != "auto":
            return self.cv
        return self.cv.model_copy(update={"folds": 5})  # Each fold repeats the whole search.

    def as_pls(self) -> PlsOptions:
        """The default `pls` on the same samples, targets and steps."""
        own = {"engine", "linear", "cv", "nested", "permutations"}
        return PlsOptions(**{name: value for name, value in self if name not in own})


class InitialHyperplane(Options):
    """Where a perceptron starts, in the units of the scaled features."""

    weights: list[float] = Field(description="One weight per feature.")
    bias: float = Field(default=0.0, description="The constant term.")


class PerceptronOptions(SupervisedOptions):
    """Rosenblatt's perceptron."""

    predicts = "decisions"

    engine: Literal["perceptron"] = Field(default="perceptron", description=_ENGINE)
    scale: Scale = Field(default="none", description=_SCALE)
    algorithm: Literal["primal", "dual", "dual_sweep"] = Field(
        default="primal",
        description="The update rule; `dual_sweep` rebuilds the weights once an epoch.",
    )
    learning_rate: float = Field(
        default=1.0, ge=1e-100, le=1e100, description="Size of each update."
    )
    max_epochs: int = Field(
        default=1000, ge=1, le=1_000_000, description="The most passes over the data."
    )
    shuffle: bool = Field(
        default=False, description="Visit the samples in a new order in each epoch."
    )
    initial: InitialHyperplane | None = Field(
        default=None, description="Starting weights and bias, for `primal` with two classes."
    )


class SvmOptions(SupervisedOptions):
    """Support vector classification."""

    predicts = "decisions"

    engine: Literal["svm"] = Field(default="svm", description=_ENGINE)
    scale: Scale = Field(default="standard", description=_SCALE)
    kernel: Literal["linear", "poly", "rbf"] = Field(default="linear", description="The kernel.")
    degree: int = Field(default=3, ge=1, le=10, description="Degree of the polynomial kernel.")
    C: Auto | Positive = Field(
        default="auto",
        description='Cost of a margin violation; "auto" lets cross-validation choose.',
    )
    gamma: Auto | Positive = Field(
        default="auto",
        description='Scale of the `poly` and `rbf` kernels; "auto" lets validation choose.',
    )

    @property
    def searches(self) -> bool:
        return self.C == "auto" or (self.gamma == "auto" and self.kernel != "linear")


class PcaOptions(CommonOptions):
    """Principal component analysis."""

    predicts = "nothing"
    # These options need a `y`, so here they are always off.
    class_weight: ClassVar[None] = None
    positive_class: ClassVar[None] = None
    threshold: ClassVar[None] = None
    panel: ClassVar[None] = None
    permutations: ClassVar[int] = 0
    nested: ClassVar[bool] = False
    nests: ClassVar[bool] = False

    engine: Literal["pca"] = Field(default="pca", description=_ENGINE)
    scale: CentredScale = Field(default="standard", description=_SCALE)
    n_components: ComponentCount = Field(default=3, description="Number of components.")


PredictorOptions: TypeAlias = PlsOptions | AutoOptions | PerceptronOptions | SvmOptions
TrainOptions: TypeAlias = PredictorOptions | PcaOptions

ENGINE_OPTIONS: Mapping[str, type[TrainOptions]] = {
    "pls": PlsOptions,
    "auto": AutoOptions,
    "perceptron": PerceptronOptions,
    "svm": SvmOptions,
    "pca": PcaOptions,
}


def gives_estimates(engine: str) -> bool:
    """Whether its values estimate quantities or indicators, rather than being decisions."""
    return ENGINE_OPTIONS[engine].predicts == "estimates"
