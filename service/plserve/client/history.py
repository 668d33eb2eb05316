"""The client's calls on the record of predictions, its reference values and the monitor."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from plserve.client.bodies import data_body, json_body
from plserve.client.connection import Body
from plserve.client.frames import as_csv
from plserve.client.registry import ModelRef, Registry, model_path, ref_of
from plserve.client.samples import gather_references
from plserve.client.sources import is_file
from plserve.client.values import is_frame, is_pandas
from plserve.schemas import replies


class History(Registry):
    """The part of `Client` for the record of predictions."""

    def predictions(
        self, *, limit: int | None = None, **filters: Any
    ) -> list[replies.RecordedPrediction]:
        """The recorded predictions, newest first.

        Filter by `sample_id`, `model_id`, `alias`, `instrument`, `status`, `since` or `until`.
        """
        return self._list(replies.RecordedPrediction, "/predictions", limit, filters)

    def erase_predictions(
        self, *, reason: str, sample_id: str | None = None, until: Any = None
    ) -> int:
        """Erase the records of a sample, or those up to a date, and count them."""
        query = {"sample_id": sample_id, "until": until, "reason": reason}
        return self._ask(replies.Erased, "DELETE", "/predictions", Body(query=query)).erased

    def add_references(
        self, model: ModelRef, samples: Any, y: Any = None, **fields: Any
    ) -> replies.ReferenceReceipt:
        """Send the reference method's values.

        `samples` is a table's path, a data frame, a dictionary or pandas series of values by
        sample ID, or the IDs that `y` belongs to.
        """
        fields = {"model_id": ref_of(model)} | fields
        send = partial(self._ask, replies.ReferenceReceipt, "POST", "/references", repeatable=True)
        if y is None and is_frame(samples):
            samples = as_csv(samples)
        if y is None and is_file(samples):
            with data_body(samples, fields) as (body, _):
                return send(body)
        if y is None and isinstance(samples, Mapping):
            samples, y = list(samples), list(samples.values())
        elif y is None and is_pandas(samples) and samples.ndim == 1 and hasattr(samples, "index"):
            samples, y = samples.index, samples
        return send(json_body(fields, gather_references(samples, y)))

    def monitor(
        self, model: ModelRef, *, instrument: str | None = None, since: Any = None
    ) -> replies.ModelMonitor:
        """Whether a model still works, on one instrument or on the one in the worst state."""
        path = f"{model_path(model)}/monitor"
        return self._get(replies.ModelMonitor, path, instrument=instrument, since=since)
