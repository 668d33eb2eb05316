"""The fields of calls on the record of predictions. Imports no NumPy."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, StringConstraints

from plserve.schemas.requests import (
    Averaging,
    FreeText,
    ModelChoice,
    ModelQuery,
    Paging,
    Period,
    QueryFields,
    Why,
)
from plserve.schemas.times import Since, Until
from plserve_models.options import Options

Instrument: TypeAlias = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^[^\x00-\x1f]*$")
]


class Recording(Options):
    """How a prediction is recorded."""

    instrument: Instrument | None = Field(
        default=None, description="The instrument that measured the samples, for the record."
    )
    record: bool = Field(
        default=True,
        strict=False,
        description="Whether to record the samples that have an ID.",
    )


class PredictFields(ModelChoice, Averaging, Recording):
    """Which model answers, and how that is recorded."""


class RecordingQuery(Recording):
    model_config = QueryFields.model_config


class PredictQuery(RecordingQuery, ModelQuery):
    """For a body that can hold no fields, such as NPY."""


class ReferenceFields(ModelChoice):
    """Whose predictions the reference values belong to."""

    instrument: Instrument | None = Field(
        default=None, description="Join only the predictions of this instrument."
    )


class PredictionFilter(Period, Paging):
    sample_id: FreeText | None = Field(default=None, description="Only this sample.")
    model_id: FreeText | None = Field(
        default=None, description="Only this model, by ID or by its present alias."
    )
    alias: FreeText | None = Field(
        default=None, description="Only calls that asked for this alias, whichever model answered."
    )
    instrument: Instrument | None = Field(default=None, description="Only this instrument.")
    status: Literal["ok", "review", "rejected"] | None = Field(
        default=None, description="Only samples with this verdict."
    )


class Erasure(QueryFields):
    sample_id: Annotated[FreeText, Field(min_length=1)] | None = Field(
        default=None, description="Erase the records of this sample."
    )
    until: Until | None = Field(
        default=None, description="Erase the records up to and including this date or time."
    )
    reason: Why | None = Field(default=None, description="Why, for the audit trail. Required.")


class MonitorFilter(QueryFields):
    instrument: Instrument | None = Field(
        default=None, description="The instrument; by default the one in the worst state."
    )
    since: Since | None = Field(
        default=None, description="Only predictions from this date or time on."
    )
