"""The options that engines share: samples, preprocessing, targets and validation."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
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
from plserve_models.options.base import Auto, Label, Lenient, Options, Share, Task


def _any_step(_: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    """Steps are declared beside their arithmetic, so they are loaded only when first checked."""
    from plserve_models.preprocessing import STEPS

    return handler.generate_schema(Annotated[reduce(or_, STEPS), Field(discriminator="step")])


if TYPE_CHECKING:
    from plserve_models.preprocessing.step import Step

    AnyStep: TypeAlias = Step
else:
    AnyStep = Annotated[Options, GetPydanticSchema(_any_step)]


_FEW_GROUPS = 20
"""Up to this many, a panel keeps leave-one-out, since stratified folds allow too few shuffles."""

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

    def cv_for(self, n_groups: int) -> CrossValidation | None:
        """`cv` for this many independent samples, with any default of the engine's own."""
        return self.cv

    @property
    def tuned(self) -> list[str]:
        """The options that are "auto", and so left to cross-validation."""
        literal = ("engine", "positive_class")  # "auto" is a name there
        return [name for name, value in self if value == "auto" and name not in literal]

    @property
    def has_choices(self) -> bool:
        """Whether a fit depends on cross-validation."""
        return bool(self.tuned)

    @property
    def folds_given(self) -> bool:
        """Whether the caller sent a fold ID for each sample."""
        return self.cv is not None and isinstance(self.cv.folds, list)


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

    def cv_for(self, n_groups: int) -> CrossValidation | None:
        if self.cv is None or self.cv.folds != "auto" or not self.panel or n_groups <= _FEW_GROUPS:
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
