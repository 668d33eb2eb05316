"""Tune an engine on folds that each use the panel of their own training rows."""

from dataclasses import replace
from typing import Any

from plserve_models.engines.base import Engine, EngineResult, Findings, Tuning
from plserve_models.engines.panel import PanelChoice
from plserve_models.numerics.work import Work
from plserve_models.options import PlsOptions, TrainOptions
from plserve_models.validation.training_set import TrainingSet


def tune_in_folds(
    engine: Engine[Any], rows: TrainingSet, choice: PanelChoice, options: TrainOptions, work: Work
) -> Tuning[Any]:
    """As `engine.tune`. `rows` hold the final panel, to which the T2 and Q limits must refer."""
    # PLS cannot use more components than features, so reaching that cap deserves no warning.
    folds, size, capped = choice.folds, len(choice.columns), {}
    assert folds is not None
    if isinstance(options, PlsOptions) and size <= options.max_components:
        capped = {"max_components": size}
    tuning = engine.tune(choice.in_folds, folds, options.model_copy(update=capped), work)
    settled = tuning.options.model_copy(update={name: getattr(options, name) for name in capped})

    def findings(result: EngineResult, work: Work) -> Findings:
        found = tuning.findings(result, work.part(0, 0.5))
        if found.distances is None:
            return found
        fixed = engine.tune(rows, folds, settled, work.unreported()).findings(
            result, work.part(0.5, 1)
        )
        assert fixed.distances is not None
        return replace(
            found,
            distances=replace(fixed.distances, scores=found.distances.scores),
            # The lead member of a blend may have steps that the folds' panels lack.
            coefficient_se=None if choice.options.engine == "auto" else found.coefficient_se,
            notices=[] if capped else found.notices,
        )

    return Tuning(settled, findings)
