"""Predict new samples, with a verdict on each, and evaluate a model on a test set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.matching import match_targets, overlap_notices
from plserve_models.data.targets import Targets
from plserve_models.errors import UnusableInput
from plserve_models.model.model import Model
from plserve_models.model.screening import flagged_notices, screen
from plserve_models.numerics.arrays import Booleans, Floats, codes_of, picked
from plserve_models.options import Label
from plserve_models.results import Evaluation, Metrics, Prediction, Status, StatusCounts
from plserve_models.validation.intervals import class_intervals
from plserve_models.validation.metrics import class_scores, measure


def predict(model: Model, data: Dataset) -> Prediction:
    """Answer every row on its own; one that cannot be predicted is rejected alone."""
    summary, uncertainty = model.summary, model.uncertainty
    X, notices = model.inputs(data)
    applied, ids = model.predictor.apply(X), data.ids()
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
    screened = screen(model, data, X, applied, ids)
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
    )


def labels_of(scores: Floats, classes: list[Label]) -> list[Label | None]:
    """Each row's best class, the first on a tie; None for a row of NaN."""
    named: list[Label | None] = [*classes, None]
    places = np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
    return [named[place] for place in places.tolist()]


def evaluate(model: Model, data: Dataset) -> Evaluation:
    """Set predictions against the known `y` of a test set."""
    summary = model.summary
    if summary.target_names is None:
        raise UnusableInput(
            f"A `{summary.engine}` model predicts nothing, so it cannot be evaluated. /predict "
            "tells whether samples resemble its training data.",
            field="model_id",
        )
    known, targets, target_notices = match_targets(
        data, summary.classes, summary.target_names, summary.options["exclude_labels"]
    )
    X, notices = model.inputs(data)
    applied, ids = model.predictor.apply(X), data.ids()
    assert applied.values is not None
    notices += overlap_notices(data, model.observations.sample_ids, model.observations.fitted)
    used = scorable(known, applied.rejected)
    screened = screen(model, data, X, applied, ids)
    notices += target_notices + screened.notices + flagged_notices(model, screened, ids)
    targets, values = targets.rows(used[known]), applied.values[used]
    residuals = np.full(applied.values.shape, np.nan)
    residuals[used] = values - targets.Y
    return Evaluation(
        metrics=_test_metrics(model, data, used, targets, values),
        misclassified=misclassified(
            targets, values[None], model.estimates, picked(ids, used), model.cut
        ),
        sample_ids=ids,
        residuals=residuals if model.estimates else None,
        n_rejected=int(applied.rejected.sum()),
        status_counts=StatusCounts(*map(screened.status.count, get_args(Status))),
        warnings=notices,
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
