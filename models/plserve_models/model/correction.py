"""What an adjusted model adds to the values of the model that was trained."""

from dataclasses import dataclass
from typing import Annotated, Self, final

from plserve_models.numerics.arrays import Axes, Floats


@final
@dataclass(frozen=True, kw_only=True)
class Correction:
    """New values are `slope` x the old values + Z `coefficients` + `offset`, for scaled rows Z."""

    slope: Annotated[Floats, Axes("m")]
    coefficients: Annotated[Floats, Axes("p m")]
    offset: Annotated[Floats, Axes("m")]

    def apply(self, values: Floats, Z: Floats) -> Floats:
        return self.slope * values + Z @ self.coefficients + self.offset

    def after(self, earlier: Self | None) -> Self:
        """The one correction that does the `earlier` one and then this."""
        if earlier is None:
            return self
        return type(self)(
            slope=self.slope * earlier.slope,
            coefficients=self.slope * earlier.coefficients + self.coefficients,
            offset=self.slope * earlier.offset + self.offset,
        )
