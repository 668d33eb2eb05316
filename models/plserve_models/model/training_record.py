"""What a model remembers of its training samples and features. The matrix itself is not kept."""

from dataclasses import dataclass
from typing import Annotated, Self, final, get_args

import numpy as np

from plserve_models.numerics.arrays import Axes, Booleans, Floats, Integers
from plserve_models.options import Label
from plserve_models.results import FeatureValues, PerFeature, PerSample, SampleRole, SampleValues
from plserve_models.validation.subspace import Distances, Subspace

ROLES: tuple[SampleRole, ...] = get_args(SampleRole)


@dataclass(frozen=True, kw_only=True)
class Observations:
    """What was sent for each sample."""

    sample_ids: list[str] | None
    roles: Annotated[Integers, Axes("n", whole=True)]
    """Indices into `ROLES`."""
    labels: list[Label] | None
    """Every label sent, those of excluded samples too."""
    label_codes: Annotated[Integers | None, Axes("n", whole=True, optional=True)]
    """Indices into `labels`; -1 for no label."""
    values: SampleValues
    batches: list[str | None] | None

    def __post_init__(self) -> None:
        for name, entries in (("sample_ids", self.sample_ids), ("batches", self.batches)):
            if entries is not None and len(entries) != len(self.roles):
                raise ValueError(f"`{name}` must name every sample")
        if self.roles.min(initial=1) != 0 or self.roles.max() >= len(ROLES):
            raise ValueError("`roles` must be 0, 1 or 2, with some samples fitted")
        codes, count = self.label_codes, len(self.labels or ())
        if codes is not None and not -1 <= codes.min() <= codes.max() < count:
            raise ValueError("`label_codes` must point into `labels`")

    @property
    def fitted(self) -> Booleans:
        return np.asarray(self.roles == 0)


@final
@dataclass(frozen=True, kw_only=True)
class SampleResults:
    """Each sample's values, scores, T2 and Q, fitted or held out; NaN where it has none."""

    values: SampleValues
    scores: Annotated[Floats, Axes("n shown", gaps=True)]
    """The scores in the model's components, followed by spare ones for plots."""
    t2: Annotated[Floats, Axes("n", gaps=True)]
    q: PerSample
    cuts: PerSample = None
    """Under a threshold, the cut-off that was chosen while each sample was held out."""

    @classmethod
    def of(cls, values: Floats | None, distances: Distances, subspace: Subspace) -> Self:
        q = distances.q if subspace.leaves_residual else None
        return cls(values=values, scores=distances.scores, t2=distances.t2, q=q)


@dataclass(frozen=True)
class Boxes:
    """What a box plot draws of the most important features, after preprocessing."""

    columns: Annotated[Integers, Axes("boxed", whole=True)]
    """The features, most important first."""
    quartiles: Annotated[Floats, Axes("boxed K quartiles")]
    """Of each class, the least value, the three quartiles and the greatest value."""


@dataclass(frozen=True, kw_only=True)
class FeatureRecord:
    """One entry for each feature that preprocessing leaves."""

    missing_fraction: Annotated[Floats, Axes("p")]
    coefficient_se: FeatureValues
    class_means: Annotated[Floats | None, Axes("p K", optional=True)] = None
    p_value: PerFeature = None
    p_adjusted: PerFeature = None
    fold_change: PerFeature = None
    """Of two classes, the second over the first."""
    auc: PerFeature = None
    """Of two classes, the chance that a sample of the second has the higher value."""
    boxes: Boxes | None = None
    logarithmic: bool = False
    """Whether the values are logarithms, so that `fold_change` compares geometric means."""


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What the resolved options no longer tell of how a model was trained."""

    given_folds: bool
    weighted: bool
    """Whether the fitted samples had unequal `sample_weight`."""
    panel_by_roots: bool
    """Whether a panel was chosen on the features' square roots."""
