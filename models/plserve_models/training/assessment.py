"""Held-out metrics, with any threshold applied and with their confidence intervals."""

from dataclasses import dataclass, replace

import numpy as np

from plserve_models.errors import counted, quoted
from plserve_models.numerics.arrays import Floats
from plserve_models.options import SensitivityAim, SpecificityAim, SupervisedOptions
from plserve_models.results import Metrics, Notice, Threshold
from plserve_models.validation.folds import Folds
from plserve_models.validation.intervals import class_intervals, fold_inflation
from plserve_models.validation.metrics import class_scores, measure
from plserve_models.validation.thresholds import CutOffs
from plserve_models.validation.training_set import TrainingSet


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
    if targets.codes is None or targets.classes is None:
        return Assessed(measure(targets, values, estimates))
    positive = (
        1 if options.positive_class is None else targets.classes.index(options.positive_class)
    )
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
    intervals = class_intervals(
        targets.codes,
        class_scores(values, estimates),
        class_scores(values, estimates, cuts).argmax(axis=-1),
        training_set.groups,
        positive,
        fold_inflation(targets.Y, values, fitted),
    )
    metrics = replace(measure(targets, values, estimates, cuts), intervals=intervals)
    return Assessed(metrics, threshold, cuts)


def threshold_notices(training_set: TrainingSet, options: SupervisedOptions) -> list[Notice]:
    """Warn of an aim that lies beyond the most extreme of so few samples."""
    rule, targets = options.threshold, training_set.targets
    if not isinstance(rule, SensitivityAim | SpecificityAim):
        return []
    assert targets.classes is not None and options.positive_class is not None
    ((name, aim),), positive = rule, targets.classes.index(options.positive_class)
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
