"""Structured logs: one JSON object a line on standard error, with no data and no keys."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import orjson

_logger = logging.getLogger("plserve")
_FORMAT = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


def log(level: int, event: str, **fields: object) -> None:
    """Write one line. It bypasses `logging`'s records, which cost a tenth of a small request."""
    if _logger.isEnabledFor(level):
        head = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower()}
        line = orjson.dumps({**head, "event": event, **fields}, option=_FORMAT)
        with suppress(OSError):  # A log on a full disk must not stop predictions.
            sys.stderr.write(line.decode())


def fault(error: BaseException) -> dict[str, object]:
    """An exception's kind and place, without its message, which may quote the caller's data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "traceback": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def configure(level: str) -> None:
    """Set the service's level, and write the libraries' warnings in the same form."""
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        details = fault(error) if error else {}
        log(record.levelno, "library", logger=record.name, message=record.getMessage(), **details)
