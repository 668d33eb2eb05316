"""Receive a request's body, within its limit and the memory budget."""

import asyncio
from collections.abc import Mapping
from typing import Any

from starlette.types import Receive

from plserve.admission import Reservation
from plserve.errors import Malformed, TooLarge
from plserve.settings import MEGABYTE
from plserve_models.errors import Cancelled

_STALL_SECONDS = 60


async def receive_body(
    headers: Mapping[bytes, bytes], receive: Receive, most_bytes: int, memory: Reservation
) -> bytes | bytearray:
    """Receive the body into one buffer, refusing it as soon as it is known to be too large."""
    claimed = int(headers.get(b"content-length", 0))
    _check_size(claimed, most_bytes)
    memory.claim(claimed)
    body = bytearray()
    more = True
    while more:
        # Only a large claim is worth the cost of a timer.
        message = await (_unless_stalled(receive) if claimed > MEGABYTE else receive())
        if message["type"] == "http.disconnect":
            raise Cancelled("The client has gone.")
        piece, more = message.get("body", b""), message.get("more_body", False)
        if (size := len(body) + len(piece)) > claimed:
            _check_size(size, most_bytes)
            memory.claim(size - claimed)
            claimed = size
        if not (body or more):
            return bytes(piece)
        body += piece
    return body


async def _unless_stalled(receive: Receive) -> Any:
    try:
        async with asyncio.timeout(_STALL_SECONDS):
            return await receive()
    except TimeoutError:
        raise Malformed(f"The body stopped arriving for {_STALL_SECONDS} s.") from None


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLarge(
            f"The body is over this route's limit of {most_bytes / MEGABYTE:.4g} MB. Send less; "
            "for data, NPZ is smaller than JSON and PLSERVE_MAX_BODY_MB sets the limit.",
            code="body_too_large",
        )
