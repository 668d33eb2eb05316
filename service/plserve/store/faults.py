"""Turns what the operating system and the database drivers raise into the service's errors."""

import errno
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc

from plserve.errors import DiskFull, StoreCorrupt, StoreUnavailable
from plserve_models.errors import PlserveError

log = logging.getLogger("plserve.store")

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_SQLITE_NO_ROOM = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE}
_POSTGRESQL_NO_ROOM = "53100"
_SQLITE_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_POSTGRESQL_DAMAGE = ("XX001", "XX002")


@contextmanager
def translated() -> Iterator[None]:
    """Raise `DiskFull` or `StoreUnavailable` in place of a fault of the disk or the database."""
    try:
        yield
    except (OSError, sqlite3.Error, exc.StatementError, exc.TimeoutError) as error:
        cause = getattr(error, "orig", None) or error
        if isinstance(cause, PlserveError):
            raise cause from None
        # Later lines of a driver's message can quote rows.
        log.warning("Store fault: %s", str(cause).partition("\n")[0])
        raise service_error(cause) from cause


def corrupt() -> StoreCorrupt:
    return StoreCorrupt("The database is damaged. Stop the service, and restore it from a backup.")


def service_error(cause: BaseException) -> PlserveError:
    if (
        getattr(cause, "sqlite_errorname", "").startswith(_SQLITE_DAMAGE)
        or getattr(cause, "sqlstate", None) in _POSTGRESQL_DAMAGE
    ):
        return corrupt()
    if (
        getattr(cause, "errno", None) in _NO_ROOM
        or getattr(cause, "sqlite_errorcode", None) in _SQLITE_NO_ROOM
        or getattr(cause, "sqlstate", None) == _POSTGRESQL_NO_ROOM
    ):
        return DiskFull("The disk is full, so nothing was stored. Free some space and try again.")
    part = "data folder" if isinstance(cause, OSError) else "database"
    return StoreUnavailable(f"The {part} cannot be used just now. Try again shortly.")
