"""The choice of features by name or by region of the axis."""

from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from plserve_models.data.axis import Axis
from plserve_models.data.names import positions
from plserve_models.data.regions import MOST_REGIONS, Region, regions_meant, typed_regions
from plserve_models.errors import UnusableInput, listed
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants

FeatureChoice: TypeAlias = list[str | Annotated[list[float], Field(min_length=2, max_length=2)]]


class Select(Step):
    """Keep or drop features, while callers go on sending all of them."""

    scope: ClassVar[Scope] = "one_row"
    per_feature = True

    step: Literal["select"] = Field(description="The step's name.")
    keep: FeatureChoice | None = Field(
        default=None, description='Names, or regions such as "1100-1350" or [1100, 1350], to keep.'
    )
    drop: FeatureChoice | None = Field(default=None, description="Names or regions to drop.")

    @model_validator(mode="before")
    @classmethod
    def _allow_a_lone_entry(cls, fields: Any) -> Any:
        def is_range(value: object) -> bool:
            return isinstance(value, list) and [type(v) in (int, float) for v in value] == [1, 1]

        if not isinstance(fields, dict):
            return fields
        return fields | {
            name: [value]
            for name in ("keep", "drop")
            if is_range(value := fields.get(name)) or isinstance(value, str)
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.keep is None) == (self.drop is None):
            raise ValueError("give either `keep` or `drop`")
        return self

    def fit(self, training: TrainingRows) -> Stage:
        return Stage(self, self.columns(training.axis))

    def columns(self, axis: Axis) -> Integers:
        """The features that the step leaves."""
        names, entries = axis.names, self.keep or self.drop or []
        texts = list(dict.fromkeys(entry for entry in entries if isinstance(entry, str)))
        found = positions(texts, names)
        named = {names[place] for place in found if place is not None}
        chosen = np.array([name in named for name in names])
        others = [text for text, place in zip(texts, found, strict=True) if place is None]
        if sum(bool(typed_regions(text)) for text in others) > MOST_REGIONS:
            raise UnusableInput(
                f"A `select` step may hold {MOST_REGIONS} regions.", field="preprocess"
            )
        unmatched = []
        regions: FeatureChoice = [*others, *(ends for ends in entries if not isinstance(ends, str))]
        for entry in regions:
            if isinstance(entry, str):
                label, inside = entry, regions_meant(entry, axis)
            else:
                label = f"{entry[0]:g} to {entry[1]:g}"
                inside = Region(entry[0], entry[1]).covers(axis)
            if inside is not None and inside.any():
                chosen |= inside
            else:
                unmatched.append(label)
        if unmatched:
            raise UnusableInput(
                f"The `select` step matches no feature with {listed(unmatched)}. The features run "
                f"from {listed(names[:1])} to {listed(names[-1:])}. Regions need numeric names.",
                field="preprocess",
            )
        columns = np.flatnonzero(chosen if self.keep is not None else ~chosen)
        if not columns.size:
            raise UnusableInput("The `select` step leaves no feature.", field="preprocess")
        return columns

    def transform(self, X: Floats, stage: Stage) -> Floats:
        return X

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        # A fold that has dropped a feature may lack one that this step names.
        return variants.narrowed(self.columns(training.axis)) if variants.kept is None else None

    def level_after(self, level: Level, X: Floats) -> Level:
        return level
