"""Calibration transfer: adjust a model to a new or drifted instrument, from a few standards.

The correction is added to the parent's values, so it needs no training data. The new model
describes the standards where the parent describes its training samples.
"""

from dataclasses import replace
from typing import get_args

import numpy as np
from scipy.special import ndtri

from plserve_models.adjustment.choice import ChosenCorrection, choose_correction, fold_count
from plserve_models.adjustment.limits import Recentring, fitted_covariance, recentre
from plserve_models.adjustment.standards import MOST_ROWS, Standards, read_standards
from plserve_models.data.dataset import Dataset
from plserve_models.data.targets import Targets
from plserve_models.errors import UnusableInput, listed
from plserve_models.model.model import Model
from plserve_models.model.training_record import Observations, SampleResults
from plserve_models.numerics.arrays import Booleans, Floats, divide, picked
from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work
from plserve_models.options.adjustment import AdjustOptions, Method
from plserve_models.results import Adjustment, Assessment, MethodErrors, Metrics, Notice, Validation
from plserve_models.results.verdict import DOUBTS, NO_VALIDATION, judged
from plserve_models.validation import uncertainty
from plserve_models.validation.batch_shift import ResidualReference
from plserve_models.validation.checks import held_out_errors
from plserve_models.validation.metrics import measure

_FEWEST_BEYOND_A_BIAS = 5
_NARROW = 0.5
"""Standards are narrow below this share of the training set's standard deviation."""
_INHERITED = {*DOUBTS, NO_VALIDATION.code}
"""The parent's warnings that no adjustment can clear."""


def adjust(
    parent: Model,
    data: Dataset,
    primary: Dataset | None = None,
    options: AdjustOptions = AdjustOptions(),  # noqa: B008
    work: Work = Work(),  # noqa: B008
    *,
    parent_id: str | None = None,
) -> Model:
    """A new model for the instrument that measured `data`.

    `data` has `y`, or `primary` holds the same samples from the parent's instrument, or both.
    """
    check_adjustable(parent)
    with computing():
        standards = read_standards(parent, data, primary)
        narrow = standards.Y.var(axis=0) < _NARROW**2 * fitted_covariance(parent)[0].diagonal()
        tried, allowed = _methods(options, standards.count, narrow=bool(narrow.any()))
        if allowed != ["bias"] and not np.ptp(standards.Y, axis=0).all():
            raise UnusableInput(
                "The standards all have the same value, so only `bias` can be used.", field="method"
            )
        choice = choose_correction(parent.predictor, standards, tried, allowed, work)
        earlier = parent.summary.adjustment
        adjustment = Adjustment(
            method=choice.method,
            rmse=MethodErrors(**choice.rmse),
            against="y" if standards.has_references else "primary",
            n_standards=standards.count,
            trained_rmse=earlier.trained_rmse if earlier else held_out_errors(parent.summary),
            trained_limits=earlier.trained_limits if earlier else parent.limits,
        )
        recentring = recentre(parent, standards, adjustment.trained_limits)
        model = _corrected(parent, standards, choice, recentring, adjustment)
        if data.sample_ids is None and len(standards.ids) == len(data.X):
            model = replace(model, observations=replace(model.observations, sample_ids=None))
        if parent.uncertainty is not None:
            model = _validated(model, parent, standards, choice, recentring)
        if narrow.any():
            model = _with_narrow_standards(model, standards, narrow)
        return replace(model, summary=judged(replace(model.summary, parent_id=parent_id)))


def check_adjustable(model: Model) -> None:
    if model.summary.task != "regression":
        raise UnusableInput(
            "Only a model that predicts quantities can be adjusted. Train this one again, with "
            "samples from the new instrument.",
            code="not_adjustable",
        )


def needs(model: Model, data: Dataset) -> tuple[float, int]:
    """The seconds on one core and the bytes that `adjust` takes, roughly."""
    n, p = min(len(data.X), MOST_ROWS), model.summary.n_features
    per_fold = 1e-3 + 1e-9 * n**3 + 5e-9 * n * p
    seconds = len(model.summary.target_names or ()) * (fold_count(n) * per_fold + 1e-9 * n * n * p)
    return seconds, 8 * (20 * n * p + 30 * n * n)


def _methods(
    options: AdjustOptions, count: int, *, narrow: bool
) -> tuple[list[Method], list[Method]]:
    """The methods to cross-validate, and those of them to choose from."""
    tried: list[Method] = list(get_args(Method)) if count >= _FEWEST_BEYOND_A_BIAS else ["bias"]
    if options.method == "auto":
        # On standards that are all alike, a correction that ignores the sample would win.
        return tried, ["bias"] if narrow else tried
    if options.method not in tried:
        raise UnusableInput(
            f"`{options.method}` needs at least {_FEWEST_BEYOND_A_BIAS} different samples, and "
            f"there are {count}. Send more, or use `bias`.",
            code="too_few_samples",
            field="method",
        )
    return tried, [options.method]


