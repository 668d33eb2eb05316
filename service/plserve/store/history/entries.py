"""Read a stored record, and convert the IDs and times in it."""

from datetime import UTC, datetime, timedelta

from plserve.schemas.replies import RecordedPrediction
from plserve.schemas.times import as_timestamp
from plserve.store.database.text import from_json, made_storable
from plserve.store.database.transactions import Row

_LONGEST_ID = 500  # An entry in PostgreSQL's index holds about 2,700 bytes.
_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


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
    return as_timestamp(_EPOCH + milliseconds * _MILLISECOND)
