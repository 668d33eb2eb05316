"""Predict new samples, with a verdict on each."""

from typing import NamedTuple

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.model.model import Model
from plserve_models.model.predictor import Applied
from plserve_models.model.replicates import Replicates
from plserve_models.model.screening import Screened, screen
from plserve_models.numerics.arrays import Floats
from plserve_models.options import Label
from plserve_models.results import Notice, Prediction
from plserve_models.validation.metrics import class_scores


class Answers(NamedTuple):
    """Values and verdicts, for each row or, averaged, for each sample."""

    ids: list[str]
    applied: Applied
    screened: Screened
    notices: list[Notice]
    counts: list[int] | None = None
    sd: Floats | None = None


def answers(model: Model, data: Dataset, average: bool) -> Answers:
    X, notices = model.inputs(data)
    applied, ids = model.predictor.apply(X), data.ids()
    screened = screen(model, data, X, applied, ids)
    if not average:
        return Answers(ids, applied, screened, notices)
    replicates = Replicates(ids, applied.rejected)
    return Answers(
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
    ids, applied, screened, notices, counts, sd = answers(model, data, average)
    values, distances = applied.values, applied.distances
    labels, probabilities, lower, upper = None, None, None, None
    if values is not None and summary.classes is not None:
        scores = class_scores(values, model.estimates)
        by_cut = scores if model.cut is None else class_scores(values, model.estimates, model.cut)
        labels = labels_of(by_cut, summary.classes)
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
