"""The recorded predictions and references that the monitor is given."""

from dataclasses import dataclass

import numpy as np

from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.options import Label
from plserve_models.results import Status

DAY = 86_400_000
CHARTED = 500
"""The most points in a chart."""


@dataclass(frozen=True, kw_only=True)
class History:
    """n recorded predictions of one model on one instrument, oldest first."""

    at: Integers
    """Milliseconds since 1970 (UTC)."""
    sample_ids: list[str]
    status: list[Status]
    t2: Floats
    q: Floats
    """NaN where there is none."""
    values: Floats | None = None
    """n x m, with NaN in rejected rows."""
    labels: list[Label | None] | None = None
    confidence: Floats | None = None
    """The probability of each label. Only rows with a reference need it; others may be NaN."""
    reference: Floats | None = None
    """n x m for quantities, with NaN where unknown."""
    reference_labels: list[Label | None] | None = None
    recent: Booleans
    """Marks the unbroken run of latest records. Older ones are here only for their references."""

    def recent_results(self) -> Integers:
        """The numbers of the recent rows that were not rejected."""
        answered = np.array([status != "rejected" for status in self.status], dtype=np.bool_)
        return np.flatnonzero(self.recent & answered)
