"""Look inside a model: its components, its training samples and its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.engines.base import Fit
from plserve_models.model.equation import equation_of
from plserve_models.model.model import Model
from plserve_models.model.prediction import labels_of
from plserve_models.model.screening import rejection_notices
from plserve_models.model.training_record import ROLES, FeatureRecord
from plserve_models.numerics.arrays import Floats, Integers, picked
from plserve_models.options import Label
from plserve_models.results import Components, Features, Notice, PrincipalComponents, Samples
from plserve_models.validation.metrics import class_scores
from plserve_models.validation.subspace import SHOWN_COMPONENTS, Subspace


def components(model: Model, data: Dataset | None = None, *, scored: bool = True) -> Components:
    """The model's parts, with the scores of `data`, or else, if `scored`, of its fitted samples."""
    predictor, observations = model.predictor, model.observations
    subspace = predictor.subspace
    if data is None:
        rows, notices = np.flatnonzero(observations.fitted & scored), list[Notice]()
        ids = sample_ids(model, rows)
        scores, pca_scores = model.fitted.scores[rows, : len(subspace)], model.pca.scores[rows]
        values = _take(model.fitted.values, rows)
        Y = _take(observations.values, rows)
    else:
        X, notices = model.inputs(data)
        applied, ids, Y = predictor.apply(X), data.ids(), None
        scores, values = applied.distances.scores, applied.values
        Z = predictor.scaled(X).X - (0 if subspace.center is None else subspace.center)
        pca_scores = np.where(applied.rejected[:, None], np.nan, Z @ model.pca.loadings)
        notices += rejection_notices(ids, applied.rejected)
    coefficients, intercept = model.in_original_units()
    own: dict[str, Any] = {"scores": values} | predictor.fit.component_fields(subspace, scores, Y)
    return Components(
        sample_ids=ids,
        feature_names=None if model.feature_names is None else model.used_features,
        labels=model.labels_of(model.used_features),
        warnings=notices,
        explained_variance=model.summary.explained_variance,
        coefficients=coefficients,
        intercept=intercept,
        coefficient_se=model.features.coefficient_se,
        pca=PrincipalComponents(pca_scores, model.pca.loadings, model.pca.explained_variance),
        **own,
    )


def samples(model: Model, rows: Integers | slice = slice(None)) -> Samples:
    """Samples that were sent to training, as observed, fitted and held out; by default all."""
    observations, fitted, held_out = model.observations, model.fitted, model.held_out
    count, observed_labels = len(model.predictor.subspace), None
    if observations.label_codes is not None:
        named: list[Label | None] = [*(observations.labels or ()), None]
        observed_labels = picked(named, observations.label_codes[rows])
    values, held_out_values = _take(fitted.values, rows), held_out and _take(held_out.values, rows)
    return Samples(
        sample_ids=sample_ids(model, rows),
        roles=picked(ROLES, observations.roles[rows]),
        observed_labels=observed_labels,
        fitted_labels=_labels(model, values, model.cut),
        held_out_labels=_labels(model, held_out_values, held_out and _take(held_out.cuts, rows)),
        observed=_take(observations.values, rows),
        fitted=values,
        held_out=held_out_values,
        scores=fitted.scores[rows, :count],
        held_out_scores=held_out and held_out.scores[rows, :count],
        t2=_take(fitted.t2, rows),
        q=_take(fitted.q, rows),
        held_out_t2=held_out and _take(held_out.t2, rows),
        held_out_q=held_out and _take(held_out.q, rows),
        limits=model.uncertainty and model.uncertainty.limits,
        batches=observations.batches
        and picked(observations.batches, np.arange(len(observations.roles))[rows]),
    )


def features(model: Model) -> Features:
    """The features, most important first."""
    record, fit, subspace = model.features, model.predictor.fit, model.predictor.subspace
    order, summary, variables = ranking(fit, subspace, record), model.summary, model.variables
    names = picked(model.used_features, order)
    fold_change, auc = _take(record.fold_change, order), _take(record.auc, order)
    if summary.classes and summary.positive_class == summary.classes[0]:
        fold_change = None if fold_change is None else 1 / fold_change
        auc = None if auc is None else 1 - auc
    return Features(
        feature_names=names,
        classes=summary.classes,
        vip=_take(_vip(fit, subspace), order),
        coefficients=_take(model.in_original_units()[0], order),
        coefficient_se=_take(record.coefficient_se, order),
        missing_fraction=record.missing_fraction[order],
        class_means=_take(record.class_means, order),
        p_adjusted=_take(record.p_adjusted, order),
        p_value=_take(record.p_value, order),
        positive_class=summary.positive_class,
        fold_change=fold_change,
        auc=auc,
        labels=model.labels_of(names),
        notes=variables.notes_of(names) if variables else None,
        equation=equation_of(model.predictor, order),
    )


def ranking(fit: Fit, subspace: Subspace | None, record: FeatureRecord) -> Integers:
    """The features by VIP, or else by scaled coefficient, by p-value or by explained variance."""
    if subspace is not None and (vip := _vip(fit, subspace)) is not None:
        importance = vip
    elif fit.hyperplane is not None:
        importance = np.abs(fit.hyperplane.coefficients).max(axis=1)
    elif record.p_adjusted is not None:
        importance = -record.p_adjusted
    else:
        assert subspace is not None
        importance = subspace.explained @ subspace.loadings**2
    return np.argsort(-importance, kind="stable")


def _vip(fit: Fit, subspace: Subspace) -> Floats | None:
    return fit.component_fields(subspace, np.empty((0, len(subspace))), None).get("vip")


@dataclass(frozen=True, kw_only=True)
class PlotData:
    """What a report draws beyond the other results. Rows are those of `Samples`."""

    scores: Floats
    """n x up to 3: three components wherever the rank allows, even if the model uses fewer."""
    held_out_scores: Floats | None
    explained_variance: Floats
    """The fraction of X's variance in each of those components."""
    n_used: int
    """How many of them the model uses."""
    pca_scores: Floats
    """n x up to 3."""
    plane: Floats | None
    """n x 2: the samples after `preprocess`, where a model has exactly two features."""
    permutation_draws: Floats | None
    mistakes_per_epoch: Integers | None = None


def plot_data(model: Model) -> PlotData:
    return PlotData(
        scores=_shown(model.fitted.scores),
        held_out_scores=model.held_out and _shown(model.held_out.scores),
        explained_variance=model.shown_variance[:SHOWN_COMPONENTS],
        n_used=min(len(model.predictor.subspace), SHOWN_COMPONENTS),
        pca_scores=_shown(model.pca.scores),
        plane=model.plane(),
        permutation_draws=model.permutation_draws,
        **model.predictor.fit.plot_fields(),
    )


def _shown(scores: Floats) -> Floats:
    """The scores to plot, in column order because a plot reads one axis at a time."""
    return np.asfortranarray(scores[:, :SHOWN_COMPONENTS])


def sample_ids(model: Model, rows: Integers | slice = slice(None)) -> list[str]:
    """The IDs of some samples sent to training, or their row numbers from "1"."""
    ids, places = model.observations.sample_ids, np.arange(len(model.observations.roles))[rows]
    return picked(ids, places) if ids else list(map(str, (places + 1).tolist()))


def _labels(
    model: Model, values: Floats | None, cut: Floats | float | None
) -> list[Label | None] | None:
    if values is None or model.summary.classes is None:
        return None
    return labels_of(class_scores(values, model.estimates, cut), model.summary.classes)


def _take(values: Floats | None, rows: Any) -> Floats | None:
    return None if values is None else values[rows]
