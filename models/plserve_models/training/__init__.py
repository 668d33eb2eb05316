"""Train a model: select the samples, validate, fit, estimate uncertainty, and summarise."""

from dataclasses import replace

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.positive_class import positive_class
from plserve_models.errors import CannotSplit
from plserve_models.model.model import Model
from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work
from plserve_models.options import AutoOptions, PredictorOptions, TrainOptions
from plserve_models.results import Notice
from plserve_models.results.verdict import NO_VALIDATION, judged
from plserve_models.training import automatic, panels, sample_selection
from plserve_models.training.assembly import fit_model
from plserve_models.training.rechecking import with_nested, with_permutations
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.folds import NESTED_FOLDS, Folds, split

_TOY_ROWS = 10
"""With fewer rows than this, default folds that cannot be made are skipped with a warning."""


def train(data: Dataset, options: TrainOptions, work: Work = Work()) -> Model:  # noqa: B008
    """Fit and validate one model. The same data and options always give the same model."""
    with computing():
        selection = sample_selection.select_samples(data, options)
        if isinstance(options, PredictorOptions):
            panels.check_size(selection.training_set, options)
            positive = positive_class(selection.training_set.targets.classes, options)
            options = options.model_copy(update={"positive_class": positive})
        folds, notices = plan_folds(selection, options)
        main, nesting, shuffling = _divide_progress(work, options, folds)
        selection = replace(selection, notices=selection.notices + notices)
        model = fit_model(selection, folds, options, main)
        if folds is not None and isinstance(options, PredictorOptions):
            if isinstance(options, AutoOptions):
                model = automatic.with_baseline(model, selection, folds, options, nesting)
            if options.nests:
                model = with_nested(model, selection, folds, options, nesting)
            if options.permutations:
                model = with_permutations(model, selection.training_set, folds, options, shuffling)
        work.check(1)
        return replace(model, summary=judged(model.summary))


def plan_folds(
    selection: SampleSelection, options: TrainOptions
) -> tuple[Folds | None, list[Notice]]:
    """The folds that the options ask for; None where validation is skipped."""
    if (cv := options.cv_for(selection.training_set.n_groups)) is None:
        return None, [NO_VALIDATION]
    try:
        return split(selection.training_set, cv, options.seed, selection.fitted)
    except CannotSplit:
        needed = options.nested or options.permutations or options.threshold
        if needed or cv.folds != "auto" or len(selection.training_set) >= _TOY_ROWS:
            raise
        message = f"There are too few samples to hold any out. {NO_VALIDATION.message}"
        return None, [replace(NO_VALIDATION, message=message)]


def _divide_progress(
    work: Work, options: TrainOptions, folds: Folds | None
) -> tuple[Work, Work, Work]:
    """Share the progress bar between the model, its nested folds and its permutations."""
    if folds is None:
        return work, work, work
    if isinstance(options, AutoOptions):
        fitted = 0.95 / (1 + options.permutations)
        return work.part(0, fitted), work.part(fitted, fitted / 0.95), work.part(fitted / 0.95, 1)
    n_folds = folds.count * folds.repeats
    nesting = n_folds / 2 if options.nested else options.nests * NESTED_FOLDS**2 / n_folds
    costs = [1, nesting, options.permutations / 10]
    fitted, nested, _ = np.cumsum(costs) / sum(costs)
    return work.part(0, fitted), work.part(fitted, nested), work.part(nested, 1)
