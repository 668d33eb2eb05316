"""Make the records that a model keeps of its training samples and features."""

from dataclasses import replace

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.engines.panel import PanelChoice
from plserve_models.engines.panel.fits import ranks_roots
from plserve_models.model.inspection import ranking
from plserve_models.model.training_record import Boxes, FeatureRecord, Observations, Procedure
from plserve_models.numerics.arrays import Floats
from plserve_models.options import TrainOptions
from plserve_models.preprocessing.gaps import Impute
from plserve_models.training.fitting import FittedPipeline
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.training.univariate import (
    anova,
    aucs,
    benjamini_hochberg,
    fold_changes,
    holds_logarithms,
    means_by,
    quartiles_by,
    without_replicates,
)
from plserve_models.validation.training_set import TrainingSet

_MOST_UNSUPERVISED_LABELS = 50
_MOST_BOXED = 6


def observations_of(selection: SampleSelection) -> Observations:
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
        sample_ids=selection.data.sample_ids,
        roles=selection.roles,
        labels=labels,
        label_codes=codes,
        values=values,
        batches=selection.batches,
    )


def feature_record_of(
    selection: SampleSelection, pipeline: FittedPipeline, coefficient_se: Floats | None
) -> FeatureRecord:
    """The statistics of each feature that a model keeps."""
    X, chain, training_set = selection.data.X, pipeline.chain, selection.training_set
    fill = next(stage.step for stage in chain.stages if isinstance(stage.step, Impute))
    missing = np.zeros(len(chain.columns))
    # With no pending step, `impute` had nothing to fill, so X needs no search for gaps.
    if training_set.chain.pending and fill.has_gaps(X):
        missing = fill.gaps(X)[selection.fitted].mean(axis=0)[chain.columns]
    record = FeatureRecord(
        missing_fraction=missing,
        coefficient_se=None if coefficient_se is None else coefficient_se[chain.columns],
    )
    if training_set.targets.codes is None:
        return record
    record = _by_class(record, training_set, pipeline)
    # A ratio of logarithms is no fold change, and their base is not known.
    misleads = record.fold_change is not None and holds_logarithms(X)
    return replace(record, fold_change=None) if misleads else record


def _by_class(
    record: FeatureRecord, training_set: TrainingSet, pipeline: FittedPipeline
) -> FeatureRecord:
    """Add how each feature differs between the classes, after the user's own steps."""
    panel = pipeline.panel
    rows = panel.fixed if panel else training_set
    chain = rows.prepared() if pipeline.search else pipeline.chain
    codes, groups = training_set.targets.codes, training_set.groups
    assert codes is not None
    means = means_by(codes, chain.X)
    X, classes, units = without_replicates(chain.X, codes, groups)
    p_value = np.where(pipeline.scaling.multiplier > 0, anova(X, classes, units), np.nan)
    adjusted = _adjusted_over_candidates(panel) if panel else benjamini_hochberg(p_value)
    record = replace(record, class_means=means.T, p_value=p_value, p_adjusted=adjusted)
    if len(means) == 2:
        ratios = fold_changes(X, classes, chain.level)
        logarithmic = chain.level.kind == "logs"
        record = replace(record, fold_change=ratios, auc=aucs(X, classes), logarithmic=logarithmic)
    top = ranking(pipeline.result.fit, pipeline.subspace, record)[:_MOST_BOXED]
    return replace(record, boxes=Boxes(top, quartiles_by(classes, X[:, top])))


def _adjusted_over_candidates(panel: PanelChoice) -> Floats:
    """The panel's p-values, adjusted for all the features that it was chosen from."""
    rows, chain = panel.candidates, panel.candidates.prepared()
    assert rows.targets.codes is not None
    p_value = anova(*without_replicates(chain.X, rows.targets.codes, rows.groups))
    adjusted = benjamini_hochberg(np.where(np.ptp(chain.X, axis=0) > 0, p_value, np.nan))
    return adjusted[np.searchsorted(chain.columns, panel.columns)]


def procedure_of(training_set: TrainingSet, options: TrainOptions) -> Procedure:
    return Procedure(
        given_folds=options.folds_given,
        weighted=bool(np.ptp(training_set.sample_weight)),
        panel_by_roots=bool(options.panel) and ranks_roots(training_set, training_set.prepared()),
    )
