"""Compile loops with Numba, with a cache on disk that survives damage."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from tempfile import mkdtemp
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile with Numba on first use. The loop releases the GIL and may reorder its sums."""
    loop = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(function)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        cache: Any = cast(Any, FunctionCache)(function)
        cache._cache_file = _CheckedFiles(cache._cache_file)
        cast(Any, loop)._cache = cache
    return cast(_Function, loop)


def is_cached(loop: Any) -> bool:
    """Whether a compiled loop without arguments is on disk, and fit for this machine."""
    return loop._cache.load_overload((), loop.targetctx) is not None


def library_with_loops(name: str) -> ModuleType:
    """Import a library that caches loops of its own, which fails where no folder is writable."""
    try:
        return import_module(name)
    except RuntimeError:
        cast(Any, numba.config).CACHE_DIR = mkdtemp(prefix="plserve-numba-")
        return import_module(name)


class _CheckedFiles:
    """A loop's files in Numba's cache. If they are damaged, it is compiled and saved again.

    Numba trusts its files: a truncated one raises an error, and altered machine code would run.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        self.flush = files.flush

    def load(self, key: object) -> object:
        with suppress(Exception):  # A damaged pickle can raise anything.
            checksum, content = self._files.load(key)
            if sha256(content).digest() == checksum:
                saved_key, code = pickle.loads(content)
                return code if saved_key == key else None
        return None

    def save(self, key: object, code: object) -> None:
        content = cast(Any, dumps)((key, code))
        entry = sha256(content).digest(), content
        with suppress(OSError):  # On a full disk, the loop still runs.
            try:
                self._files.save(key, entry)
            except Exception:  # The index is damaged, so begin a new one.
                self._files.flush()
                self._files.save(key, entry)
