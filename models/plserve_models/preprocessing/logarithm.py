"""Logarithms, which even out the spread of intensities and counts."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats
from plserve_models.preprocessing.averages import row_means
from plserve_models.preprocessing.step import Level, Scope, Stage, Step, TrainingRows
from plserve_models.preprocessing.variants import Variants


class Log(Step):
    """Take the logarithm of every value."""

    scope: ClassVar[Scope] = "one_row"
    per_feature = True

    step: Literal["log"] = Field(description="The step's name.")
    base: float = Field(default=10.0, gt=1, description="Base of the logarithm.")
    offset: float = Field(
        default=0.0, description="Added to each value first, for data that hold zeros."
    )

    def transform(self, X: Floats, stage: Stage) -> Floats:
        shifted = X + self.offset if self.offset else X
        logs = np.log(shifted) / math.log(self.base)
        logs[shifted <= 0] = np.inf
        return logs

    def vary(self, variants: Variants, training: TrainingRows) -> Variants | None:
        log = self.stage_for(training).transform
        return variants.logged(log, splits_products=not self.offset)

    def level_after(self, level: Level, X: Floats) -> Level:
        if level.kind == "shares" and self.offset > 0 and X.size:
            shares = X[X > 0]
            if self.offset > (usual := np.median(shares)) / 2:
                raise UnusableInput(
                    f"After `normalize` a usual value is {usual:.2g}, so the `offset` of "
                    f"{self.offset:g} would drown the values, and `log` would take no real "
                    f"logarithm. Give an offset such as {shares.min() / 2:.1g}, or none, with a "
                    "first step `impute` that fills `zeros` by `half_min`.",
                    field="preprocess",
                )
        return Level("logs", self.base, self.offset) if level.proportional else Level("contrasts")

    def refusal(self, sample: str, feature: str) -> str:
        return (
            f"The `log` step needs values above 0, but {sample}, {feature} is not. Give the step "
            "an `offset`, or put an `impute` step that fills `zeros` before it."
        )


class Cpm(Step):
    """Log counts per million: log2(1 + count per million of the row's total)."""

    # Adding 1 after the division gives every 0 the same value, whatever the sequencing depth.
    scope: ClassVar[Scope] = "one_row"
    spectral = True

    step: Literal["cpm"] = Field(description="The step's name.")

    def transform(self, X: Floats, stage: Stage) -> Floats:
        totals = row_means(X) * X.shape[1]
        logs: Floats = np.log2(1 + X * (1e6 / totals)[:, None])
        logs[X < 0] = np.inf
        logs[~(totals > 0)] = np.inf
        return logs

    def level_after(self, level: Level, X: Floats) -> Level:
        if not level.proportional:
            raise UnusableInput(
                "The `cpm` step needs counts, which the steps before it do not leave. It takes "
                "the logarithm itself, so remove any `log`, and put `cpm` first.",
                field="preprocess",
            )
        return Level("logs", 2.0, 1.0)

    def refusal(self, sample: str, feature: str) -> str:
        return (
            f"The `cpm` step needs counts, but {sample} has a negative value or only zeros. "
            "Correct it or name it in `exclude_samples`."
        )
