"""Read a data frame in JSON as the same table in a file would be read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from plserve.readers.formats import json_values
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Expected, Payload
from plserve.schemas.data_fields import Columns
from plserve_models.data.dataset import Dataset
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, quoted

if TYPE_CHECKING:
    from plserve.readers.tables.sheet import Sheet

Cell: TypeAlias = int | float | str | bool | None
Record: TypeAlias = dict[str, Cell]

_RECORDS = msgspec.json.Decoder(list[Record])
_BYTES_PER_CELL = 100
_NUMBER = re.compile(r"[-+]?[\d.,]++([eE][-+]?\d++)?")  # Some clients quote their numbers.
_R_ROW_NAMES = "_row"


@dataclass(kw_only=True, eq=False)
class JsonFrame(Payload):
    """Named columns, whose roles depend on the model or on the `table` fields."""

    names: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    records: Sequence[Record] = ()
    """The rows as they were sent, if each named its own cells."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """Data fields sent beside the frame, such as `y`."""

    def read(self, expected: Expected | None = None) -> tuple[Dataset, Columns]:
        from plserve.readers.tables.describing import columns_of
        from plserve.readers.tables.reading import Reading

        if expected:
            _refuse_misspelt_keys(self.records, self.names, expected)
            expected = replace(expected, labelled=False) if "y" in self.given else expected
        table = self.table
        if self.like:
            features = self.like.features(table) or table.features
            table = self.like.fields(table).model_copy(update={"features": features})
        reading = Reading(self._sheet(), None, table, self.fields, expected)
        return replace(reading.dataset(), **self.given), columns_of(reading)

    def _sheet(self) -> "Sheet":
        from plserve.readers.formats.workbook import sheet_of

        header = ["" if name == _R_ROW_NAMES else name for name in self.names]
        return replace(sheet_of([header, *self.rows]), is_frame=True)


def read_records(text: bytes, name: str, limits: ReadLimits) -> JsonFrame:
    """A list with an object per sample. R leaves out the key of a missing value."""
    records: list[Record] = json_values.decode(_RECORDS, text, name)
    names = _column_order(records)
    limits.claim_cells(len(names) * len(records), f"`{name}`", _BYTES_PER_CELL)
    frame = frame_of(names, [list(map(record.get, names)) for record in records], name)
    frame.records = records
    return frame


def frame_of(names: Sequence[str], rows: Sequence[Sequence[Cell]], name: str) -> JsonFrame:
    if not (names and rows):
        raise UnusableInput(f"`{name}` holds no values. Send at least one sample.", field=name)
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise UnusableInput(
                f"Row {number} of `{name}` has {len(row):,} values for {len(names):,} columns.",
                code="ragged_rows",
                field=name,
            )
    return JsonFrame(names=names, rows=rows)


def _column_order(records: Sequence[Record]) -> list[str]:
    """The keys of the fullest record. Any other key follows the key before it in its own record."""
    following: dict[str | None, str | None] = {None: None}
    for keys in sorted(dict.fromkeys(map(tuple, records)), key=len, reverse=True):
        for before, key in zip((None, *keys), keys, strict=False):
            if key not in following:
                following[key], following[before] = following[before], key
    names: list[str] = []
    while (name := following[names[-1] if names else None]) is not None:
        names.append(name)
    return sorted(names, key=lambda name: name != _R_ROW_NAMES)


def _refuse_misspelt_keys(
    records: Sequence[Record], names: Sequence[str], expected: Expected
) -> None:
    """Refuse a likely misspelling: an unknown key with a number, only where a feature is absent."""
    features = expected.feature_names or ()
    known = {names[place] for place in positions(features, names) if place is not None}
    beside: dict[str, set[str]] = defaultdict(set)
    for keys in dict.fromkeys(map(tuple, records)):
        present = known.intersection(keys)
        for key in set(keys).difference(known, expected.target_names):
            if len(beside[key]) < len(known):
                beside[key] |= present
    suspects = {key for key, seen in beside.items() if len(seen) < len(known)}
    for number, record in enumerate(records if suspects else (), 1):
        for key in record:
            if key in suspects and _NUMBER.fullmatch(str(record[key])):
                raise UnusableInput(
                    f"Record {number} lacks the feature {quoted(min(known - beside[key]))} and has "
                    f"the unknown key {quoted(key)}. Correct the spelling, or send null for a "
                    "missing value.",
                    code="feature_mismatch",
                )
