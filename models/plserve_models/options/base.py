"""The types and base classes of all options."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

Label: TypeAlias = bool | int | float | str
Task: TypeAlias = Literal["classification", "regression"]
CentredScale: TypeAlias = Literal["standard", "pareto", "center"]
Scale: TypeAlias = Literal[CentredScale, "none"]
Auto: TypeAlias = Literal["auto"]
Count: TypeAlias = Annotated[int, Field(ge=1, le=1_000_000_000)]
ComponentCount: TypeAlias = Annotated[int, Field(ge=1, le=10_000)]
Positive: TypeAlias = Annotated[float, Field(gt=0, le=1e100)]
Share: TypeAlias = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]


class Options(BaseModel):
    """Immutable, strictly typed, and closed to unknown names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


class Lenient(Options):
    """Options as JSON writers send them: null stands for the default, and 2.0 for 2."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {
            name: int(value) if type(value) is float and value % 1 == 0 else value
            for name, value in fields.items()
            if value is not None or name == "cv" or name not in cls.model_fields
        }
