"""The replies that the service itself declares. Names and docstrings here become their schema.

Results are in `plserve_models.results`; aliases, jobs and audit entries in `registry.py`.
"""

from dataclasses import dataclass
from typing import Any

from plserve.schemas.data_fields import Columns
from plserve_models import results
from plserve_models.options import Label


@dataclass(frozen=True, kw_only=True)
class Problem:
    """An error, in the form of RFC 9457."""

    type: str = "about:blank"
    """Always `about:blank`; `code` tells problems apart."""
    title: str
    """The name of the status."""
    status: int
    """The HTTP status."""
    code: str
    """A stable name for scripts."""
    detail: str
    """The cause, the place and the fix."""
    field: str | None
    """The request's field at fault, where it is known."""


@dataclass(frozen=True)
class InferenceError:
    """An error, as the Open Inference Protocol has it."""

    error: str
    """The cause, the place and the fix."""


@dataclass(frozen=True)
class Health:
    """The reply of a health check."""

    status: str
    """`ok` from /health, `ready` from /ready."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an imported model was trained, as its export said."""

    model_id: str
    """Its ID there."""
    created_at: str
    """When it was trained, in UTC."""
    created_by: str
    """The name of the key that trained it."""
    model_sha256: str | None
    """SHA-256 of its file there; null if the export had no `checksum` to show it unchanged."""
    software: dict[str, str]
    """The versions that trained it."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where a model came from."""

    data_sha256: str | None
    """SHA-256 of the training data."""
    model_sha256: str
    """SHA-256 of the model's file."""
    software: dict[str, str]
    """The versions that wrote the file."""
    created_by: str
    """The name of the key that trained or imported it."""
    imported_from: Origin | None
    """Null for a model that was trained here."""


@dataclass(frozen=True, kw_only=True)
class FromModel:
    """A reply that names its model."""

    model_id: str
    """The model's real ID, also where the request gave an alias."""


@dataclass(frozen=True, kw_only=True)
class Described(FromModel):
    """The date, description and origin that are stored with a model."""

    created_at: str
    """When it was trained or imported, in UTC."""
    description: str | None
    """As given with the model."""
    columns: Columns | None
    """For a model trained on a table: the role of each column."""
    provenance: Provenance
    """Where it came from."""


@dataclass(frozen=True, kw_only=True)
class ModelRecord(results.Summary, Described):
    """The summary of a stored model. It stays small however large the data."""

    aliases: list[str]
    """The names that point at it."""
    retired_at: str | None
    """When it was retired, in UTC; null while it is in service."""


@dataclass(frozen=True, kw_only=True)
class ModelExport(Described):
    """A whole model, ready to post to /models/import."""

    model: dict[str, Any]
    """The model's numbers and names, with the number of their `format`."""
    checksum: str
    """SHA-256 over all but `description`, by which an import notices a change."""


@dataclass(frozen=True, kw_only=True)
class ModelPrediction(results.Prediction, FromModel):
    """A result and a verdict for each sample. A rejected sample's entries are null."""

    recorded: bool
    """Whether the samples that have an ID are in the record of predictions."""


@dataclass(frozen=True, kw_only=True)
class ModelComponents(results.Components, FromModel):
    """Loadings and coefficients, with the scores of the training samples or of new ones."""


@dataclass(frozen=True, kw_only=True)
class ModelSamples(results.Samples, FromModel):
    """Every sample sent to /train, in order, those left out of the fit included."""


@dataclass(frozen=True, kw_only=True)
class ModelFeatures(results.Features, FromModel):
    """The features, most important first."""


@dataclass(frozen=True, kw_only=True)
class ModelEvaluation(results.Evaluation, FromModel):
    """How a model does on a test set."""


@dataclass(frozen=True, kw_only=True)
class RecordedPrediction:
    """One sample's result, as it was answered."""

    seq: int
    """The record's number, by which the audit trail names it."""
    at: str
    """When, in UTC by the database's clock."""
    sample_id: str
    """As sent, up to 500 characters."""
    model_id: str
    """The model that gave the result."""
    alias: str | None
    """The alias that the caller asked for, if any."""
    instrument: str | None
    """As the caller named it."""
    caller: str
    """The name of the caller's key."""
    request_id: str | None
    """The request, as in the logs."""
    input_sha256: str
    """SHA-256 of the sample's numbers, as little-endian float64."""
    label: Label | None = None
    """A classifier's result."""
    probabilities: list[float] | None = None
    """One per class."""
    values: list[float] | None = None
    """One per response."""
    lower: list[float] | None = None
    """The lower end of each prediction interval."""
    upper: list[float] | None = None
    """The upper end of each prediction interval."""
    scores: list[float] | None = None
    """The result of a `pca` model."""
    t2: float | None = None
    """The distance inside the model's components."""
    q: float | None = None
    """The distance from them."""
    status: results.Status
    """The verdict."""
    flags: list[results.Flag]
    """Why the verdict is not `ok`."""
    reference: Label | list[float | None] | None
    """The reference method's class, or its value for each response."""


@dataclass(frozen=True)
class Erased:
    """What was erased from the record of predictions."""

    erased: int
    """The number of records."""


@dataclass(frozen=True, kw_only=True)
class ReferenceReceipt(FromModel):
    """What became of the reference values."""

    matched: int
    """How many joined a recorded prediction."""
    unmatched: list[str]
    """The IDs that have no record yet. Their values wait for their next prediction."""


@dataclass(frozen=True)
class InstrumentState:
    """What the monitor says of one instrument."""

    instrument: str | None
    """Null for the predictions that named none."""
    state: results.State
    """As in the reply for this instrument alone."""
    in_doubt: bool
    """Whether it is `too_few` because of a sign of drift that may still be chance."""
    reasons: list[str]
    """Why."""


@dataclass(frozen=True, kw_only=True)
class ModelMonitor(results.Monitor, FromModel):
    """Whether a model still works, on the instrument asked for or the one in the worst state."""

    instrument: str | None
    """The instrument that the other fields describe; null for predictions that named none."""
    instruments: list[InstrumentState]
    """That instrument if it was asked for, or else the 20 that were used last."""
