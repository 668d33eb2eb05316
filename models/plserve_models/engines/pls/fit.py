"""The final PLS fit, and what can be read from it."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from plserve_models.engines.base import EngineResult, Fit, Hyperplane
from plserve_models.engines.pls.recurrence import invert_triangle
from plserve_models.engines.pls.settings import PlsSettings
from plserve_models.errors import NothingToLearn
from plserve_models.numerics.arrays import Axes, Floats, divide, largest_entry_signs
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.fold_matrices import FoldMatrices
from plserve_models.preprocessing.scaling import Scaled
from plserve_models.results import OrthogonalView
from plserve_models.validation.batched.plan import single_fit_prefers_covariance
from plserve_models.validation.batched.spaces import CovarianceSpace, FeatureSpace, RowSpace
from plserve_models.validation.batched.views import Responses
from plserve_models.validation.subspace import Subspace


@dataclass(frozen=True, kw_only=True)
class PlsFit(Fit):
    """The PLS parameters beside the rotations R and loadings P, which the `Subspace` holds.

    The names follow Wold, Sjöström and Eriksson (2001), except that the Y loadings are Q.
    """

    hyperplane: Hyperplane
    weights: Annotated[Floats, Axes("A p")]
    """W, each of unit length."""
    y_loadings: Annotated[Floats, Axes("A m")]
    """Q, for the responses as scaled."""
    y_scale: Annotated[Floats, Axes("m")]
    feature_variance: Annotated[Floats, Axes("p")]
    """The variance of each feature after scaling."""

    def component_fields(
        self, subspace: Subspace, scores: Floats, Y: Floats | None
    ) -> dict[str, Any]:
        return {
            "scores": scores,
            "y_scores": None if Y is None else self._y_scores(scores, Y),
            "loadings": subspace.loadings.T,
            "weights": self.weights.T,
            "rotations": subspace.rotations.T,
            "y_loadings": self.y_loadings.T,
            "vip": self._vip(subspace),
            "selectivity_ratio": self._selectivity_ratio(subspace),
            "orthogonal": self._orthogonal(subspace, scores) if len(self.y_scale) == 1 else None,
        }

    def _y_scores(self, scores: Floats, Y: Floats) -> Floats:
        """The n x A Y scores U: the deflated responses projected on each Y loading."""
        Q = self.y_loadings
        along = divide(Y - self.hyperplane.intercept, self.y_scale) @ Q.T
        return divide(along - scores @ np.triu(Q @ Q.T, 1), np.vecdot(Q, Q))

    @property
    def _orthonormal_weights(self) -> Floats:
        """The p x A weights, orthonormalised in order. This leaves dense NIPALS weights alone."""
        basis, triangle = np.linalg.qr(self.weights.T)
        unused = np.count_nonzero(self.weights, axis=0) == 0
        return np.where(unused[:, None], 0.0, basis * np.copysign(1.0, triangle.diagonal()))

    def _vip(self, subspace: Subspace) -> Floats:
        """The p values of variable importance in projection (Wold, Sjöström and Eriksson 2001)."""
        explained = subspace.score_variance * np.vecdot(self.y_loadings, self.y_loadings)
        shares = self._orthonormal_weights**2 @ divide(explained, explained.sum())
        return np.asarray(np.sqrt(len(shares) * shares))

    def _selectivity_ratio(self, subspace: Subspace) -> Floats:
        """p x m: variance explained by the target projection, over the residual variance.

        See Rajalahti et al. (2009).
        """
        weighted = subspace.score_variance[:, None] * self.y_loadings
        along = divide(
            (subspace.loadings.T @ weighted) ** 2, np.vecdot(weighted.T, self.y_loadings.T)
        )
        total = self.feature_variance[:, None]
        return divide(along, np.maximum(total - along, 1e-12 * total))

    def _orthogonal(self, subspace: Subspace, scores: Floats) -> OrthogonalView:
        """Rotate into one predictive and A - 1 orthogonal components (Trygg and Wold 2002)."""
        deviations = np.sqrt(subspace.score_variance)
        # Each column is a score's coordinates in the scores of unit variance.
        along_weights = deviations[:, None] * (subspace.loadings @ self._orthonormal_weights)
        predictive = deviations[:, None] * self.y_loadings
        turn, triangle = np.linalg.qr(np.hstack([predictive, along_weights[:, 1:]]))
        lengths = triangle.diagonal().copy()
        lengths[0] = np.copysign(turn[:, 0] @ along_weights[:, 0], lengths[0])
        loadings = (subspace.loadings.T * deviations) @ turn * divide(lengths, lengths**2)
        covariances = loadings[:, 0] * lengths[0] ** 2
        return OrthogonalView(
            scores=(scores / deviations) @ turn * lengths,
            loadings=loadings,
            explained_variance=divide(
                ((loadings * lengths) ** 2).sum(axis=0), self.feature_variance.sum()
            ),
            covariances=covariances,
            correlations=divide(covariances, np.sqrt(self.feature_variance) * abs(lengths[0])),
        )


@dataclass(frozen=True, kw_only=True)
class PlsResult(EngineResult):
    y_directions: Floats
    """A x m signed Y loadings, by which held-out scores get the final model's signs."""


