"""What the operations return. Names and docstrings here become the API's replies and schema.

A field that does not apply is None. NaN marks an entry that is undefined or belongs to a rejected
row, and JSON writes it as null.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from plserve_models.arrays import Axes, Floats, Integers
from plserve_models.options import Label, Task

Flag: TypeAlias = Literal["t2", "q", "range", "missing", "invalid"]
Status: TypeAlias = Literal["ok", "review", "rejected"]
Role: TypeAlias = Literal["fitted", "excluded", "unlabelled"]

PerClass: TypeAlias = Annotated[Floats | None, Axes("K", gaps=True, optional=True)]
PerResponse: TypeAlias = Annotated[Floats | None, Axes("m", gaps=True, optional=True)]
PerCount: TypeAlias = Annotated[Floats | None, Axes("counts", gaps=True, optional=True)]
PerSample: TypeAlias = Annotated[Floats | None, Axes("n", gaps=True, optional=True)]
PerFeature: TypeAlias = Annotated[Floats | None, Axes("p", gaps=True, optional=True)]
SampleValues: TypeAlias = Annotated[Floats | None, Axes("n m", gaps=True, optional=True)]
SampleScores: TypeAlias = Annotated[Floats | None, Axes("n A", gaps=True, optional=True)]
FeatureValues: TypeAlias = Annotated[Floats | None, Axes("p m", gaps=True, optional=True)]
FeatureLoadings: TypeAlias = Annotated[Floats | None, Axes("p A", optional=True)]


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a result."""

    code: str
    """A stable name for scripts."""
    message: str
    """What was found, and what to do about it."""


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """How well predictions match the observed classes or values."""

    accuracy: float | None = None
    """Share of samples given their own class."""
    balanced_accuracy: float | None = None
    """Mean sensitivity over the classes."""
    confusion: Annotated[Integers | None, Axes("K K", whole=True, optional=True)] = None
    """K x K counts, with the true class by row."""
    sensitivity: PerClass = None
    """Per class, the share of its samples that were found."""
    specificity: PerClass = None
    """Per class, the share of other samples that were not given to it."""
    auc: float | None = None
    """Area under the ROC curve; for several classes the mean of one against the rest."""
    rmse: PerResponse = None
    """Root mean squared error per response."""
    r2: PerResponse = None
    """One less the squared error as a share of the total sum of squares."""
    pearson: PerResponse = None
    """Correlation of predicted with observed."""
    bias: PerResponse = None
    """Mean of predicted less observed."""
    sep: PerResponse = None
    """Standard error of prediction: the standard deviation of the errors."""
    slope: PerResponse = None
    """Slope of predicted on observed."""
    rpd: PerResponse = None
    """Standard deviation of the observed values over `sep`."""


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
    metrics: Metrics | None = None
    """Metrics on held-out predictions."""
    press: Annotated[Floats | None, Axes("counts m", optional=True)] = None
    """A row per component count from 0, a column per response; original units, weighted."""
    root_mean_press: PerCount = None
    """Per component count from 0, on standardised responses."""
    q2: PerCount = None
    """Per component count from 0: one less PRESS over the total sum of squares."""
    van_der_voet_p: PerCount = None
    """Per component count from 0: the p-value of its difference from the least PRESS."""
    chosen: ChosenCounts | None = None
    """The count that each rule picks."""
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
class ExplainedVariance:
    """The fraction of variance that each component explains."""

    x: Annotated[Floats, Axes("A")]
    """Of the scaled features."""
    y: Annotated[Floats | None, Axes("A", optional=True)]
    """Of the responses."""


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
    """Components in use, for `pls` and `pca`."""
    classes: list[Label] | None
    """The labels in order; of two, the second is positive."""
    target_names: list[str] | None
    """The names of the target columns."""
    options: dict[str, Any]
    """Every option as resolved, ready to post to /train with new data."""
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


@dataclass(frozen=True)
class Limits:
    """Values that a good sample exceeds at the rate `alpha`."""

    t2: float | None
    """For the distance inside the model's components."""
    q: float | None
    """For the distance from them; null at full rank."""


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A result and a verdict for each sample. A rejected sample's entries are null."""

    sample_ids: list[str]
    """As sent, or row numbers from "1"."""
    classes: list[Label] | None
    """The order of the columns of `probabilities`."""
    target_names: list[str] | None
    """The names of the target columns."""
    warnings: list[Notice]
    """What to know about this call."""
    labels: list[Label | None] | None
    """The most probable class of each sample."""
    probabilities: Annotated[Floats | None, Axes("n K", gaps=True, optional=True)]
    """n x K, calibrated on held-out samples."""
    values: SampleValues
    """n x m: predicted quantities, indicator estimates or decision values."""
    lower: SampleValues
    """n x m: lower end of the prediction interval."""
    upper: SampleValues
    """n x m: upper end of the prediction interval."""
    scores: SampleScores
    """n x A: the samples in the components that `t2` and `q` refer to."""
    t2: PerSample
    """Hotelling's T2: the distance from the centre inside the components."""
    q: PerSample
    """The squared distance from the components, in scaled units; null at full rank."""
    limits: Limits | None
    """Null where the model was not validated."""
    flags: list[list[Flag]]
    """Per sample: over a limit, outside the trained range, values imputed, or unusable."""
    status: list[Status]
    """Per sample: `ok` with no flag, `review` with one, `rejected` with no result."""


@dataclass(frozen=True)
class PrincipalComponents:
    """Up to three principal components of the scaled data."""

    scores: Annotated[Floats, Axes("n pcs", gaps=True)]
    """A row per sample."""
    loadings: Annotated[Floats, Axes("p pcs")]
    """A row per feature."""
    explained_variance: Annotated[Floats, Axes("pcs")]
    """The fraction per component."""


