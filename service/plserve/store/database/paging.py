"""Pages of rows, newest first. A cursor is a position, so new rows never shift a page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import sqlalchemy as sa

from plserve.store.database.transactions import Database, Query, Row
from plserve_models.errors import UnusableInput

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    """Part of a listing."""

    items: list[Item]
    """Newest first."""
    next: str | None
    """The `cursor` of the following page; null on the last."""


def read_page(
    database: Database, table: sa.Table, query: Query, limit: int, cursor: str | None
) -> tuple[Sequence[Row], str | None]:
    """One page of a query that selects the table's `seq`, and the next cursor."""
    if cursor:
        if not re.fullmatch("[0-9]{1,18}", cursor):
            raise bad_cursor()
        query = query.where(table.c.seq < int(cursor))
    rows = database.rows(query.order_by(table.c.seq.desc()).limit(limit + 1))
    return rows[:limit], str(rows[limit - 1].seq) if len(rows) > limit else None


def bad_cursor() -> UnusableInput:
    return UnusableInput("`cursor` must be the `next` of an earlier page.", field="cursor")


def matching(table: sa.Table, **filters: str | None) -> list[sa.ColumnElement[bool]]:
    """A condition for each filter that is given."""
    return [table.c[name] == value for name, value in filters.items() if value is not None]
