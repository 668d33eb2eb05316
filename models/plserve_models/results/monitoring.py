"""The ISO 12099 checks, and what the monitor says of a model in use."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from plserve_models.numerics.arrays import Axes, Floats, Integers
from plserve_models.options import Label

State: TypeAlias = Literal["ok", "drifting", "too_few"]
RunRule: TypeAlias = Literal["beyond_3", "2_of_3_beyond_2", "9_on_one_side"]
Times: TypeAlias = Annotated[Integers, Axes("_", whole=True)]
Series: TypeAlias = Annotated[Floats, Axes("_", gaps=True)]


@dataclass(frozen=True)
class Check:
    """One test of ISO 12099. An entry is null where the samples are too few to give it."""

    value: float | None
    """What was found."""
    limit: float | None
    """The largest bias either way, distance of the slope from 1, or SEP that passes."""
    passed: bool | None
    """Whether the value is within the limit."""


@dataclass(frozen=True)
class Checks:
    """The ISO 12099 checks of one response."""

    bias: Check
    """The mean of predicted less reference."""
    slope: Check
    """The slope of reference on predicted."""
    sep: Check
    """The standard deviation of the residuals, against the model's held-out error."""


@dataclass(frozen=True, kw_only=True)
class ResidualChart:
    """The control chart of one response, with the latest 500 references, oldest first."""

    target: str
    """The response's name."""
    sep: float | None
    """The model's held-out error. The warning lines are at 2 and the action lines at 3 times it."""
    at: Times
    """When each sample was predicted, in milliseconds since 1970 (UTC)."""
    sample_ids: list[str]
    """The samples."""
    residuals: Series
    """Predicted less reference."""
    signals: list[RunRule | None]
    """The run rule that each point breaks. Some do by chance, so they raise no alarm."""


@dataclass(frozen=True, kw_only=True)
class CheckSampleChart:
    """One response of a sample that is measured again and again, oldest first."""

    sample_id: str
    """The check sample."""
    target: str
    """The response's name."""
    center: float
    """The mean of its first results."""
    sd: float
    """The standard deviation of its first repeats, but at least a sixth of the model's error."""
    at: Times
    """When it was predicted, in milliseconds since 1970 (UTC)."""
    values: Series
    """Its latest 500 results."""


@dataclass(frozen=True, kw_only=True)
class AgreementChart:
    """A classifier against the latest 500 references, oldest first."""

    expected: float | None
    """The held-out accuracy, for this mix of classes."""
    observed: float
    """The share of these samples that agree."""
    at: Times
    """When each sample was predicted, in milliseconds since 1970 (UTC)."""
    sample_ids: list[str]
    """The samples."""
    labels: list[Label]
    """The predicted classes."""
    references: list[Label]
    """The reference classes."""


@dataclass(frozen=True, kw_only=True)
class DailyChart:
    """The latest samples that have a result, for each day (UTC) with any."""

    at: Times
    """The start of the day, in milliseconds since 1970 (UTC)."""
    counts: Annotated[Integers, Axes("_", whole=True)]
    """The number of samples."""
    review_share: Series
    """The share of them with the status `review`."""
    median_q: Series
    """Their median Q."""
    q_limit: float | None
    """The model's limit of Q."""


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """Whether a model still works on one instrument."""

    state: State
    """`drifting` only on evidence that chance seldom gives in a year of daily looks."""
    in_doubt: bool
    """Whether the state is `too_few` because of a sign of drift that may still be chance."""
    reasons: list[str]
    """Why, in plain sentences."""
    n_records: int
    """The recorded predictions that were looked at."""
    n_references: int
    """Those of them with a result and a reference value."""
    checks: list[Checks] | None
    """Per response, the ISO 12099 checks on those references; null without quantities."""
    residuals: list[ResidualChart]
    """Per response, the control chart of the residuals."""
    check_samples: list[CheckSampleChart]
    """The control charts of up to 10 check samples."""
    agreement: AgreementChart | None
    """For a classifier that has references."""
    daily: DailyChart
    """The share of `review`, and Q against its limit."""
