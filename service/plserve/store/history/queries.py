"""What keeps work on millions of records short. Each index of `predictions` ends in `at`."""

import time

import sqlalchemy as sa

from plserve.store.database.schema import predictions
from plserve.store.history.entries import milliseconds

NEWEST_FIRST = predictions.c.at.desc(), predictions.c.seq.desc()

_LONGEST_SQLITE_POLL_SECONDS = 0.1


def unindexed(name: str, *, embedded: bool) -> sa.ColumnElement[str]:
    """A column, hidden from SQLite's planner, which would prefer its index to the sample's."""
    return predictions.c[name].concat("") if embedded else predictions.c[name]


def between(table: sa.Table, since: str | None, until: str | None) -> list[sa.ColumnElement[bool]]:
    bounds = [table.c.at >= milliseconds(since)] if since else []
    return bounds + ([table.c.at <= milliseconds(until)] if until else [])


def let_recorder_in() -> None:
    """Pause between the transactions of a long change, since SQLite's writers do not queue."""
    time.sleep(_LONGEST_SQLITE_POLL_SECONDS)