def _corrected(
    parent: Model,
    standards: Standards,
    choice: ChosenCorrection,
    recentring: Recentring,
    found: Adjustment,
) -> Model:
    """The new model, not yet validated."""
    Z, old = standards.new.Z, parent.predictor
    subspace = replace(old.subspace, center=recentring.center)
    predictor = replace(old, subspace=subspace, correction=choice.correction.after(old.correction))
    values = choice.correction.apply(standards.new.values, Z)
    summary = replace(
        parent.summary,
        n_samples=len(Z),
        warnings=standards.notices + [w for w in parent.summary.warnings if w.code in _INHERITED],
        training=Assessment(measure(Targets(standards.Y), values, True)),
        validation=None,
        nested=None,
        permutation=None,
        baseline=None,
        adjustment=found,
    )
    return replace(
        parent,
        summary=summary,
        predictor=predictor,
        uncertainty=None,
        shown_variance=parent.shown_variance[: len(subspace)],
        pca=replace(parent.pca, scores=(Z - recentring.center) @ parent.pca.loadings),
        observations=Observations(
            sample_ids=standards.ids,
            roles=np.zeros(len(Z), dtype=np.intp),
            labels=None,
            label_codes=None,
            batches=None,
            values=standards.Y,
        ),
        fitted=SampleResults.of(values, subspace.distances(Z), subspace),
        held_out=None,
        features=replace(parent.features, coefficient_se=None),
        permutation_draws=None,
    )


def _validated(
    model: Model,
    parent: Model,
    standards: Standards,
    choice: ChosenCorrection,
    recentring: Recentring,
) -> Model:
    """Add the error, the intervals and the limits that the held-out standards show."""
    old, found, count = parent.uncertainty, model.summary.adjustment, standards.count
    assert old is not None and old.half_widths is not None and parent.trained_range is not None
    assert found is not None and found.trained_rmse is not None
    errors, distances, limits = (
        choice.held_out - standards.Y,
        recentring.held_out,
        recentring.limits,
    )
    confidence, rmse = model.summary.options["confidence"], np.sqrt((errors**2).mean(axis=0))
    widths = uncertainty.half_widths(
        errors / uncertainty.widening(distances.t2, old.dof), confidence, count
    )
    if standards.has_references:
        # Never claim less error than the parent: the standards may be training samples, or lucky.
        rmse = np.maximum(rmse, found.trained_rmse)
        widths = np.maximum(widths, ndtri((1 + confidence) / 2) * found.trained_rmse)
    else:
        # Without references, the errors are only those between instruments. Add the parent's own.
        rmse = np.hypot(rmse, held_out_errors(parent.summary))
        widths = np.hypot(widths, old.half_widths)
    metrics = _with_error(measure(Targets(standards.Y), choice.held_out, True), rmse, standards.Y)
    doubts = uncertainty.excess_errors(errors[None], parent.trained_range)
    # A few errors can be alike by luck, which makes an ordinary one stand out.
    doubts *= (np.abs(errors) > 3 * found.trained_rmse).any(axis=1)
    suspects = list(dict.fromkeys(picked(standards.ids, np.argsort(-doubts)[: (doubts > 0).sum()])))
    notices = list(model.summary.warnings)
    if odd := list(dict.fromkeys(picked(standards.ids, recentring.gross) + suspects)):
        message = (
            f"These standards disagree with the others, in spectrum or in value: {listed(odd)}. "
            "Check them, and name bad ones in `exclude_samples`."
        )
        notices.append(Notice("suspect_standards", message))
    if (rmse >= np.sqrt(fitted_covariance(parent)[0].diagonal() + found.trained_rmse**2)).all():
        message = "After the adjustment, the error is as large as that of guessing the mean."
        notices.append(Notice("no_signal", message))
    validation = Validation(
        n_folds=choice.n_folds,
        n_groups=count if count < len(errors) else None,
        metrics=metrics,
        suspect_samples=suspects[:20],
    )
    centers = np.zeros((1, standards.new.Z.shape[1]))
    residuals = ResidualReference.of(
        centers, np.array([float(count)]), distances.q[~recentring.gross], limits.q
    )
    if residuals and old.residuals:
        residuals = replace(residuals, capped_q=max(residuals.capped_q, old.residuals.capped_q))
    return replace(
        model,
        summary=replace(model.summary, validation=validation, warnings=notices),
        uncertainty=replace(old, limits=limits, half_widths=widths, residuals=residuals),
        held_out=SampleResults.of(choice.held_out, distances, model.predictor.subspace),
    )


def _with_error(metrics: Metrics, rmse: Floats, Y: Floats) -> Metrics:
    """The metrics, with their error raised to `rmse`."""
    assert metrics.bias is not None
    sep = np.sqrt(np.maximum(rmse**2 - metrics.bias**2, 0) * len(Y) / (len(Y) - 1))
    r2 = np.where(Y.var(axis=0) > 0, 1 - divide(rmse**2, Y.var(axis=0)), np.nan)
    return replace(metrics, rmse=rmse, sep=sep, r2=r2, rpd=divide(Y.std(axis=0, ddof=1), sep))


def _with_narrow_standards(model: Model, standards: Standards, narrow: Booleans) -> Model:
    """Warn. A slope or a spectral correction then holds only in the range of the standards."""
    summary, ends = model.summary, model.trained_range
    assert summary.adjustment is not None and ends is not None
    message = (
        f"The standards differ little in {listed(picked(summary.target_names or [], narrow))}, so "
        "they can show only a bias. For a better adjustment, add samples with high and low values."
    )
    if summary.adjustment.method != "bias":
        ends = np.where(narrow, [standards.Y.min(axis=0), standards.Y.max(axis=0)], ends)
    warnings = [*summary.warnings, Notice("narrow_standards", message)]
    return replace(model, summary=replace(summary, warnings=warnings), trained_range=ends)
