"""The choice of features by name or by region of the axis."""

from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from plserve_models.data.axis import Axis
from plserve_models.data.names import numeric_value, positions
from plserve_models.errors import UnusableInput, listed
from plserve_models.numerics.arrays import Floats
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows

FeatureChoice: TypeAlias = list[str | Annotated[list[float], Field(min_length=2, max_length=2)]]


class Select(Step):
    """Keep or drop features, while callers go on sending all of them."""

    scope: ClassVar[Scope] = "one_row"

    step: Literal["select"] = Field(description="The step's name.")
    keep: FeatureChoice | None = Field(
        default=None, description="Names, or ranges such as [1150, 1200] of numeric names, to keep."
    )
    drop: FeatureChoice | None = Field(default=None, description="Names or ranges to drop.")

    @model_validator(mode="before")
    @classmethod
    def _allow_a_lone_range(cls, fields: Any) -> Any:
        def is_range(value: object) -> bool:
            return isinstance(value, list) and [type(v) in (int, float) for v in value] == [1, 1]

        if not isinstance(fields, dict):
            return fields
        return {name: [value] if is_range(value) else value for name, value in fields.items()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.keep is None) == (self.drop is None):
            raise ValueError("give either `keep` or `drop`")
        return self

    def fit(self, training: TrainingRows) -> Stage:
        names = training.axis.names
        entries = self.keep if self.keep is not None else self.drop or []
        wanted = [entry for entry in entries if isinstance(entry, str)]
        found = positions(wanted, names)
        unmatched = [name for name, place in zip(wanted, found, strict=True) if place is None]
        named = {names[place] for place in found if place is not None}
        chosen = np.array([name in named for name in names])
        if ranges := [entry for entry in entries if not isinstance(entry, str)]:
            numbers = _numbers(training.axis)
            for ends in ranges:
                inside = (numbers >= min(ends)) & (numbers <= max(ends))
                chosen |= inside
                if not inside.any():
                    unmatched.append(f"{ends[0]:g} to {ends[1]:g}")
        if unmatched:
            raise UnusableInput(
                f"The `select` step matches no feature with {listed(unmatched)}. The features run "
                f"from {listed(names[:1])} to {listed(names[-1:])}, and ranges need numeric names.",
                field="preprocess",
            )
        columns = np.flatnonzero(chosen if self.keep is not None else ~chosen)
        if not columns.size:
            raise UnusableInput("The `select` step leaves no feature.", field="preprocess")
        return Stage(self, columns)

    def transform(self, X: Floats, stage: Stage) -> Floats:
        return X

    def level_after(self, level: Level, X: Floats) -> Level:
        return level


def _numbers(axis: Axis) -> Floats:
    """Each feature's position or, in a list of masses and names, the number that it is named by."""
    if axis.numeric:
        return axis.positions
    return np.array([numeric_value(name) for name in axis.names], dtype=np.float64)
