"""Give the monitor a model's latest records, and keep its findings until those change."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from cachetools import LRUCache

from plserve.errors import ModelCorrupt, NotFound, Retired
from plserve.schemas.history import MonitorFilter
from plserve.schemas.replies import InstrumentState, ModelMonitor
from plserve.store import Store
from plserve.store.history import Stream
from plserve_models.model.model import Model
from plserve_models.monitoring import History, monitor
from plserve_models.options import Label
from plserve_models.results import Monitor, State

_MOST_RECORDS = 10_000
_MOST_REFERENCES = 2000
_MOST_INSTRUMENTS = 20
_MOST_INSTRUMENTS_SEARCHED = 1000
_MOST_MODELS = 50
_SCRAPE_SECONDS = 2.0


class _Result(msgspec.Struct):
    label: Label | None = None
    values: list[float] | None = None
    probabilities: msgspec.Raw = msgspec.Raw(b"null")
    """Read only where there is a reference."""
    t2: float | None = None
    q: float | None = None


_RESULTS = msgspec.json.Decoder(list[_Result])


class _Finding(NamedTuple):
    basis: tuple[int, int]
    """The stream's newest record, and the revision of the record as a whole."""
    made: float
    state: State


class Monitors:
    """One worker's findings. Without them, every scrape would judge every model again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._findings = LRUCache[tuple[str, str], _Finding](_MOST_MODELS * _MOST_INSTRUMENTS)
        self._lock = threading.Lock()

    def of_model(self, ref: str, asked: MonitorFilter) -> ModelMonitor:
        """Each instrument is judged alone, since a sound one would hide the drift of another."""
        loaded = self._store.models.load(ref)
        if asked.instrument is None:
            names = [stream.instrument for stream in self._streams(loaded.model_id)] or [""]
        else:
            names = [asked.instrument]
        found = {
            name: self._judge(loaded.model_id, loaded.model, name, asked.since) for name in names
        }
        worst = max(names, key=lambda name: _urgency(found[name]))
        return ModelMonitor(
            model_id=loaded.model_id,
            instrument=worst or None,
            instruments=[
                InstrumentState(name or None, each.state, each.in_doubt, each.reasons)
                for name, each in found.items()
            ],
            **vars(found[worst]),
        )

    def states(self) -> dict[tuple[str, str], State]:
        """The state by model and instrument. If time runs out, the last known one serves."""
        history, deadline = self._store.history, time.monotonic() + _SCRAPE_SECONDS
        revision = history.revision()
        streams = [
            each for ref in history.models_in_use(_MOST_MODELS) for each in self._streams(ref)
        ]
        with self._lock:
            known = {stream: self._findings.get(stream[:2]) for stream in streams}
        for stream in sorted(streams, key=lambda each: getattr(known[each], "made", -math.inf)):
            basis, finding = (stream.seq, revision), known[stream]
            if (finding and finding.basis == basis) or time.monotonic() > deadline:
                continue
            with suppress(NotFound, Retired, ModelCorrupt):  # Its callers are told.
                model = self._store.models.load(stream.model_id).model
                state = self._judge(stream.model_id, model, stream.instrument, None).state
                with self._lock:
                    finding = _Finding(basis, time.monotonic(), state)
                    known[stream] = self._findings[stream[:2]] = finding
        return {stream[:2]: finding.state for stream, finding in known.items() if finding}

    def _streams(self, model_id: str) -> list[Stream]:
        """A model's most recently used instruments, the latest first."""
        streams = islice(self._store.history.streams(model_id), _MOST_INSTRUMENTS_SEARCHED)
        return sorted(streams, key=lambda stream: -stream.seq)[:_MOST_INSTRUMENTS]

    def _judge(self, model_id: str, model: Model, instrument: str, since: str | None) -> Monitor:
        latest = self._store.history.latest
        recent, older = latest(model_id, instrument, since, _MOST_RECORDS), []
        if len(recent) == _MOST_RECORDS:
            referenced = latest(model_id, instrument, since, _MOST_REFERENCES, with_reference=True)
            older = [row for row in referenced if row[:2] < recent[-1][:2]]
        return monitor(model, _history(model, [*recent, *older][::-1], len(older)))


def _urgency(found: Monitor) -> tuple[bool, bool, bool]:
    """An instrument in doubt must not hide behind a sound one, as one that is little used may."""
    return found.state == "drifting", found.in_doubt, found.state == "ok"


def _history(model: Model, rows: Sequence[Sequence[Any]], n_older: int) -> History:
    at, _, sample_ids, status, texts, references = list(zip(*rows, strict=True)) or [()] * 6
    results = _RESULTS.decode(f"[{','.join(texts)}]")
    known = msgspec.json.decode(f"[{','.join(text or 'null' for text in references)}]")
    targets: dict[str, Any] = {}
    if model.summary.classes:
        confidence = [
            None if reference is None else _confidence(result, model.summary.classes)
            for result, reference in zip(results, known, strict=True)
        ]
        targets = {
            "labels": [result.label for result in results],
            "confidence": np.array(confidence, dtype=np.float64),
            "reference_labels": known,
        }
    elif names := model.summary.target_names:
        gap = [None] * len(names)
        targets = {
            name: np.array([row or gap for row in rows], dtype=np.float64).reshape(-1, len(names))
            for name, rows in (("values", [each.values for each in results]), ("reference", known))
        }
    return History(
        at=np.array(at, dtype=np.intp),
        sample_ids=list(sample_ids),
        status=list(status),
        t2=np.array([result.t2 for result in results], dtype=np.float64),
        q=np.array([result.q for result in results], dtype=np.float64),
        recent=np.arange(len(rows)) >= n_older,
        **targets,
    )


def _confidence(result: _Result, classes: list[Label]) -> float | None:
    """The probability of the predicted class, which under a `threshold` is not the greatest."""
    shares = msgspec.json.decode(result.probabilities, type=list[float] | None)
    return None if shares is None or result.label is None else shares[classes.index(result.label)]
