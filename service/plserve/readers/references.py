"""Read the reference method's values: sample IDs with `y` in JSON, or a table of both."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from plserve.readers.bodies.json_boxes import reshaped
from plserve.readers.bodies.request import media_type
from plserve.readers.bodies.upload import Upload, read_form
from plserve.readers.formats import json_values
from plserve.readers.formats.charsets import in_utf8
from plserve.readers.formats.files import File
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body, Expected
from plserve.schemas.data_fields import ReferenceValueFields
from plserve_models.errors import UnusableInput

if TYPE_CHECKING:
    from plserve.readers.tables.references import Labelled


@dataclass(frozen=True)
class References:
    """A body whose fields are known. A table is read once the model's targets are known too."""

    fields: dict[str, Any]
    given: Mapping[str, Any] = field(default_factory=dict)
    upload: Upload | None = None

    def read(self, expected: Expected) -> "Labelled":
        from plserve.readers.tables.references import Labelled, read_reference_table

        if self.upload:
            upload, table = self.upload, self.upload.table
            if len(upload.files) > 1:
                raise UnusableInput("`file` is given more than once. Send one table.", field="file")
            file = File(upload.files[0].content, upload.limits, table.encoding, table.sheet)
            return read_reference_table(file.table(), table, expected)
        for name in ("sample_ids", "y"):
            if not self.given.get(name):
                raise UnusableInput(
                    f"`{name}` is required. Send `sample_ids` with `y`, or a table as `file`.",
                    code="missing_field",
                    field=name,
                )
        ids, y = self.given["sample_ids"], self.given["y"]
        if len(ids) != len(y):
            raise UnusableInput(
                f"`y` has {len(y)} entries, but `sample_ids` has {len(ids)}. Send one for each.",
                code="length_mismatch",
                field="y",
            )
        return Labelled(ids, y, self.given.get("target_names"))


def read_references(content_type: str, body: Body, limits: ReadLimits) -> References:
    if media_type(content_type) == "multipart/form-data":
        form = read_form(content_type, body, limits)
        if not isinstance(form, Upload):
            return References(form.fields)
        # As fields of the call, those that the table would ignore are refused.
        unused = {**form.given, **{name: True for name in ("samples", "test") if vars(form)[name]}}
        return References(form.fields | unused, upload=form)
    body = in_utf8(content_type, body, limits)
    json_values.claim_values(body, limits)
    texts = json_values.decode(json_values.OBJECT, body)
    given = {name: texts.pop(name) for name in ReferenceValueFields.model_fields if name in texts}
    fields = {name: json_values.plain_value(name, text) for name, text in texts.items()}
    return References(reshaped(fields), json_values.annotations(given))
