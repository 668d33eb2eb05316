"""Views of the inside of a model."""

from dataclasses import dataclass
from typing import Annotated, Any

from plserve_models.numerics.arrays import Axes, Floats
from plserve_models.options import Label
from plserve_models.results.common import (
    ExplainedVariance,
    FeatureLoadings,
    FeatureValues,
    Limits,
    Notice,
    PerFeature,
    PerResponse,
    PerSample,
    SampleRole,
    SampleScores,
    SampleValues,
)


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
    explained_variance: Annotated[Floats, Axes("A")]
    """The fraction of the scaled features' variance in each component."""
    covariances: Annotated[Floats, Axes("p")]
    """Of each scaled feature with the predictive score: the x axis of an S-plot."""
    correlations: Annotated[Floats, Axes("p")]
    """Of each feature with the predictive score: p(corr), the y axis of an S-plot."""


@dataclass(frozen=True, kw_only=True)
class Components:
    """The inside of a model, with the scores of the training samples or of new ones."""

    sample_ids: list[str]
    """The samples that `scores` refers to."""
    feature_names: list[str] | None
    """The features left after `preprocess`."""
    labels: list[str | None] | None = None
    """What `variables` calls each of them."""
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
    roles: list[SampleRole]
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
    batches: list[str | None] | None = None
    """The batch sent."""


@dataclass(frozen=True, kw_only=True)
class Term:
    """The sum over the features of a sample's values after some steps, times coefficients."""

    name: str
    """Its steps, joined by `_`; `x` without any, or `adjustment` for what /adjust added."""
    preprocess: list[dict[str, Any]]
    """The steps, which follow the model's own `preprocess`."""
    coefficients: Annotated[Floats, Axes("p m")]
    """p x m."""
    reference: PerFeature
    """The reference spectrum of `emsc` or `pqn`; null for a covariate."""


@dataclass(frozen=True, kw_only=True)
class Equation:
    """A sample's `values` are the intercept plus all terms."""

    intercept: Annotated[Floats, Axes("m")]
    """One for each response."""
    terms: list[Term]
    """One for each set of non-linear steps among the members."""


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
    """p x m, in original units. For `auto` they describe the lead member: see `equation`."""
    coefficient_se: FeatureValues
    """p x m jack-knife standard errors."""
    missing_fraction: PerFeature
    """Share of training samples that lacked the feature."""
    class_means: Annotated[Floats | None, Axes("p K", gaps=True, optional=True)]
    """p x K, after `preprocess`."""
    p_adjusted: PerFeature
    """One-way ANOVA p-value between the classes, adjusted by Benjamini and Hochberg."""
    p_value: PerFeature = None
    """The same p-value before it is adjusted."""
    positive_class: Label | None = None
    """Of two classes, the one that `fold_change` and `auc` set against the other."""
    fold_change: PerFeature = None
    """Mean amount in the positive class over that in the other; after `log`, geometric means."""
    auc: PerFeature = None
    """Of the feature alone, in the training samples; under 0.5 if lower in the positive class."""
    labels: list[str | None] | None = None
    """What `variables` calls each feature."""
    notes: dict[str, list[str | None]] | None = None
    """The other columns of `variables`, by their headings."""
    equation: Equation | None = None
    """What gives the values of `auto` without kernel members. Its rows follow `feature_names`."""
