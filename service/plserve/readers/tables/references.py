"""Read a table of sample IDs and reference values. It needs no features, and any are ignored."""

from typing import Any, NamedTuple

import numpy as np

from plserve.readers.payload import Expected
from plserve.readers.tables.annotations import Column, find_annotations, read_labels
from plserve.readers.tables.layout import find_table
from plserve.readers.tables.numbers import refuse_uncomputed
from plserve.readers.tables.roles import find_id
from plserve.readers.tables.selection import as_list
from plserve.readers.tables.sheet import Sheet, with_missing
from plserve.readers.tables.table import Table
from plserve.schemas.requests import TableFields
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, listed


class Labelled(NamedTuple):
    """Reference values by sample ID. The fields mean the same as in a `Dataset`."""

    sample_ids: list[str]
    y: Any
    target_names: list[str] | None


def read_reference_table(sheet: Sheet, fields: TableFields, expected: Expected) -> Labelled:
    if missing := [*as_list(fields.missing_values), *expected.missing_values]:
        sheet = with_missing(sheet, missing)
    named = as_list(fields.target)
    table = find_table(sheet, fields, named or expected.target_names)
    targets = find_annotations(named, [table], "target") or _model_targets(table, expected)
    free = np.ones(len(table.names), dtype=bool)
    free[[column.place for column in targets]] = False
    id_column = find_id(table, fields.id_column, free, expected, None)
    if id_column is None and free.sum() == 1:
        id_column = int(free.argmax())
    if id_column is None:
        raise UnusableInput(
            "No column holds the sample IDs. Name it in `id_column`.", field="id_column"
        )
    refuse_uncomputed(table, [id_column])
    y: Any
    if expected.classes and len(targets) == 1:
        y = read_labels(targets[0], fields.decimal, {}, expected.classes)
    else:
        y = np.column_stack([column.numbers(fields.decimal) for column in targets])
    return Labelled(table.text(id_column), y, [column.name for column in targets])


def _model_targets(table: Table, expected: Expected) -> list[Column]:
    """Those of the model's targets that the table has, since a lab may send one at a time."""
    places = positions(expected.target_names, table.names)
    if names := [table.names[place] for place in places if place is not None]:
        return find_annotations(names, [table], "target")
    # A model that was trained without names calls its target `y`, which few tables do.
    if list(expected.target_names) == ["y"] and len(table.names) == 2:
        return [Column(table, 1)]
    raise UnusableInput(
        f"The table has no column named {listed(expected.target_names)}. Name the column of "
        "reference values in `target`.",
        field="target",
    )
