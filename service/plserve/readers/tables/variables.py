"""Read `variables`: a table with a row for each feature, which gives its label and notes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from plserve.readers.limits import ReadLimits
from plserve.readers.tables.annotations import Column
from plserve.readers.tables.header import count_found
from plserve.readers.tables.layout import find_table
from plserve.readers.tables.sheet import Sheet
from plserve.readers.tables.table import Table
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset, numbered
from plserve_models.data.variables import MOST_NOTES
from plserve_models.errors import listed, quoted
from plserve_models.results import Notice

_LABEL_HEADINGS = (
    "labels?",
    "(compound|metabolite|biochemical|chemical|analyte|lipid)(name)?|(gene)?symbol|genes?(names?)?",
    "(protein|common|feature|variable|peak)?names?|(metabolite)?identification|annotation|identity",
    "description|title",
)
"""Headings of a column of labels, best first, in lower case and without separators."""
_BYTES_PER_CELL = 200
_NO_LABELS = Notice(
    "no_labels",
    "`variables` has no column of labels, so it gives only notes. To have labels in the plots, "
    "head their column `label`.",
)


def with_variables(data: Dataset, sheet: Sheet, limits: ReadLimits) -> Dataset:
    """The data, with their features as the sheet describes them."""
    names = data.feature_names or numbered(data.X.shape[1])
    table = _table(sheet, names, header=True)
    if len(table.names) > MOST_NOTES + 2:
        raise table.fault(
            f"It has {len(table.names):,} columns. Send a row for each feature, with its name, its "
            f"label and up to {MOST_NOTES} notes."
        )
    limits.claim_cells(table.kinds.size, "`variables`", _BYTES_PER_CELL)
    columns = range(len(table.names))
    key = max(columns, key=lambda place: count_found(names, table.text(place)))
    if table.names[key] in names:  # The first row describes a feature too.
        table = _table(sheet, names, header=False)
    others = [place for place in columns if place != key]
    label = _label_column(table, others)
    cells = {
        "label" if place == label else table.names[place]: Column(table, place).words()
        for place in others
        if place == label or table.names[place] not in ("", "label")
    }
    described: dict[str, dict[str, str | None]] = {}
    wanted = set(names)
    for row, name in enumerate(table.text(key)):
        entry = {heading: column[row] for heading, column in cells.items()}
        first = described.setdefault(name, entry).get("label")
        if name in wanted and first != entry.get("label"):
            raise table.fault(
                f"{quoted(name)} has the labels {listed([first, entry['label']])}. Keep one row "
                "for each feature."
            )
    warnings = [*data.warnings, *[_NO_LABELS] * (label is None)]
    return replace(data, variables=described, warnings=warnings)


def _table(sheet: Sheet, names: Sequence[str], *, header: bool) -> Table:
    fields = TableFields(header=header, orientation="rows")
    return find_table(sheet, fields, sample_hints=names, field="variables")


def _label_column(table: Table, places: Sequence[int]) -> int | None:
    """The column of text with the best heading, or else the only one beside the names."""
    worded = [place for place in places if table.text_counts[place]]
    headings = {place: re.sub(r"[\W_]", "", table.names[place]).lower() for place in worded}
    for pattern in _LABEL_HEADINGS:
        for place, heading in headings.items():
            if re.fullmatch(pattern, heading):
                return place
    return worded[0] if worded and len(places) == 1 else None
