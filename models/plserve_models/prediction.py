"""Predict new samples, with a verdict on each, and evaluate a model on a test set."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from plserve_models.advice import NOT_VALIDATED
from plserve_models.arrays import Booleans, Floats, picked
from plserve_models.compiled import compiled
from plserve_models.dataset import Dataset
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.matching import match_columns, match_targets, overlap_notices
from plserve_models.metrics import class_scores, measure
from plserve_models.model import Model
from plserve_models.options import Label
from plserve_models.predictor import Applied
from plserve_models.results import Evaluation, Flag, Notice, Prediction, Status
from plserve_models.targets import Targets

_FLAGS: tuple[Flag, ...] = get_args(Flag)
_FLAGS_BY_BITS = [
    [flag for place, flag in enumerate(_FLAGS) if bits >> place & 1]
    for bits in range(1 << len(_FLAGS))
]
_NO_RANGE = np.empty(0), np.empty(0)
_NO_VALUES = np.empty((0, 0))
_STATUS_BY_BITS: list[Status] = [
    "rejected" if "invalid" in flags else "review" if flags else "ok" for flags in _FLAGS_BY_BITS
]


def predict(model: Model, data: Dataset) -> Prediction:
    """Answer every row on its own; one that cannot be predicted is rejected alone."""
    summary, calibration = model.summary, model.calibration
    X, notices = match_columns(data, model.feature_names, summary.n_features)
    applied, ids = model.predictor.apply(X), data.ids()
    values, distances = applied.values, applied.distances
    labels, probabilities, lower, upper = None, None, None, None
    if values is not None and summary.classes is not None:
        scores = class_scores(values, model.estimates)
        labels = labels_of(scores, summary.classes)
        probabilities = calibration and calibration.probabilities(scores)
    elif values is not None and calibration:
        lower, upper = calibration.intervals(values, distances.t2)
    if calibration is None:
        notices.append(NOT_VALIDATED)
    bits = _flag_bits(model, applied).tolist()
    # Rows share their lists, since one for each would keep the garbage collector busy.
    flags = {row: _FLAGS_BY_BITS[row].copy() for row in set(bits)}
    return Prediction(
        sample_ids=ids,
        classes=summary.classes,
        target_names=summary.target_names,
        warnings=notices + rejection_notices(ids, applied.rejected),
        labels=labels,
        probabilities=probabilities,
        values=values,
        lower=lower,
        upper=upper,
        scores=distances.scores,
        t2=distances.t2,
        q=distances.q if model.fitted.q is not None else None,
        limits=calibration and calibration.limits,
        flags=[flags[row] for row in bits],
        status=[_STATUS_BY_BITS[row] for row in bits],
    )


def labels_of(scores: Floats, classes: list[Label]) -> list[Label | None]:
    """Each row's best class, the first on a tie; None for a row of NaN."""
    named: list[Label | None] = [*classes, None]
    places = np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
    return [named[place] for place in places.tolist()]


def _flag_bits(model: Model, applied: Applied) -> NDArray[np.uint8]:
    """Each row's flags, as bits in the order of `Flag`. A rejected row's NaN raises no other."""
    limits = model.limits
    bits = np.empty(len(applied.rejected), dtype=np.uint8)
    _raise_flags(
        applied.distances.t2,
        np.inf if limits.t2 is None else limits.t2,
        applied.distances.q,
        np.inf if limits.q is None else limits.q,
        _NO_VALUES if applied.values is None else applied.values,
        *(model.accepted_range or _NO_RANGE),
        applied.imputed,
        applied.rejected,
        bits,
    )
    return bits


@compiled
def _raise_flags(
    t2: Floats,
    t2_limit: float,
    q: Floats,
    q_limit: float,
    values: Floats,
    low: Floats,
    high: Floats,
    imputed: Booleans,
    rejected: Booleans,
    bits: NDArray[np.uint8],
) -> None:
    for i in range(len(bits)):
        outside = False
        for j in range(len(low)):
            outside |= values[i, j] < low[j] or values[i, j] > high[j]
        bits[i] = 0
        raised = t2[i] > t2_limit, q[i] > q_limit, outside, imputed[i], rejected[i]
        for place, flag in enumerate(raised):
            bits[i] |= flag << place


def rejection_notices(ids: list[str], rejected: Booleans) -> list[Notice]:
    if not np.count_nonzero(rejected):
        return []
    names = picked(ids, rejected)
    message = (
        f"Rejected {counted(len(names), 'sample')} with over half of the values missing, or with "
        f"a value that the model cannot take, such as 0 under `log`: {listed(names)}."
    )
    return [Notice("rejected_samples", message)]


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
    X, notices = match_columns(data, model.feature_names, summary.n_features)
    applied, ids = model.predictor.apply(X), data.ids()
    assert applied.values is not None
    notices += overlap_notices(data, model.observations.sample_ids, model.observations.fitted)
    used = scorable(known, applied.rejected)
    targets, values = targets.rows(used[known]), applied.values[used]
    residuals = np.full(applied.values.shape, np.nan)
    residuals[used] = values - targets.Y
    return Evaluation(
        metrics=measure(targets, values, model.estimates),
        misclassified=misclassified(targets, values[None], model.estimates, picked(ids, used)),
        sample_ids=ids,
        residuals=residuals if model.estimates else None,
        n_rejected=int(applied.rejected.sum()),
        warnings=notices + target_notices + rejection_notices(ids, applied.rejected),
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
    targets: Targets, values: Floats, estimates: bool, ids: Sequence[str]
) -> list[str] | None:
    """The samples that repeats x n x m values get wrong in at least half of the repeats."""
    if targets.codes is None:
        return None
    wrong = class_scores(values, estimates).argmax(axis=-1) != targets.codes
    return picked(ids, wrong.mean(axis=0) >= 0.5)
