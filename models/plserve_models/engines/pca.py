"""Principal component analysis: scores and a verdict, with nothing to predict."""

from dataclasses import dataclass
from typing import Any

from plserve_models.data.targets import Targets
from plserve_models.engines.base import (
    Cost,
    Engine,
    EngineResult,
    Findings,
    Fit,
    Shape,
    Tuning,
    rank_notices,
)
from plserve_models.numerics.arrays import Floats
from plserve_models.numerics.work import Work
from plserve_models.options import PcaOptions
from plserve_models.preprocessing.scaling import Scaled
from plserve_models.validation.batched import principal
from plserve_models.validation.batched.plan import Folding
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import SHOWN_COMPONENTS, Subspace, principal_components
from plserve_models.validation.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True)
class PcaFit(Fit):
    """PCA stores nothing of its own: its loadings are the model's `Subspace`."""

    def component_fields(
        self, subspace: Subspace, scores: Floats, Y: Floats | None
    ) -> dict[str, Any]:
        loadings = subspace.loadings.T
        return {"scores": scores, "loadings": loadings, "weights": loadings, "rotations": loadings}


class Pca(Engine[PcaOptions]):
    fit_type = PcaFit

    def tune(
        self, training_set: TrainingSet, folds: Folds, options: PcaOptions, work: Work
    ) -> Tuning[PcaOptions]:
        return Tuning(options, lambda _result, _work: Findings(values=None))

    def fit(self, data: Scaled, targets: Targets, options: PcaOptions, work: Work) -> EngineResult:
        subspace = principal_components(data, max(options.n_components, SHOWN_COMPONENTS))
        return EngineResult(
            fit=PcaFit(hyperplane=None),
            subspace=subspace,
            n_components=min(options.n_components, len(subspace)),
            notices=rank_notices(options.n_components, len(subspace)),
        )

    def memory_needed(self, n: int, p: int, m: int, options: PcaOptions, folding: Folding) -> int:
        return principal.memory_needed(n, p, options.n_components, folding)

    def cost(self, shape: Shape, options: PcaOptions) -> Cost:
        steps = min(principal.lanczos_steps(options.n_components), shape.n, shape.p)
        fold = 1e-4 + 2e-10 * steps * shape.n * shape.p
        return Cost(fit=fold, fold=fold, draw=0)
