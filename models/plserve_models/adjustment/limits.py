"""Move the centre from which T2 and Q are measured to the new instrument, and set their limits."""

from dataclasses import dataclass

import numpy as np

from plserve_models.adjustment.standards import Standards
from plserve_models.model.model import Model
from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.results import Limits
from plserve_models.validation import uncertainty
from plserve_models.validation.checks import held_out_errors
from plserve_models.validation.subspace import Distances

_MARGIN = 2


@dataclass(frozen=True, kw_only=True)
class Recentring:
    center: Floats
    """The p scaled features of the training set's mean, as the new instrument would measure it."""
    held_out: Distances
    """Each row's T2 and Q, measured from the centre that the other standards give."""
    limits: Limits
    gross: Booleans
    """Rows so far from the others that they set neither the centre nor the limits."""


def recentre(model: Model, standards: Standards, floors: Limits) -> Recentring:
    """Move the parent's components to the new instrument. No limit falls below `floors`."""
    subspace, Z, groups = model.predictor.subspace, standards.new.Z, standards.groups
    old_center = 0 if subspace.center is None else subspace.center
    expected = (
        standards.primary.Z - old_center if standards.primary else _typical(model, standards.Y)
    )
    shifts = standards.means(Z - expected)

    rough = subspace.distances(Z - np.median(shifts, axis=0) + old_center)
    before, rows = model.held_out, model.observations.fitted
    t2_reach = _reach(before and before.t2, rows, model.limits.t2)
    q_reach = _reach(before and before.q, rows, model.limits.q)
    gross = _gross(rough.t2, floors.t2, t2_reach) | _gross(rough.q, floors.q, q_reach)
    good = np.bincount(groups, gross) == 0
    if good.sum() < 2:
        good[:], gross[:] = True, False
    total = shifts[good].sum(axis=0)
    others = (total - shifts * good[:, None]) / (good.sum() - good)[:, None]
    held_out = subspace.distances(Z - others[groups] + old_center)

    def limit(distances: Floats, least: float | None, reach: float) -> float | None:
        if least is None:
            return None
        distances = distances[~gross]
        own = uncertainty.limit(distances, model.summary.options["alpha"], int(good.sum()))
        # From a handful of rows, Student's limit is so wide that it would pass any sample.
        most = max(_MARGIN * distances.max(), reach * np.median(distances))
        return max(least, min(own, float(most)))

    return Recentring(
        center=total / good.sum(),
        held_out=held_out,
        limits=Limits(
            limit(held_out.t2, floors.t2, t2_reach), limit(held_out.q, floors.q, q_reach)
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
    """n x p: the scaled rows expected for n x m values Y, by regressing the scores on y.

    Subtracting them keeps standards that are all high or all low from looking like a shift.
    """
    hyperplane, (own, with_scores) = model.predictor.fit.hyperplane, fitted_covariance(model)
    assert hyperplane is not None
    total = own + np.diag(np.nan_to_num(held_out_errors(model.summary)) ** 2)
    sizes = np.sqrt(total.diagonal()) + 1e-300
    slopes = np.linalg.lstsq(total / np.outer(sizes, sizes), with_scores / sizes[:, None])[0]
    return np.asarray(
        (Y - hyperplane.intercept) / sizes @ slopes @ model.predictor.subspace.loadings
    )


def _reach(distances: Floats | None, fitted: Booleans, limit: float | None) -> float:
    """The parent's limit, divided by its median held-out distance."""
    usual = 0.0 if distances is None else float(np.median(distances[fitted]))
    return limit / usual if limit and usual > 0 else 1.0


def _gross(distances: Floats, least: float | None, reach: float) -> Booleans:
    """Outliers among the standards that are also far over the limit. Few rows can agree by luck."""
    if least is None:
        return np.zeros(len(distances), dtype=np.bool_)
    far = distances > _MARGIN * max(least, reach * float(np.median(distances)))
    return np.asarray(far & uncertainty.gross_outliers(distances))
