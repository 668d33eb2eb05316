"""Tune and fit on some rows: once for the final model, and again inside each outer fold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plserve_models.engines import ENGINES
from plserve_models.engines.auto.description import single_options
from plserve_models.engines.auto.search import Search, search
from plserve_models.engines.base import Engine, EngineResult, Tuning
from plserve_models.engines.panel import PanelChoice
from plserve_models.engines.panel.tuning import tune_in_folds
from plserve_models.errors import NothingToLearn
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.work import Work
from plserve_models.options import AutoOptions, PredictorOptions, TrainOptions
from plserve_models.preprocessing import pipeline
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.preprocessing.scaling import Scaled, Scaling
from plserve_models.validation.folds import Folds, inner_folds, nests_in_itself, search_folds
from plserve_models.validation.metrics import class_scores
from plserve_models.validation.subspace import Subspace
from plserve_models.validation.training_set import TrainingSet

_CELLS_WORTH_FANNING_OUT = 1_500_000
"""Smaller fits spend their time in Python, so threads would only wait for the GIL."""


@dataclass(frozen=True, kw_only=True)
class FittedPipeline:
    """The preprocessing, scaling and engine as fitted to one training set."""

    options: TrainOptions
    """The options with every "auto" settled."""
    tuning: Tuning[Any] | None
    chain: Chain
    scaling: Scaling
    scaled: Scaled
    result: EngineResult
    search: Search | None = None
    """For `auto`. The chain, the scaling and the result are then those of its lead member."""
    panel: PanelChoice | None = None

    @property
    def subspace(self) -> Subspace | None:
        """The components that the engine uses, if it has any."""
        return self.result.subspace and self.result.subspace.first(self.result.n_components or 1)

    def values(self, X: Floats, done: int = 0, *, judge_gaps: bool = False) -> Floats:
        """Predict rows that have been through the first `done` stages; NaN where that fails."""
        end = self.search.blend.shared_stages if self.search else None
        processed = pipeline.run(self.chain.stages[done:end], X, judge_gaps=judge_gaps)
        if self.search is None:
            values = self.result.fit.values(self.scaling.apply(processed.X))
        else:
            values = self.search.blend.values(processed.X)
        assert values is not None
        values[processed.rejected] = np.nan
        return values


def fit_pipeline(
    training_set: TrainingSet, folds: Folds | None, options: TrainOptions, work: Work
) -> FittedPipeline:
    """Settle the options on `folds`, if any, and fit all rows with them."""
    if not isinstance(options, PredictorOptions) or options.panel is None:
        return _fit_engine(training_set, folds, options, None, work)
    panel = PanelChoice(training_set, folds, options, work.unreported())
    fitted = _fit_engine(panel.fixed, folds, options, panel, work)
    settled = fitted.options.model_copy(update={"panel": len(panel.columns)})
    return replace(fitted, options=settled, panel=panel)


def _fit_engine(
    training_set: TrainingSet,
    folds: Folds | None,
    options: TrainOptions,
    panel: PanelChoice | None,
    work: Work,
) -> FittedPipeline:
    if isinstance(options, AutoOptions):
        return _fit_blend(training_set, folds, options, panel, work)
    engine = ENGINES[options.engine]
    assert isinstance(engine, Engine)
    chain, weights = training_set.prepared(), training_set.weights()
    scaling = Scaling.learn(chain.X, weights, training_set.scale)
    if not scaling.multiplier.any():
        raise NothingToLearn("Every feature is constant. Send features that vary.", field="X")
    if folds is None:
        tuning = None
    elif panel is None:
        tuning = engine.tune(training_set, folds, options, work.part(0, 0.85))
    else:
        tuning = tune_in_folds(engine, training_set, panel, options, work.part(0, 0.85))
    scaled = Scaled.of(chain.X, weights, scaling, tuning.scatter if tuning else None)
    settled = tuning.options if tuning else engine.untuned(scaled, options)
    result = engine.fit(scaled, training_set.targets, settled, work.part(0.85, 1))
    return FittedPipeline(
        options=settled,
        tuning=tuning,
        chain=chain,
        scaling=scaling,
        scaled=scaled,
        result=result,
    )


def _fit_blend(
    training_set: TrainingSet,
    folds: Folds | None,
    options: AutoOptions,
    panel: PanelChoice | None,
    work: Work,
) -> FittedPipeline:
    """Search on folds of the search's own, then fit its lead member as plain PLS on `folds`."""
    given = folds if options.folds_given else None
    ranking = search_folds(training_set, given, options.seed)
    whole = panel.candidates.prepared() if panel else None
    found = search(
        training_set, ranking, linear=options.linear, whole=whole, work=work.part(0, 0.95)
    )
    lead = found.lead.candidate
    rows = replace(training_set.followed_by(lead.steps), scale=lead.scale)
    fitted = _fit_engine(
        rows, folds, single_options(found.lead, found, options), panel, work.part(0.95, 1)
    )
    return replace(fitted, options=options, search=found)


def nested_predictions(
    training_set: TrainingSet, outer: Folds, options: PredictorOptions, work: Work
) -> Floats:
    """Nested cross-validation: repeats x n x m values, each tuned and fitted without its row.

    A search gives each outer fold's decision values another scale, so they are divided by the
    `spread_of` that fold's model.
    """
    values = np.empty((outer.repeats, *training_set.targets.Y.shape))
    pairs, run = outer.pairs(), partial(_outer_fold, training_set, outer, options)
    n, p = training_set.chain.X.shape
    fits = outer.count if options.has_choices else 1  # about as many folds inside as outside
    if fits * n * max(n, p) < _CELLS_WORTH_FANNING_OUT and options.engine != "auto":
        work = work.in_turn()
    engine = ENGINES[options.engine]
    if isinstance(engine, Engine) and options.panel is None and options.has_choices:
        same = options.cv is not None and nests_in_itself(training_set, outer, options.cv)
        shared = engine.nested_in_same_folds(training_set, outer, options, work) if same else None
        if shared is not None:
            return shared[None]
    for (repeat, fold), held_out in zip(pairs, work.map(run, pairs), strict=True):
        values[repeat, ~outer.training(repeat, fold)] = held_out
    return values


def _outer_fold(
    training_set: TrainingSet,
    outer: Folds,
    options: PredictorOptions,
    pair: tuple[int, int],
    work: Work,
) -> Floats:
    training = outer.training(*pair)
    part, held_out = training_set.rows(np.flatnonzero(training)), training_set.chain.X[~training]
    folds = None
    if options.has_choices and (cv := options.cv_for(part.n_groups)):
        given = outer.assignment[pair[0], training] if options.folds_given else None
        if given is not None or options.engine != "auto":
            folds = inner_folds(part, cv, options.seed, given)
    # The training mean stands in where a fold has nothing to learn or a step rejects a row.
    prior = np.average(part.targets.Y, axis=0, weights=part.weights())
    if options.predicts == "decisions":
        prior = 2 * prior - 1
    try:
        fitted = fit_pipeline(part, folds, options, work)
    except NothingToLearn:
        return np.tile(prior, (len(held_out), 1))
    values = fitted.values(held_out, len(training_set.chain.stages))
    if options.predicts == "decisions" and options.searches:
        values /= spread_of(fitted.result.fit.values(fitted.scaled.Z))
    return np.where(np.isfinite(values), values, prior)


def spread_of(values: Floats | None) -> float:
    """The size of a model's n x m decision values on its own training rows."""
    assert values is not None
    return float(np.sqrt(class_scores(values, estimates=False).var(axis=1).mean())) or 1.0
