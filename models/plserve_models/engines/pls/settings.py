"""The settings of one PLS fit, and the candidates that "auto" tries."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plserve_models.engines.pls.recurrence import Extraction, extract
from plserve_models.numerics.arrays import Floats, divide
from plserve_models.numerics.work import Work
from plserve_models.options import PlsOptions
from plserve_models.validation.batched.plan import Workload
from plserve_models.validation.batched.spaces import Space
from plserve_models.validation.batched.views import Responses


@dataclass(frozen=True, kw_only=True)
class PlsSettings:
    """Settled options: `count` components, each with `keep` features if it is sparse."""

    count: int
    simpls: bool
    scale_y: bool
    keep: int | None

    @classmethod
    def of(cls, options: PlsOptions, count: int, keep: int | None) -> Self:
        simpls = options.algorithm == "simpls"
        return cls(count=count, simpls=simpls, scale_y=options.scale_y, keep=keep)

    def workload(self, m: int, draws: int = 1) -> Workload:
        sparse = self.keep is not None
        return Workload(components=self.count, responses=m, draws=draws, sparse=sparse)

    def run(
        self, space: Space, responses: Responses, work: Work, *, details: bool = True
    ) -> tuple[Extraction, Floats]:
        """The components, and their F x D x A x m Y loadings in the units of the responses."""
        squares = responses.squares
        sizes = np.sqrt(squares if self.scale_y else squares.mean(axis=-1, keepdims=True))
        duals = responses.duals * divide(1.0, sizes)[..., None]
        found = extract(
            space, duals, self.count, work, simpls=self.simpls, keep=self.keep, details=details
        )
        return found, found.y_loadings * sizes[..., None, :]

    def score_lengths(self, found: Extraction) -> Floats:
        """F x D x A: NIPALS reports scores for unit weights, and SIMPLS unit scores."""
        return np.sign(found.score_lengths) if self.simpls else found.score_lengths


def most_components(options: PlsOptions, n: int, p: int) -> int:
    """How many components validation tries."""
    wanted = options.max_components if options.n_components == "auto" else options.n_components
    return max(1, min(wanted, n - 1, p))


def keeps_to_try(options: PlsOptions, p: int) -> list[int | None]:
    """The values of `keep` to validate, sparsest first. Below 10, noise wins too often."""
    if options.keep != "auto":
        return [options.keep]
    grid = (step * 10**power for power in range(1, 9) for step in (1, 2, 5))
    return [*(keep for keep in grid if keep < p), None]
