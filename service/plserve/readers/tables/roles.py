"""Decide which columns are the IDs and the features, for a file and for a data frame alike.

The client imports this module, so it and its imports load nothing heavier than NumPy.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from plserve.readers.payload import Expected
from plserve.readers.tables.columns import Tabular
from plserve.readers.tables.id_names import may_name_an_id, names_an_id
from plserve.readers.tables.measurements import (
    RULES,
    date_columns,
    id_columns,
    named_like_ids,
    starts_with_counter,
)
from plserve.readers.tables.selection import (
    as_list,
    check_repeated_names,
    find_columns,
    find_features,
    find_ignored,
)
from plserve.schemas.requests import TableFields
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Booleans, Integers
from plserve_models.results import Notice

_FEWEST_IDS = 5
_MOST_STARTS = 5
_CATEGORY = re.compile(
    r"(?i)(?:.*[\W_])?(?:(?:data|sub)?set|split|batch|class|group|type|label|date|operator)"
)
_HOW_TO_KEEP = " To use one, list it in `features` with the others."


@dataclass(kw_only=True)
class Roles:
    """The role of each column, given as column indices."""

    id: int | None
    features: Integers
    feature_names: list[str] | None
    ignored: list[int]
    warnings: list[Notice] = field(default_factory=list)


def assign_roles(
    table: Tabular,
    fields: TableFields,
    expected: Expected | None,
    annotations: Sequence[int],
    id_places: Sequence[int] | None = None,
) -> Roles:
    """Give each column its role, for training or for the model that `expected` describes.

    `annotations` are the columns already taken as targets, groups or weights. If the layout
    settles where the IDs are, `id_places` holds their column, or is empty if there are none.
    """
    free = np.ones(len(table.names), dtype=bool)
    free[list(annotations)] = False
    # New samples need not have the columns that training ignored.
    ignored = find_ignored(as_list(fields.ignore), table.names, lenient=expected is not None)
    wanted = expected.feature_names if expected and table.named else None
    chosen: Integers | None = None
    by_name: list[int] = []
    if expected and wanted is not None:
        chosen = _model_features(table, wanted, expected.ignored)
    elif fields.features is not None:
        chosen, by_name = find_features(as_list(fields.features), table.names)
    if expected is not None and table.named:
        free[_present(expected.target_names, table)] = False
    unclaimed = free.copy()
    if chosen is not None:
        unclaimed[chosen] = False
    id_column = find_id(table, fields.id_column, unclaimed, expected, id_places)
    if id_column is not None:
        free[id_column] = False
    _refuse_as_features(table, [at for at in by_name if not free[at] and at not in ignored])
    spare = free.copy()
    free[ignored] = False

    warnings: list[Notice] = []
    if wanted is not None and chosen is not None and len(chosen) == len(wanted):
        features, names = chosen, list(wanted)
        free[features] = False
        extra = free & ~table.is_empty & ~table.is_text
        extra[0] &= not starts_with_counter(table)
        _warn(warnings, table, extra, "extra_columns", "Columns that the model does not use")
    else:
        if wanted is None and chosen is not None:
            features = chosen[free[chosen]]
        elif expected is None:
            features = np.flatnonzero(_for_training(table, free, warnings))
        else:
            features = np.flatnonzero(_by_position(table, free, expected, warnings))
        names = [table.names[at] for at in features.tolist()]
    spare[features] = False
    return Roles(
        id=id_column,
        features=features,
        feature_names=names if table.named else None,
        ignored=np.flatnonzero(spare).tolist(),
        warnings=warnings,
    )


def find_id(
    table: Tabular,
    named: str | None,
    free: Booleans,
    expected: Expected | None,
    id_places: Sequence[int] | None,
) -> int | None:
    """The column of sample IDs, among the `free` ones unless the caller names it."""
    if named is not None:
        return find_columns([named], table.names, "id_column")[0]
    as_in_training = _present(as_list(expected.id_column or None), table) if expected else []
    if as_in_training and free[as_in_training[0]]:
        return as_in_training[0]
    if id_places is not None:
        return next((at for at in id_places if free[at]), None)
    first, name = bool(free[0]), table.names[0]
    if first and names_an_id(name):
        return 0
    later = next((at for at in named_like_ids(table) if free[at]), None)
    if not first:
        return later
    if table.is_text[0]:
        # A batch or a date may come before the IDs.
        distinct = len(set(table.text(0)))
        if later is not None and distinct < len(set(table.text(later))):
            return later
        return later if _is_category(table, distinct, expected) else 0
    if starts_with_counter(table):
        return later if later is not None and not table.is_padded(0) else 0
    return 0 if later is None and table.is_padded(0) else later


def _is_category(table: Tabular, distinct: int, expected: Expected | None) -> bool:
    """Whether a first column of text holds categories, such as Cal and Val, instead of IDs.

    If it does not, its repeated names mark replicates, which validation must keep together.
    """
    name = table.names[0]
    if not name or may_name_an_id(name) or not table.named:
        return False
    if expected and name in expected.ignored:
        return True
    if _CATEGORY.fullmatch(name[:60]):
        return distinct < table.n_samples
    return distinct < _FEWEST_IDS and 3 * distinct < table.n_samples


def _present(names: Sequence[str], table: Tabular) -> list[int]:
    return [place for place in positions(names, table.names) if place is not None]


def _model_features(table: Tabular, wanted: Sequence[str], ignored: Sequence[str]) -> Integers:
    """Find the model's features. A name may occur once more if training ignored that column."""
    names, start = table.names, -1
    for _ in range(min(names.count(wanted[0]), _MOST_STARTS)):
        start = names.index(wanted[0], start + 1)
        end = start + len(wanted)
        if names[start:end] == list(wanted):
            beside = set(names[:start] + names[end:]).difference(ignored)
            if not beside or beside.isdisjoint(wanted):
                return np.arange(start, end)
    places = _present(wanted, table)
    check_repeated_names(places, names, "file")
    return np.array(places, dtype=np.intp)


