"""Fit the final model, and put its parts together."""

from dataclasses import replace

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.variables import Variables
from plserve_models.model.constant_features import ConstantFeatures
from plserve_models.model.model import Model
from plserve_models.model.predictor import Predictor
from plserve_models.model.training_record import SampleResults
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.numerics.work import Work
from plserve_models.options import (
    AutoOptions,
    TrainOptions,
)
from plserve_models.results import (
    PrincipalComponents,
)
from plserve_models.training import automatic, panels
from plserve_models.training.diagnosis import Diagnosis, diagnose
from plserve_models.training.fitting import FittedPipeline, fit_pipeline
from plserve_models.training.recording import feature_record_of, observations_of
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.training.summarising import summarise
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import SHOWN_COMPONENTS, Subspace, principal_components


def fit_model(
    data: Dataset,
    variables: Variables | None,
    selection: SampleSelection,
    folds: Folds | None,
    options: TrainOptions,
    work: Work,
) -> Model:
    """Tune and fit on all selected rows, and diagnose the fit on `folds`, if any."""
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
        summary=summarise(data, selection, folds, pipeline, fitted, diagnosis),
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
