"""A trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Generic

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.data.dataset import Dataset, numbered
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.data.matching import match_columns
from plserve_models.data.variables import Variables
from plserve_models.model.predictor import EngineFit, Predictor
from plserve_models.model.training_record import (
    FeatureRecord,
    Observations,
    Procedure,
    SampleResults,
)
from plserve_models.numerics.arrays import Axes, Floats, Integers, divide, picked
from plserve_models.options import gives_estimates
from plserve_models.results import Limits, Notice, PrincipalComponents, Summary
from plserve_models.validation.uncertainty import Uncertainty

_FEWEST_WAVELENGTHS = 50


@dataclass(frozen=True, kw_only=True)
class Model(Generic[EngineFit]):
    """All that predictions, components and reports need. It never changes once made."""

    summary: Summary
    feature_names: list[str] | None
    """The names of the features that callers send, before preprocessing."""
    declared_axis: DeclaredAxis | None
    """The unit and the signal, where the training spectra came from instrument files."""
    predictor: Predictor[EngineFit]
    uncertainty: Uncertainty | None
    trained_range: Annotated[Floats | None, Axes("ends m", optional=True)]
    """The least and the greatest of each response, for regression."""
    shown_variance: Annotated[Floats, Axes("shown")]
    """The fraction of X's variance in each component of `fitted.scores`."""
    pca: PrincipalComponents
    observations: Observations
    fitted: SampleResults
    held_out: SampleResults | None
    features: FeatureRecord
    permutation_draws: Annotated[Floats | None, Axes("_", optional=True)]
    variables: Variables | None = None
    procedure: Procedure | None = None
    """None for a model of format 1."""

    @cached_property
    def accepted_range(self) -> tuple[Floats, Floats] | None:
        """The trained range and a fifth of its width each way, beyond which a flag goes up.

        It ends at 0, less rounding, for a quantity that was never negative.
        """
        if self.trained_range is None:
            return None
        low, high = self.trained_range
        width = high - low
        floor = np.where(low >= 0, -1e-9 * width, -np.inf)
        return np.maximum(low - width / 5, floor), high + width / 5

    @cached_property
    def used_columns(self) -> Integers:
        """Where the features that preprocessing leaves stand among those that are sent."""
        columns = np.arange(self.summary.n_features)
        for stage in self.predictor.stages:
            if stage.columns is not None:
                columns = columns[stage.columns]
        return columns

    @cached_property
    def used_features(self) -> list[str]:
        """The names of the features that preprocessing leaves, or their column numbers from "1"."""
        return picked(self.feature_names or numbered(self.summary.n_features), self.used_columns)

    def labels_of(self, names: Sequence[str]) -> list[str | None] | None:
        """What `variables` calls these features; None for a model without labels."""
        labels = self.variables and self.variables.labels
        return list(map(labels.get, names)) if labels else None

    @cached_property
    def is_spectral(self) -> bool:
        """Whether the used features are many positions in order, such as wavelengths."""
        if self.feature_names is None or len(self.used_features) < _FEWEST_WAVELENGTHS:
            return False
        axis = Axis(self.feature_names).take(self.used_columns)
        steps = np.diff(axis.positions)
        return axis.measured and bool((steps > 0).all() or (steps < 0).all())

    @cached_property
    def limits(self) -> Limits:
        """The limits of T2 and Q. A model that was not validated has neither."""
        return self.uncertainty.limits if self.uncertainty else Limits(None, None)

    @cached_property
    def estimates(self) -> bool:
        return gives_estimates(self.summary.engine)

    @cached_property
    def cut(self) -> float | None:
        """The value that parts two classes, if a threshold has moved it."""
        return self.summary.threshold.value if self.summary.threshold else None

    def inputs(self, data: Dataset) -> tuple[Floats, list[Notice]]:
        """New samples with the features of training, and the warnings on how they were matched."""
        panel = self.summary.panel
        if panel and data.feature_names is None and data.X.shape[1] == panel.n_columns:
            data = replace(data, X=data.X[:, panel.columns])
        return match_columns(data, self.feature_names, self.summary.n_features, self.declared_axis)

    def in_original_units(self) -> tuple[Floats | None, Floats | None]:
        """The p x m coefficients and m intercepts of a linear model, for X after `preprocess`."""
        scaling, hyperplane = self.predictor.scaling, self.predictor.fit.hyperplane
        if hyperplane is None:
            return None, None
        coefficients, intercept = hyperplane.coefficients, hyperplane.intercept
        if (correction := self.predictor.correction) and not self.predictor.blend:
            coefficients = correction.slope * coefficients + correction.coefficients
            intercept = correction.slope * intercept + correction.offset
        coefficients = coefficients * scaling.multiplier[:, None] + 0.0  # never -0.0
        return coefficients, intercept - scaling.center @ coefficients

    def plane(self) -> Floats | None:
        """n x 2: the samples after `preprocess`, where that leaves exactly two features."""
        scaling, center = self.predictor.scaling, self.predictor.subspace.center
        if len(scaling.center) != 2:
            return None
        # Two principal components span the whole plane, so they give the samples back.
        Z = self.pca.scores @ self.pca.loadings.T + (0 if center is None else center)
        return scaling.center + divide(Z, scaling.multiplier)
