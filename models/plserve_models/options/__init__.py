"""Every modelling option, declared once with its default, bounds and description.

OpenAPI, form fields, the command line and the web form derive from these classes, so this module
imports no NumPy.
"""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import CoreSchema

from plserve_models.errors import UnusableInput
from plserve_models.options.faults import explained

Label: TypeAlias = bool | int | float | str
Task: TypeAlias = Literal["classification", "regression"]
CentredScale: TypeAlias = Literal["standard", "pareto", "center"]
Scale: TypeAlias = Literal[CentredScale, "none"]
Auto: TypeAlias = Literal["auto"]
Count: TypeAlias = Annotated[int, Field(ge=1, le=1_000_000_000)]
ComponentCount: TypeAlias = Annotated[int, Field(ge=1, le=10_000)]
Positive: TypeAlias = Annotated[float, Field(gt=0, le=1e100)]
Share: TypeAlias = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]

_ENGINE = "The kind of model."
_SCALE = "Scaling of each feature: by its standard deviation, by the root of that, or only centred."


class Options(BaseModel):
    """Immutable, strictly typed, and closed to unknown names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


class Lenient(Options):
    """Options as JSON writers send them: null stands for the default, and 2.0 for 2."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {
            name: int(value) if type(value) is float and value % 1 == 0 else value
            for name, value in fields.items()
            if value is not None or name == "cv" or name not in cls.model_fields
        }


