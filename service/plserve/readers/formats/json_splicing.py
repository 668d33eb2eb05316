"""Cut large arrays out of JSON text.

A JSON decoder lets no other thread run while it works. So large arrays are read apart, in blocks,
and the decoder sees only the small remainder.
"""

import re
import secrets
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import TypeVar

from plserve.readers.payload import Body

_Array = TypeVar("_Array")
# Callers cannot know it, so no text that they send is taken for a placeholder.
_SECRET = secrets.token_hex(8)


def cut_out(
    body: Body, before: re.Pattern[bytes], read: Callable[[int], tuple[_Array | None, int]]
) -> tuple[bytes, dict[str, _Array]]:
    """The JSON with a placeholder string for each array, and the arrays by placeholder.

    An array starts where a match of `before` ends. `read` takes that position, and gives the array
    (or None to leave it in the text) and the position after it.
    """
    view, arrays = memoryview(body), dict[str, _Array]()
    pieces: list[bytes | memoryview] = []
    at = kept = len(BOM_UTF8) if body.startswith(BOM_UTF8) else 0
    while found := before.search(body, at):
        array, at = read(found.end())
        if array is not None:
            arrays[placeholder := f"{_SECRET}{len(arrays)}"] = array
            pieces += view[kept : found.end()], f'"{placeholder}"'.encode()
            kept = at
    return b"".join([*pieces, view[kept:]]), arrays
