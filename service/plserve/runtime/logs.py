"""Structured logs: one JSON object a line on standard error, with no data and no keys.

A server writes them on a thread, so that a full disk or a pipe that nobody reads cannot stop it.
"""

import atexit
import logging
import os
import sys
import time
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from threading import Event, Thread
from typing import TextIO

import orjson

_logger = logging.getLogger("plserve")
_FORMAT = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_MOST_WAITING_LINES = 10_000
_GATHER_SECONDS = 0.02
_FLUSH_SECONDS = 1.0
# A pipe keeps a write of this size whole, so the lines of several workers do not mix.
_ATOMIC_BYTES = 4096


class _Writer:
    """Writes lines to a stream on its own thread, and counts those that it must drop."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self._lines: deque[bytes] = deque()
        self._lost = 0
        self._wanted = Event()
        Thread(target=self._run, name="log", daemon=True).start()

    def add(self, line: bytes) -> None:
        if len(self._lines) >= _MOST_WAITING_LINES:
            self._lost += 1
            return
        self._lines.append(line)
        if not self._wanted.is_set():
            self._wanted.set()

    def flush(self) -> None:
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._lines and time.monotonic() < deadline:
            time.sleep(_GATHER_SECONDS / 4)

    def _run(self) -> None:
        while self._wanted.wait():
            time.sleep(_GATHER_SECONDS)  # Waking for each line would slow small requests.
            self._wanted.clear()
            while self._lines:
                self._write_some()

    def _write_some(self) -> None:
        text, count = self._lines[0], 1
        while count < len(self._lines) and len(text) + len(self._lines[count]) <= _ATOMIC_BYTES:
            text += self._lines[count]
            count += 1
        if not self._write(text):
            self._lost += count
        elif lost := self._lost:
            notice = _line(logging.WARNING, "log_lost", {"lines": lost})
            self._lost -= lost if self._write(notice) else 0
        for _ in range(count):
            self._lines.popleft()

    def _write(self, text: bytes) -> bool:
        # Not through Python's buffer: a thread stuck on its lock would block the exit.
        with suppress(OSError):
            while text and self._stream:
                text = text[os.write(self._stream.fileno(), text) :]
        return not text


_writer: _Writer | None = None


def log(level: int, event: str, **fields: object) -> None:
    """Write one line. It bypasses `logging`'s records, which cost a tenth of a small request."""
    if not _logger.isEnabledFor(level):
        return
    line = _line(level, event, fields)
    if _writer:
        _writer.add(line)
    else:
        with suppress(OSError):
            sys.stderr.write(line.decode())


def tell(line: str) -> None:
    """Print a line for people on standard output. It is dropped if that is blocked."""
    writer = _Writer(sys.stdout)
    writer.add(f"{line}\n".encode(errors="replace"))
    writer.flush()


def flush() -> None:
    """Give the waiting lines a moment to be written, before the process ends."""
    if _writer:
        _writer.flush()


def _line(level: int, event: str, fields: dict[str, object]) -> bytes:
    head = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower(), "event": event}
    return orjson.dumps(head | fields, option=_FORMAT)


def fault(error: BaseException) -> dict[str, object]:
    """An exception's kind and place, without its message, which may quote the caller's data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "traceback": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def configure(level: str) -> None:
    """Set the service's level, and write the libraries' warnings in the same form."""
    global _writer
    if _writer is None:
        _writer = _Writer(sys.stderr)
        atexit.register(flush)
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        details = fault(error) if error else {}
        log(record.levelno, "library", logger=record.name, message=record.getMessage(), **details)
