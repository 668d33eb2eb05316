"""The options of an adjustment."""

from typing import Literal, TypeAlias

from pydantic import Field

from plserve_models.options import Lenient

Method: TypeAlias = Literal["bias", "slope_bias", "spectral"]


class AdjustOptions(Lenient):
    """How a model is corrected for a new or drifted instrument."""

    method: Literal["auto", Method] = Field(
        default="auto",
        description="Add a constant, correct the slope too, or learn a correction from the "
        'spectra. "auto" chooses by their held-out errors.',
    )
