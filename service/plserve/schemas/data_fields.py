"""The data fields of a request, and what a reply says about a table. Imports no NumPy.

The field classes give OpenAPI its schemas and the readers their types. Requests do not pass
through pydantic, which would take ten times as long over a matrix.
"""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from plserve_models.options import Label, Options

Matrix = list[list[float | None]]


class SampleFields(Options):
    """Samples to put through a model."""

    X: Matrix = Field(description="A row of numbers per sample; null is a missing value.")
    feature_names: list[str | int | float] | None = Field(
        default=None, description="A name per column of `X`, by which columns are matched."
    )
    sample_ids: list[str | int] | None = Field(
        default=None, description='An ID per row, kept as text; by default row numbers from "1".'
    )


class LabelledFields(SampleFields):
    """Samples with their known classes or values."""

    y: list[Label | list[Label | None] | None] | None = Field(
        default=None,
        description="Per sample a label, a number or a list of numbers; null where unknown.",
    )
    target_names: list[str] | None = Field(
        default=None, description="A name per column of `y`; by default `y`, or `y1`, `y2`..."
    )


class DataFields(LabelledFields):
    """Samples to learn from."""

    groups: list[Label] | None = Field(
        default=None, description="An ID per row; rows of one group are never split across folds."
    )
    batches: list[Label | None] | None = Field(
        default=None,
        description="A batch per row. It colours a plot and is checked against the target.",
    )
    variables: dict[str, str | dict[str, str | int | float | None] | None] | None = Field(
        default=None,
        description="By feature name, a label for plots and tables, or an object with `label` "
        "and any notes.",
    )
    sample_weight: list[float] | None = Field(
        default=None, description="A weight of 0 or more per row; by default equal."
    )
    exclude_samples: list[str | int] | None = Field(
        default=None, description="IDs of samples to leave out of the fit."
    )


class ReferenceValueFields(Options):
    """What the reference method found for samples."""

    sample_ids: list[str | int] = Field(description="The samples, as /predict knows them.")
    y: list[Label | list[Label | None] | None] = Field(
        description="Per sample a label, a number or a list of numbers; null where unknown."
    )
    target_names: list[str] | None = Field(
        default=None, description="A name per column of `y`; by default all the model's targets."
    )


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The role of each column of a table."""

    id: str | None
    """The column of sample IDs; empty if it has no name, null if there is none."""
    target: list[str]
    """The columns predicted."""
    group: str | None
    """The column of groups."""
    batch: str | None = None
    """The column of batches."""
    weight: str | None
    """The column of sample weights."""
    ignored: list[str]
    """Up to 100 of the columns that were left out."""
    n_ignored: int
    """How many columns were left out."""
    first_feature: str | None
    """Null for a table without a header."""
    last_feature: str | None
    """Null for a table without a header."""
    missing_values: list[str]
    """More ways to write a missing value. They apply to the model's later tables too."""
    sample_columns: str | None = None
    """The pattern that chose the samples' columns, if any. It serves for later tables too."""


@dataclass(frozen=True, kw_only=True)
class Spectra:
    """Up to 60 spectra at up to 500 points, for a plot. The highest and lowest are among them."""

    unit: str | None
    """The axis's unit, such as "nm" or "cm-1"; null where the files do not say."""
    signal: str | None
    """Such as "absorbance"; null where the files do not say."""
    span: list[float]
    """The lowest and the highest position of the whole axis."""
    axis: list[float]
    """The positions of the points in `values`."""
    sample_ids: list[str]
    """The ID of each row of `values`."""
    values: list[list[float | None]]
    """A row per spectrum; null is a missing value."""


@dataclass(frozen=True, kw_only=True)
class Preview:
    """How a table is read, with samples as rows."""

    orientation: Literal["rows", "columns"]
    """Whether the file has a row or a column per sample."""
    sheets: list[str]
    """A workbook's sheets."""
    sheet: str | None
    """The sheet that was read."""
    n_samples: int
    """Samples found."""
    n_features: int
    """Columns that would be features."""
    n_columns: int
    """All columns, those of the `samples` file included."""
    column_names: list[str]
    """In order; of a very wide table the first 400, the last 100 and up to 100 text columns."""
    text_columns: list[str]
    """Those of `column_names` that hold text."""
    sample_ids: list[str]
    """The first five IDs."""
    labels: list[str] = field(default_factory=list)
    """The rows above the header in which the samples differ. Each can be the target."""
    columns: Columns
    """The role that each column would have."""
    warnings: list[str]
    """What was skipped or assumed."""
    problem: str | None
    """Why the cells cannot be used as they are, if so."""
    n_files: int = 1
    """The files that were sent, counting those in a ZIP."""
    n_groups: int | None = None
    """Distinct groups, or else distinct IDs, each of which stays in one fold."""
    signals: list[str] = field(default_factory=list)
    """What `signal` may be, in the first instrument file."""
    spectra: Spectra | None = None
    """Null unless the features are the points of a spectrum."""
