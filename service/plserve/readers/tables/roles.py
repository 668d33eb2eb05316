"""Decide which columns of a table are the IDs, the targets and the features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np

from plserve.fields import TableFields
from plserve.readers.id_names import (
    may_name_an_id,
    names_an_id,
    names_row_numbers,
    numbers_are_ids,
)
from plserve.readers.payload import Expected
from plserve.readers.spans import span_ends
from plserve.readers.tables.table import Table
from plserve_models.arrays import Booleans, Integers
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.names import positions
from plserve_models.results import Notice

_FIRST_DAY_COUNT = 10_000
_LEADING_COLUMNS = 4


@dataclass(kw_only=True)
class Roles:
    """Places among a table's columns."""

    id: int | None
    features: Integers
    feature_names: list[str] | None
    ignored: list[int]
    warnings: list[Notice] = field(default_factory=list)


def as_list(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


def find_columns(wanted: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """Where the columns that `option` names stand; a 422 for one that is absent."""
    found = positions(wanted, names)
    for name, place in zip(wanted, found, strict=True):
        if place is None:
            close = get_close_matches(name[:60], [name[:60] for name in names[:2000]], 3, 0.7)
            hint = f"Did you mean {listed(close)}?" if close else f"It has {listed(names)}."
            raise UnusableInput(
                f"The table has no column {quoted(name)}, which `{option}` asks for. {hint}",
                code="unknown_column",
                field=option,
            )
    return [place for place in found if place is not None]


def assign_roles(
    table: Table, fields: TableFields, expected: Expected | None, annotations: Sequence[int]
) -> Roles:
    """`annotations` are the columns already taken as targets, groups or weights."""
    free = np.ones(len(table.names), dtype=bool)
    free[list(annotations)] = False
    ignored = _ignored(table, fields, lenient=expected is not None)
    wanted = expected.feature_names if expected and table.named else None
    chosen = _chosen(table, fields) if wanted is None else _matched(table, wanted)
    if expected is not None and table.named:
        known = positions(expected.target_names, table.names)
        free[[place for place in known if place is not None]] = False
    unclaimed = free.copy()
    if chosen is not None:
        unclaimed[chosen] = False
    id_column = _find_id(table, fields.id_column, unclaimed, expected)
    if id_column is not None:
        free[id_column] = False
    spare = free.copy()
    free[ignored] = False

    warnings: list[Notice] = []
    if wanted is not None and chosen is not None and len(chosen) == len(wanted):
        features, names = chosen, list(wanted)
        free[features] = False
        extra = free & (table.number_counts > 0) & ~table.is_text
        extra[0] &= not _starts_with_counter(table)
        _warn(warnings, table, extra, "extra_columns", "Columns that the model does not use")
    else:
        if wanted is None and chosen is not None:
            features = _without_other_roles(table, fields, chosen, free, ignored)
        else:
            features = _numeric(table, free, expected, warnings)
        names = [table.names[at] for at in features.tolist()]
    spare[features] = False
    return Roles(
        id=id_column,
        features=features,
        feature_names=names if table.named else None,
        ignored=np.flatnonzero(spare).tolist(),
        warnings=warnings,
    )


def _find_id(
    table: Table, named: str | None, free: Booleans, expected: Expected | None
) -> int | None:
    """The column of sample IDs, among the `free` ones unless the caller names it."""
    if named is not None:
        return find_columns([named], table.names, "id_column")[0]
    if expected and expected.id_column:
        [place] = positions([expected.id_column], table.names)
        if place is not None and free[place]:
            return place
    if table.sheet.flipped:
        return 0 if free[0] and table.has_ids else None
    first, name = bool(free[0]), table.names[0]
    if first and names_an_id(name):
        return 0
    later = next((at for at in _id_like(table) if free[at]), None)
    if not first:
        return later
    if table.is_text[0]:
        # A batch or a date may come before the IDs.
        repeats = later is not None and len(set(table.text(0))) < len(set(table.text(later)))
        return later if repeats else 0
    if _starts_with_counter(table):
        return later if later is not None and not table.is_padded(0) else 0
    return 0 if later is None and table.is_padded(0) else later


def _starts_with_counter(table: Table) -> bool:
    """Whether the first column numbers the samples."""
    name = table.names[0]
    return not name or (may_name_an_id(name) and _holds_ids(table, 0))


def _holds_ids(table: Table, column: int) -> bool:
    return numbers_are_ids(table.names[column], table.values(column))


def _old_row_numbers(table: Table) -> list[int]:
    """Row numbers that a table gained on each trip through pandas or R, which calls them X."""
    counting = np.arange(1, len(table.rows) + 1)
    return [
        at
        for at, name in enumerate(table.names[:_LEADING_COLUMNS])
        if (names_row_numbers(name) and _holds_ids(table, at))
        or (
            re.fullmatch(r"X(?:\.\d)?", name)
            and table.number_counts[at + 1 :].astype(bool).sum() > 1
            and np.array_equal(table.values(at), counting)
        )
    ]


def _id_like(table: Table) -> list[int]:
    """Columns named like IDs."""
    return [
        at
        for at, name in enumerate(table.names)
        if not name[-1:].isdigit() and names_an_id(name) and _holds_ids(table, at)
    ]


def _dates(table: Table) -> list[int]:
    """Columns of dates that a spreadsheet left as day counts, or that read 20240201."""
    named = [at for at, name in enumerate(table.names) if "dat" in name.lower()]
    return [
        at
        for at in named
        if re.search(r"(?i)(?<![a-z])(?:date|datum|datetime)(?![a-z])", table.names[at])
        and not (table.values(at) < _FIRST_DAY_COUNT).any()
    ]


def _ignored(table: Table, fields: TableFields, lenient: bool) -> list[int]:
    """Every column of each name; new samples need not have those that training ignored."""
    wanted = [name for name in as_list(fields.ignore) if name not in table.left_out]
    if not wanted:
        return []
    if lenient:
        found = [place for place in positions(wanted, table.names) if place is not None]
    else:
        found = find_columns(wanted, table.names, "ignore")
    names = {table.names[place] for place in found}
    return [at for at, name in enumerate(table.names) if name in names]


def _matched(table: Table, wanted: Sequence[str]) -> Integers:
    start = table.names.index(wanted[0]) if wanted[0] in table.names else 0
    if table.names[start : start + len(wanted)] == list(wanted):
        return np.arange(start, start + len(wanted))
    return np.array([at for at in positions(wanted, table.names) if at is not None], dtype=np.intp)


def _chosen(table: Table, fields: TableFields) -> Integers | None:
    """The columns that `features` lists, or spans as `first:last`."""
    wanted = fields.features
    if wanted is None:
        return None
    if not (ends := span_ends(wanted, table.names)):
        return np.array(find_columns(as_list(wanted), table.names, "features"), dtype=np.intp)
    first, last = sorted(find_columns([end], table.names, "features")[0] for end in ends)
    return np.arange(first, last + 1)


def _without_other_roles(
    table: Table, fields: TableFields, chosen: Integers, free: Booleans, ignored: list[int]
) -> Integers:
    """A span passes over the target, but a list that names it is a mistake."""
    taken = np.setdiff1d(chosen[~free[chosen]], ignored)
    if taken.size and isinstance(fields.features, list):
        raise UnusableInput(
            f"`features` lists {quoted(table.names[taken[0]])}, which is the target, ID, group or "
            "weight column. Take it off the list.",
            field="features",
        )
    features: Integers = chosen[free[chosen]]
    return features


def _numeric(
    table: Table, free: Booleans, expected: Expected | None, warnings: list[Notice]
) -> Integers:
    """Every free column of numbers; each other one is named in a warning."""
    ids = np.zeros_like(free)
    ids[[*_id_like(table), *_dates(table), *_old_row_numbers(table)]] = True
    ids[0] |= _starts_with_counter(table)
    ids &= free & ~table.is_text
    # Where columns go by position, an empty one must keep its place.
    empty = free & (table.number_counts + table.text_counts == 0) & (expected is None)
    if expected is None:
        _warn(warnings, table, free & table.is_text, "text_columns_ignored", "Columns of text")
    if (
        free[0]
        and not (ids[0] or table.is_text[0])
        and may_name_an_id(name := table.names[0])
        and table.is_whole(0)
    ):
        message = f"{quoted(name)} was read as a feature. If it holds IDs, name it in `id_column`."
        warnings.append(Notice("first_column_is_feature", message))
    _warn(warnings, table, ids & ~empty, "id_columns_ignored", "Columns of IDs or dates")
    _warn(warnings, table, empty, "empty_columns_ignored", "Columns with no values")
    return np.flatnonzero(free & ~table.is_text & ~ids & ~empty)


def _warn(warnings: list[Notice], table: Table, columns: Booleans, code: str, what: str) -> None:
    if names := [table.names[at] for at in np.flatnonzero(columns).tolist()]:
        warnings.append(Notice(code, f"{what} were ignored: {listed(names)}."))
