"""Test whether the mean X residual of a batch is too large, although each sample may pass Q."""

from dataclasses import dataclass
from typing import Annotated, Self, final

import numpy as np
from scipy.special import chdtri

from plserve_models.numerics.arrays import Axes, Floats, divide

FEWEST_SAMPLES = 3
MOST_SAMPLES = 100
"""More samples would cost time, and show only shifts that are too small to matter."""

_ALPHA = 0.0025
_LEAST_RATIO = 3.0
"""The least effect size. With many independent features, tiny shifts are significant."""
_REPLICATE_GAP = 0.25
"""Rows are replicates below this share of the usual squared distance between two samples."""


@final
@dataclass(frozen=True, kw_only=True)
class ResidualReference:
    """The residuals to expect of new samples from the source of the training set."""

    centers: Annotated[Floats, Axes("centers p")]
    """The mean training residual of each class, or of all rows where there are no classes."""
    sizes: Annotated[Floats, Axes("centers")]
    """The number of independent samples behind each centre."""
    mean_q: float
    """The mean Q of the held-out rows, which sets the error of `centers`."""
    capped_q: float
    """The same mean, with no row counted beyond `q_limit`."""
    q_limit: float

    def __post_init__(self) -> None:
        if not (self.sizes > 0).all() or min(self.mean_q, self.capped_q, self.q_limit) <= 0:
            raise ValueError("the sizes and the values of Q must be above 0")

    @classmethod
    def of(cls, centers: Floats, sizes: Floats, q: Floats, q_limit: float | None) -> Self | None:
        """Build the reference from held-out Q; None if the model leaves no residual."""
        if not q_limit or not q.any():
            return None
        return cls(
            centers=centers,
            sizes=sizes,
            mean_q=float(q.mean()),
            capped_q=float(np.minimum(q, q_limit).mean()),
            q_limit=q_limit,
        )

    @np.errstate(all="ignore")
    def shift(self, residuals: Floats, scores: Floats, shares: Floats) -> Floats | None:
        """The p residuals that m samples have in common, or None if chance explains them.

        `scores` are m x A with unit variance. `shares` is the batch's part in each class, since a
        plate of one class is no shift. The m x p `residuals` are overwritten.
        """
        residuals -= shares @ self.centers
        # Capped, one outlier can neither make a shift nor hide one.
        q = np.vecdot(residuals, residuals)
        caps = np.sqrt(self.q_limit / np.maximum(q, self.q_limit))
        center_error = self.mean_q * (shares**2 / self.sizes).sum()

        def common_part(weights: Floats) -> tuple[Floats, float]:
            """The mean residual, and its square over the square that chance gives on average."""
            count = weights.sum()
            mean = (weights * caps) @ residuals / count
            spread = (weights @ (q * caps**2) - count * (mean @ mean)) / (count - 1)
            return mean, mean @ mean / (max(spread, self.capped_q) / count + center_error)

        # Most batches pass at once, and are spared the products between their rows.
        if not common_part(np.ones(len(q)))[1] > _LEAST_RATIO:
            return None
        gaps = (
            _squared_distances(residuals) / self.capped_q
            + _squared_distances(scores) / scores.shape[1]
        )
        # Each of the two terms averages 2 between independent samples.
        weights = 1 / np.maximum((gaps < 4 * _REPLICATE_GAP).sum(axis=1), 1)
        if weights.sum() < FEWEST_SAMPLES - 0.5:
            return None
        mean, ratio = common_part(weights)
        dof = _degrees_of_freedom((residuals * caps[:, None] - mean) * np.sqrt(weights)[:, None])
        return mean if ratio > max(chdtri(dof, _ALPHA) / dof, _LEAST_RATIO) else None


def _degrees_of_freedom(centred: Floats) -> float:
    """The effective degrees of freedom of m x p centred rows (Satterthwaite 1946).

    Few rows give too low an estimate, which raises the limit.
    """
    products = centred @ centred.T
    return max(float(divide(np.trace(products) ** 2, (products**2).sum())), 1.0)


def _squared_distances(rows: Floats) -> Floats:
    """The m x m squared Euclidean distances between m rows."""
    products = rows @ rows.T
    return np.asarray(products.diagonal() + products.diagonal()[:, None] - 2 * products)