def fit(data: Scaled, Y: Floats, settings: PlsSettings, count: int, work: Work) -> PlsResult:
    """Fit n x m responses. The model uses the first `count` of the components extracted."""
    space, responses = _as_one_fold(data, Y, settings.count)
    found, y_loadings = settings.run(space, responses, work)
    assert found.sources is not None
    lengths = settings.score_lengths(found)[0, 0]
    rank = int(np.count_nonzero(lengths))
    if not rank:
        raise NothingToLearn(
            "No feature covaries with `y`, so PLS finds no component. Send other features."
        )
    count = min(count, rank)

    weights = (found.sources if settings.keep else space.to_features(found.sources))[0, 0, :rank]
    signs = largest_entry_signs(weights.T)[:, None]
    factors = signs * lengths[:rank, None]
    rotations = invert_triangle(found.scores.triangle[0, 0, :rank, :rank]) @ weights * factors
    unit_loadings = space.to_features(found.scores.duals)[0, 0, :rank]
    y_loadings, unit_y_loadings = y_loadings[0, 0, :count] / factors[:count], found.y_loadings[0, 0]
    y_scale = (
        np.sqrt(responses.squares[0, 0] / data.dof) if settings.scale_y else np.ones(Y.shape[1])
    )
    return PlsResult(
        fit=PlsFit(
            hyperplane=Hyperplane(rotations[:count].T @ y_loadings, responses.means[0, 0]),
            weights=(signs * weights / np.linalg.norm(weights, axis=1, keepdims=True))[:count],
            y_loadings=divide(y_loadings, y_scale),
            y_scale=y_scale,
            feature_variance=data.sums_of_squares / data.dof,
        ),
        subspace=Subspace(
            rotations=rotations,
            loadings=unit_loadings / factors,
            score_variance=lengths[:rank] ** 2 / data.dof,
            explained=np.vecdot(unit_loadings, unit_loadings) / space.sizes[0],
        ),
        n_components=count,
        explained_y=(unit_y_loadings[:count] ** 2).mean(axis=1),
        y_directions=divide(signs * unit_y_loadings[:rank], y_scale),
    )


def _as_one_fold(data: Scaled, Y: Floats, count: int) -> tuple[FeatureSpace, Responses]:
    """All rows as a block of one fold, so that the final fit runs the folds' code."""
    Z, weights = data.Z, data.weights
    means = weights @ Y / weights.sum()
    centred = np.ascontiguousarray((Y - means).T)
    duals, sizes = centred * weights, data.sums_of_squares.sum(keepdims=True)
    squares = np.vecdot(duals, centred)
    space: FeatureSpace = RowSpace(sizes, FoldMatrices(Z), weights[None], np.ones((1, Z.shape[1])))
    if single_fit_prefers_covariance(len(Z), Z.shape[1], count):
        space, duals = CovarianceSpace(sizes, data.cross_product[None]), duals @ Z
    return space, Responses(duals[None, None], means[None, None], squares[None, None])
