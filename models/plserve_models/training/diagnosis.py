"""Cross-validate the final model: its metrics, its limits and its held-out samples."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np

from plserve_models.errors import listed
from plserve_models.model.training_record import SampleResults
from plserve_models.numerics.arrays import Booleans, Floats, picked
from plserve_models.numerics.work import Work
from plserve_models.results import Limits, Notice, Threshold, Validation
from plserve_models.results.verdict import SIGNIFICANCE
from plserve_models.training import advice, no_signal
from plserve_models.training.assessment import (
    assess,
    fit_uncertainty,
    suspect_samples,
    threshold_notices,
)
from plserve_models.training.fitting import FittedPipeline
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation import uncertainty
from plserve_models.validation.attainable import least_p_value
from plserve_models.validation.batch_shift import ResidualReference
from plserve_models.validation.batched.principal import held_out_distances
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import Distances, Subspace
from plserve_models.validation.training_set import TrainingSet
from plserve_models.validation.uncertainty import Uncertainty


@final
@dataclass(frozen=True)
class Diagnosis:
    """The parts of a model and of its summary that come from cross-validation."""

    validation: Validation
    uncertainty: Uncertainty
    held_out: SampleResults
    notices: list[Notice]
    coefficient_se: Floats | None = None
    threshold: Threshold | None = None


def diagnose(
    selection: SampleSelection,
    folds: Folds,
    pipeline: FittedPipeline,
    subspace: Subspace,
    fitted: SampleResults,
    work: Work,
) -> Diagnosis:
    """Validate the model that gave the `fitted` results. T2 and Q refer to `subspace`."""
    assert pipeline.tuning is not None
    training_set, options, rows = selection.training_set, pipeline.options, selection.fitted
    findings = pipeline.tuning.findings(pipeline.result, work.part(0, 0.5))
    distances = findings.distances or _principal_distances(
        training_set, folds, pipeline, fitted.scores[rows], len(subspace), work.part(0.5, 1)
    )

    # What T2 and Q show.
    n, n_groups = len(training_set), training_set.n_groups
    limits, gross = _limits(distances, subspace, options.alpha, n_groups)
    means, sizes = _class_means(training_set, pipeline.scaled.Z)
    residuals = ResidualReference.of(subspace.residuals(means), sizes, distances.q, limits.q)
    found = Uncertainty(limits=limits, dof=n - 1.0, residuals=residuals)
    notices = []
    if selection.data.groups is None:
        notices += advice.on_replicates(training_set, None if pipeline.panel else pipeline.scaled)
    notices += [*findings.notices, *_outlier_notices(training_set, gross, distances)]
    validation = findings.validation or Validation(n_folds=folds.count, suspect_samples=[])
    validation = replace(validation, n_groups=n_groups if n_groups < n else None)
    held_out = _averaged(selection, findings.values, distances, subspace)
    if options.engine == "pca":
        return Diagnosis(validation, found, held_out, notices)

    # What the predictions show.
    values, estimates = findings.values, options.predicts == "estimates"
    assert values is not None and fitted.values is not None
    found = fit_uncertainty(training_set, values, distances.t2, found, options)
    assessed = assess(training_set, folds, values, fitted.values[rows], options, found.sharpness)
    least = least_p_value(training_set, folds, given=options.folds_given)
    validation = replace(
        validation,
        metrics=assessed.metrics,
        least_p_value=least if least > SIGNIFICANCE else None,
        suspect_samples=suspect_samples(training_set, values, estimates, found.sharpness),
    )
    if validation.press is None:
        noise = no_signal.on_values(training_set, assessed.metrics, values, estimates)
    else:
        noise = no_signal.on_curve(training_set, validation)
    if assessed.cuts is not None:
        held_out = replace(held_out, cuts=selection.for_all_rows(assessed.cuts))
    notices = noise + notices + threshold_notices(training_set, options)
    return Diagnosis(
        validation, found, held_out, notices, findings.coefficient_se, assessed.threshold
    )


def _principal_distances(
    training_set: TrainingSet,
    folds: Folds,
    pipeline: FittedPipeline,
    scores: Floats,
    used: int,
    work: Work,
) -> Distances:
    """Held-out T2 and Q in the first `used` principal components, with the signs of `scores`."""
    if (panel := pipeline.panel) is None:
        return held_out_distances(training_set, folds, scores, used, work)
    # The limits are for the final panel, but its scores would separate the classes even on noise.
    own = held_out_distances(panel.in_folds, folds, scores, used, work.unreported())
    return replace(held_out_distances(panel.fixed, folds, scores, used, work), scores=own.scores)


def _averaged(
    selection: SampleSelection, values: Floats | None, distances: Distances, subspace: Subspace
) -> SampleResults:
    """Each sample's held-out results, as means over the repeats."""

    def mean(repeats: Floats) -> Floats:
        return selection.for_all_rows(repeats.mean(axis=0) if len(repeats) > 1 else repeats[0])

    means = Distances(mean(distances.scores), mean(distances.t2), mean(distances.q))
    return SampleResults.of(None if values is None else mean(values), means, subspace)


def _limits(
    distances: Distances, subspace: Subspace, alpha: float, n_independent: int
) -> tuple[Limits, Booleans]:
    """The T2 and Q limits, and the mask of gross outliers that were left out of them."""
    gross = uncertainty.gross_outliers(distances.t2)
    if subspace.leaves_residual:
        gross |= uncertainty.gross_outliers(distances.q)
    if np.count_nonzero(~gross) < 2:
        gross[:] = False
    t2 = uncertainty.limit(distances.t2[~gross], alpha, n_independent)
    q = uncertainty.limit(distances.q[~gross], alpha, n_independent)
    return Limits(t2, q if subspace.leaves_residual else None), np.asarray(gross.any(axis=0))


def _class_means(training_set: TrainingSet, Z: Floats) -> tuple[Floats, Floats]:
    """K x p weighted means, or one of all rows, and the effective number of samples in each."""
    codes = training_set.targets.codes
    codes = np.zeros(len(training_set), dtype=np.intp) if codes is None else codes
    shares = training_set.sample_weight / np.bincount(codes, training_set.sample_weight)[codes]
    by_class = np.where(codes == np.arange(codes.max() + 1)[:, None], shares, 0)
    by_group = np.array([np.bincount(training_set.groups, row) for row in by_class])
    return by_class @ Z, 1 / np.vecdot(by_group, by_group)


def _outlier_notices(
    training_set: TrainingSet, gross: Booleans, distances: Distances
) -> list[Notice]:
    if not (rows := np.flatnonzero(gross)).size:
        return []
    worst_first = rows[np.argsort(-distances.q[0, rows])]
    names = list(dict.fromkeys(picked(training_set.chain.sample_ids, worst_first)))
    message = (
        "These training samples lie far from all others, and were not allowed to widen the "
        f"outlier limits: {listed(names)}. Check them, and name bad ones in `exclude_samples`."
    )
    return [Notice("training_outliers", message)]
