"""What the held-out rows say of a final model: metrics, calibration and doubtful samples."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np
from scipy.special import ndtri

from plserve_models import calibration
from plserve_models.arrays import Booleans, Floats, picked
from plserve_models.batch_shift import ResidualReference
from plserve_models.batched.principal import held_out_distances
from plserve_models.calibration import Calibration
from plserve_models.engines.base import Findings
from plserve_models.errors import listed
from plserve_models.folds import Folds
from plserve_models.learning import Lesson
from plserve_models.metrics import class_scores, measure
from plserve_models.options import SupervisedOptions, gives_estimates
from plserve_models.problem import Problem
from plserve_models.results import Limits, Notice, Validation
from plserve_models.subspace import Distances, Subspace
from plserve_models.work import Work

_MOST_SUSPECTS = 20


@final
@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    findings: Findings
    distances: Distances
    validation: Validation
    calibration: Calibration
    notices: list[Notice]


def diagnose(
    problem: Problem, folds: Folds, lesson: Lesson, subspace: Subspace, scores: Floats, work: Work
) -> Diagnosis:
    """`subspace` is the one that T2 and Q refer to; `scores` may have spare components."""
    assert lesson.tuning is not None
    options, findings = lesson.options, lesson.tuning.findings(lesson.learnt, work.part(0, 0.5))
    distances = findings.distances or held_out_distances(
        problem, folds, scores, len(subspace), work.part(0.5, 1)
    )
    n_independent = problem.n_groups
    limits, gross = _limits(distances, subspace, options.alpha, n_independent)
    means, sizes = _class_means(problem, lesson.data.Z)
    residuals = ResidualReference.of(subspace.residuals(means), sizes, distances.q, limits.q)
    calibrated = Calibration(limits=limits, dof=len(problem) - 1.0, residuals=residuals)
    validation = findings.validation or Validation(n_folds=folds.count, suspect_samples=[])

    if findings.values is not None:
        assert isinstance(options, SupervisedOptions)
        estimates = gives_estimates(options.engine)
        if problem.targets.codes is not None:
            by_class = class_scores(findings.values, estimates)
            calibrated, doubts = _calibrate_classes(problem, by_class, calibrated)
        else:
            errors = findings.values - problem.targets.Y
            narrowed = errors / calibration.widening(distances.t2, calibrated.dof)
            widths = calibration.half_widths(
                narrowed.reshape(-1, errors.shape[-1]), options.confidence, n_independent
            )
            calibrated, doubts = (
                replace(calibrated, half_widths=widths),
                _excess_errors(errors, problem.targets.Y),
            )
        doubted = np.flatnonzero(doubts > 0)
        worst_first = (
            problem.chain.sample_ids[row] for row in doubted[np.argsort(-doubts[doubted])]
        )
        validation = replace(
            validation,
            metrics=measure(problem.targets, findings.values, estimates),
            suspect_samples=list(dict.fromkeys(worst_first))[:_MOST_SUSPECTS],
        )
    return Diagnosis(
        findings=findings,
        distances=distances,
        validation=validation,
        calibration=calibrated,
        notices=[*findings.notices, *_outlier_notices(problem, gross, distances)],
    )


def _limits(
    distances: Distances, subspace: Subspace, alpha: float, n_independent: int
) -> tuple[Limits, Booleans]:
    """The limits, and the rows so far out that they were not allowed to widen them."""
    gross = calibration.gross_outliers(distances.t2)
    if subspace.leaves_residual:
        gross |= calibration.gross_outliers(distances.q)
    if np.count_nonzero(~gross) < 2:
        gross[:] = False
    t2 = calibration.limit(distances.t2[~gross], alpha, n_independent)
    q = calibration.limit(distances.q[~gross], alpha, n_independent)
    return Limits(t2, q if subspace.leaves_residual else None), np.asarray(gross.any(axis=0))


def _class_means(problem: Problem, Z: Floats) -> tuple[Floats, Floats]:
    """K x p weighted means, or one of all rows, and the effective number of samples in each."""
    codes = problem.targets.codes
    codes = np.zeros(len(problem), dtype=np.intp) if codes is None else codes
    shares = problem.sample_weight / np.bincount(codes, problem.sample_weight)[codes]
    by_class = np.where(codes == np.arange(codes.max() + 1)[:, None], shares, 0)
    by_group = np.array([np.bincount(problem.groups, row) for row in by_class])
    return by_class @ Z, 1 / np.vecdot(by_group, by_group)


def _outlier_notices(problem: Problem, gross: Booleans, distances: Distances) -> list[Notice]:
    if not (rows := np.flatnonzero(gross)).size:
        return []
    worst_first = rows[np.argsort(-distances.q[0, rows])]
    message = (
        "These training samples lie far from all others, and were not allowed to widen the "
        f"outlier limits: {listed(picked(problem.chain.sample_ids, worst_first))}. "
        "Check them, and name bad ones in `exclude_samples`."
    )
    return [Notice("training_outliers", message)]


def _calibrate_classes(
    problem: Problem, scores: Floats, calibrated: Calibration
) -> tuple[Calibration, Floats]:
    """Fit the probabilities, and find by how much another class is over twice as likely."""
    codes, repeats = problem.targets.codes, len(scores)
    assert codes is not None
    sharpness = calibration.sharpness(
        scores.reshape(-1, scores.shape[-1]),
        np.tile(codes, repeats),
        np.tile(problem.weights(), repeats),
        problem.n_groups,
    )
    mean = scores.mean(axis=0)
    log_odds = sharpness * (mean.max(axis=1) - mean[np.arange(len(mean)), codes])
    return replace(calibrated, sharpness=sharpness), log_odds - np.log(2)


def _excess_errors(errors: Floats, Y: Floats) -> Floats:
    """By how many robust deviations each row's error exceeds what chance gives in so many rows."""
    sizes = np.abs(errors.mean(axis=0).T)
    deviations = calibration.MAD_TO_DEVIATION * np.median(sizes, axis=1, keepdims=True)
    # Where the fit is exact, rounding errors contradict nothing.
    deviations = np.maximum(deviations, 1e-9 * Y.std(axis=0)[:, None])
    expected = max(3.0, -ndtri(0.05 / sizes.size))
    return np.asarray((sizes / deviations).max(axis=0) - expected)
