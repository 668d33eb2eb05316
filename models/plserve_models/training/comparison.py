"""Compare candidate models on the same outer folds, or on one test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from plserve_models.data.dataset import Dataset
from plserve_models.data.matching import match_columns, match_targets, overlap_notices
from plserve_models.data.targets import Targets
from plserve_models.errors import UnusableInput
from plserve_models.model.evaluation import misclassified, scorable
from plserve_models.model.screening import rejection_notices
from plserve_models.numerics.arrays import Floats, divide, picked
from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work
from plserve_models.options import (
    CompareOptions,
    CrossValidation,
    PredictorOptions,
    gives_estimates,
)
from plserve_models.options.candidates import candidate_options, shared_options
from plserve_models.results import CandidateResult, Comparison, Difference, Notice
from plserve_models.training import advice, plan_folds, sample_selection
from plserve_models.training.fitting import fit_pipeline, nested_predictions
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.training.summarising import resolved
from plserve_models.validation.folds import NESTED_FOLDS, Folds, split
from plserve_models.validation.metrics import balanced_shares, measure, predicted_codes

_Statistic = Literal["accuracy", "balanced_accuracy", "rmse"]


@dataclass(frozen=True)
class _CandidatePredictions:
    name: str
    options: dict[str, Any]
    values: Floats
    """repeats x n x m."""

    @property
    def estimates(self) -> bool:
        return gives_estimates(self.options["engine"])


@dataclass(frozen=True, kw_only=True)
class _Trial:
    """Every candidate's predictions of the same rows."""

    entries: list[_CandidatePredictions]
    targets: Targets
    sample_ids: Sequence[str]
    folds: Folds | None
    notices: list[Notice]


def compare(
    data: Dataset,
    options: CompareOptions,
    test: Dataset | None = None,
    work: Work = Work(),  # noqa: B008
) -> Comparison:
    """Tune each candidate without the rows that it is judged on, and set it against the best."""
    with computing():
        selection = sample_selection.select_samples(data, shared_options(options))
        targets = selection.training_set.targets
        settled = options.model_copy(update={"task": targets.task, "classes": targets.classes})
        candidates = candidates_with_folds(settled, tested=test is not None)
        if test is None:
            trial = _on_folds(selection, options, candidates, work)
        else:
            trial = _on_test_set(selection, candidates, test, work)
    statistic: _Statistic = "balanced_accuracy" if options.class_weight else "accuracy"
    statistic = "rmse" if targets.classes is None else statistic
    results = [
        CandidateResult(
            name=entry.name,
            options=entry.options,
            metrics=measure(trial.targets, entry.values, entry.estimates),
            misclassified=misclassified(
                trial.targets, entry.values, entry.estimates, trial.sample_ids
            ),
            difference_from_best=difference,
        )
        for entry, difference in zip(trial.entries, _differences(trial, statistic), strict=True)
    ]
    work.check(1)
    return Comparison(
        statistic=statistic,
        classes=targets.classes,
        results=results,
        warnings=selection.notices + trial.notices,
    )


def candidates_with_folds(options: CompareOptions, *, tested: bool) -> dict[str, PredictorOptions]:
    """The candidates, each with the `cv` that tunes it. `tested` says that there is a test set."""
    candidates = candidate_options(options)
    if tested and "cv" not in options.model_fields_set:
        return candidates  # They are tuned as in /train.
    shared = {"cv": options.cv if tested else CrossValidation(folds=NESTED_FOLDS)}
    return {
        name: each if "cv" in each.model_fields_set else each.model_copy(update=shared)
        for name, each in candidates.items()
    }


def _on_folds(
    selection: SampleSelection,
    options: CompareOptions,
    candidates: dict[str, PredictorOptions],
    work: Work,
) -> _Trial:
    if options.cv is None:
        raise UnusableInput(
            "With `cv` null there is nothing to compare on. Remove `cv`, or send a `test` set.",
            code="invalid_option",
            field="cv",
        )
    data, shared = selection.data, selection.training_set
    outer, notices = split(shared, options.cv, options.seed, selection.fitted)
    entries = []
    for index, (name, candidate) in enumerate(candidates.items()):
        training_set = sample_selection.select_samples(data, candidate).training_set
        share = work.part(index / len(candidates), (index + 1) / len(candidates))
        values = nested_predictions(training_set, outer, candidate, share)
        entries.append(_CandidatePredictions(name, candidate.model_dump(), values))
    if data.groups is None:
        notices += advice.on_replicates(shared)
    return _Trial(
        entries=entries,
        targets=shared.targets,
        sample_ids=shared.chain.sample_ids,
        folds=outer,
        notices=notices,
    )


