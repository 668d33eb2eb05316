"""Loads model files, checked against their SHA-256, and keeps the recently used in memory."""

import hashlib
import math
import os
import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachetools import LRUCache

from plserve.errors import ModelCorrupt
from plserve.store.faults import translated
from plserve.store.files import model_files
from plserve.store.files.volume import Volume

if TYPE_CHECKING:
    from plserve_models.model.model import Model

_LOAD_LOCKS = 16


@dataclass(frozen=True)
class Loaded:
    """A model, ready to use, with its real ID."""

    model_id: str
    model: "Model"


@dataclass
class _CachedModel:
    loaded: Loaded
    path: str
    stamp: tuple[int, ...]
    size: int
    untouched_at: float = -math.inf


class Loader:
    def __init__(self, volume: Volume, cache_bytes: int) -> None:
        self._volume = volume
        self._cache = LRUCache[str, _CachedModel](cache_bytes, lambda entry: entry.size)
        self._lock = threading.Lock()
        self._loading = [threading.Lock() for _ in range(_LOAD_LOCKS)]

    def cached(self, model_id: str, since: float = math.inf) -> Loaded | None:
        """The model, if it is in memory and its file is untouched.

        Damage thus shows at once and in every worker alike, and not at some later restart.
        A look at the file after `since` is used again, as in `Database.peek_version`.
        """
        with self._lock:
            entry = self._cache.get(model_id)
        if entry is None:
            return None
        if entry.untouched_at <= since:
            now = time.perf_counter()
            try:
                if entry.stamp != _stamp(entry.path):
                    return None
            except OSError:
                return None
            entry.untouched_at = now
        return entry.loaded

    def load(self, model_id: str, sha256: str) -> Loaded:
        if loaded := self.cached(model_id):
            return loaded
        # Requests for the same uncached model share one read, and so one copy in memory.
        with self._loading[hash(model_id) % _LOAD_LOCKS]:
            return self.cached(model_id) or self._read(model_id, sha256)

    def forget(self, model_id: str) -> None:
        with self._lock:
            self._cache.pop(model_id, None)

    def _read(self, model_id: str, sha256: str) -> Loaded:
        from plserve_models.model.stored import from_plain

        self.forget(model_id)
        path = self._volume.model_file(model_id)
        with translated():
            try:
                stamp, content = _stamp(str(path)), path.read_bytes()
            except (FileNotFoundError, IsADirectoryError):
                self._volume.require_mounted()
                raise _corrupt(model_id, "is missing") from None
        if hashlib.sha256(content).hexdigest() != sha256:
            raise _corrupt(model_id, "has changed since it was stored")
        try:
            plain = model_files.decode(content)
            loaded = Loaded(model_id, from_plain(plain))
        except MemoryError:
            raise
        except Exception as error:  # a pickle can fail with nearly any exception
            raise _corrupt(model_id, "is not a model that this version can read") from error
        if (size := model_files.footprint(plain)) <= self._cache.maxsize:
            with self._lock:
                self._cache[model_id] = _CachedModel(loaded, str(path), stamp, size)
        return loaded


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)  # noqa: PTH116 - on the path of every prediction
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _corrupt(model_id: str, fault: str) -> ModelCorrupt:
    return ModelCorrupt(
        f"The file of model {model_id} {fault}. Copy it back from a backup, or train it again."
    )
