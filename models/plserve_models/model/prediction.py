"""Predict new samples, with a verdict on each, and evaluate a model on a test set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.matching import match_targets, overlap_notices
from plserve_models.data.targets import Targets
from plserve_models.errors import UnusableInput
from plserve_models.model.model import Model
from plserve_models.model.predictor import Applied
from plserve_models.model.replicates import Replicates, targets_by_sample
from plserve_models.model.screening import Screened, flagged_notices, screen
from plserve_models.numerics.arrays import Booleans, Floats, codes_of, evenly, picked
from plserve_models.options import Label
from plserve_models.results import (
    Evaluation,
    EvaluationRecord,
    Metrics,
    Notice,
    Prediction,
    Status,
    StatusCounts,
)
from plserve_models.validation.checks import iso_checks
from plserve_models.validation.intervals import class_intervals
from plserve_models.validation.metrics import class_scores, measure

_DRAWN_SAMPLES = 1000
_DRAWN_RESPONSES = 12


class _Answers(NamedTuple):
    """Values and verdicts, for each row or, averaged, for each sample."""

    ids: list[str]
    applied: Applied
    screened: Screened
    notices: list[Notice]
    counts: list[int] | None = None
    sd: Floats | None = None


def _answers(model: Model, data: Dataset, average: bool) -> _Answers:
    X, notices = model.inputs(data)
    applied, ids = model.predictor.apply(X), data.ids()
    screened = screen(model, data, X, applied, ids)
    if not average:
        return _Answers(ids, applied, screened, notices)
    replicates = Replicates(ids, applied.rejected)
    return _Answers(
        replicates.ids,
        replicates.results(applied),
        replicates.verdicts(screened),
        notices,
        replicates.counts.tolist(),
        None if applied.values is None else replicates.sd(applied.values),
    )


def predict(model: Model, data: Dataset, *, average: bool = False) -> Prediction:
    """Answer every row on its own; one that cannot be predicted is rejected alone.

    With `average`, the rows of one ID then give one result.
    """
    summary, uncertainty = model.summary, model.uncertainty
    ids, applied, screened, notices, counts, sd = _answers(model, data, average)
    values, distances = applied.values, applied.distances
    labels, probabilities, lower, upper = None, None, None, None
    if values is not None and summary.classes is not None:
        scores = class_scores(values, model.estimates)
        labels = labels_of(
            scores if model.cut is None else model.class_scores(values), summary.classes
        )
        probabilities = uncertainty and uncertainty.probabilities(scores)
    elif values is not None and uncertainty:
        lower, upper = uncertainty.intervals(values, distances.t2)
    return Prediction(
        sample_ids=ids,
        classes=summary.classes,
        target_names=summary.target_names,
        warnings=notices + screened.notices,
        labels=labels,
        probabilities=probabilities,
        values=values,
        lower=lower,
        upper=upper,
        scores=distances.scores,
        t2=distances.t2,
        q=distances.q if model.fitted.q is not None else None,
        limits=uncertainty and uncertainty.limits,
        flags=screened.flags,
        status=screened.status,
        reasons=screened.reasons,
        replicates=counts,
        replicate_sd=sd,
    )


def labels_of(scores: Floats, classes: list[Label]) -> list[Label | None]:
    """Each row's best class, the first on a tie; None for a row of NaN."""
    named: list[Label | None] = [*classes, None]
    places = np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
    return [named[place] for place in places.tolist()]


def evaluate(model: Model, data: Dataset, *, average: bool = False) -> Evaluation:
    """Set predictions against the known `y` of a test set."""
    return evaluate_and_record(model, data, average=average)[0]


def evaluate_and_record(
    model: Model, data: Dataset, *, average: bool = False
) -> tuple[Evaluation, EvaluationRecord]:
    """An evaluation, and the little of it that a report needs."""
    summary = model.summary
    if summary.target_names is None:
        raise UnusableInput(
            f"A `{summary.engine}` model predicts nothing, so it cannot be evaluated. /predict "
            "tells whether samples resemble its training data.",
            field="model_id",
        )
    samples = targets_by_sample(data) if average else data
    known, targets, target_notices = match_targets(
        samples, summary.classes, summary.target_names, summary.options["exclude_labels"]
    )
    ids, applied, screened, notices, counts, sd = _answers(model, data, average)
    assert applied.values is not None
    notices += overlap_notices(samples, model.observations.sample_ids, model.observations.fitted)
    used = scorable(known, applied.rejected)
    notices += target_notices + screened.notices + flagged_notices(model, screened, ids)
    targets, values = targets.rows(used[known]), applied.values[used]
    residuals = np.full(applied.values.shape, np.nan)
    residuals[used] = values - targets.Y
    result = Evaluation(
        metrics=_test_metrics(model, samples, used, targets, values),
        checks=None if summary.classes else iso_checks(summary, values, targets.Y),
        misclassified=misclassified(
            targets, values[None], model.estimates, picked(ids, used), model.cut
        ),
        sample_ids=ids,
        residuals=residuals if model.estimates else None,
        n_rejected=int(applied.rejected.sum()),
        status_counts=StatusCounts(*map(screened.status.count, get_args(Status))),
        warnings=notices,
        replicates=counts,
        replicate_sd=sd,
    )
    drawn = evenly(len(values), min(len(values), _DRAWN_SAMPLES))
    return result, EvaluationRecord(
        data_sha256=data.sha256(),
        n_samples=len(values),
        metrics=result.metrics,
        checks=result.checks,
        status_counts=result.status_counts,
        warnings=[notice.code for notice in notices],
        observed=targets.Y[drawn, :_DRAWN_RESPONSES],
        predicted=values[drawn, :_DRAWN_RESPONSES],
    )


def _test_metrics(
    model: Model, data: Dataset, used: Booleans, targets: Targets, values: Floats
) -> Metrics:
    """The metrics of the `used` rows. Rows with one group, or else one ID, are not independent."""
    metrics = measure(targets, values, model.estimates, model.cut)
    if targets.codes is None or targets.classes is None:
        return metrics
    units = data.sample_ids if data.groups is None else data.groups
    positive = model.summary.positive_class
    intervals = class_intervals(
        targets.codes,
        class_scores(values[None], model.estimates),
        model.class_scores(values[None]).argmax(axis=-1),
        np.arange(len(values)) if units is None else codes_of(picked(units, used)),
        1 if positive is None else targets.classes.index(positive),
    )
    return replace(metrics, intervals=intervals)


def scorable(known: Booleans, rejected: Booleans) -> Booleans:
    """The test rows that have both a `y` and a prediction, of which there must be some."""
    if not (used := known & ~rejected).any():
        raise UnusableInput(
            "No test sample has both a `y` and a prediction. /predict shows which are rejected.",
            code="too_few_samples",
        )
    return used


def misclassified(
    targets: Targets, values: Floats, estimates: bool, ids: Sequence[str], cut: float | None = None
) -> list[str] | None:
    """The samples that repeats x n x m values get wrong in at least half of the repeats."""
    if targets.codes is None:
        return None
    wrong = class_scores(values, estimates, cut).argmax(axis=-1) != targets.codes
    return picked(ids, wrong.mean(axis=0) >= 0.5)
