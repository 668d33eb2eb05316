"""What the summary says of an adjustment."""

from dataclasses import dataclass
from typing import Literal

from plserve_models.options.adjustment import Method
from plserve_models.results.common import Limits, PerResponse


@dataclass(frozen=True, kw_only=True)
class MethodErrors:
    """The held-out RMSE on the standards, per response; null for a method that was not tried."""

    none: PerResponse
    """Of the parent, as it was."""
    bias: PerResponse
    """With a constant added."""
    slope_bias: PerResponse = None
    """With the slope corrected too."""
    spectral: PerResponse = None
    """With a correction that depends on the spectrum."""


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """How a model was corrected for a new or drifted instrument."""

    method: Method
    """The method in use."""
    rmse: MethodErrors
    """Each method's held-out error. The least of them flatters; `validation` does not."""
    against: Literal["y", "primary"]
    """What the errors compare with: `y`, or the parent's results on the first instrument."""
    n_standards: int
    """The samples measured, with replicates counted once."""
    trained_rmse: PerResponse
    """The held-out error before any adjustment. An adjusted model never states less."""
    trained_limits: Limits
    """The limits before any adjustment. An adjusted model's are never lower."""
