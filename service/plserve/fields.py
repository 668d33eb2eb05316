"""Request fields beside the modelling options, each declared once. Imports no NumPy."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from plserve_models.options import Options

AliasName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
FreeText: TypeAlias = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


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
    weight_column: str | None = Field(default=None, description="The sample weights.")
    features: str | list[str] | None = Field(
        default=None,
        description="A list of names, or `first:last`; by default every other numeric column.",
    )
    ignore: str | list[str] | None = Field(default=None, description="Columns to leave out.")
    orientation: Literal["rows", "columns"] | None = Field(
        default=None, description="Whether samples are rows or columns; by default told by names."
    )
    sheet: str | None = Field(default=None, description="The worksheet; by default the first.")
    encoding: str | None = Field(
        default=None,
        description="The text encoding; by default UTF-8, or as a byte-order mark says.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark; needed only where 1,234 could be either."
    )
    header: bool | None = Field(
        default=None, description="Whether the table has column names; by default told by looks."
    )
    missing_values: str | list[str] | None = Field(
        default=None,
        description="Cell texts that mean missing, beside empty, NA, N/A, #N/A and NaN.",
    )


class Naming(Options):
    """What people call a new model."""

    alias: AliasName | None = Field(default=None, description="A new alias for the model.")
    description: FreeText | None = Field(default=None, description="Free text kept with the model.")


class AliasMove(Options):
    """Point an alias at a model."""

    model_id: str = Field(description="The model, by ID or alias.")
    reason: Annotated[FreeText, Field(min_length=1)] = Field(
        description="Why, for the audit trail."
    )
    expected_model_id: str | None = Field(
        default=None, description="Refuse the move unless the alias now points at this model."
    )
