"""Search and erase the record of predictions."""

from typing import Any

from plserve.operations.context import Context
from plserve.schemas.history import Erasure, PredictionFilter
from plserve.schemas.replies import Erased
from plserve.store.names import is_model_id
from plserve_models.errors import UnusableInput


def filters(context: Context, asked: PredictionFilter) -> dict[str, Any]:
    """The store's filters. A model's ID is not looked up, since records outlive a purge."""
    model_id = asked.model_id
    if model_id is not None and not is_model_id(model_id):
        model_id = context.store.models.record(model_id)["model_id"]
    return vars(asked) | {"model_id": model_id}


def erase(context: Context, asked: Erasure) -> Erased:
    if asked.sample_id is None and asked.until is None:
        raise UnusableInput(
            "Say what to erase, with `sample_id` or `until`.", code="missing_field", field="until"
        )
    if asked.reason is None:
        raise UnusableInput("`reason` is required.", code="missing_field", field="reason")
    count = context.store.history.erase(
        context.actor, sample_id=asked.sample_id, until=asked.until, reason=asked.reason
    )
    return Erased(count)
