"""What held-out values give: probabilities or intervals, a threshold, metrics, suspect samples."""

from dataclasses import dataclass, replace

import numpy as np

from plserve_models.errors import counted, quoted
from plserve_models.numerics.arrays import Floats, picked
from plserve_models.options import SensitivityAim, SpecificityAim, SupervisedOptions
from plserve_models.results import Metrics, Notice, Threshold
from plserve_models.validation import uncertainty
from plserve_models.validation.folds import Folds
from plserve_models.validation.intervals import fold_inflation, measure_with_intervals
from plserve_models.validation.metrics import class_scores, measure
from plserve_models.validation.thresholds import CutOffs
from plserve_models.validation.training_set import TrainingSet
from plserve_models.validation.uncertainty import Uncertainty

_MOST_SUSPECTS = 20


def fit_uncertainty(
    training_set: TrainingSet,
    values: Floats,
    t2: Floats,
    known: Uncertainty,
    options: SupervisedOptions,
) -> Uncertainty:
    """Add probabilities or intervals to what is `known`, from repeats x n x m held-out values."""
    targets, repeats, n_groups = training_set.targets, len(values), training_set.n_groups
    if targets.codes is None:
        errors = (values - targets.Y) / uncertainty.widening(t2, known.dof)
        widths = uncertainty.half_widths(np.concatenate(errors), options.confidence, n_groups)
        return replace(known, half_widths=widths)
    scores = class_scores(np.concatenate(values), options.predicts == "estimates")
    codes, weights = np.tile(targets.codes, repeats), np.tile(training_set.weights(), repeats)
    return replace(known, sharpness=uncertainty.sharpness(scores, codes, weights, n_groups))


def suspect_samples(
    training_set: TrainingSet, values: Floats, estimates: bool, sharpness: float | None
) -> list[str]:
    """The samples whose `y` the held-out values contradict, the worst first."""
    targets = training_set.targets
    if sharpness is None:
        doubts = uncertainty.excess_errors(values - targets.Y, targets.Y)
    else:  # Another class must be over twice as probable as the label.
        scores = class_scores(values, estimates).mean(axis=0)
        lead = scores.max(axis=1) - scores[np.arange(len(scores)), targets.codes]
        doubts = sharpness * lead - np.log(2)
    rows = np.flatnonzero(doubts > 0)
    worst_first = picked(training_set.chain.sample_ids, rows[np.argsort(-doubts[rows])])
    return list(dict.fromkeys(worst_first))[:_MOST_SUSPECTS]


@dataclass(frozen=True)
class Assessed:
    metrics: Metrics
    threshold: Threshold | None = None
    """The cut-off for new samples."""
    cuts: Floats | None = None
    """n: the cut-off that each row was judged by."""


def assess(
    training_set: TrainingSet,
    folds: Folds,
    values: Floats,
    fitted: Floats,
    options: SupervisedOptions,
    sharpness: float | None,
) -> Assessed:
    """Judge repeats x n x m held-out values. `fitted` are the final model's n x m values."""
    targets, estimates = training_set.targets, options.predicts == "estimates"
    if targets.codes is None:
        return Assessed(measure(targets, values, estimates))
    positive = targets.positive_code(options.positive_class)
    threshold, cuts = None, None
    if options.threshold is not None:
        assert sharpness is not None
        cut_offs = CutOffs(
            options.threshold,
            values[..., 0],
            targets.codes == positive,
            positive=positive,
            sharpness=sharpness,
            estimates=estimates,
        )
        threshold, cuts = cut_offs.final(), cut_offs.held_out(folds)
    groups, inflation = training_set.groups, fold_inflation(targets.Y, values, fitted)
    metrics = measure_with_intervals(targets, values, estimates, cuts, groups, positive, inflation)
    return Assessed(metrics, threshold, cuts)


def threshold_notices(training_set: TrainingSet, options: SupervisedOptions) -> list[Notice]:
    """Warn of an aim that lies beyond the most extreme of so few samples."""
    rule, targets = options.threshold, training_set.targets
    if not isinstance(rule, SensitivityAim | SpecificityAim):
        return []
    assert targets.classes is not None
    ((name, aim),), positive = rule, targets.positive_code(options.positive_class)
    code = positive if isinstance(rule, SensitivityAim) else 1 - positive
    count = len(np.unique(training_set.groups[targets.codes == code]))
    if aim <= count / (count + 1) + 1e-12:
        return []
    message = (
        f"With {counted(count, 'independent sample')} of {quoted(targets.classes[code])}, a "
        f"threshold can aim at a {name} of about {count / (count + 1):.1%} at most, not "
        f"{aim:.1%}. That needs at least {np.ceil(aim / (1 - aim) - 1e-9):,.0f} of them."
    )
    return [Notice("threshold_uncertain", message)]
