"""Features that never varied in training. The fit, T2 and Q are blind to them."""

from dataclasses import dataclass
from typing import Annotated, Self, final

import numpy as np

from plserve_models.numerics.arrays import Axes, Booleans, Floats, Integers, evenly

ODD_COUNT = 10.0
"""A count up to this is no surprise in a feature that had none, if other features vary as much."""

_DEVIATIONS = 5
_RARE_MARGIN = 3
_RARE_SAMPLES = 2
_MOST_CELLS = 2**21


@final
@dataclass(frozen=True, kw_only=True)
class ConstantFeatures:
    columns: Annotated[Integers, Axes("constant", whole=True)]
    """Column numbers among the features that preprocessing leaves."""
    values: Annotated[Floats, Axes("constant")]
    """The constant values, after preprocessing."""
    tolerance: float
    """How far a new sample may depart from `values`."""

    @classmethod
    def learn(cls, X: Floats, constant: Booleans, n_independent: int) -> Self | None:
        """Learn from the n x p training rows after preprocessing; None if every feature varies.

        A feature that only one or two samples have is constant while they are held out. Their
        values in it thus estimate what a new sample may bring, as in Good's (1953) estimate of
        unseen species.
        """
        if not constant.any():
            return None
        rows_per_sample = len(X) / n_independent
        X = X[evenly(len(X), min(len(X), max(200, _MOST_CELLS // X.shape[1])))]
        departures = np.abs(X - np.median(X, axis=0))
        counts = np.count_nonzero(departures, axis=0)
        rare = counts <= min(_RARE_SAMPLES * rows_per_sample, max(len(X) / 10, 1))
        largest = departures[:, rare].max(axis=1, initial=0)
        rare_departure = float(np.quantile(largest, 0.99, method="higher"))
        return cls.of(constant, X[0], X[:, ~constant].std(axis=0), rare_departure)

    @classmethod
    def of(cls, constant: Booleans, row: Floats, deviations: Floats, rare_departure: float) -> Self:
        """`row` is any training row, and `deviations` are those of the features that vary."""
        values = row[constant]
        tolerance = max(
            min(ODD_COUNT, _DEVIATIONS * float(np.median(deviations))),
            _RARE_MARGIN * rare_departure,
            1e-12 * float(np.abs(values).max()),
        )
        return cls(columns=np.flatnonzero(constant), values=values, tolerance=tolerance)

    def departures(self, X: Floats) -> Booleans:
        """n x constant: the cells of preprocessed rows that lie beyond the tolerance."""
        return np.asarray(np.abs(X.take(self.columns, axis=1) - self.values) > self.tolerance)
