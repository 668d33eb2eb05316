"""Recognise a model whose features were picked from an earlier model of the same samples.

Its folds then hold out samples that helped to choose the features, and even noise validates well.
"""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import gammaln

from plserve_models.data.axis import Axis
from plserve_models.data.dataset import Dataset
from plserve_models.errors import counted
from plserve_models.model.inspection import ranking
from plserve_models.model.model import Model
from plserve_models.numerics.arrays import Floats, Integers, codes_of, picked
from plserve_models.options import train_options
from plserve_models.preprocessing.regions import Select
from plserve_models.results import Notice
from plserve_models.results.verdict import judged

_BY_CHANCE = 0.02
"""A choice made without the targets may look picked at most this often."""


def targets_digest(model: Model) -> str | None:
    """A key that models of one study share, whatever the order of its rows; None for `pca`."""
    if (values := model.observations.values) is None:
        return None
    known = values[np.isfinite(values).all(axis=1)]
    if model.summary.classes:
        sizes = known.sum(axis=0)
        known = np.append(sizes, len(known) - sizes.sum())
    return hashlib.sha256(np.sort(known, axis=None).tobytes()).hexdigest()


def n_candidates(model: Model) -> int:
    """How many features the model could draw on."""
    panel = model.summary.panel
    return panel.n_candidates if panel else len(model.used_columns)


def with_warning(model: Model, data: Dataset, earlier: Model, name: str) -> Model | None:
    """The model with the warning `picked_features`, if `earlier`, called `name`, calls for it."""
    # A region of a spectrum is usually chosen for its chemistry.
    if model.is_spectral or not _same_targets(model, earlier):
        return None
    ours, theirs = _identities(model, data, earlier)
    if not (shared := max(_among_the_top(ours, theirs, earlier), default=0)):
        return None
    message = (
        f"Model {name} has the same samples and targets, and ranks {shared:,} of this model's "
        f"{counted(len(ours), 'feature')} at its top. If they were picked from it, or by any "
        "test on these samples, this model's validation and p-value are void: even noise would "
        "look good. Train on all features with `panel`, which repeats the choice in every fold."
    )
    warnings = [*model.summary.warnings, Notice("picked_features", message)]
    return replace(model, summary=judged(replace(model.summary, warnings=warnings)))


def _same_targets(model: Model, earlier: Model) -> bool:
    """Whether the samples agree in their targets: by ID where both have IDs, else by position."""
    sides = [each.observations for each in (model, earlier)]
    by_id = all(side.sample_ids for side in sides)
    found = []
    for side in sides:
        assert side.values is not None
        rows = np.flatnonzero(np.isfinite(side.values).all(axis=1))
        if by_id and side.sample_ids:
            rows = rows[np.argsort(picked(side.sample_ids, rows), kind="stable")]
        values = list(map(tuple, side.values[rows].tolist()))
        # Classes may have other names or another order.
        targets = codes_of(values).tolist() if model.summary.classes else values
        found.append((by_id and picked(side.sample_ids or (), rows), targets))
    return found[0] == found[1]


def _identities(
    model: Model, data: Dataset, earlier: Model
) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
    """The features that `model` could draw on, and those of `earlier`: by name, or else by mean."""
    if data.feature_names is None or earlier.feature_names is None:
        return [] if model.summary.panel else _means(model), _means(earlier)
    if model.summary.panel is None:
        return model.used_features, earlier.used_features
    axis = Axis(data.feature_names)
    for step in train_options(model.summary.options).preprocess:
        if isinstance(step, Select):
            axis = axis.take(step.columns(axis))
    return axis.names, earlier.used_features


def _means(model: Model) -> list[str]:
    """Each feature's mean to nine digits, which tells unnamed features apart."""
    means = model.features.class_means
    values = model.predictor.scaling.center if means is None else means.sum(axis=1)
    return [f"{value:.9g}" for value in values.tolist()]


def _among_the_top(
    ours: Sequence[Hashable], theirs: Sequence[Hashable], earlier: Model
) -> Iterator[int]:
    """For each way of ranking that puts most of our features at its top, how many it puts there."""
    own, total = set(ours), n_candidates(earlier)
    top = len(theirs) if earlier.summary.panel else min(2 * len(own), total // 2)
    for order, count in product(_rankings(earlier), {min(len(own), top), top}):
        shared = len(own.intersection(picked(theirs, order[:count])))
        if 2 * shared > len(own) and _chance_of(shared, len(own), count, total) <= _BY_CHANCE:
            yield shared


def _rankings(model: Model) -> list[Integers]:
    """The orders that people pick from: importance, scaled coefficient and p-value."""
    fit, record = model.predictor.fit, model.features
    orders = [ranking(fit, model.predictor.subspace, record)]
    if fit.hyperplane is not None:
        orders.append(np.argsort(-np.abs(fit.hyperplane.coefficients).max(axis=1)))
    if (p_values := record.p_adjusted if record.p_value is None else record.p_value) is not None:
        orders.append(np.argsort(p_values, kind="stable"))
    return orders


def _chance_of(shared: int, drawn: int, top: int, total: int) -> float:
    """The hypergeometric chance that at least so many of `drawn` features are among the `top`."""

    def log_ways(n: int, k: Integers | int) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    counts = np.arange(shared, min(drawn, top) + 1)
    ways = log_ways(top, counts) + log_ways(total - top, drawn - counts)
    return float(np.exp(ways - log_ways(total, drawn)).sum())
