"""The summary of a trained model."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from plserve_models.numerics.arrays import Axes, Floats
from plserve_models.options import Label, Task
from plserve_models.results.adjustment import Adjustment
from plserve_models.results.common import ExplainedVariance, Metrics, Notice, PerCount


@dataclass(frozen=True)
class Assessment:
    """Metrics on one set of predictions."""

    metrics: Metrics | None
    """Null for `pca`, which predicts nothing."""


@dataclass(frozen=True)
class ChosenCounts:
    """The number of components that each rule picks."""

    min_press: int
    """The count with the least PRESS."""
    van_der_voet: int
    """The smallest count not significantly worse than that (p > 0.10)."""
    one_sigma: int
    """The smallest count within one standard error of the least RMSECV."""


@dataclass(frozen=True, kw_only=True)
class Validation:
    """What cross-validation found."""

    n_folds: int
    """Folds in each repeat."""
    n_groups: int | None = None
    """Groups of rows that the folds kept whole; null where each row stood alone."""
    metrics: Metrics | None = None
    """Metrics on held-out predictions."""
    press: Annotated[Floats | None, Axes("counts m", optional=True)] = None
    """A row per component count from 0, a column per response; original units, weighted."""
    rmsecv: Annotated[Floats | None, Axes("counts m", optional=True)] = None
    """As `press`: the root of the weighted mean squared error, in each response's own units."""
    root_mean_press: PerCount = None
    """Per component count from 0, in standard deviations of the responses."""
    q2: PerCount = None
    """Per component count from 0: one less PRESS over the total sum of squares."""
    van_der_voet_p: PerCount = None
    """Per component count from 0: the p-value of its difference from the least PRESS."""
    chosen: ChosenCounts | None = None
    """The count that each rule picks."""
    least_p_value: float | None = None
    """The least p-value that shuffles can give, where too few groups keep it above 0.05."""
    suspect_samples: list[str]
    """Up to 20 samples whose held-out prediction strongly contradicts them, worst first."""


@dataclass(frozen=True)
class PermutationTest:
    """Whether the validated result beats what shuffled targets give."""

    n: int
    """Number of shuffles."""
    statistic: Literal["q2", "balanced_accuracy"]
    """What is compared."""
    observed: float
    """The statistic on the real targets."""
    p_value: float
    """(1 + shuffles at least as good) / (1 + shuffles)."""


@dataclass(frozen=True)
class Convergence:
    """How a perceptron's training ended."""

    converged: bool
    """Whether an epoch passed without a mistake, for every class."""
    epochs: int
    """Epochs run, the last clean one included."""
    updates: int
    """Mistakes made, each of which moved the hyperplane."""
    margin: float | None
    """Smallest distance of a sample from the hyperplane; null unless converged."""
    mistake_bound: float | None
    """Novikoff's bound on the updates; null unless converged."""


@dataclass(frozen=True)
class Threshold:
    """The cut-off from which a sample gets the positive class."""

    probability: float
    """The cut-off as a probability of the positive class."""
    value: float
    """The same cut-off on `values`, which always rise toward the second class."""


@dataclass(frozen=True, kw_only=True)
class PanelSize:
    """How PLS does on held-out samples with a panel of one size, chosen anew in each fold."""

    size: int
    """Features in the panel."""
    q2: float
    """At the best number of components."""
    q2_se: float
    """The standard error of the difference from the best size's `q2`."""
    auc: float | None
    """For classes."""
    balanced_accuracy: float | None
    """For classes, without any `threshold`."""


@dataclass(frozen=True, kw_only=True)
class Panel:
    """The few features that a model takes, and how stable their choice was."""

    features: list[str]
    """Their names, or column numbers from "1", in the order in which the model takes them."""
    labels: list[str | None] | None
    """What `variables` calls each of them."""
    frequency: list[float] | None
    """Per feature, the share of folds that chose it too; null without validation."""
    curve: list[PanelSize] | None
    """Performance against the panel's size; null without validation."""
    n_candidates: int
    """Features that the panel was chosen from."""
    alternatives: dict[str, float]
    """Up to 20 other features that folds chose, each with its share of the folds."""
    columns: list[int]
    """Where `features` stood among the features sent to training, counted from 0."""
    n_columns: int
    """Features sent to training. New rows without names may have these, or only the panel's."""


@dataclass(frozen=True, kw_only=True)
class Member:
    """One of the models that `auto` blends."""

    weight: float
    """Its share of the blend. The weights of all members sum to 1."""
    kind: Literal["pls", "kernel", "mean"]
    """PLS, PLS on a Gaussian kernel, or the mean of `y`."""
    preprocess: list[dict[str, Any]] = field(default_factory=list)
    """The steps that the search added after yours."""
    scale: str | None = None
    """The scaling of its features."""
    region: list[float] | None = None
    """The ends of the part of the axis that it uses; null for all features."""
    n_components: int = 0
    """Its number of components."""
    root: bool = False
    """Whether it is fitted to the square root of `y`."""
    response: str | None = None
    """The target that it predicts, where there are several quantities."""


@dataclass(frozen=True)
class Verdict:
    """Whether a model can be relied on, as its report opens."""

    level: Literal["good", "doubtful", "useless", "unchecked"] | None
    """`unchecked` without validation, and otherwise null for `pca`."""
    headline: str
    """The reason, in one line."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A model in brief. It stays small however large the data."""

    engine: str
    """The kind of model."""
    task: Task | None
    """Null for `pca`."""
    n_samples: int
    """Samples in the fit."""
    n_features: int
    """Features that callers send."""
    n_components: int | None
    """Components in use, for `pls` and `pca`; for `auto`, those of T2 and Q."""
    classes: list[Label] | None
    """The labels in order. Of two, `values` rise toward the second."""
    target_names: list[str] | None
    """The names of the target columns."""
    options: dict[str, Any]
    """Every option as resolved, ready to post to /train with new data."""
    verdict: Verdict
    """Whether the model can be relied on."""
    warnings: list[Notice]
    """What to know before trusting the model."""
    explained_variance: ExplainedVariance | None
    """For `pls` and `pca`."""
    training: Assessment
    """On the samples that the model was fitted to; this flatters."""
    validation: Validation | None
    """On held-out samples."""
    nested: Assessment | None
    """On outer folds, with every choice remade inside them."""
    permutation: PermutationTest | None
    """The permutation test, if one was asked for."""
    perceptron: Convergence | None
    """For the perceptron."""
    tuned: list[str] | None = None
    """The options that were "auto", and whose values in `options` validation chose."""
    members: list[Member] | None = None
    """For `auto`: the models in the blend, heaviest first."""
    baseline: Assessment | None = None
    """For `auto`: the default `pls`, on the same outer folds."""
    recipe: dict[str, Any] | None = None
    """For `auto`: options for /train that give the best single PLS model."""
    positive_class: Label | None = None
    """Of two classes, the one that `threshold`, sensitivity and specificity refer to."""
    threshold: Threshold | None = None
    """The cut-off that labels use; null where the more probable class is given."""
    panel: Panel | None = None
    """The features that `panel` chose."""
    parent_id: str | None = None
    """For an adjusted model, the model that it corrects."""
    adjustment: Adjustment | None = None
    """How it was adjusted. The samples and metrics above are then those of the standards."""
