"""Make the records that a model keeps of its training samples and features."""

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.model.training_record import FeatureRecord, Observations
from plserve_models.numerics.arrays import Floats
from plserve_models.preprocessing.gaps import Impute
from plserve_models.training.fitting import FittedPipeline
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.training.univariate import anova, benjamini_hochberg, means_by

_MOST_UNSUPERVISED_LABELS = 50


def observations_of(selection: SampleSelection, sample_ids: list[str] | None) -> Observations:
    observed, targets = selection.observed, selection.training_set.targets
    labels, codes, values = None, None, None
    if observed is not None and targets.Y.size and targets.classes is None:
        values = observed.numbers
    elif observed is not None and observed.numbers.shape[1] == 1:
        labels, known_codes = observed.distinct(observed.known)
        codes = np.full(len(selection.roles), -1)
        codes[observed.known] = known_codes
        others = list(dict.fromkeys(observed.set_aside.values()))
        for row, label in observed.set_aside.items():
            codes[row] = len(labels) + others.index(label)
        labels += others
        if (classes := targets.classes) is not None:
            places = np.array([classes.index(c) if c in classes else -1 for c in labels] + [-1])
            indicators = Targets.of_classes(classes, places[codes]).Y
            values = np.where(places[codes, None] < 0, np.nan, indicators)
        elif len(labels) > _MOST_UNSUPERVISED_LABELS:
            labels, codes = None, None
    return Observations(
        sample_ids=sample_ids,
        roles=selection.roles,
        labels=labels,
        label_codes=codes,
        values=values,
    )


def feature_record_of(
    X: Floats, selection: SampleSelection, pipeline: FittedPipeline, coefficient_se: Floats | None
) -> FeatureRecord:
    """The statistics of each feature that a model keeps. X is the matrix as it was sent."""
    chain, training_set = pipeline.chain, selection.training_set
    fill = next(stage.step for stage in chain.stages if isinstance(stage.step, Impute))
    missing = np.zeros(len(chain.columns))
    # With no pending step, `impute` had nothing to fill, so X needs no search for gaps.
    if training_set.chain.pending and fill.has_gaps(X):
        missing = fill.gaps(X)[selection.fitted].mean(axis=0)[chain.columns]
    means, p_values = None, None
    if training_set.targets.codes is not None:
        means = means_by(training_set.targets.codes, chain.X).T
        raw = anova(chain.X, training_set.targets.codes, training_set.groups)
        p_values = benjamini_hochberg(np.where(pipeline.scaling.multiplier > 0, raw, np.nan))
    return FeatureRecord(
        missing_fraction=missing,
        coefficient_se=None if coefficient_se is None else coefficient_se[chain.columns],
        class_means=means,
        p_adjusted=p_values,
    )
