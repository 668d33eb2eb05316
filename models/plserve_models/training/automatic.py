"""Validate `auto` by repeating its whole search in outer folds, and set it against plain PLS."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from plserve_models.engines.auto.description import members_of, single_options
from plserve_models.engines.base import EngineResult, Findings
from plserve_models.engines.pls.selection import response_shares, total_squares
from plserve_models.model.model import Model
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.threads import large_product
from plserve_models.numerics.work import Work
from plserve_models.options import AutoOptions, PredictorOptions
from plserve_models.results import Assessment
from plserve_models.training.assessment import assess
from plserve_models.training.fitting import FittedPipeline, fit_pipeline, nested_predictions
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.folds import Folds
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet

_CELLS_OF_A_LARGE_TABLE = 2**22
"""Searches on more run one after another, since each holds several copies of X."""


def runs_in_turn(n: int, p: int) -> bool:
    return n * max(p, min(n, 1000)) > _CELLS_OF_A_LARGE_TABLE


@contextmanager
def _on_all_cores(training_set: TrainingSet, work: Work) -> Iterator[Work]:
    """Searches take a core each, or if they are large, run in turn and leave the cores to BLAS."""
    large = runs_in_turn(*training_set.chain.X.shape)
    with large_product(np.inf if large else 0):
        yield work.in_turn() if large else work


def fit_in_outer_folds(
    training_set: TrainingSet, folds: Folds, options: AutoOptions, work: Work
) -> FittedPipeline:
    """The blend of all rows, whose held-out values come from searches without those rows."""
    share = 1 / (1 + folds.count * folds.repeats)
    with _on_all_cores(training_set, work) as own:
        pipeline = fit_pipeline(training_set, folds, options, own.part(0, share))
        values = nested_predictions(training_set, folds, options, own.part(share, 1))
    lead = pipeline.tuning
    assert lead is not None

    def findings(result: EngineResult, work: Work) -> Findings:
        # The lead's curve and counts would flatter, since it was chosen on these same rows.
        return replace(lead.findings(result, work), values=values, validation=None, notices=())

    return replace(pipeline, tuning=replace(lead, findings=findings))


def summary_fields(pipeline: FittedPipeline, selection: SampleSelection) -> dict[str, Any]:
    """`members` and `recipe`, if the pipeline comes from a search."""
    if (found := pipeline.search) is None:
        return {}
    options, targets = pipeline.options, selection.training_set.targets
    assert isinstance(options, AutoOptions) and selection.target_names is not None
    settled = {"task": targets.task, "classes": targets.classes}
    recipe = single_options(found.best(), found, options).model_copy(update=settled)
    return {
        "members": members_of(found, selection.target_names),
        "recipe": {"engine": "pls"} | recipe.model_dump(exclude={"cv"}),
    }


def with_baseline(
    model: Model, selection: SampleSelection, folds: Folds, options: AutoOptions, work: Work
) -> Model:
    """Add what the default `pls` gives on the same outer folds."""
    training_set, plain, summary = selection.training_set, options.as_pls(), model.summary
    assert options.cv is not None and summary.validation is not None
    if options.folds_given:
        plain = plain.model_copy(update={"cv": options.cv})
    values = nested_predictions(training_set, folds, plain, work.in_turn())
    assert model.fitted.values is not None and model.uncertainty is not None
    fitted, sharpness = model.fitted.values[selection.fitted], model.uncertainty.sharpness
    baseline = Assessment(assess(training_set, folds, values, fitted, plain, sharpness).metrics)
    nested = Assessment(summary.validation.metrics) if options.nested else None
    return replace(model, summary=replace(summary, baseline=baseline, nested=nested))


def null_q2(
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles,
    options: PredictorOptions,
    work: Work,
) -> Floats:
    """The Q2 of the outer folds in each draw of a permutation test."""
    run = partial(_q2, training_set, folds, shuffles, options)
    with _on_all_cores(training_set, work) as own:
        return np.array(list(own.map(run, range(shuffles.count))))


def _q2(
    training_set: TrainingSet,
    folds: Folds,
    shuffles: Shuffles,
    options: PredictorOptions,
    draw: int,
    work: Work,
) -> float:
    shuffled = training_set.shuffled(shuffles.orders(slice(draw, draw + 1))[0])
    Y, weights = shuffled.targets.Y, shuffled.weights()
    squares = ((nested_predictions(shuffled, folds, options, work) - Y) ** 2).mean(axis=0)
    return float(1 - weights @ squares @ response_shares(total_squares(Y.T, weights), True))
