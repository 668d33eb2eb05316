"""Tell the caller how a table was understood: the roles of its columns, and a preview."""

import numpy as np

from plserve.readers.tables.labels import Labels
from plserve.readers.tables.reading import Reading
from plserve.readers.tables.selection import as_list
from plserve.schemas.data_fields import Columns, Preview
from plserve_models.errors import UnusableInput

_MOST_LISTED = 100


def columns_of(reading: Reading) -> Columns:
    names, roles = reading.table.names, reading.roles
    features = roles.feature_names
    return Columns(
        id=None if roles.id is None else names[roles.id],
        target=[column.name for column in reading.targets],
        group=next((column.name for column in reading.groups), None),
        batch=next((column.name for column in reading.batches), None),
        weight=next((column.name for column in reading.weights), None),
        ignored=[names[place] for place in roles.ignored[:_MOST_LISTED]],
        n_ignored=len(roles.ignored),
        first_feature=features[0] if features else None,
        last_feature=features[-1] if features else None,
        missing_values=as_list(reading.fields.missing_values),
        sample_columns=reading.table.sample_columns,
    )


def preview_of(reading: Reading) -> Preview:
    table = reading.table
    tables = list(filter(None, (table, reading.labels, reading.samples)))
    names = [name for each in tables for name in each.names]
    is_text = np.concatenate([each.is_text for each in tables])
    shown = is_text & (np.cumsum(is_text) <= _MOST_LISTED)
    shown[: 4 * _MOST_LISTED] = shown[-_MOST_LISTED:] = True
    try:
        warnings, problem = reading.dataset().warnings, None
    except UnusableInput as error:
        warnings, problem = [*table.warnings, *reading.roles.warnings], error.detail
    return Preview(
        orientation="columns" if table.sheet.flipped else "rows",
        sheets=list(table.sheet.sheets),
        sheet=table.sheet.name,
        n_samples=len(table.rows),
        n_features=len(reading.roles.features),
        n_columns=len(names),
        column_names=[names[at] for at in np.flatnonzero(shown)],
        text_columns=[names[at] for at in np.flatnonzero(shown & is_text)],
        sample_ids=(reading.sample_ids or [])[:5],
        labels=[name for each in tables if isinstance(each, Labels) for name in each.varying()],
        columns=columns_of(reading),
        warnings=[notice.message for notice in warnings],
        problem=problem,
    )
