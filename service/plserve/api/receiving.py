"""Receive a request's body, within its limit and the memory budget."""

from collections.abc import Mapping

from starlette.types import Receive

from plserve.errors import TooLarge, UnsupportedFormat
from plserve.runtime.admission import Reservation
from plserve.settings import MEGABYTE
from plserve_models.errors import Cancelled


async def receive_body(
    headers: Mapping[bytes, bytes], receive: Receive, most_bytes: int, memory: Reservation
) -> bytes | bytearray:
    """Receive the body into one buffer, refusing it as soon as it is known to be too large.

    Memory is reserved as the bytes arrive, so a slow client holds only what it has sent.
    """
    if headers.get(b"content-encoding", b"").lower() not in (b"", b"identity"):
        raise UnsupportedFormat(
            "Content-Encoding is not supported. Upload a gzipped table as the field `file`."
        )
    declared = int(headers.get(b"content-length", 0))
    _check_size(declared, most_bytes)
    memory.check(declared)
    body = bytearray()
    more = True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Cancelled("The client has gone.")
        piece, more = message.get("body", b""), message.get("more_body", False)
        _check_size(len(body) + len(piece), most_bytes)
        memory.claim(len(piece))
        if not (body or more):
            return bytes(piece)
        body += piece
    return body


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLarge(
            f"The body is over this route's limit of {most_bytes / MEGABYTE:.4g} MB. Send less; "
            "for data, NPZ is smaller than JSON and PLSERVE_MAX_BODY_MB sets the limit.",
            code="body_too_large",
        )
