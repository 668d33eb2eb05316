"""Fit the final model, and put its parts together."""

from dataclasses import replace

import numpy as np

from plserve_models.data.variables import Variables
from plserve_models.model.constant_features import ConstantFeatures
from plserve_models.model.model import Model
from plserve_models.model.predictor import Predictor
from plserve_models.model.training_record import SampleResults
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.work import Work
from plserve_models.options import AutoOptions, TrainOptions
from plserve_models.results import PrincipalComponents
from plserve_models.training import automatic, panels
from plserve_models.training.diagnosis import diagnose
from plserve_models.training.fitting import fit_pipeline
from plserve_models.training.recording import feature_record_of, observations_of, procedure_of
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.training.summarising import summarise
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import SHOWN_COMPONENTS, principal_components


def fit_model(
    selection: SampleSelection, folds: Folds | None, options: TrainOptions, work: Work
) -> Model:
    """Tune and fit on all selected rows, and diagnose the fit on `folds`, if any."""
    data, training_set, variables = selection.data, selection.training_set, None
    if data.variables is not None:
        variables, unlisted = Variables.of(data.variables, data.names())
        selection = replace(selection, notices=selection.notices + unlisted)
    if isinstance(options, AutoOptions) and folds is not None:
        pipeline = automatic.fit_in_outer_folds(training_set, folds, options, work.part(0, 0.8))
    else:
        pipeline = fit_pipeline(training_set, folds, options, work.part(0, 0.8))
    result, centred = pipeline.result, options.scale != "none"
    principal = principal_components(pipeline.scaled, SHOWN_COMPONENTS, centred=centred)
    shown, subspace = result.subspace or principal, pipeline.subspace or principal
    predictor = Predictor(
        stages=list(pipeline.chain.stages),
        scaling=pipeline.scaling,
        fit=result.fit,
        subspace=subspace,
        constants=ConstantFeatures.learn(
            pipeline.chain.X, pipeline.scaling.multiplier == 0, training_set.n_groups
        ),
        blend=pipeline.search.blend if pipeline.search else None,
    )
    work.check(0.85)
    Z = _all_rows_scaled(selection, pipeline.scaled.Z, predictor)
    fitted = SampleResults.of(result.fit.values(Z), subspace.distances(Z), subspace)
    if len(shown) > len(subspace):
        fitted = replace(fitted, scores=shown.scores(Z))
    if pipeline.search:
        rejected = np.isnan(fitted.t2)[:, None]
        fitted = replace(fitted, values=np.where(rejected, np.nan, pipeline.values(data.X)))
    diagnosis = None
    if folds is not None:
        diagnosis = diagnose(selection, folds, pipeline, subspace, fitted, work.part(0.85, 1))
    Y = training_set.targets.Y
    regression = Y.size and training_set.targets.classes is None
    model = Model(
        summary=summarise(selection, folds, pipeline, fitted, diagnosis, options.tuned),
        feature_names=data.feature_names,
        declared_axis=data.declared_axis,
        predictor=predictor,
        uncertainty=diagnosis and diagnosis.uncertainty,
        trained_range=np.array([Y.min(axis=0), Y.max(axis=0)]) if regression else None,
        shown_variance=shown.explained,
        pca=PrincipalComponents(principal.scores(Z), principal.loadings.T, principal.explained),
        observations=observations_of(selection),
        fitted=fitted,
        held_out=diagnosis and diagnosis.held_out,
        features=feature_record_of(selection, pipeline, diagnosis and diagnosis.coefficient_se),
        permutation_draws=None,
        variables=variables,
        procedure=procedure_of(training_set, options),
    )
    return panels.narrowed(model, data, pipeline.panel) if pipeline.panel else model


def _all_rows_scaled(selection: SampleSelection, Z: Floats, predictor: Predictor) -> Floats:
    """Add the samples that were left out of the fit to Z, treated as new ones."""
    Z, left_out = selection.for_all_rows(Z), ~selection.fitted
    if left_out.any():
        others = predictor.scaled(selection.data.X[left_out])
        Z[left_out] = np.where(others.rejected[:, None], np.nan, others.X)
    return Z
