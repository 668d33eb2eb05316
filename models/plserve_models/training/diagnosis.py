"""From the held-out rows to a final model's metrics, uncertainty and suspect samples."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np

from plserve_models.engines.base import Findings
from plserve_models.errors import listed
from plserve_models.numerics.arrays import Booleans, Floats, picked
from plserve_models.numerics.work import Work
from plserve_models.options import SupervisedOptions
from plserve_models.results import Limits, Notice, Validation
from plserve_models.training.assessment import Assessed, assess, threshold_notices
from plserve_models.training.fitting import FittedPipeline
from plserve_models.validation import uncertainty
from plserve_models.validation.batch_shift import ResidualReference
from plserve_models.validation.batched.principal import held_out_distances
from plserve_models.validation.folds import Folds
from plserve_models.validation.metrics import class_scores
from plserve_models.validation.subspace import Distances, Subspace
from plserve_models.validation.training_set import TrainingSet
from plserve_models.validation.uncertainty import Uncertainty

_MOST_SUSPECTS = 20


@final
@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    findings: Findings
    distances: Distances
    validation: Validation
    uncertainty: Uncertainty
    notices: list[Notice]
    assessed: Assessed | None


def diagnose(
    training_set: TrainingSet,
    folds: Folds,
    pipeline: FittedPipeline,
    subspace: Subspace,
    scores: Floats,
    fitted: Floats | None,
    work: Work,
) -> Diagnosis:
    """Validate the final model, which has these `scores` and `fitted` values.

    T2 and Q refer to `subspace`, and `scores` may have spare columns.
    """
    assert pipeline.tuning is not None
    options = pipeline.options
    findings = pipeline.tuning.findings(pipeline.result, work.part(0, 0.5))
    distances = findings.distances or _principal_distances(
        training_set, folds, pipeline, scores, len(subspace), work.part(0.5, 1)
    )
    n_independent = training_set.n_groups
    limits, gross = _limits(distances, subspace, options.alpha, n_independent)
    means, sizes = _class_means(training_set, pipeline.data.Z)
    residuals = ResidualReference.of(subspace.residuals(means), sizes, distances.q, limits.q)
    estimated = Uncertainty(limits=limits, dof=len(training_set) - 1.0, residuals=residuals)
    validation = findings.validation or Validation(n_folds=folds.count, suspect_samples=[])
    notices, assessed = [*findings.notices, *_outlier_notices(training_set, gross, distances)], None

    if findings.values is not None:
        assert isinstance(options, SupervisedOptions) and fitted is not None
        estimated, doubts = fit_uncertainty(
            training_set, findings.values, distances.t2, estimated, options
        )
        assessed = assess(
            training_set, folds, findings.values, fitted, options, estimated.sharpness
        )
        notices += threshold_notices(training_set, options)
        doubted = np.flatnonzero(doubts > 0)
        worst_first = (
            training_set.chain.sample_ids[row] for row in doubted[np.argsort(-doubts[doubted])]
        )
        validation = replace(
            validation,
            metrics=assessed.metrics,
            suspect_samples=list(dict.fromkeys(worst_first))[:_MOST_SUSPECTS],
        )
    return Diagnosis(
        findings=findings,
        distances=distances,
        validation=validation,
        uncertainty=estimated,
        notices=notices,
        assessed=assessed,
    )


def _principal_distances(
    training_set: TrainingSet,
    folds: Folds,
    pipeline: FittedPipeline,
    scores: Floats,
    used: int,
    work: Work,
) -> Distances:
    if (panel := pipeline.panel) is None:
        return held_out_distances(training_set, folds, scores, used, work)
    # The limits are for the final panel, but its scores would separate the classes even on noise.
    own = held_out_distances(panel.in_folds, folds, scores, used, work.unreported())
    return replace(held_out_distances(panel.fixed, folds, scores, used, work), scores=own.scores)


def fit_uncertainty(
    training_set: TrainingSet,
    values: Floats,
    t2: Floats,
    estimated: Uncertainty,
    options: SupervisedOptions,
) -> tuple[Uncertainty, Floats]:
    """Fit probabilities or intervals to repeats x n x m held-out values, and score each row.

    A score above 0 casts doubt on the row's `y`.
    """
    if training_set.targets.codes is not None:
        scores = class_scores(values, options.predicts == "estimates")
        return _fit_probabilities(training_set, scores, estimated)
    errors = values - training_set.targets.Y
    narrowed = errors / uncertainty.widening(t2, estimated.dof)
    widths = uncertainty.half_widths(
        narrowed.reshape(-1, errors.shape[-1]), options.confidence, training_set.n_groups
    )
    return replace(estimated, half_widths=widths), uncertainty.excess_errors(
        errors, training_set.targets.Y
    )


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
    message = (
        "These training samples lie far from all others, and were not allowed to widen the "
        f"outlier limits: {listed(picked(training_set.chain.sample_ids, worst_first))}. "
        "Check them, and name bad ones in `exclude_samples`."
    )
    return [Notice("training_outliers", message)]


def _fit_probabilities(
    training_set: TrainingSet, scores: Floats, estimated: Uncertainty
) -> tuple[Uncertainty, Floats]:
    """Fit the softmax to repeats x n x K scores, and give each row's doubt.

    A doubt is above 0 where another class is over twice as probable as the row's label.
    """
    codes, repeats = training_set.targets.codes, len(scores)
    assert codes is not None
    sharpness = uncertainty.sharpness(
        scores.reshape(-1, scores.shape[-1]),
        np.tile(codes, repeats),
        np.tile(training_set.weights(), repeats),
        training_set.n_groups,
    )
    mean = scores.mean(axis=0)
    log_odds = sharpness * (mean.max(axis=1) - mean[np.arange(len(mean)), codes])
    return replace(estimated, sharpness=sharpness), log_odds - np.log(2)
