"""Results on new samples: predictions, evaluations and comparisons."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from plserve_models.numerics.arrays import Axes, Floats
from plserve_models.options import Label
from plserve_models.results.common import (
    Flag,
    Limits,
    Metrics,
    Notice,
    PerSample,
    SampleScores,
    SampleValues,
    Status,
)
from plserve_models.results.monitoring import Checks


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
    """The most probable class of each sample, or the one that the model's `threshold` gives."""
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
    """Per sample: over a limit, outside the trained range, values imputed, or unusable; or the
    model was not validated, or failed its validation."""
    status: list[Status]
    """Per sample: `ok` with no flag, `review` with one, `rejected` with no result."""
    reasons: list[list[str]]
    """Per sample, plain sentences on its flags, such as which cell could not be read."""
    replicates: list[int] | None = None
    """With `average`, how many rows went into each result."""
    replicate_sd: SampleValues = None
    """With `average`, n x m: the standard deviation of those rows' values; null for one row."""


@dataclass(frozen=True)
class StatusCounts:
    """How many samples /predict gives each status."""

    ok: int
    """With no flag."""
    review: int
    """With a result and a flag."""
    rejected: int
    """With no result."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How a model does on a test set."""

    metrics: Metrics
    """On the samples that have a `y` and could be predicted."""
    checks: list[Checks] | None
    """Per response, the ISO 12099 checks of bias, slope and SEP; null for classes."""
    misclassified: list[str] | None
    """IDs of the samples given another class than their own."""
    sample_ids: list[str]
    """The samples that `residuals` refers to."""
    residuals: SampleValues
    """n x m, predicted less observed; for regression and PLS-DA's indicators."""
    n_rejected: int
    """Samples that could not be predicted."""
    status_counts: StatusCounts
    """The verdicts on all samples sent. `metrics` includes those to review."""
    warnings: list[Notice]
    """What to know about this call."""
    replicates: list[int] | None = None
    """With `average`, how many rows went into each result."""
    replicate_sd: SampleValues = None
    """With `average`, n x m: the standard deviation of those rows' values; null for one row."""


@dataclass(frozen=True, kw_only=True)
class EvaluationRecord:
    """What is kept of an evaluation, for the model's report. It names no sample."""

    data_sha256: str
    n_samples: int
    """Those with a `y` and a prediction."""
    metrics: Metrics
    checks: list[Checks] | None
    status_counts: StatusCounts
    warnings: list[str]
    """Their codes."""
    observed: Annotated[Floats, Axes("drawn columns")]
    predicted: Annotated[Floats, Axes("drawn columns")]
    """The values of some samples and responses to plot; for classes, 0/1 indicators and scores."""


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
