"""Count bytes with NumPy, which is fast and lets other threads run meanwhile."""

import numpy as np

from plserve.readers.payload import Body

_WINDOW = 2**20


def count_bytes(text: Body, wanted: bytes, start: int = 0, end: int | None = None) -> int:
    """How often any of the `wanted` bytes occurs."""
    codes = np.frombuffer(text, np.uint8)[start:end]
    return sum(
        int(np.count_nonzero(codes[at : at + _WINDOW] == byte))
        for at in range(0, len(codes), _WINDOW)
        for byte in wanted
    )
