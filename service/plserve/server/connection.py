"""uvicorn's HTTP connection, adapted to the ways in which real clients behave.

It declines offers of another protocol, answers a client that has closed its sending side, and
drops clients that stall or send too long a head. It overrides private methods, so pyproject.toml
bounds uvicorn's version.
"""

import asyncio
import sys
import time
from functools import cache
from itertools import chain
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from plserve.errors import Malformed

_STALL_SECONDS = 60.0
_LEAST_BYTES = 2**16
"""A body that brings less than this in `_STALL_SECONDS` has stalled."""
_CHECKS_PER_STALL = 30
_MOST_HEAD_BYTES = 2**16
_MOST_OPEN_FILES = 2**13


@cache
def most_connections() -> int:
    """How many connections a worker may hold. Raises its limit on open files where it can."""
    if sys.platform == "win32":
        return 400  # select() watches at most 512 sockets there.
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files // 2  # The rest are for the store and for imports.


class ServerConnection(HttpToolsProtocol):
    _sending_ended = False
    _stalled = False
    _body_bytes = 0
    """Bytes of the body received since `_progress_at`."""
    _unsent_bytes = 0
    """Bytes of the reply that were still unsent at the last check."""
    _head_bytes: int | None = None
    """Bytes of an unfinished head received after its first packet."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._note_progress()
        self._check_later()
        if len(self.connections) > most_connections():
            self._drop_the_longest_silent()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        while True:
            try:
                self.parser.feed_data(data)
                if (self._head_bytes or 0) > _MOST_HEAD_BYTES:
                    break
                return
            except httptools.HttpParserError:
                break
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    break
                # Java's client offers HTTP/2 by default, and the parser stops before the body.
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.logger.warning("Invalid HTTP request received.")
        self.send_400_response("Invalid HTTP request received.")

    def _should_upgrade(self) -> bool:
        """Makes uvicorn pass over a request with an offer, which `data_received` parses again."""
        return True

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0
        self._note_progress()

    def on_headers_complete(self) -> None:
        if len(self.url) + sum(map(len, chain(*self.headers))) > _MOST_HEAD_BYTES:
            raise ValueError  # The parser reports it as an invalid request.
        self._head_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._body_bytes += len(body)
        if self._body_bytes >= _LEAST_BYTES:
            self._note_progress()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._note_progress()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Stay open for the reply to a whole request, since the client may still be reading.

        It may also have gone, and TCP does not say which. So the app hears of a disconnection,
        which stops long work, and whatever it then answers is sent.
        """
        if not self._reply_is_due or self.cycle.more_body:
            return False
        self._sending_ended = True
        self._wake_for_last_reply()
        return True

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        received_whole = False

        async def receive() -> Any:
            nonlocal received_whole
            if received_whole and self._sending_ended:
                return {"type": "http.disconnect"}
            message = await cycle.receive()
            if self._stalled and cycle.more_body:
                raise Malformed(
                    f"The body stopped arriving: less than {_LEAST_BYTES // 1024} kB came in "
                    f"{_STALL_SECONDS:g} s. Check the network, and send the request again."
                )
            received_whole = not cycle.more_body
            return message

        super()._start_asgi_task(cycle, lambda scope, _, send: app(scope, receive, send))

    def _wake_for_last_reply(self) -> None:
        self.cycle.keep_alive = False
        self.cycle.message_event.set()

    @property
    def _reply_is_due(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def _waits_for_app(self) -> bool:
        """Whether the client is waiting for the service, and so has reason to be silent."""
        if not self._reply_is_due or self.transport.get_write_buffer_size():
            return False
        cycle = self.cycle
        return not cycle.more_body or cycle.waiting_for_100_continue or self.flow.read_paused

    def _note_progress(self) -> None:
        # uvloop's own clock counts whole milliseconds, which would tie old and new connections.
        self._progress_at, self._body_bytes = time.perf_counter(), 0

    def _check_later(self) -> None:
        self._next_check = self.loop.call_later(_STALL_SECONDS / _CHECKS_PER_STALL, self._check)

    def _check(self) -> None:
        """Give up on a client that neither sends its request nor reads its reply."""
        self._check_later()
        unsent = self.transport.get_write_buffer_size()
        if self._waits_for_app or unsent != self._unsent_bytes:
            self._note_progress()
        self._unsent_bytes = unsent
        between_requests = self.timeout_keep_alive_task is not None and not unsent
        if between_requests or time.perf_counter() - self._progress_at < _STALL_SECONDS:
            return
        if self._reply_is_due and not (unsent or self._stalled):
            self._stalled = True
            self._wake_for_last_reply()
        else:
            self.transport.abort()

    def _drop_the_longest_silent(self) -> None:
        """Make room for a new client. If all others wait for replies, the new one is dropped."""
        everyone = cast(set[ServerConnection], self.connections)
        silent = (each for each in everyone if not each._waits_for_app)
        longest = min(silent, key=lambda each: each._progress_at)
        everyone.discard(longest)
        longest.transport.abort()