def _any_step(_: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    """Steps are declared beside their arithmetic, so they are loaded only when first checked."""
    from plserve_models.preprocessing import STEPS

    return handler.generate_schema(Annotated[reduce(or_, STEPS), Field(discriminator="step")])


if TYPE_CHECKING:
    from plserve_models.preprocessing.step import Step

    AnyStep: TypeAlias = Step
else:
    AnyStep = Annotated[Options, GetPydanticSchema(_any_step)]


FoldScheme: TypeAlias = Literal["auto", "loo", "venetian"] | Annotated[int, Field(ge=2)]


class CrossValidation(Lenient):
    """How samples are split into folds."""

    folds: FoldScheme | list[int | float | str] = Field(
        default="auto",
        description='"loo" (leave one sample or group out), "venetian" (every tenth in a fold), '
        "a count, or one fold ID per sample. "
        '"auto" is leave-one-out up to 200 samples or groups, else 10 folds.',
    )
    repeats: int = Field(
        default=1, ge=1, le=100, description="Times that a count of folds is redrawn."
    )


def _as_object(cv: Any) -> Any:
    """A lone scheme, such as "venetian" or 5, stands for the `folds`."""
    return {"folds": cv} if type(cv) in (str, int, float) else cv


CvOption: TypeAlias = Annotated[
    CrossValidation | None,
    BeforeValidator(_as_object, json_schema_input_type=CrossValidation | FoldScheme | None),
]


class DataOptions(Lenient):
    """Which samples are used, and how they are prepared."""

    exclude_labels: list[Label] = Field(
        default=[], description='Labels, such as "QC", whose samples are left out of the fit.'
    )
    preprocess: list[AnyStep] = Field(
        default=[],
        max_length=20,
        description='Steps in order, such as [{"step": "log"}, {"step": "snv"}].',
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="Drives every random choice.")


class TargetOptions(Options):
    """How `y` is read."""

    task: Task | None = Field(
        default=None, description="What `y` holds; by default told from its values."
    )
    classes: list[Label] | None = Field(
        default=None,
        description="The labels in order; of two, the second is positive. By default sorted.",
    )
    class_weight: Literal["balanced"] | None = Field(
        default=None, description='"balanced" gives each class the same total weight.'
    )


class SensitivityAim(Options):
    """A threshold that finds this share of the positive class."""

    sensitivity: Share = Field(description="The share to reach on new samples, on average.")


class SpecificityAim(Options):
    """A threshold that clears this share of the other class."""

    specificity: Share = Field(description="The share to reach on new samples, on average.")


ThresholdRule: TypeAlias = Share | Literal["youden"] | SensitivityAim | SpecificityAim


def _one_message(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(value)
    except ValidationError:
        raise ValueError(
            'should be a probability, "youden", {"sensitivity": 0.95} or {"specificity": 0.95}, '
            "with any number between 0 and 1"
        ) from None


class CommonOptions(DataOptions):
    """Options of every engine."""

    predicts: ClassVar[Literal["estimates", "decisions", "nothing"]]
    """What its values are: estimates of quantities or 0/1 indicators, or decision values."""

    cv: CvOption = Field(
        default_factory=CrossValidation, description="Cross-validation; null skips it."
    )
    alpha: float = Field(
        default=0.01, ge=1e-9, le=0.5, description="False-alarm rate of each outlier limit."
    )

    @property
    def outer_cv(self) -> CrossValidation | None:
        """`cv`, with any default of the engine's own filled in."""
        return self.cv


class SupervisedOptions(CommonOptions, TargetOptions):
    """Options of every engine that predicts `y`."""

    nested: bool | None = Field(
        default=None,
        description="Also estimate the error with every choice remade inside outer folds. By "
        "default in five of them, where more than the number of components is chosen.",
    )
    permutations: int = Field(default=0, ge=0, description="Size of the permutation test.")
    confidence: float = Field(
        default=0.95, gt=0, lt=1, description="Coverage of prediction intervals."
    )
    panel: Auto | Annotated[int, Field(ge=1, le=1000)] | None = Field(
        default=None,
        description='Choose this many features, anew in every fold, or "auto" for up to 30. The '
        "model then takes those columns alone.",
    )
    positive_class: Label | None = Field(
        default=None,
        description="Of two classes, the one to find. By default the second, unless its label "
        'marks a control, such as "healthy".',
    )
    threshold: Annotated[ThresholdRule | None, WrapValidator(_one_message)] = Field(
        default=None,
        description="The cut-off for the positive class: a probability, or one chosen on held-out "
        'samples by "youden", {"sensitivity": 0.95} or {"specificity": 0.95}.',
    )

    @property
    def outer_cv(self) -> CrossValidation | None:
        if self.cv is None or self.cv.folds != "auto" or self.panel is None:
            return self.cv
        # Leaving out one sample seldom changes a panel, and would make its choice look stable.
        return self.cv.model_copy(update={"folds": 10})

    @property
    def searches(self) -> bool:
        """Whether validation chooses more than a number of components, which biases it."""
        return False

    @property
    def nests(self) -> bool:
        """Whether the model gets nested validation, asked for or by default."""
        return self.cv is not None and (self.searches if self.nested is None else self.nested)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.cv is None and (self.nested or self.permutations):
            raise UnusableInput(
                "`nested` and `permutations` need cross-validation, but `cv` is null.",
                code="invalid_option",
                field="cv",
            )
        if self.cv is None and self.threshold is not None:
            raise UnusableInput(
                "A `threshold` is set from held-out values, but `cv` is null. Remove one of them.",
                code="invalid_option",
                field="cv",
            )
        if self.panel is not None:
            self._check_panel()
        return self

    def _check_panel(self) -> None:
        for name in ("keep", "initial"):
            if getattr(self, name, None) is not None:
                raise UnusableInput(
                    f"`{name}` refers to all features, so it cannot go with `panel`. Remove it.",
                    code="invalid_option",
                    field=name,
                )
        for step in self.preprocess:
            if not step.per_feature:
                raise UnusableInput(
                    f"The `{step.step}` step needs the whole row, but a panel model gets only its "
                    "own few columns. Remove the step, or apply it before you send the training "
                    "data and all new samples.",
                    code="invalid_option",
                    field="preprocess",
                )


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
    def outer_cv(self) -> CrossValidation | None:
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


class CompareOptions(DataOptions, TargetOptions):
    """Options of a comparison between candidate models."""

    candidates: list[dict[str, Any]] | None = Field(
        default=None,
        min_length=1,
        max_length=50,
        description="Sets of engine options, each with an optional `name`, `preprocess` and "
        "`scale`. By default PLS and `auto`, with the perceptron and six SVMs for classes "
        "or sparse PLS for quantities.",
    )
    cv: CvOption = Field(
        default_factory=lambda: CrossValidation(folds=5, repeats=3),
        description="The outer folds that all candidates share: 5 folds, 3 repeats by default. "
        "With `test`, the folds that tune them, or null for none.",
    )


_Parsed = TypeVar("_Parsed", bound=BaseModel)


def parse(kind: type[_Parsed], fields: Mapping[str, Any], owner: str = "this call") -> _Parsed:
    """Check `fields` against an options class; a fault names the option and never its value."""
    try:
        return kind.model_validate(dict(fields))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        raise explained(faults, fields, owner) from None


def train_options(fields: Mapping[str, Any]) -> TrainOptions:
    """Check `fields` against the options of the engine that they name."""
    engine = "pls" if fields.get("engine") is None else fields["engine"]
    if not isinstance(engine, str) or engine not in ENGINE_OPTIONS:
        raise UnusableInput(
            f"`engine` must be one of {', '.join(ENGINE_OPTIONS)}.",
            code="invalid_option",
            field="engine",
        )
    kind = ENGINE_OPTIONS[engine]
    # `pca` lacks some general options, but `"permutations": 0` asks nothing of it.
    idle = {
        name
        for name, field in SupervisedOptions.model_fields.items()
        if name not in kind.model_fields and fields.get(name) in (None, False, field.default)
    }
    asked = {name: value for name, value in fields.items() if name not in idle}
    return parse(kind, asked, f"the {engine} engine")
