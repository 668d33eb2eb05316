"""The bodies of the data routes, for OpenAPI, put together from the declarations of their parts."""

import operator
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, WithJsonSchema, create_model

from plserve.api.openapi import FORM, JSON
from plserve.schemas.data_fields import (
    DataFields,
    LabelledFields,
    ReferenceValueFields,
    SampleFields,
)
from plserve.schemas.history import Recording, ReferenceFields
from plserve.schemas.requests import Averaging, ModelChoice, Naming, Start, TableFields
from plserve_models.options import ENGINE_OPTIONS, CompareOptions, Label, Options
from plserve_models.options.adjustment import AdjustOptions

_PRIMARY = "The same samples from the first instrument, paired by ID, or else by order."
File = Annotated[bytes, WithJsonSchema({"type": "string", "format": "binary"})]


class UploadForm(TableFields):
    """Files, and how to read them. In a form, lists and objects are JSON text."""

    file: list[File] = Field(
        description="Tables (CSV, TSV, XLSX), instrument files (OPUS, JCAMP-DX, SPC, ASD, two "
        "columns of text), ZIPs of these, or NPZ with arrays named as the JSON fields."
    )
    samples: File | None = Field(
        default=None, description="A second table with targets and groups, joined on sample ID."
    )


class _TrainingForm(UploadForm):
    """Files to learn from, and how to read them. In a form, lists and objects are JSON text."""

    variables: File | str | None = Field(
        default=None,
        description="A table with a label and notes for each feature, or the name of the "
        "workbook's sheet that has them.",
    )


class _ReferenceTable(Options):
    """A table of reference values, and how to read it."""

    file: File = Field(description="A column of sample IDs, and one for each target to send.")


class _TestGroups(Options):
    groups: list[Label] | None = Field(
        default=None, description="An ID per row; intervals count the rows of a group as related."
    )


class _TestSet(Options):
    test: LabelledFields | None = Field(
        default=None, description="Samples to take the metrics on, in place of outer folds."
    )


class _TestFile(Options):
    test: File | None = Field(
        default=None, description="A table to take the metrics on, in place of outer folds."
    )


class _Standards(SampleFields):
    """A few samples, as the new or drifted instrument measures them."""

    y: list[float | None] | list[list[float | None]] | None = Field(
        default=None, description="Their reference values; for several targets, a row each."
    )
    primary: list[list[float | None]] | SampleFields | None = Field(
        default=None, description=_PRIMARY
    )


class _PrimaryFile(Options):
    primary: list[File] | None = Field(default=None, description=_PRIMARY)


def _joined(name: str, *parts: type[BaseModel], **fields: Any) -> type[BaseModel]:
    """One class with the fields of all `parts`, in their order; the first one describes it."""
    return create_model(
        name, __base__=parts[::-1], __doc__=parts[0].__doc__, __module__=__name__, **fields
    )


def _training(suffix: str, data: type[BaseModel]) -> Any:
    """A body for each engine. All but the default engine must be named."""
    bodies = []
    for name, options in ENGINE_OPTIONS.items():
        about = Field(description=options.model_fields["engine"].description)
        engine = {} if name == "pls" else {"engine": (Literal[name], about)}
        body = _joined(f"{name.title()}{suffix}", data, Naming, Start, options, **engine)
        body.__doc__ = options.__doc__
        bodies.append(body)
    return reduce(operator.or_, bodies)


_SAMPLES = _joined("ComponentsRequest", SampleFields, ModelChoice)
_MODEL_FORM = _joined("ModelForm", UploadForm, ModelChoice)

PREVIEW = _joined("PreviewForm", _TrainingForm, Start)
TRAIN = {JSON: _training("Request", DataFields), FORM: _training("Form", _TrainingForm)}
COMPARE = {
    JSON: _joined("CompareRequest", DataFields, CompareOptions, _TestSet),
    FORM: _joined("CompareForm", UploadForm, CompareOptions, _TestFile),
}
PREDICT = {
    JSON: _joined("PredictRequest", SampleFields, ModelChoice, Averaging, Recording),
    FORM: _joined("PredictForm", UploadForm, ModelChoice, Averaging, Recording),
}
REFERENCES = {
    JSON: _joined("ReferencesRequest", ReferenceValueFields, ReferenceFields),
    FORM: _joined("ReferencesForm", _ReferenceTable, TableFields, ReferenceFields),
}
_ON_STANDARDS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in DataFields.model_fields.items()
    if name in ("target_names", "groups", "exclude_samples")
}
ADJUST = {
    JSON: _joined("AdjustRequest", _Standards, AdjustOptions, Naming, **_ON_STANDARDS),
    FORM: _joined("AdjustForm", UploadForm, _PrimaryFile, AdjustOptions, Naming),
}
COMPONENTS = {JSON: _SAMPLES | ModelChoice, FORM: _MODEL_FORM}
EVALUATE = {
    JSON: _joined("EvaluateRequest", LabelledFields, _TestGroups, ModelChoice, Averaging),
    FORM: _joined("EvaluateForm", UploadForm, ModelChoice, Averaging),
}
