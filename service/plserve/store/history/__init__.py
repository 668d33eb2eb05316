"""The record of predictions: its writer, its reference values, and reading and erasing it."""

from plserve.store.history.history import History, Stream
from plserve.store.history.recorder import Batch, NewRecord, Recorder
from plserve.store.history.reference_values import Reference, ReferenceValues

__all__ = [
    "Batch",
    "History",
    "NewRecord",
    "Recorder",
    "Reference",
    "ReferenceValues",
    "Stream",
]
