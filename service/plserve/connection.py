"""uvicorn's HTTP connection, kinder to some clients, and with each reply written in one piece.

uvicorn writes head and body separately, and each write wakes the client. Waiting for the end of
the loop's turn also lets requests that came together be computed together, their code in cache.
"""

import asyncio
import re
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER_OF_HTTP2 = re.compile(rb"(?i)(\w+ \S+ HTTP/1\.1\r\n(?:[^\r\n]+\r\n)*?)upgrade: *h2c\r\n")
_LONGEST_HEAD = 2**12
_QUICK_TURNS = 6
"""Turns of the loop within which a call that needs no thread has its reply."""


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Gathering(transport, self.loop)))

    def data_received(self, data: bytes) -> None:
        """Java's client offers HTTP/2 by default, and the parser would then drop the body."""
        between_requests = self.cycle is None or not self.cycle.more_body
        if between_requests and (offer := _OFFER_OF_HTTP2.match(data, 0, _LONGEST_HEAD)):
            data = offer[1] + data[offer.end() :]
        super().data_received(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A probe may stop sending and still want its reply. A call on a thread is abandoned."""
        self._close_after(_QUICK_TURNS)
        return True

    def _close_after(self, turns: int) -> None:
        if turns:
            self.loop.call_soon(self._close_after, turns - 1)
        else:
            self.transport.close()


class _Gathering:
    """A transport that holds back what it is given until the callbacks now ready have run."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.writelines(held)
