"""Adjust a stored model to a new or drifted instrument, and store the result as a new one."""

from plserve.operations.context import Context
from plserve.operations.idempotency import Replayed, once
from plserve.operations.payloads import refuse_unused, required_data, split_naming
from plserve.operations.prediction import expected_table
from plserve.readers.payload import Payload
from plserve.schemas.registry import Job
from plserve.store import Claim, Loaded, Record
from plserve_models import adjustment
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput
from plserve_models.options import parse
from plserve_models.options.adjustment import AdjustOptions


def adjust(
    context: Context, ref: str, payload: Payload, key: str | None
) -> Record | Job | Replayed:
    """`key` is the idempotency key, if the call has one."""
    refuse_unused(payload)
    naming, fields = split_naming(payload.fields)
    first_instrument: Payload | None = fields.pop("primary", None)
    options = parse(AdjustOptions, fields)

    def first_call(claim: Claim | None) -> Record:
        parent = context.store.models.load(ref)
        adjustment.check_adjustable(parent.model)
        context.store.aliases.check_free(naming.alias)
        data, primary = _standards(context, parent, payload), None
        if first_instrument is not None:
            primary, _ = required_data(first_instrument, expected_table(context, parent))
        seconds, size = adjustment.needs(parent.model, data)
        context.memory.claim(size)

        with context.service.training.turn(seconds, context.work()):
            model = adjustment.adjust(
                parent.model, data, primary, options, context.work(), parent_id=parent.model_id
            )
        return context.store.models.save(
            model,
            context.actor,
            data_sha256=data.sha256(),
            alias=naming.alias,
            description=naming.description,
            columns=context.store.models.columns(parent.model_id),
            claim=claim,
        )

    return once(context, key, f"adjust {ref}", payload, first_call)


def _standards(context: Context, parent: Loaded, payload: Payload) -> Dataset:
    """The samples on the new instrument. With `primary`, a table need not have the targets."""
    try:
        return required_data(payload, expected_table(context, parent, labelled=True))[0]
    except UnusableInput as error:
        if error.field != "target" or payload.table.target:
            raise
        if "primary" not in payload.fields:
            detail = (
                f"{error.detail} If you have no reference values, send the same samples from the "
                "first instrument as `primary`."
            )
            raise UnusableInput(detail, code=error.code, field=error.field) from None
    return required_data(payload, expected_table(context, parent))[0]
