"""Queries that stay quick on millions of records, by using the indexes that end in `at`."""

import time
from collections.abc import Mapping

import sqlalchemy as sa

from plserve.store.database.schema import predictions
from plserve.store.history.entries import milliseconds

NEWEST_FIRST = predictions.c.at.desc(), predictions.c.seq.desc()

_LONGEST_SQLITE_POLL_SECONDS = 0.1
# The columns that lead an index, with those first that usually leave the fewest records.
_INDEXES = (
    {"sample_id"},
    {"status"},
    {"model_id", "instrument"},
    {"model_id"},
    {"instrument"},
    {"alias"},
)


def equal_to(wanted: Mapping[str, object], *, embedded: bool) -> list[sa.ColumnElement[bool]]:
    """Conditions on the record's columns, for those values that are not None.

    SQLite has no statistics to choose an index by, so `|| ''` hides all but the best from it.
    """
    given = {name: value for name, value in wanted.items() if value is not None}
    indexed = given.keys() - ({"status"} if given.get("status") == "ok" else set())
    best = next((names for names in _INDEXES if names <= indexed), set())
    hidden = given.keys() - best if embedded else set()
    conditions = [
        (predictions.c[name].concat("") if name in hidden else predictions.c[name]) == value
        for name, value in given.items()
    ]
    if "status" in indexed:  # A partial index is used only if the query repeats its condition.
        conditions.append(predictions.c.status != sa.literal_column("'ok'"))
    return conditions


def between(table: sa.Table, since: str | None, until: str | None) -> list[sa.ColumnElement[bool]]:
    bounds = [table.c.at >= milliseconds(since)] if since else []
    return bounds + ([table.c.at <= milliseconds(until)] if until else [])


def let_recorder_in() -> None:
    """Pause between the transactions of a long change, since SQLite's writers do not queue."""
    time.sleep(_LONGEST_SQLITE_POLL_SECONDS)