def _refuse_as_features(table: Tabular, taken: Sequence[int]) -> None:
    """Refuse a target, ID, group or weight column that `features` lists by name."""
    if taken:
        raise UnusableInput(
            f"`features` lists {quoted(table.names[taken[0]])}, which is the target, ID, group, "
            "batch or weight column. Take it off the list.",
            field="features",
        )


def _for_training(table: Tabular, free: Booleans, warnings: list[Notice]) -> Booleans:
    """The features to train on. Every other column without a role is named in a warning."""
    _warn(warnings, table, free & table.is_text, "text_columns_ignored", "Columns of text")
    numeric = free & ~table.is_text & ~table.is_empty
    numeric = _without_ids(table, numeric, [*id_columns(table), *date_columns(table)], warnings)
    _warn(warnings, table, free & table.is_empty, "empty_columns_ignored", "Columns with no values")
    features = _measured(table, numeric, warnings)
    if features[0] and may_name_an_id(name := table.names[0]) and table.is_whole(0):
        message = f"{quoted(name)} was read as a feature. If it holds IDs, name it in `id_column`."
        warnings.append(Notice("first_column_is_feature", message))
    return features


def _by_position(
    table: Tabular, free: Booleans, expected: Expected, warnings: list[Notice]
) -> Booleans:
    """The columns of numbers, for a model that cannot take them by name.

    Empty columns count, and IDs and dates do not. The model may have been told to use any other
    column, so those are left out only if exactly the model's number of features then remains.
    """
    numeric = free & ~table.is_text
    if expected.n_features is None:
        return _without_ids(table, numeric, id_columns(table), warnings)
    numeric = _without_ids(table, numeric, [*id_columns(table), *date_columns(table)], warnings)
    if numeric.sum() <= expected.n_features:
        return numeric
    as_in_training = numeric.copy()
    as_in_training[_present(expected.ignored, table)] = False
    for kept in (as_in_training, _measured(table, numeric, [])):
        if kept.sum() == expected.n_features:
            unused = numeric & ~kept
            _warn(warnings, table, unused, "extra_columns", "Columns that the model does not use")
            return kept
    return numeric


def _without_ids(
    table: Tabular, numeric: Booleans, ids: Sequence[int], warnings: list[Notice]
) -> Booleans:
    kept = numeric.copy()
    kept[list(ids)] = False
    unused = numeric & ~kept & ~table.is_empty
    _warn(warnings, table, unused, "id_columns_ignored", "Columns of IDs or dates")
    return kept


def _measured(table: Tabular, numeric: Booleans, warnings: list[Notice]) -> Booleans:
    """The numeric columns that `RULES` keep. A rule that would leave none is skipped."""
    for rule in RULES if numeric.any() else ():
        kept = numeric.copy()
        kept[rule.find(table, numeric)] = False
        if kept.any():
            _warn(warnings, table, numeric & ~kept, rule.code, rule.subject, _HOW_TO_KEEP)
            numeric = kept
    return numeric


def _warn(
    warnings: list[Notice], table: Tabular, columns: Booleans, code: str, what: str, how: str = ""
) -> None:
    if names := [table.names[at] for at in np.flatnonzero(columns).tolist()]:
        warnings.append(Notice(code, f"{what} were ignored: {listed(names, 20)}.{how}"))
