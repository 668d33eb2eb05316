"""Evaluate a model on a test set."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.matching import match_targets, overlap_notices
from plserve_models.data.targets import Targets
from plserve_models.errors import UnusableInput
from plserve_models.model.model import Model
from plserve_models.model.prediction import answers
from plserve_models.model.replicates import targets_by_sample
from plserve_models.model.screening import flagged_notices
from plserve_models.numerics.arrays import Booleans, Floats, codes_of, evenly, picked
from plserve_models.results import Evaluation, EvaluationRecord, Metrics, Status, StatusCounts
from plserve_models.validation.checks import iso_checks
from plserve_models.validation.intervals import measure_with_intervals
from plserve_models.validation.metrics import predicted_codes

_DRAWN_SAMPLES = 1000
_DRAWN_RESPONSES = 12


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
    ids, applied, screened, notices, counts, sd = answers(model, data, average)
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
    groups = np.arange(len(values)) if data.units is None else codes_of(picked(data.units, used))
    positive = targets.positive_code(model.summary.positive_class)
    return measure_with_intervals(
        targets, values[None], model.estimates, model.cut, groups, positive
    )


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
    wrong = predicted_codes(values, estimates, cut) != targets.codes
    return picked(ids, wrong.mean(axis=0) >= 0.5)
