"""Write the summary of a new model, with its warnings."""

from dataclasses import replace
from typing import Any

from plserve_models.data.dataset import Dataset
from plserve_models.model.training_record import SampleResults
from plserve_models.options import (
    SupervisedOptions,
    TrainOptions,
    gives_estimates,
)
from plserve_models.results import (
    Assessment,
    ExplainedVariance,
    Summary,
)
from plserve_models.results.verdict import (
    NOT_VALIDATED,
    SIGNIFICANCE,
)
from plserve_models.training import advice, automatic
from plserve_models.training.diagnosis import Diagnosis
from plserve_models.training.fitting import FittedPipeline
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.attainable import least_p_value
from plserve_models.validation.folds import Folds
from plserve_models.validation.metrics import measure


def summarise(
    data: Dataset,
    selection: SampleSelection,
    folds: Folds | None,
    pipeline: FittedPipeline,
    fitted: SampleResults,
    diagnosis: Diagnosis | None,
) -> Summary:
    training_set, result, options = selection.training_set, pipeline.result, pipeline.options
    estimates, metrics, explained = gives_estimates(options.engine), None, None
    threshold = diagnosis.assessed.threshold if diagnosis and diagnosis.assessed else None
    if fitted.values is not None:
        cut = threshold.value if threshold else None
        metrics = measure(training_set.targets, fitted.values[selection.fitted], estimates, cut)
    if result.subspace is not None:
        if pipeline.search is None:
            options = options.model_copy(update={"n_components": result.n_components})
        explained = ExplainedVariance(
            result.subspace.explained[: result.n_components],
            result.explained_y,
        )

    notices = [*selection.notices, *advice.on_features(training_set, pipeline), *result.notices]
    notices += advice.on_copied_targets(data, selection)
    if diagnosis is not None:
        blended = diagnosis.findings.values if pipeline.search else None
        notices += advice.on_validation(training_set, diagnosis.validation, blended)
        if data.groups is None:
            notices += advice.on_replicates(training_set, None if pipeline.panel else pipeline.data)
        notices += diagnosis.notices
    best_metrics = diagnosis.validation.metrics if diagnosis else metrics
    notices += advice.on_balance(training_set, best_metrics, held_out=diagnosis is not None)
    n_groups = training_set.n_groups if training_set.n_groups < len(training_set) else None
    validation = diagnosis and replace(diagnosis.validation, n_groups=n_groups)
    if validation and folds and isinstance(options, SupervisedOptions):
        given = options.folds_given
        least = least_p_value(training_set, folds, given=given)
        validation = replace(validation, least_p_value=least if least > SIGNIFICANCE else None)
    return Summary(
        engine=options.engine,
        task=None if metrics is None else training_set.targets.task,
        n_samples=len(training_set),
        n_features=data.X.shape[1],
        n_components=result.n_components,
        classes=training_set.targets.classes,
        target_names=selection.target_names,
        options=resolved(options, selection, folds),
        verdict=NOT_VALIDATED,  # until `train` has all the results
        warnings=notices,
        explained_variance=explained,
        training=Assessment(metrics),
        validation=validation,
        nested=None,
        permutation=None,
        perceptron=result.convergence,
        positive_class=getattr(options, "positive_class", None),
        threshold=threshold,
        **automatic.summary_fields(pipeline, selection),
    )


def resolved(
    options: TrainOptions, selection: SampleSelection, folds: Folds | None
) -> dict[str, Any]:
    """The options with folds, task, classes and excluded labels filled in, ready to post again."""
    update: dict[str, Any] = {"cv": folds and folds.scheme}
    update["exclude_labels"] = selection.exclude_labels
    if isinstance(options, SupervisedOptions):
        targets = selection.training_set.targets
        update |= {"task": targets.task, "classes": targets.classes}
    return {"engine": options.engine, **options.model_copy(update=update).model_dump()}