@dataclass(frozen=True)
class OrthogonalView:
    """A one-response model rotated into one predictive and A - 1 orthogonal components."""

    scores: Annotated[Floats, Axes("n A", gaps=True)]
    """n x A, the predictive component first."""
    loadings: Annotated[Floats, Axes("p A")]
    """p x A, the predictive component first."""


@dataclass(frozen=True, kw_only=True)
class Components:
    """The inside of a model, with the scores of the training samples or of new ones."""

    sample_ids: list[str]
    """The samples that `scores` refers to."""
    feature_names: list[str] | None
    """The features left after `preprocess`."""
    warnings: list[Notice]
    """What to know about this call."""
    explained_variance: ExplainedVariance | None = None
    """For `pls` and `pca`."""
    scores: SampleScores = None
    """n x A (T); for a perceptron or an SVM the decision values."""
    y_scores: SampleScores = None
    """n x A (U), for training samples."""
    loadings: FeatureLoadings = None
    """p x A (P)."""
    weights: FeatureLoadings = None
    """p x A (W)."""
    rotations: FeatureLoadings = None
    """p x A (R): `scores` is scaled X times this."""
    y_loadings: Annotated[Floats | None, Axes("m A", optional=True)] = None
    """m x A (Q), for the responses as scaled."""
    coefficients: FeatureValues = None
    """p x m in original units: `values` is X after `preprocess` times this, plus `intercept`."""
    intercept: PerResponse = None
    """One per response, in original units."""
    coefficient_se: FeatureValues = None
    """p x m jack-knife standard errors of the coefficients."""
    vip: PerFeature = None
    """Variable importance in projection; its squares average 1."""
    selectivity_ratio: FeatureValues = None
    """p x m: each feature's variance along the prediction over its remaining variance."""
    pca: PrincipalComponents | None = None
    """Principal components of the same scaled data, to set beside the model's own."""
    orthogonal: OrthogonalView | None = None
    """For PLS with one response."""
    dual_coefficients: SampleValues = None
    """n x m: the perceptron's updates per training sample, times the learning rate."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Every sample sent to /train, in order, those left out of the fit included."""

    sample_ids: list[str]
    """As sent, or row numbers from "1"."""
    roles: list[Role]
    """Whether each sample was fitted, excluded, or had no `y`."""
    observed_labels: list[Label | None] | None
    """The label sent."""
    fitted_labels: list[Label | None] | None
    """The label that the model gives."""
    held_out_labels: list[Label | None] | None
    """The label given while the sample was held out."""
    observed: SampleValues
    """n x m: the values sent, or the class indicators."""
    fitted: SampleValues
    """n x m: the model's `values`."""
    held_out: SampleValues
    """n x m: `values` while the sample was held out, averaged over repeats."""
    scores: SampleScores
    """n x A, in the components that `t2` and `q` refer to."""
    held_out_scores: SampleScores
    """n x A while the sample was held out, signs aligned with `scores`."""
    t2: PerSample
    """T2 in the final model."""
    q: PerSample
    """Q in the final model; too small for samples that it was fitted to."""
    held_out_t2: PerSample
    """T2 while held out: the figure to set against the limit."""
    held_out_q: PerSample
    """Q while held out: the figure to set against the limit."""
    limits: Limits | None
    """Null where the model was not validated."""


@dataclass(frozen=True, kw_only=True)
class Features:
    """The features, most important first: by VIP, or else by scaled coefficient or p-value."""

    feature_names: list[str]
    """As sent, or column numbers from "1"."""
    classes: list[Label] | None
    """The order of the columns of `class_means`."""
    vip: PerFeature
    """Variable importance in projection."""
    coefficients: FeatureValues
    """p x m, in original units."""
    coefficient_se: FeatureValues
    """p x m jack-knife standard errors."""
    missing_fraction: PerFeature
    """Share of training samples that lacked the feature."""
    class_means: Annotated[Floats | None, Axes("p K", gaps=True, optional=True)]
    """p x K, after `preprocess`."""
    p_adjusted: PerFeature
    """One-way ANOVA p-value between the classes, adjusted by Benjamini and Hochberg."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How a model does on a test set."""

    metrics: Metrics
    """On the samples that have a `y` and could be predicted."""
    misclassified: list[str] | None
    """IDs of the samples given another class than their own."""
    sample_ids: list[str]
    """The samples that `residuals` refers to."""
    residuals: SampleValues
    """n x m, predicted less observed; for regression and PLS-DA's indicators."""
    n_rejected: int
    """Samples that could not be predicted."""
    warnings: list[Notice]
    """What to know about this call."""


@dataclass(frozen=True)
class Difference:
    """A candidate's statistic less the best candidate's, with a 95% interval."""

    mean: float
    """0 for the best; otherwise negative for accuracy and positive for an error."""
    lower: float | None
    """Lower end of the interval."""
    upper: float | None
    """Upper end of the interval."""


@dataclass(frozen=True, kw_only=True)
class CandidateResult:
    """How one candidate did."""

    name: str
    """As given, or made from the engine and kernel."""
    options: dict[str, Any]
    """The candidate's options, ready to post to /train."""
    metrics: Metrics
    """On the outer folds, or on the test set."""
    misclassified: list[str] | None
    """IDs of the samples misclassified in at least half of the repeats, or in the test set."""
    difference_from_best: Difference
    """In the comparison's `statistic`."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Candidates on the same folds or test set, in the order given."""

    statistic: Literal["accuracy", "balanced_accuracy", "rmse"]
    """What `difference_from_best` measures."""
    classes: list[Label] | None
    """The order of the per-class metrics."""
    results: list[CandidateResult]
    """One per candidate."""
    warnings: list[Notice]
    """What to know about the data."""
