"""The sterner checks of a finished model: nested validation and permutations."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from plserve_models.engines import ENGINES
from plserve_models.engines.base import Engine
from plserve_models.engines.panel.sizes import null_q2
from plserve_models.model.model import Model
from plserve_models.numerics.work import Work
from plserve_models.options import CrossValidation, PredictorOptions
from plserve_models.results import Assessment, PermutationTest, Threshold
from plserve_models.results.verdict import beats_chance
from plserve_models.training import automatic, no_signal
from plserve_models.training.assessment import assess, fit_uncertainty
from plserve_models.training.fitting import nested_predictions, spread_of
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.folds import NESTED_FOLDS, Folds, outer_folds
from plserve_models.validation.metrics import measure
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.training_set import TrainingSet
from plserve_models.validation.uncertainty import Uncertainty


def with_nested(
    model: Model, selection: SampleSelection, folds: Folds, options: PredictorOptions, work: Work
) -> Model:
    """Add the figures of outer folds, in each of which every choice is made again."""
    training_set, summary, uncertainty = selection.training_set, model.summary, model.uncertainty
    assert model.held_out and uncertainty and model.fitted.values is not None
    if options.nested is None:
        # Nesting by default must be cheap: few folds, and one at a time to save memory.
        if not (given := options.folds_given):
            inner = CrossValidation(folds=min(folds.count, NESTED_FOLDS))
            options = options.model_copy(update={"cv": inner})
        folds, work = outer_folds(training_set, folds, options.seed, given=given), work.in_turn()
    values = nested_predictions(training_set, folds, options, work)
    fitted, t2 = model.fitted.values[selection.fitted], model.held_out.t2[selection.fitted]
    # The folds that chose the winner of a search flatter its intervals and probabilities too.
    if options.searches and model.estimates:
        uncertainty = fit_uncertainty(training_set, values, t2, uncertainty, options)
    elif options.searches:
        values *= spread_of(fitted)
        found = fit_uncertainty(training_set, values, t2, uncertainty, options)
        uncertainty = min(uncertainty, found, key=lambda each: each.sharpness or 0)
    nested = assess(training_set, folds, values, fitted, options, uncertainty.sharpness)
    if all(notice.code != "no_signal" for notice in summary.warnings):
        noise = no_signal.on_values(training_set, nested.metrics, values, model.estimates)
        summary = replace(summary, warnings=summary.warnings + noise)
    if options.searches and (threshold := nested.threshold):
        if not (model.estimates or isinstance(options.threshold, float)):
            # Other folds' decision values are too rough a guide to this model's own cut-off.
            threshold = _own_threshold(model, uncertainty)
        training = measure(training_set.targets, fitted, model.estimates, threshold.value)
        summary = replace(summary, threshold=threshold, training=Assessment(training))
    summary = replace(summary, nested=Assessment(nested.metrics))
    return replace(model, summary=summary, uncertainty=uncertainty)


def _own_threshold(model: Model, uncertainty: Uncertainty) -> Threshold:
    """The model's cut-off, with the probability that `uncertainty` gives it."""
    cut, classes = model.cut, model.summary.classes
    assert cut is not None and classes and uncertainty.sharpness
    margin = cut if model.summary.positive_class == classes[1] else -cut
    return Threshold(float(expit(2 * uncertainty.sharpness * margin)), cut)


def with_permutations(
    model: Model, training_set: TrainingSet, folds: Folds, options: PredictorOptions, work: Work
) -> Model:
    """Add the permutation test, in each draw of which every choice is made again."""
    engine = ENGINES[options.engine]
    shuffles, folds = Shuffles.plan(
        training_set, folds, options.permutations, options.seed, given=options.folds_given
    )
    if options.panel is not None:
        statistics = null_q2(training_set, folds, shuffles, options, work)
    elif isinstance(engine, Engine):
        statistics = engine.null_statistics(training_set, folds, shuffles, options, work)
    else:
        statistics = automatic.null_q2(training_set, folds, shuffles, options, work)
    observed, draws = float(statistics[0]), statistics[1:]
    # The observed draw counts as one, so p is never 0 (Phipson and Smyth 2010).
    as_good = int(np.count_nonzero(draws >= observed - 1e-9))
    statistic = engine.statistic if options.panel is None else "q2"
    test = PermutationTest(len(draws), statistic, observed, (1 + as_good) / (1 + len(draws)))
    warnings = no_signal.after_permutations(model.summary.warnings, test)
    if statistic != engine.statistic and beats_chance(test):
        warnings = model.summary.warnings  # A real panel does not show that this engine can use it.
    summary = replace(model.summary, permutation=test, warnings=warnings)
    return replace(model, summary=summary, permutation_draws=draws)
