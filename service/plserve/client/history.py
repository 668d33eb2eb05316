"""The client's calls on the record of predictions, its reference values and the monitor."""

import io
from collections.abc import Mapping
from typing import Any

from plserve.client.bodies import data_body, json_body
from plserve.client.connection import Body, parsed, segment
from plserve.client.decoding import decode
from plserve.client.frames import Frame
from plserve.client.registry import ModelRef, Registry, reference
from plserve.client.samples import gather_references
from plserve.client.sources import is_file
from plserve.client.values import is_frame, is_pandas
from plserve.schemas import replies


class History(Registry):
    def predictions(
        self, *, limit: int | None = None, **filters: Any
    ) -> list[replies.RecordedPrediction]:
        """The recorded predictions, newest first.

        Filter by `sample_id`, `model_id`, `alias`, `instrument`, `status`, `since` or `until`.
        """
        items = self._list("/predictions", limit, filters)
        return [decode(replies.RecordedPrediction, item) for item in items]

    def erase_predictions(
        self, *, reason: str, sample_id: str | None = None, until: Any = None
    ) -> int:
        """Erase the records of a sample, or those up to a date, and count them."""
        query = {"sample_id": sample_id, "until": until, "reason": reason}
        return int(
            parsed(self._connection.call("DELETE", "/predictions", Body(query=query)))["erased"]
        )

    def add_references(
        self, model: ModelRef, samples: Any, y: Any = None, **fields: Any
    ) -> replies.ReferenceReceipt:
        """Send the reference method's values.

        `samples` is a table's path, a data frame, a dictionary or pandas series of values by
        sample ID, or the IDs that `y` belongs to.
        """
        fields = {"model_id": reference(model)} | fields
        if y is None and is_frame(samples):
            samples = _as_table(samples)
        if y is None and is_file(samples):
            with data_body(samples, fields) as (body, _):
                return self._send_references(body)
        if y is None and isinstance(samples, Mapping):
            samples, y = list(samples), list(samples.values())
        elif y is None and is_pandas(samples) and samples.ndim == 1 and hasattr(samples, "index"):
            samples, y = samples.index, samples
        return self._send_references(json_body(fields, gather_references(samples, y)))

    def monitor(
        self, model: ModelRef, *, instrument: str | None = None, since: Any = None
    ) -> replies.ModelMonitor:
        """Whether a model still works, on one instrument or on the one in the worst state."""
        path = f"/models/{segment(reference(model))}/monitor"
        return decode(replies.ModelMonitor, self._get(path, instrument=instrument, since=since))

    def _send_references(self, body: Body) -> replies.ReferenceReceipt:
        reply = self._connection.call("POST", "/references", body, repeatable=True)
        return decode(replies.ReferenceReceipt, parsed(reply))


def _as_table(frame: Any) -> io.StringIO:
    """A data frame as CSV, so that the service finds its columns as it would in a file."""
    if is_pandas(frame):
        return io.StringIO(frame.to_csv(index=Frame(frame).index_holds_ids))
    return io.StringIO(frame.write_csv())
