"""Write the summary of a new model, with its warnings."""

from typing import Any

from plserve_models.model.training_record import SampleResults
from plserve_models.options import SupervisedOptions, TrainOptions
from plserve_models.results import Assessment, ExplainedVariance, Summary
from plserve_models.results.verdict import NOT_VALIDATED
from plserve_models.training import advice, automatic
from plserve_models.training.diagnosis import Diagnosis
from plserve_models.training.fitting import FittedPipeline
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.folds import Folds
from plserve_models.validation.metrics import measure


def summarise(
    selection: SampleSelection,
    folds: Folds | None,
    pipeline: FittedPipeline,
    fitted: SampleResults,
    diagnosis: Diagnosis | None,
    tuned: list[str],
) -> Summary:
    training_set, result, options = selection.training_set, pipeline.result, pipeline.options
    metrics, explained, threshold = None, None, diagnosis.threshold if diagnosis else None
    if fitted.values is not None:
        estimates, cut = options.predicts == "estimates", threshold.value if threshold else None
        metrics = measure(training_set.targets, fitted.values[selection.fitted], estimates, cut)
    if (subspace := pipeline.subspace) is not None:
        if pipeline.search is None:
            options = options.model_copy(update={"n_components": result.n_components})
        explained = ExplainedVariance(subspace.explained, result.explained_y)

    notices = [*selection.notices, *advice.on_features(training_set, pipeline), *result.notices]
    notices += advice.on_copied_targets(selection) + (diagnosis.notices if diagnosis else [])
    best_metrics = diagnosis.validation.metrics if diagnosis else metrics
    notices += advice.on_balance(training_set, best_metrics, held_out=diagnosis is not None)
    return Summary(
        engine=options.engine,
        task=None if metrics is None else training_set.targets.task,
        n_samples=len(training_set),
        n_features=selection.data.X.shape[1],
        n_components=result.n_components,
        classes=training_set.targets.classes,
        target_names=selection.target_names,
        options=resolved(options, selection, folds),
        verdict=NOT_VALIDATED,  # until `train` has all the results
        warnings=notices,
        explained_variance=explained,
        training=Assessment(metrics),
        validation=diagnosis and diagnosis.validation,
        nested=None,
        permutation=None,
        perceptron=result.convergence,
        tuned=tuned,
        positive_class=options.positive_class,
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