def _on_test_set(
    selection: SampleSelection, candidates: dict[str, PredictorOptions], test: Dataset, work: Work
) -> _Trial:
    data, classes = selection.data, selection.training_set.targets.classes
    known, targets, notices = match_targets(
        test, classes, selection.target_names or [], selection.exclude_labels
    )
    X, column_notices = match_columns(test, data.feature_names, data.X.shape[1], data.declared_axis)
    notices += overlap_notices(test, data.sample_ids, selection.fitted)
    tested = work.map(partial(_predict_test_set, data, X), list(candidates.items()))
    entries, ids = list(tested), test.ids()
    rejected = ~np.all([np.isfinite(entry.values[0]).all(axis=1) for entry in entries], axis=0)
    used = scorable(known, rejected)
    return _Trial(
        entries=[replace(entry, values=entry.values[:, used]) for entry in entries],
        targets=targets.rows(used[known]),
        sample_ids=picked(ids, used),
        folds=None,
        notices=notices + column_notices + rejection_notices(ids, rejected),
    )


def _predict_test_set(
    data: Dataset, X: Floats, candidate: tuple[str, PredictorOptions], work: Work
) -> _CandidatePredictions:
    name, options = candidate
    selection = sample_selection.select_samples(data, options)
    folds, _notices = plan_folds(selection, options)
    pipeline = fit_pipeline(
        selection.training_set, folds if options.has_choices else None, options, work
    )
    values = pipeline.values(X, judge_gaps=True)
    return _CandidatePredictions(name, resolved(pipeline.options, selection, folds), values[None])


def _differences(trial: _Trial, statistic: _Statistic) -> list[Difference]:
    parts = [_contributions(entry, trial.targets, statistic) for entry in trial.entries]
    levels = [level for level, _ in parts]
    best_level, best = parts[int(np.argmin(levels) if statistic == "rmse" else np.argmax(levels))]
    # Making the same errors on a few test samples does not prove two classifiers equal, so half a
    # disagreement is assumed each way (Agresti and Min 2005).
    assumed = float(trial.folds is None and statistic != "rmse")
    return [
        Difference(0.0, 0.0, 0.0)
        if own is best
        else _interval(level - best_level, own - best, trial.folds, assumed)
        for level, own in parts
    ]


def _contributions(
    entry: _CandidatePredictions, targets: Targets, statistic: _Statistic
) -> tuple[float, Floats]:
    """The statistic, and repeats x n terms for its variance (for RMSE, by the delta method)."""
    if targets.codes is None:
        several = targets.Y.shape[1] > 1
        errors = divide(entry.values - targets.Y, targets.Y.std(axis=0) if several else 1.0)
        squares = (errors**2).mean(axis=-1)
        rmse = float(np.sqrt(squares.mean()))
        return rmse, divide(squares, 2 * rmse)
    right = 1.0 * (predicted_codes(entry.values, entry.estimates) == targets.codes)
    if statistic == "balanced_accuracy":
        right *= len(targets.codes) * balanced_shares(targets.codes)
    return float(right.mean()), right


def _interval(
    mean: float, terms: Floats, folds: Folds | None, assumed_squares: float
) -> Difference:
    """Student's 95% interval, over test samples or else over folds."""
    overlap = 0.0
    if folds is not None:
        pairs = zip(folds.assignment, terms, strict=True)
        terms = np.array([np.bincount(fold, part) / np.bincount(fold) for fold, part in pairs])
        # Folds share training rows, so they vary less than fresh data (Nadeau and Bengio 2003).
        overlap = 1 / (folds.count - 1)
    if terms.size < 2:
        return Difference(mean, None, None)
    variance = terms.var(ddof=1) + assumed_squares / (terms.size - 1)
    reach = stdtrit(terms.size - 1, 0.975) * np.sqrt((1 / terms.size + overlap) * variance)
    return Difference(mean, float(mean - reach), float(mean + reach))
