"""The one way that loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile with Numba on first use. The loop releases the GIL and may reorder its sums."""
    loop = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(function)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        loop.enable_caching()
    return cast(_Function, loop)
