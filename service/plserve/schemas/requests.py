"""Request fields beside the modelling options, each declared once. Imports no NumPy."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from pydantic import ConfigDict, Field

from plserve.schemas.times import Since, Until
from plserve_models.options import ENGINE_OPTIONS, Options, Task

PAGE_SIZE = 50
MAX_PAGE_SIZE = 1000
LONGEST_TEXT = 2000

Role: TypeAlias = Literal["predict", "read", "train", "admin"]
JobState: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
AliasName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
FreeText: TypeAlias = Annotated[str, Field(max_length=LONGEST_TEXT, pattern=r"^[^\x00]*$")]
Why: TypeAlias = Annotated[str, Field(max_length=LONGEST_TEXT, pattern=r"^\s*[^\s\x00][^\x00]*$")]


class TableFields(Options):
    """How to read an uploaded table."""

    target: str | list[str] | None = Field(
        default=None, description="The column or columns to predict."
    )
    id_column: str | None = Field(
        default=None,
        description="The sample IDs; by default the first column, if it is text, unnamed or "
        "named like an ID.",
    )
    group_column: str | None = Field(
        default=None, description="Rows with the same value here are never split across folds."
    )
    batch_column: str | None = Field(
        default=None,
        description="The batch, plate or run. It colours a plot and is checked against the target.",
    )
    weight_column: str | None = Field(default=None, description="The sample weights.")
    features: str | list[str] | None = Field(
        default=None,
        description="Names, regions such as `1100-1350`, and spans written `first:last`; by "
        "default the measurements.",
    )
    ignore: str | list[str] | None = Field(
        default=None, description="Columns or regions to leave out."
    )
    orientation: Literal["rows", "columns"] | None = Field(
        default=None, description="Whether samples are rows or columns; by default detected."
    )
    sample_columns: Annotated[str, Field(max_length=200, pattern=r"^[^*]*\*[^*]*$")] | None = Field(
        default=None,
        description="With samples in columns, a pattern such as `LFQ intensity *`, whose one `*` "
        "is the sample ID; by default detected.",
    )
    sheet: str | None = Field(default=None, description="The worksheet; by default the first.")
    signal: str | None = Field(
        default=None,
        description="The block or column of an instrument file, such as `transmittance`; by "
        "default absorbance, else the only finished signal.",
    )
    encoding: str | None = Field(
        default=None,
        description="The text encoding; by default UTF-8, or as a byte-order mark says.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark; needed only where 1,234 could be either."
    )
    header: bool | None = Field(
        default=None, description="Whether the table has column names; by default detected."
    )
    missing_values: str | list[str] | None = Field(
        default=None,
        description="Cell texts that mean missing, besides empty, NA, N/A, #N/A and NaN.",
    )


class Naming(Options):
    """The alias and description of a new model."""

    alias: AliasName | None = Field(default=None, description="A new alias for the model.")
    description: FreeText | None = Field(default=None, description="Free text kept with the model.")


class Start(Options):
    """The model that a training starts from."""

    like: str | None = Field(
        default=None,
        description="A model whose options, features and column roles are the starting point.",
    )


class AliasMove(Options):
    """Point an alias at a model."""

    model_id: str = Field(description="The model, by ID or alias.")
    reason: Why = Field(description="Why, for the audit trail.")
    expected_model_id: str | None = Field(
        default=None, description="Refuse the move unless the alias now points at this model."
    )
    force: bool = Field(
        default=False,
        description="Move even to a model with other targets or classes, or whose verdict is "
        "`useless`.",
    )


class ModelChoice(Options):
    """Which model answers."""

    model_id: str = Field(description="The model, by ID or alias.")


class Averaging(Options):
    """Whether replicates give one result."""

    average: bool = Field(
        default=False,
        strict=False,
        description="Give one result for the rows that share an ID, with their count and spread.",
    )


class EvaluateFields(ModelChoice, Averaging):
    """Which model is tested, and how."""


class QueryFields(Options):
    """Query parameters, whose values arrive as text."""

    # FastAPI cannot take a deferred class as a parameter without a warning.
    model_config = ConfigDict(strict=False, defer_build=False)


class NamingQuery(Naming):
    model_config = QueryFields.model_config


class ModelQuery(QueryFields):
    model_id: str | None = Field(
        default=None, description="The model, by ID or alias, unless the body names it."
    )


class Reason(QueryFields):
    reason: FreeText | None = Field(default=None, description="Why, for the audit trail.")


class Retirement(Reason):
    purge: bool = Field(default=False, description="Erase a retired model for good.")


class Paging(QueryFields):
    limit: int = Field(
        default=PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE, description="The most items on a page."
    )
    cursor: str | None = Field(default=None, description="The `next` of the page before.")


class Period(QueryFields):
    since: Since | None = Field(
        default=None, description="Only from this date or time on; in UTC unless it has a zone."
    )
    until: Until | None = Field(
        default=None, description="Only up to and including this date or time."
    )


class ModelFilter(Paging):
    engine: Annotated[str, Field(pattern=f"^({'|'.join(ENGINE_OPTIONS)})$")] | None = Field(
        default=None, description="Only models of this engine."
    )
    task: Task | None = Field(default=None, description="Only models for this task.")
    text: FreeText | None = Field(
        default=None, description="Words to find in the ID, aliases, description and target names."
    )
    retired: bool = Field(default=False, description="List the retired models instead.")


class JobFilter(Paging):
    state: JobState | None = Field(default=None, description="Only jobs in this state.")


class Thinning(QueryFields):
    thin_to: int | None = Field(
        default=None,
        ge=100,
        le=100_000,
        description="For a plot: about this many samples at most, outliers among them.",
    )


class AuditFilter(Period, Paging):
    action: FreeText | None = Field(
        default=None, description="Only this action, such as `alias.set`."
    )
    subject: FreeText | None = Field(
        default=None, description="Only entries on this model ID, alias or key name."
    )


class AuditCheck(QueryFields):
    known_hash: str | None = Field(
        default=None, description="An earlier `head_hash`, which the trail must still hold."
    )


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types that a field may have, except None and without their constraints."""
    if get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    elif get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif annotation is not NoneType:
        yield annotation
