"""The arithmetic that leads from a row as it was sent to its values and distances."""

from dataclasses import dataclass
from typing import Generic

import numpy as np
from typing_extensions import TypeVar

from plserve_models.engines.auto.blend import Blend
from plserve_models.engines.base import Fit
from plserve_models.model.constant_features import ConstantFeatures
from plserve_models.model.correction import Correction
from plserve_models.numerics.arrays import Booleans, Floats, Integers, blocks
from plserve_models.numerics.compiled import compiled
from plserve_models.numerics.threads import side_by_side
from plserve_models.preprocessing import pipeline
from plserve_models.preprocessing.pipeline import Processed
from plserve_models.preprocessing.scaling import Scaling
from plserve_models.preprocessing.step import Stage
from plserve_models.validation.subspace import Distances, Subspace

EngineFit = TypeVar("EngineFit", bound=Fit, default=Fit)

_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Applied:
    """A predictor's results for n rows, with NaN in those that are rejected."""

    values: Floats | None
    distances: Distances
    imputed: Booleans
    rejected: Booleans
    departed: Booleans
    """Whether the row has a far value in a feature that was constant in training, or a
    negative one that a blend's logarithms took as 0."""
    Z: Floats | None = None
    """The scaled rows, if they were few enough to keep."""


@dataclass(frozen=True, kw_only=True)
class Predictor(Generic[EngineFit]):
    stages: list[Stage]
    scaling: Scaling
    fit: EngineFit
    subspace: Subspace
    """The components that T2 and Q refer to."""
    constants: ConstantFeatures | None
    blend: Blend | None
    """For `auto`, what gives the values. The other parts are then those of its lead member."""
    correction: Correction | None = None
    """For an adjusted model, what is done to the values last."""

    @property
    def holds_samples(self) -> bool:
        """Whether training rows, which may be patient data, can be read from it."""
        return (self.blend or self.fit).holds_samples

    def processed(self, X: Floats) -> Processed:
        return self.blend.run(self.stages, X)[0] if self.blend else pipeline.run(self.stages, X)

    def residuals(self, X: Floats, applied: Applied, rows: Integers) -> Floats:
        """rows x p: what the subspace leaves of rows that are not rejected, in scaled units."""
        Z = self.scaled(X[rows]).X if applied.Z is None else applied.Z[rows]
        return self.subspace.residuals(Z)

    def scaled(self, X: Floats) -> Processed:
        processed = self.processed(X)
        return Processed(self.scaling.apply(processed.X), processed.imputed, processed.rejected)

    def apply(self, X: Floats) -> Applied:
        """Predict n rows as sent. Blocks of rows stay in cache from the first step to the last."""
        if X.size <= _CELLS_AT_ONCE:
            return self._apply(X)
        spans = blocks(len(X), max(32, _CELLS_AT_ONCE // X.shape[1]))
        parts = side_by_side(lambda rows: self._apply(X[rows]), spans)
        values = [part.values for part in parts if part.values is not None]
        distances = [part.distances for part in parts]
        return Applied(
            np.concatenate(values) if values else None,
            Distances(
                np.concatenate([part.scores for part in distances]),
                np.concatenate([part.t2 for part in distances]),
                np.concatenate([part.q for part in distances]),
            ),
            np.concatenate([part.imputed for part in parts]),
            np.concatenate([part.rejected for part in parts]),
            np.concatenate([part.departed for part in parts]),
        )

    @np.errstate(all="ignore")
    def _apply(self, X: Floats) -> Applied:
        if self.blend is None:
            processed, values, departed = self.processed(X), None, np.zeros(len(X), np.bool_)
        else:
            processed, values, departed = self.blend.run(self.stages, X)
        Z = self.scaling.apply(processed.X)
        imputed, rejected = processed.imputed, processed.rejected
        values = self.fit.values(Z) if values is None else values
        if self.correction is not None and values is not None:
            values = self.correction.apply(values, Z)
        found = self.subspace.distances(Z)
        values = np.empty((len(Z), 0)) if values is None else np.ascontiguousarray(values)
        if self.constants is not None:
            departed |= self.constants.departures(processed.X).any(axis=1)
        _blank_rejected(values, found.scores, found.t2, found.q, imputed, departed, rejected)
        return Applied(values if values.size else None, found, imputed, rejected, departed, Z)


@compiled
def _blank_rejected(
    values: Floats,
    scores: Floats,
    t2: Floats,
    q: Floats,
    imputed: Booleans,
    departed: Booleans,
    rejected: Booleans,
) -> None:
    """Reject also the rows whose results overflow, and leave no rejected row a result."""
    for i in range(len(rejected)):
        size = t2[i] + q[i]
        for value in values[i]:
            size += value * value
        if rejected[i] or not np.isfinite(size):
            rejected[i], imputed[i], departed[i] = True, False, False
            values[i] = scores[i] = t2[i] = q[i] = np.nan
