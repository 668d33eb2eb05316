"""A recorded prediction, and the forms in which its ID and its time are stored."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from plserve.store.database.text import from_json, made_storable
from plserve.store.database.transactions import Row
from plserve_models.options import Label
from plserve_models.results import Flag, Status

_LONGEST_ID = 500  # An entry in PostgreSQL's index holds about 2,700 bytes.
_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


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
    status: Status
    """The verdict."""
    flags: list[Flag]
    """Why the verdict is not `ok`."""
    reference: Label | list[float | None] | None
    """The reference method's class, or its value for each response."""


def entry(row: Row) -> RecordedPrediction:
    return RecordedPrediction(
        seq=row.seq,
        at=timestamp(row.at),
        sample_id=row.sample_id,
        model_id=row.model_id,
        alias=row.alias,
        instrument=row.instrument or None,
        caller=row.caller,
        request_id=row.request_id,
        input_sha256=row.input_sha256.hex(),
        status=row.status,
        reference=from_json(row.reference),
        **from_json(row.result),
    )


def stored_id(sample_id: str) -> str:
    """A sample ID as both databases can index it. Searches pass through here too."""
    return made_storable(sample_id[:_LONGEST_ID])


def milliseconds(timestamp: str) -> int:
    return (datetime.fromisoformat(timestamp) - _EPOCH) // _MILLISECOND


def timestamp(milliseconds: int) -> str:
    moment = _EPOCH + milliseconds * _MILLISECOND
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
