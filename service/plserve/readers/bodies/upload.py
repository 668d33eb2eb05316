"""Read a form with a file: its fields, its samples, and any `samples` or `test` file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import orjson

from plserve.errors import UnsupportedFormat
from plserve.readers.bodies.form import decode_field, split_form
from plserve.readers.formats import json_values
from plserve.readers.formats.files import File
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected, Payload
from plserve.readers.tables.selection import as_list, find_features
from plserve.schemas.data_fields import Columns, Preview
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.errors import PlserveError, UnusableInput, listed, quoted
from plserve_models.numerics.arrays import picked
from plserve_models.options import parse

if TYPE_CHECKING:
    from plserve.readers.tables.reading import Reading
    from plserve.readers.tables.sheet import Sheet

_FILES = ("file", "samples", "test")


def read_form(content_type: str, body: Body, limits: ReadLimits) -> Payload:
    """Decode the fields of a multipart body; its files wait until they are asked for."""
    parts = split_form(content_type, body)
    content = [piece for name in sorted(parts) for p in parts[name] for piece in (name.encode(), p)]
    files = {name: parts.pop(name) for name in _FILES if name in parts}
    for name in files:
        if len(files[name]) > 1:
            raise UnusableInput(f"`{name}` is given more than once. Send one file.", field=name)
    fields = {name: decode_field(name, views, limits) for name, views in parts.items()}
    table = {name: fields.pop(name) for name in TableFields.model_fields if name in fields}
    given = {name: orjson.dumps(fields.pop(name)) for name in json_values.ANNOTATIONS & set(fields)}
    if "file" not in files:
        if files or table or given or "X" in fields:
            raise UnusableInput(
                "`file` is absent or empty. Upload the table, as in `curl -F file=@table.csv`.",
                code="missing_field",
                field="file",
            )
        return Payload(fields=fields, content=content)
    upload = Upload(
        fields=fields,
        content=content,
        file=files["file"][0],
        samples=files["samples"][0] if "samples" in files else None,
        table=parse(TableFields, table),
        given=json_values.annotations(given),
        limits=limits,
    )
    if "test" in files:
        upload.test = replace(upload, file=files["test"][0], fields={}, given={}, training=upload)
    return upload


@dataclass(kw_only=True, eq=False)
class Upload(Payload):
    """A file, with the fields that say how to read it."""

    file: memoryview
    samples: memoryview | None = None
    table: TableFields = field(default_factory=TableFields)
    given: Mapping[str, Any] = field(default_factory=dict)
    """Data fields of the form, such as `exclude_samples`, which override the file's."""
    limits: ReadLimits
    training: "Upload | None" = None
    """For a test set, the upload whose columns it must have."""
    _wanted_of_test: Expected | None = None

    def read(self, expected: Expected | None = None) -> tuple[Dataset, Columns | None]:
        if self.training:
            expected = self.training._expected_of_test()
        with _blaming("test" if self.training else "file"):
            source = self._open(expected)
            data = source if isinstance(source, Dataset) else source.dataset()
        columns = None if isinstance(source, Dataset) else source.columns()
        data = replace(data, **self.given) if self.given else data
        if self.test:
            worded = isinstance(data.y, list) and all(type(v) is str for v in data.y if v)
            self._wanted_of_test = Expected(
                feature_names=data.feature_names,
                n_features=data.X.shape[1],
                ignored=columns.ignored if columns else (),
                target_names=data.target_names or (),
                classes=[""] if worded else (),
                labelled=True,
            )
        return data, columns

    def preview(self) -> Preview:
        source = self._open(None)
        if isinstance(source, Dataset):
            return super().preview()
        return source.preview()

    def _expected_of_test(self) -> Expected | None:
        if self._wanted_of_test is None:
            self.read()
        return self._wanted_of_test

    def _open(self, expected: Expected | None) -> "Dataset | Reading":
        sheet = File(self.file, self.limits, self.table.encoding, self.table.sheet).read()
        if isinstance(sheet, Dataset):
            return self._with_table_fields(sheet)

        from plserve.readers.tables.reading import Reading

        samples = self._samples_sheet()
        try:
            return Reading(sheet, samples, self.table, (self.training or self).fields, expected)
        except UnusableInput as error:
            if len(sheet.sheets) < 2 or self.table.sheet:
                raise
            other = f"That is in sheet {quoted(sheet.name)}; `sheet` may be {listed(sheet.sheets)}."
            raise UnusableInput(
                f"{error.detail} {other}", code=error.code, field=error.field
            ) from None

    def _samples_sheet(self) -> "Sheet | None":
        if not self.samples:
            return None
        with _blaming("samples"):
            sheet = File(self.samples, self.limits, self.table.encoding).read()
            if isinstance(sheet, Dataset):
                raise UnsupportedFormat("This is not a table. Save it as XLSX or CSV.")
        return sheet

    def _with_table_fields(self, data: Dataset) -> Dataset:
        """Of the table fields, samples that come as arrays take only `features`."""
        unused = set(self.table.model_fields_set)
        if self.table.features is not None and data.feature_names is not None:
            unused.remove("features")
            columns, _ = find_features(as_list(self.table.features), data.feature_names)
            data = replace(
                data, X=data.X[:, columns], feature_names=picked(data.feature_names, columns)
            )
        for name in sorted(unused) + ["samples"] * bool(self.samples):
            raise UnusableInput(
                f"`{name}` is for tables. An NPZ file has arrays named as the JSON fields: X, y...",
                code="unknown_option",
                field=name,
            )
        return data


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Name the file in any error, unless it is the main one."""
    try:
        yield
    except PlserveError as error:
        if name == "file":
            raise
        detail = f"In the `{name}` file: {error.detail}"
        raise type(error)(detail, code=error.code, field=name) from None
