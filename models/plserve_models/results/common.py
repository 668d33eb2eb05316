"""What every kind of result is made of: shapes, warnings and metrics."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from plserve_models.numerics.arrays import Axes, Floats, Integers

Flag: TypeAlias = Literal["t2", "q", "range", "missing", "invalid", "unchecked", "weak_model"]
Status: TypeAlias = Literal["ok", "review", "rejected"]
SampleRole: TypeAlias = Literal["fitted", "excluded", "unlabelled"]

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
class Intervals:
    """95% confidence intervals, each as [lower, upper]. They allow for groups of rows."""

    auc: list[float] | None
    """Null where only one class is present."""
    accuracy: list[float]
    """Of the share of samples given their own class."""
    sensitivity: list[float] | None
    """Of the positive class; null for more than two classes, or where it is absent."""
    specificity: list[float] | None
    """Of the positive class, which is the sensitivity of the other."""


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
    intervals: Intervals | None = None
    """For classes, on held-out samples and test sets."""


@dataclass(frozen=True)
class ExplainedVariance:
    """The fraction of variance that each component explains."""

    x: Annotated[Floats, Axes("A")]
    """Of the scaled features."""
    y: Annotated[Floats | None, Axes("A", optional=True)]
    """Of the responses."""


@dataclass(frozen=True)
class Limits:
    """Values that a good sample exceeds at the rate `alpha`."""

    t2: float | None
    """For the distance inside the model's components."""
    q: float | None
    """For the distance from them; null at full rank."""
