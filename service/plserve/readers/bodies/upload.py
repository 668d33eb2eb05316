"""Read a form with files: its fields, its samples, and any `samples`, `test` or `primary` files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import orjson

from plserve.readers.bodies.form import Part, decode_field, split_form
from plserve.readers.formats import json_values
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected, Payload, blaming
from plserve.schemas.data_fields import Columns, Preview
from plserve.schemas.requests import TableFields
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput
from plserve_models.options import parse

if TYPE_CHECKING:
    from plserve.readers.file_set import FileSet

_FILES = ("file", "samples", "test", "primary")
_SAMPLE_ROLES = {"target", "group_column", "weight_column", "batch_column"}


def read_form(content_type: str, body: Body, limits: ReadLimits) -> Payload:
    """Decode the fields of a multipart body; its files wait until they are asked for."""
    parts = split_form(content_type, body)
    content = [piece for name in sorted(parts) for piece in _pieces(name, parts[name])]
    files = {name: parts.pop(name) for name in _FILES if name in parts}
    if len(files.get("samples", ())) > 1:
        raise UnusableInput("`samples` is given more than once. Send one file.", field="samples")
    variables = _table_of_variables(parts)
    fields = {
        name: decode_field(name, [part.content for part in same], limits)
        for name, same in parts.items()
    }
    table = {name: fields.pop(name) for name in TableFields.model_fields if name in fields}
    given = {name: orjson.dumps(fields.pop(name)) for name in json_values.ANNOTATIONS & set(fields)}
    if "file" not in files:
        if files or variables or table or given or "X" in fields:
            raise UnusableInput(
                "`file` is absent or empty. Upload the table, as in `curl -F file=@table.csv`.",
                code="missing_field",
                field="file",
            )
        return Payload(fields=fields, content=content)
    upload = Upload(
        fields=fields,
        content=content,
        files=files["file"],
        samples=files["samples"][0].content if "samples" in files else None,
        variables=variables,
        table=parse(TableFields, table),
        given=json_values.annotations(given),
        limits=limits,
    )
    if "test" in files:
        upload.test = replace(
            upload,
            files=files["test"],
            variables=None,
            fields={},
            given={},
            training=upload,
            name="test",
        )
    if "primary" in files:
        # Its IDs pair it with the samples, and it needs none of their other columns.
        own = {name: table[name] for name in table.keys() - _SAMPLE_ROLES}
        upload.fields["primary"] = Upload(
            files=files["primary"], name="primary", table=parse(TableFields, own), limits=limits
        )
    return upload


def _table_of_variables(parts: dict[str, list[Part]]) -> Part | None:
    """Take out `variables` if it is a file or a sheet's name. A JSON object stays a field."""
    match parts.get("variables"):
        case [part] if part.filename or bytes(part.content[:1]) != b"{":
            return parts.pop("variables")[0]
    return None


def _pieces(name: str, parts: Sequence[Part]) -> Iterator[bytes | memoryview]:
    """What a field adds to the fingerprint. The names of several files count, as they are IDs."""
    for part in parts:
        yield (name + part.filename * (len(parts) > 1)).encode()
        yield part.content


@dataclass(kw_only=True, eq=False)
class Upload(Payload):
    """Files, with the fields that say how to read them."""

    files: Sequence[Part]
    name: str = "file"
    """The form field of the files."""
    samples: memoryview | None = None
    variables: Part | None = None
    """A file, or without a file name the name of a sheet."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """Data fields of the form, such as `exclude_samples`, which override the files'."""
    limits: ReadLimits
    training: "Upload | None" = None
    """For a test set, the upload whose columns it must have."""
    _wanted_of_test: Expected | None = None

    def read(self, expected: Expected | None = None) -> tuple[Dataset, Columns | None]:
        if self.training:
            expected = self.training._expected_of_test()
        with blaming(self.name):
            data, columns = self._file_set(expected).read()
        data = replace(data, **self.given) if self.given else data
        if self.test:
            worded = isinstance(data.y, list) and all(type(v) is str for v in data.y if v)
            self._wanted_of_test = Expected(
                feature_names=data.feature_names,
                n_features=data.X.shape[1],
                declared_axis=data.declared_axis,
                ignored=columns.ignored if columns else (),
                target_names=data.target_names or (),
                classes=[""] if worded else (),
                group_column=columns.group if columns else None,
                labelled=True,
            )
        return data, columns

    def preview(self) -> Preview:
        return self._file_set(None).preview() or super().preview()

    def _expected_of_test(self) -> Expected | None:
        if self._wanted_of_test is None:
            self.read()
        return self._wanted_of_test

    def _file_set(self, expected: Expected | None) -> "FileSet":
        from plserve.readers.file_set import FileSet

        return FileSet(
            files=self.files,
            samples=self.samples,
            variables=self.variables,
            own=self.table,
            options=(self.training or self).fields,
            expected=expected,
            like=self.like,
            limits=self.limits,
        )
