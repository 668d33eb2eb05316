"""Where good samples lie on the new instrument: the centre of T2 and Q, and their limits."""

from dataclasses import dataclass

import numpy as np

from plserve_models.adjustment.standards import Standards
from plserve_models.model.model import Model
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.results import Limits
from plserve_models.validation import uncertainty
from plserve_models.validation.checks import held_out_errors
from plserve_models.validation.subspace import Distances

_WIDEST = 3
"""How many times the parent's reach, from its median distance to its limit, a limit may have."""


@dataclass(frozen=True, kw_only=True)
class Placement:
    center: Floats
    """The p scaled features of the training set's mean, as the new instrument would measure it."""
    held_out: Distances
    """Of each row, from the centre that the other standards give."""
    limits: Limits
    gross: Booleans
    """Rows so far from the others that they set neither the centre nor the limits."""


def place(model: Model, standards: Standards, floors: Limits) -> Placement:
    """Move the parent's components to the new instrument. No limit falls below `floors`."""
    subspace, Z, groups = model.predictor.subspace, standards.new.Z, standards.groups
    old_center = 0 if subspace.center is None else subspace.center
    expected = (
        standards.primary.Z - old_center if standards.primary else _typical(model, standards.Y)
    )
    shifts = standards.means(Z - expected)

    rough = subspace.distances(Z - np.median(shifts, axis=0) + old_center)
    highest = _highest_limits(model, rough)
    gross = (rough.t2 > max(highest[0], floors.t2 or 0)) | (
        rough.q > max(highest[1], floors.q or 0)
    )
    good = np.bincount(groups, gross) == 0
    if good.sum() < 2:
        good[:], gross[:] = True, False
    total = shifts[good].sum(axis=0)
    others = (total - shifts * good[:, None]) / (good.sum() - good)[:, None]
    held_out = subspace.distances(Z - others[groups] + old_center)

    def limit(distances: Floats, least: float | None, most: float) -> float | None:
        if least is None:
            return None
        own = uncertainty.limit(distances[~gross], model.summary.options["alpha"], int(good.sum()))
        return max(least, min(own, most))

    highest = _highest_limits(model, held_out)
    return Placement(
        center=total / good.sum(),
        held_out=held_out,
        limits=Limits(
            limit(held_out.t2, floors.t2, highest[0]), limit(held_out.q, floors.q, highest[1])
        ),
        gross=gross,
    )


def fitted_covariance(model: Model) -> tuple[Floats, Floats]:
    """The covariances of the PLS model's training values: m x m, and m x A with its scores."""
    subspace, hyperplane = model.predictor.subspace, model.predictor.fit.hyperplane
    assert hyperplane is not None
    y_loadings = subspace.loadings @ hyperplane.coefficients
    with_scores = y_loadings.T * subspace.score_variance
    return with_scores @ y_loadings, with_scores


def _typical(model: Model, Y: Floats) -> Floats:
    """n x p: the mean scaled row of training samples that have these values.

    With it, standards that are all high or all low do not pass for a shift of the instrument.
    """
    hyperplane, (own, with_scores) = model.predictor.fit.hyperplane, fitted_covariance(model)
    assert hyperplane is not None
    total = own + np.diag(np.nan_to_num(held_out_errors(model.summary)) ** 2)
    sizes = np.sqrt(total.diagonal()) + 1e-300
    slopes = np.linalg.lstsq(total / np.outer(sizes, sizes), with_scores / sizes[:, None])[0]
    return np.asarray(
        (Y - hyperplane.intercept) / sizes @ slopes @ model.predictor.subspace.loadings
    )


def _highest_limits(model: Model, found: Distances) -> tuple[float, float]:
    """Bounds for T2 and Q. From a handful of rows, Student's limit would pass any sample."""
    before, limits, rows = model.held_out, model.limits, model.observations.fitted

    def bound(distances: Floats, old: Floats | None, old_limit: float | None) -> float:
        if old is None or not old_limit or not (usual := np.median(old[rows])) > 0:
            return np.inf
        return float(_WIDEST * np.median(distances) * old_limit / usual)

    return (
        bound(found.t2, before and before.t2, limits.t2),
        bound(found.q, before and before.q, limits.q),
    )
