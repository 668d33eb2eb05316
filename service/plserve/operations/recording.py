"""Record the samples of a prediction before its reply. A fault here never stops that reply."""

import asyncio
import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import orjson

from plserve.errors import StoreUnavailable
from plserve.operations.context import Context
from plserve.runtime.logs import fault, log
from plserve.schemas.history import Recording
from plserve.store import Loaded
from plserve.store.history import Batch, NewRecord
from plserve.store.history.recorder import MOST_AT_ONCE
from plserve_models.data.dataset import Dataset
from plserve_models.errors import PlserveError
from plserve_models.model.replicates import rows_by_sample
from plserve_models.results import Notice, Prediction


class Answer(NamedTuple):
    """A prediction, and whether it is in the record."""

    result: Prediction
    recorded: bool


def record(
    context: Context, ref: str, loaded: Loaded, data: Dataset, result: Prediction, asked: Recording
) -> Answer:
    """Return once the samples that have an ID are on disk. `ref` is the model as it was named."""
    recorder, recorded = context.store.recorder, False
    for batch in _batches(context, ref, loaded, data, result, asked):
        written = recorder.submit(batch)
        try:
            written.result(recorder.timeout)
        except Exception as error:
            written.cancel()
            return _unrecorded(context, result, error)
        recorded = True
    return Answer(result, recorded)


def record_on_loop(
    context: Context, ref: str, loaded: Loaded, data: Dataset, result: Prediction, asked: Recording
) -> asyncio.Task[Answer] | None:
    """As `record`, for a small prediction on the event loop. None if there is nothing to write."""
    batches = list(_batches(context, ref, loaded, data, result, asked))
    return asyncio.create_task(_written(context, batches, result)) if batches else None


async def _written(context: Context, batches: list[Batch], result: Prediction) -> Answer:
    recorder = context.store.recorder
    for batch in batches:
        try:
            async with asyncio.timeout(recorder.timeout):
                await asyncio.wrap_future(recorder.submit(batch))
        except Exception as error:
            return _unrecorded(context, result, error)
    return Answer(result, recorded=True)


def _batches(
    context: Context, ref: str, loaded: Loaded, data: Dataset, result: Prediction, asked: Recording
) -> Iterator[Batch]:
    if not (data.sample_ids and asked.record and context.service.settings.record):
        return
    made_up = set(data.made_up_ids)
    rows = [row for row, name in enumerate(result.sample_ids) if name and name not in made_up]
    inputs = rows_by_sample(data.sample_ids) if result.replicates else None
    for part, start in enumerate(range(0, len(rows), MOST_AT_ONCE)):
        yield Batch(
            actor=context.actor,
            model_id=loaded.model_id,
            alias=None if ref == loaded.model_id else ref,
            instrument=asked.instrument or "",
            part=part,
            records=_records(data, result, rows[start : start + MOST_AT_ONCE], inputs),
        )


def _records(
    data: Dataset, result: Prediction, rows: list[int], inputs: list[list[int]] | None
) -> list[NewRecord]:
    """`inputs` are the rows of `data` behind each result, if it is an average."""
    arrays = {name: getattr(result, name) for name in ("probabilities", "values", "lower", "upper")}
    arrays |= {"scores": result.scores if result.values is None else None}
    arrays |= {"t2": result.t2, "q": result.q}
    columns: dict[str, list[Any]] = {
        name: array[rows].tolist() for name, array in arrays.items() if array is not None
    }
    if result.labels is not None:
        columns["label"] = [result.labels[row] for row in rows]
    records = []
    for place, row in enumerate(rows):
        status, fields = result.status[row], {"flags": result.flags[row]}
        if status != "rejected":
            fields |= {name: column[place] for name, column in columns.items()}
        sent = data.X[inputs[row] if inputs else row]
        digest = hashlib.sha256(np.asarray(sent, "<f8").data).digest()
        records.append(
            NewRecord(result.sample_ids[row], digest, status, orjson.dumps(fields).decode())
        )
    return records


def _unrecorded(context: Context, result: Prediction, error: Exception) -> Answer:
    details: dict[str, object]
    if isinstance(error, PlserveError):
        cause, details = error.detail, {"code": error.code}
    elif isinstance(error, TimeoutError):
        cause, details = "The database did not answer in time.", {"code": StoreUnavailable.code}
    else:
        cause, details = "The service has a fault, which its log shows.", fault(error)
    log(logging.WARNING, "not_recorded", request_id=context.actor.request_id, **details)
    context.service.metrics.count_unrecorded()
    notice = Notice("not_recorded", f"The results are valid, but they were not recorded. {cause}")
    return Answer(replace(result, warnings=[*result.warnings, notice]), False)
