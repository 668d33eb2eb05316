"""Train a model: select the samples, validate, fit, estimate uncertainty, and summarise."""

from dataclasses import replace
from typing import Any

import numpy as np

from plserve_models.data.dataset import Dataset, Numbered
from plserve_models.data.positive_class import positive_class
from plserve_models.data.variables import Variables
from plserve_models.engines import ENGINES
from plserve_models.engines.base import Engine
from plserve_models.engines.panel.sizes import null_q2
from plserve_models.errors import CannotSplit
from plserve_models.model.constant_features import ConstantFeatures
from plserve_models.model.model import Model
from plserve_models.model.predictor import Predictor
from plserve_models.model.training_record import SampleResults
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.numerics.threads import computing
from plserve_models.numerics.work import Work
from plserve_models.options import (
    AutoOptions,
    CrossValidation,
    PredictorOptions,
    SupervisedOptions,
    TrainOptions,
    gives_estimates,
)
from plserve_models.results import (
    Assessment,
    ExplainedVariance,
    Notice,
    PermutationTest,
    PrincipalComponents,
    Summary,
)
from plserve_models.results.verdict import (
    NO_VALIDATION,
    NOT_VALIDATED,
    SIGNIFICANCE,
    beats_chance,
    judged,
)
from plserve_models.training import advice, automatic, panels, sample_selection
from plserve_models.training.assessment import assess
from plserve_models.training.diagnosis import Diagnosis, diagnose, fit_uncertainty
from plserve_models.training.fitting import FittedPipeline, fit_pipeline, nested_predictions
from plserve_models.training.recording import feature_record_of, observations_of, procedure_of
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.attainable import least_p_value
from plserve_models.validation.folds import NESTED_FOLDS, Folds, outer_folds, split
from plserve_models.validation.metrics import measure
from plserve_models.validation.permutations import Shuffles
from plserve_models.validation.subspace import SHOWN_COMPONENTS, Subspace, principal_components
from plserve_models.validation.training_set import TrainingSet

_TOY_ROWS = 10
"""With fewer rows than this, default folds that cannot be made are skipped with a warning."""
_FEW_GROUPS = 20
"""Up to this many, a panel keeps leave-one-out, since stratified folds allow too few shuffles."""


def train(data: Dataset, options: TrainOptions, work: Work = Work()) -> Model:  # noqa: B008
    """Fit and validate one model. The same data and options always give the same model."""
    with computing():
        selection = sample_selection.select_samples(data, options)
        if isinstance(options, PredictorOptions):
            panels.check_size(selection.training_set, options)
            positive = positive_class(selection.training_set.targets.classes, options)
            options = options.model_copy(update={"positive_class": positive})
        folds, notices = plan_folds(selection, options)
        variables = None
        if data.variables is not None:
            names = data.feature_names or Numbered(data.X.shape[1])
            variables, unlisted = Variables.of(data.variables, names)
            notices = [*notices, *unlisted]
        main, nesting, shuffling = _divide_progress(work, options, folds)
        selection = replace(selection, notices=selection.notices + notices)
        model = _fit(data, variables, selection, folds, options, main)
        if folds is not None and isinstance(options, PredictorOptions):
            if isinstance(options, AutoOptions):
                model = automatic.with_baseline(model, selection, folds, options, nesting)
            if options.nests:
                model = _with_nested(model, selection, folds, options, nesting)
            if options.permutations:
                model = _with_permutations(model, selection.training_set, folds, options, shuffling)
        work.check(1)
        tuned = [name for name, value in options if value == "auto" and name != "engine"]
        return replace(
            model,
            summary=judged(replace(model.summary, tuned=tuned)),
            procedure=procedure_of(selection.training_set, options),
        )


def plan_folds(
    selection: SampleSelection, options: TrainOptions
) -> tuple[Folds | None, list[Notice]]:
    """The folds that the options ask for; None where validation is skipped."""
    needed = isinstance(options, SupervisedOptions) and (
        options.nested or options.permutations > 0 or options.threshold is not None
    )
    if (cv := options.outer_cv) is None:
        return None, [NO_VALIDATION]
    if getattr(options, "panel", None) and selection.training_set.n_groups <= _FEW_GROUPS:
        cv = cv if options.engine == "auto" else options.cv or cv
    try:
        return split(selection.training_set, cv, options.seed, selection.fitted)
    except CannotSplit:
        if needed or cv.folds != "auto" or len(selection.training_set) >= _TOY_ROWS:
            raise
        message = f"There are too few samples to hold any out. {NO_VALIDATION.message}"
        return None, [replace(NO_VALIDATION, message=message)]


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


