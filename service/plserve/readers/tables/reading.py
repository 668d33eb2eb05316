"""Turn a sheet, and any `samples` sheet, into a `Dataset`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from plserve.readers.payload import Expected
from plserve.readers.tables.annotations import Column, find_annotations, read_labels
from plserve.readers.tables.controls import stray_control_labels, without_labels
from plserve.readers.tables.header import count_found
from plserve.readers.tables.labels import Labels, read_label_rows
from plserve.readers.tables.layout import find_table
from plserve.readers.tables.numbers import hidden_notices, read_features, refuse_uncomputed
from plserve.readers.tables.roles import Roles, assign_roles
from plserve.readers.tables.sample_sheet import Join, SampleSheet
from plserve.readers.tables.selection import as_list, span_ends
from plserve.readers.tables.sheet import Sheet, with_missing
from plserve.readers.tables.table import Table
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Notice

_Value = TypeVar("_Value")
_MOST_SPANS = 100


class Reading:
    """One table with its `samples` file, understood for training or for a given model."""

    def __init__(
        self,
        sheet: Sheet,
        samples: Sheet | None,
        fields: TableFields,
        options: Mapping[str, Any],
        expected: Expected | None = None,
    ) -> None:
        self.fields, self.options, self.expected = fields, options, expected
        if missing := [
            *as_list(fields.missing_values),
            *(expected.missing_values if expected else ()),
        ]:
            sheet = with_missing(sheet, missing)
            samples = samples and with_missing(samples, missing)
        targets = as_list(fields.target)
        if expected and expected.labelled:
            targets = targets or list(expected.target_names)
        others = (fields.group_column, fields.batch_column, fields.weight_column)
        named = [*targets, *(name for role in others for name in as_list(role))]
        self.samples: Table | None = None
        if samples:
            self.samples = find_table(samples, TableFields(header=True), named, field="samples")
        self._sample_sheet = self.samples and SampleSheet(self.samples, fields.id_column)
        self.table = self._main_table(sheet, named)

        tables = list(filter(None, (self.samples, self.labels, self.table)))
        if expected and not expected.labelled:
            targets = []
        self.targets = self._targets(targets, tables)
        self.groups = self._group_columns(tables)
        self.batches = self._for_training(fields.batch_column, tables, "batch_column")
        self.weights = self._for_training(fields.weight_column, tables, "weight_column")
        self.roles = self._roles(named)

    def _targets(self, names: Sequence[str], tables: Sequence[Table]) -> list[Column]:
        try:
            return find_annotations(names, tables, "target")
        except UnusableInput as error:
            if self.samples or error.code != "unknown_column" or self.table.sheet.is_frame:
                raise
            detail = f"{error.detail} If it is in a sample sheet, give that as `samples`."
            raise UnusableInput(detail, code=error.code, field=error.field) from None

    def _roles(self, named: Sequence[str]) -> Roles:
        table, fields = self.table, self._main_fields()
        # Match by name, so that a target in both files does not become a feature.
        taken = positions(list(dict.fromkeys(named)), table.names)
        places = [place for place in taken if place is not None]
        ids = [0] * table.has_ids if table.sheet.flipped else None
        return assign_roles(table, fields, self.expected, places, ids)

    def _main_table(self, sheet: Sheet, named: Sequence[str]) -> Table:
        features = self.expected and self.expected.feature_names
        chosen = as_list(self.fields.features)
        if len(chosen) <= _MOST_SPANS:
            chosen = chosen + [end for span in chosen for ends in span_ends(span) for end in ends]
        pattern = self.expected.sample_columns if self.expected else None
        if not self._sample_sheet:
            return find_table(sheet, self.fields, features or [*named, *chosen], trained_on=pattern)
        ids = self._sample_sheet.likely_ids()
        table = find_table(sheet, self.fields, features or chosen, ids, trained_on=pattern)
        in_header = table.sheet.flipped and table.has_ids
        unlabelled = not (self.expected or self.fields.target)
        return self._sample_sheet.listed_only(table) if in_header and unlabelled else table

    @cached_property
    def labels(self) -> Labels | None:
        """The rows above the header of a table with samples in columns."""
        table = self.table
        if not (table.sheet.flipped and table.has_ids and table.columns[0]):
            return None
        return read_label_rows(table.sheet.transposed(), int(table.columns[0]), table.rows, "file")

    def _group_columns(self, tables: Sequence[Table]) -> list[Column]:
        """The column of groups. A test set uses the training table's by default, if it has it."""
        names, expected = as_list(self.fields.group_column), self.expected
        if expected and not expected.labelled:
            return []
        earlier = as_list(expected.group_column if expected else None)
        if earlier and names in ([], earlier):
            names = earlier if any(count_found(earlier, table.names) for table in tables) else []
        return find_annotations(names, tables, "group_column")

    def _for_training(self, name: str | None, tables: Sequence[Table], option: str) -> list[Column]:
        return [] if self.expected else find_annotations(as_list(name), tables, option)

    def _main_fields(self) -> TableFields:
        """The fields, less an `id_column` of `samples` and `ignore` entries that name samples."""
        name = as_list(self.fields.id_column)
        ignore = [
            entry for entry in as_list(self.fields.ignore) if entry not in self.table.left_out
        ]
        elsewhere = self.samples and name and not count_found(name, self.table.names)
        return self.fields.model_copy(
            update={"ignore": ignore} | ({"id_column": None} if elsewhere else {})
        )

    @cached_property
    def sample_ids(self) -> list[str] | None:
        if self.roles.id is None:
            return None
        ids = self.table.text(self.roles.id)
        if all(ids):
            return ids
        unit = "column" if self.table.sheet.flipped else "row"
        return [name or f"{unit} {at + 1}" for name, at in zip(ids, self.table.rows, strict=True)]

    @cached_property
    def join(self) -> Join | None:
        if not self._sample_sheet:
            return None
        if self.roles.id is None or self.sample_ids is None:
            raise UnusableInput(
                "The table has no sample IDs to join the `samples` file on. Set `id_column`.",
                field="id_column",
            )
        used = [*self.targets, *self.groups, *self.batches, *self.weights]
        return self._sample_sheet.join(self.sample_ids, self.table.names[self.roles.id], used)

    def dataset(self) -> Dataset:
        table, roles = self.table, self.roles
        if not roles.features.size:
            raise table.fault(
                "The table has no columns of numbers to use as features. Check its separator and "
                f"header, and that numbers carry no units. {self._sheet_advice()}".rstrip()
            )
        if roles.feature_names and "" in roles.feature_names and not self.expected:
            column = int(roles.features[roles.feature_names.index("")])
            sample = int(table.kinds[:, column].argmin())
            raise table.fault(
                f"Cell {table.describe(sample, column)}, but its column has no name. Name or "
                "remove it, and check that the header and the rows line up."
            )
        refuse_uncomputed(table, [] if roles.id is None else [roles.id])
        X, unreadable = read_features(
            table, roles.features, self.fields.decimal, new_samples=self.expected is not None
        )
        y = self._y()
        return Dataset(
            X=X,
            y=y,
            feature_names=roles.feature_names,
            sample_ids=self.sample_ids,
            made_up_ids=self._made_up_ids(),
            target_names=[column.name for column in self.targets] or None,
            groups=self._groups(y),
            batches=next((self._spread(column, column.words()) for column in self.batches), None),
            sample_weight=self._sample_weight(y),
            unreadable=unreadable,
            mismatch_advice=self._sheet_advice(),
            warnings=[
                *table.warnings,
                *roles.warnings,
                *self._stray_notices(),
                *hidden_notices(table, roles.features),
                *(self.join.warnings if self.join else self._empty_row_notices()),
            ],
        )

    def _made_up_ids(self) -> list[str]:
        """The IDs, such as `row 7`, that stand in for empty cells. Only predictions need them."""
        if self.expected is None or self.roles.id is None:
            return []
        cells = zip(self.sample_ids or (), self.table.text(self.roles.id), strict=True)
        return [name for name, cell in cells if not cell]

    def _sheet_advice(self) -> str:
        sheet = self.table.sheet
        if len(sheet.sheets) < 2:
            return ""
        others = [name for name in sheet.sheets if name != sheet.name]
        return f"Sheet {quoted(sheet.name)} was read; `sheet` may also be {listed(others)}."

    def _empty_row_notices(self) -> list[Notice]:
        """Warn of an empty row among new samples without IDs, since it shifts their numbers."""
        table = self.table
        gaps = np.flatnonzero(np.diff(table.rows) > 1)
        if not (self.expected and self.roles.id is None and gaps.size) or table.sheet.flipped:
            return []
        message = (
            f"Row {table.rows[gaps[0]] + 2} holds no sample and is not counted in the samples' "
            "numbers. Add a column of IDs."
        )
        return [Notice("rows_skipped", message)]

    def _spread(self, column: Column, values: Sequence[_Value]) -> Sequence[_Value | None]:
        return self.join.spread(column, values) if self.join else values

    def _y(self) -> Any:
        decimal = self.fields.decimal
        if len(self.targets) != 1:
            columns = [self._spread(c, c.numbers(decimal).tolist()) for c in self.targets]
            return np.array(columns, dtype=np.float64).T.copy() if columns else None
        classes = self.expected.classes if self.expected else self.options.get("classes")
        known = classes if isinstance(classes, list | tuple) else ()
        [target] = self.targets
        column = without_labels(target, self._stray_labels) if self._stray_labels else target
        return self._spread(target, read_labels(column, decimal, self.options, known))

    @cached_property
    def _stray_labels(self) -> list[str]:
        """Labels that only the sample sheet's controls have, and that the request does not name."""
        if len(self.targets) != 1 or self.targets[0].table is not self.samples:
            return []
        if self.options.get("engine") == "pca":
            return []
        lists = [self.options.get("classes"), self.options.get("exclude_labels")]
        lists.append(self.expected and self.expected.classes)
        named = [label for each in lists if isinstance(each, list | tuple) for label in each]
        return stray_control_labels(self.targets[0], named)

    def _stray_notices(self) -> list[Notice]:
        message = (
            f"Only blanks or QC samples have the label {listed(self._stray_labels)}, so it was "
            "taken as unknown."
        )
        return [Notice("control_samples", message)] if self._stray_labels else []

    def _sample_weight(self, y: Any) -> Floats | None:
        """A sample with no target is not fitted, so it needs no weight."""
        if not self.weights:
            return None
        [column] = self.weights
        weights = np.array(
            self._spread(column, column.numbers(self.fields.decimal).tolist()), float
        )
        gaps = np.flatnonzero(np.isnan(weights)).tolist()
        weights[[sample for sample in gaps if _lacks_target(y, sample)]] = 1
        return weights

    def _groups(self, y: Any) -> list[str] | None:
        """Each sample's group. A missing group is refused, unless the sample has no target."""
        if not self.groups:
            return None
        [column] = self.groups
        groups = self._spread(column, column.words())
        if self.expected:  # A test sample without a group gets one of its own.
            return [group or f"\n{sample}" for sample, group in enumerate(groups)]
        for sample, group in enumerate(groups):
            if group is None and not _lacks_target(y, sample):
                name = self.sample_ids[sample] if self.sample_ids else sample + 1
                raise column.table.fault(
                    f"Sample {quoted(name)} has no group in {quoted(column.name)}. Give every "
                    "sample one, repeating it in each of the group's rows.",
                    "invalid_data",
                    option="group_column",
                )
        return [group or "" for group in groups]


def _lacks_target(y: Any, sample: int) -> bool:
    """Whether the table has targets, and this sample has none of them."""
    if isinstance(y, np.ndarray):
        return bool(np.isnan(y[sample]).all())
    return y is not None and y[sample] is None
