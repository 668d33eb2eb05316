"""A source of samples in an upload: each table is one, and all the scans together are one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from plserve.readers.payload import Expected
from plserve.readers.scans.collecting import Collection
from plserve.readers.tables.reading import Reading
from plserve.readers.tables.selection import as_list, find_features
from plserve.readers.tables.sheet import Sheet
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.data.names import positions
from plserve_models.data.regions import typed_regions
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import picked


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """A table, ready samples or scans, whose columns are yet to get their roles."""

    place: int
    """Its file's place in the request."""
    name: str
    content: Sheet | Dataset
    scans: Collection | None = None
    absent: set[str] = field(default_factory=set)
    """The names in optional fields that it turned out to lack."""

    @property
    def n_cells(self) -> int:
        return (self.content.X if isinstance(self.content, Dataset) else self.content.kinds).size

    def reading(
        self,
        samples: Sheet | None,
        fields: TableFields,
        options: Mapping[str, Any],
        expected: Expected | None,
        optional: set[str],
    ) -> Dataset | Reading:
        """Give the columns their roles. An `optional` field may name columns that are absent."""
        try:
            return self._strict_reading(samples, fields, options, expected)
        except UnusableInput as error:
            if error.code != "unknown_column" or error.field not in optional:
                raise
            name = error.field
        entries, kept = as_list(getattr(fields, name)), []

        def with_only(entries: list[str]) -> Dataset | Reading:
            changed = fields.model_copy(update={name: entries or None})
            return self.reading(samples, changed, options, expected, optional - {name})

        without = with_only([])
        if name == "ignore" and not isinstance(without, Dataset):
            places = positions(entries, [*without.table.names, *(without.sample_ids or ())])
            found = zip(entries, places, strict=True)
            kept = [entry for entry, at in found if at is not None or typed_regions(entry)]
        if name != "features":
            self.absent.update(set(entries).difference(kept))
        return with_only(kept) if kept else without

    def _strict_reading(
        self,
        samples: Sheet | None,
        fields: TableFields,
        options: Mapping[str, Any],
        expected: Expected | None,
    ) -> Dataset | Reading:
        sheet = self.content
        if isinstance(sheet, Dataset):
            return _with_table_fields(sheet, fields, has_samples=samples is not None)

        if self.scans:
            fields = _for_scans(self.scans.names, fields, expected, samples is not None)
        try:
            return Reading(sheet, samples, fields, options, expected)
        except UnusableInput as error:
            if len(sheet.sheets) < 2 or fields.sheet:
                raise
            other = f"That is in sheet {quoted(sheet.name)}; `sheet` may be {listed(sheet.sheets)}."
            raise error.copy(f"{error.detail} {other}") from None

    def dataset(self, reading: Dataset | Reading) -> Dataset:
        data = reading if isinstance(reading, Dataset) else reading.dataset()
        if not self.scans:
            return data
        warnings = [*self.scans.warnings, *data.warnings]
        return replace(data, declared_axis=self.scans.declared, warnings=warnings)


def _for_scans(
    names: Sequence[str], fields: TableFields, expected: Expected | None, has_samples: bool
) -> TableFields:
    """Every point is a feature unless `features` says otherwise, and the IDs are the files'."""
    needed = [fields.group_column, fields.batch_column, fields.weight_column]
    needed += as_list(fields.target)
    if expected:
        needed = list(expected.target_names) if expected.labelled else []
    if (name := next(filter(None, needed), None)) and not has_samples:
        raise UnusableInput(
            f"Instrument files hold only spectra, and no {quoted(name)}. Give a table of the "
            "files' names and their values as `samples`.",
            code="missing_field",
            field="samples",
        )
    changes: dict[str, Any] = {} if has_samples else {"id_column": None}
    if fields.features is None and not expected:
        changes["features"] = list(names)
    return fields.model_copy(update=changes)


def _with_table_fields(data: Dataset, fields: TableFields, *, has_samples: bool) -> Dataset:
    """Of the table fields, samples that come as arrays take only `features`."""
    unused = set(fields.model_fields_set)
    if fields.features is not None and data.feature_names is not None:
        unused.remove("features")
        columns, _ = find_features(as_list(fields.features), data.feature_names)
        data = replace(
            data, X=data.X[:, columns], feature_names=picked(data.feature_names, columns)
        )
    for name in sorted(unused) + ["samples"] * has_samples:
        raise UnusableInput(
            f"`{name}` is for tables. An NPZ file has arrays named as the JSON fields: X, y...",
            code="unknown_option",
            field=name,
        )
    return data