def _divide_progress(
    work: Work, options: TrainOptions, folds: Folds | None
) -> tuple[Work, Work, Work]:
    """Share the progress bar between the model, its nested folds and its permutations."""
    if folds is None or not isinstance(options, SupervisedOptions):
        return work, work, work
    if isinstance(options, AutoOptions):
        fitted = 0.95 / (1 + options.permutations)
        return work.part(0, fitted), work.part(fitted, fitted / 0.95), work.part(fitted / 0.95, 1)
    n_folds = folds.count * folds.repeats
    nesting = n_folds / 2 if options.nested else options.nests * NESTED_FOLDS**2 / n_folds
    costs = [1, nesting, options.permutations / 10]
    fitted, nested, _ = np.cumsum(costs) / sum(costs)
    return work.part(0, fitted), work.part(fitted, nested), work.part(nested, 1)


def _fit(
    data: Dataset,
    variables: Variables | None,
    selection: SampleSelection,
    folds: Folds | None,
    options: TrainOptions,
    work: Work,
) -> Model:
    training_set = selection.training_set
    if isinstance(options, AutoOptions) and folds is not None:
        pipeline = automatic.fit_in_outer_folds(training_set, folds, options, work.part(0, 0.8))
    else:
        pipeline = fit_pipeline(training_set, folds, options, work.part(0, 0.8))
    result = pipeline.result
    principal = principal_components(
        pipeline.data, SHOWN_COMPONENTS, centred=options.scale != "none"
    )
    shown = result.subspace or principal
    predictor = Predictor(
        stages=list(pipeline.chain.stages),
        scaling=pipeline.scaling,
        fit=result.fit,
        subspace=shown.first(result.n_components or len(shown)),
        constants=ConstantFeatures.learn(
            pipeline.chain.X, pipeline.scaling.multiplier == 0, training_set.n_groups
        ),
        blend=pipeline.search.blend if pipeline.search else None,
    )
    work.check(0.85)
    Z = _all_rows_scaled(data.X, selection.fitted, pipeline, predictor)
    fitted = _fitted_results(Z, predictor, shown)
    if predictor.blend is not None:
        blended = pipeline.values(data.X, judge_gaps=False)
        fitted = replace(fitted, values=np.where(np.isnan(fitted.t2)[:, None], np.nan, blended))
    diagnosis = None
    if folds is not None:
        scores = fitted.scores[selection.fitted]
        values = None if fitted.values is None else fitted.values[selection.fitted]
        diagnosis = diagnose(
            training_set, folds, pipeline, predictor.subspace, scores, values, work.part(0.85, 1)
        )
    Y = training_set.targets.Y
    regression = Y.size and training_set.targets.classes is None
    model = Model(
        summary=_summary(data, selection, folds, pipeline, fitted, diagnosis),
        feature_names=data.feature_names,
        declared_axis=data.declared_axis,
        predictor=predictor,
        uncertainty=diagnosis and diagnosis.uncertainty,
        trained_range=np.array([Y.min(axis=0), Y.max(axis=0)]) if regression else None,
        shown_variance=shown.explained,
        pca=PrincipalComponents(principal.scores(Z), principal.loadings.T, principal.explained),
        observations=observations_of(selection, data.sample_ids),
        fitted=fitted,
        held_out=diagnosis and _held_out_results(diagnosis, selection.fitted),
        features=feature_record_of(
            data.X, selection, pipeline, diagnosis and diagnosis.findings.coefficient_se
        ),
        permutation_draws=None,
        variables=variables,
    )
    return panels.narrowed(model, data, pipeline.panel) if pipeline.panel else model


def _all_rows_scaled(
    X: Floats, fitted: Booleans, pipeline: FittedPipeline, predictor: Predictor
) -> Floats:
    """Scaled X of every sample sent. Those left out of the fit are treated as new samples."""
    if fitted.all():
        return pipeline.data.Z
    Z, others = _with_nan_rows(pipeline.data.Z, fitted), predictor.scaled(X[~fitted])
    Z[~fitted] = np.where(others.rejected[:, None], np.nan, others.X)
    return Z


def _with_nan_rows(values: Floats, rows: Booleans) -> Floats:
    """Put `values` in the rows that the mask marks, and NaN in the others."""
    padded = np.full((len(rows), *values.shape[1:]), np.nan)
    padded[rows] = values
    return padded


def _for_all_rows(values: Floats | None, rows: Booleans) -> Floats | None:
    return None if values is None else _with_nan_rows(values, rows)


def _fitted_results(Z: Floats, predictor: Predictor, shown: Subspace) -> SampleResults:
    distances = predictor.subspace.distances(Z)
    return SampleResults(
        values=predictor.fit.values(Z),
        scores=distances.scores if len(shown) == len(predictor.subspace) else shown.scores(Z),
        t2=distances.t2,
        q=distances.q if predictor.subspace.leaves_residual else None,
    )


def _held_out_results(diagnosis: Diagnosis, fitted: Booleans) -> SampleResults:
    def averaged(repeated: Floats) -> Floats:
        mean = repeated.mean(axis=0) if len(repeated) > 1 else repeated[0]
        return mean if fitted.all() else _with_nan_rows(mean, fitted)

    values, distances = diagnosis.findings.values, diagnosis.distances
    return SampleResults(
        values=None if values is None else averaged(values),
        scores=averaged(distances.scores),
        t2=averaged(distances.t2),
        q=None if diagnosis.uncertainty.limits.q is None else averaged(distances.q),
        cuts=_for_all_rows(diagnosis.assessed.cuts if diagnosis.assessed else None, fitted),
    )


def _summary(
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
        given = options.cv is not None and isinstance(options.cv.folds, list)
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


def _with_nested(
    model: Model, selection: SampleSelection, folds: Folds, options: PredictorOptions, work: Work
) -> Model:
    training_set = selection.training_set
    if options.nested is None:
        # Nesting by default must be cheap: few folds, and one at a time to save memory.
        assert options.cv is not None
        given = isinstance(options.cv.folds, list)
        if not given:
            inner = CrossValidation(folds=min(folds.count, NESTED_FOLDS))
            options = options.model_copy(update={"cv": inner})
        folds, work = outer_folds(training_set, folds, options.seed, given=given), work.in_turn()
    values = nested_predictions(training_set, folds, options, work)
    assert model.held_out and model.uncertainty and model.fitted.values is not None
    # The folds that chose the winner flatter its intervals and probabilities too. Decision values
    # cannot be pooled in this way, since each outer fold's choice gives them another scale.
    uncertainty, threshold = model.uncertainty, model.summary.threshold
    if pooled := options.searches and model.estimates:
        t2 = model.held_out.t2[selection.fitted]
        uncertainty, _ = fit_uncertainty(training_set, values, t2, uncertainty, options)
    fitted = model.fitted.values[selection.fitted]
    nested = assess(training_set, folds, values, fitted, options, uncertainty.sharpness)
    warnings = advice.after_nesting(
        model.summary.warnings, training_set, nested.metrics, values if model.estimates else None
    )
    summary = replace(
        model.summary,
        nested=Assessment(nested.metrics),
        threshold=nested.threshold if pooled else threshold,
        warnings=warnings,
    )
    return replace(model, summary=summary, uncertainty=uncertainty)


def _with_permutations(
    model: Model, training_set: TrainingSet, folds: Folds, options: PredictorOptions, work: Work
) -> Model:
    engine = ENGINES[options.engine]
    given = options.cv is not None and isinstance(options.cv.folds, list)
    shuffles, folds = Shuffles.plan(
        training_set, folds, options.permutations, options.seed, given=given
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
    warnings = advice.after_permutations(model.summary.warnings, test)
    if statistic != engine.statistic and beats_chance(test):
        warnings = model.summary.warnings  # A real panel does not show that this engine can use it.
    summary = replace(model.summary, permutation=test, warnings=warnings)
    return replace(model, summary=summary, permutation_draws=draws)
