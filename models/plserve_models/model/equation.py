"""A blend without kernel members as one equation, for labs that must state theirs."""

from collections.abc import Sequence

import numpy as np

from plserve_models.model.predictor import Predictor
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.preprocessing.step import Stage
from plserve_models.results import Equation, Term


def equation_of(predictor: Predictor, order: Integers) -> Equation | None:
    """The equation, with its features in this `order`; None for any other kind of model."""
    blend, correction, scaling = predictor.blend, predictor.correction, predictor.scaling
    if blend is None or any(branch.kernels for branch in blend.branches):
        return None
    slope = correction.slope if correction else 1.0
    intercept = slope * blend.intercept
    terms = [_term(each.stages, slope * each.coefficients, order) for each in blend.branches]
    if correction is not None:
        added = correction.coefficients * scaling.multiplier[:, None]
        intercept += correction.offset - scaling.center @ added
        if added.any():
            lead = predictor.stages[blend.shared_stages :]
            terms.append(_term(lead, added, order, name="adjustment"))
    return Equation(intercept=intercept, terms=terms)


def _term(stages: Sequence[Stage], coefficients: Floats, order: Integers, name: str = "") -> Term:
    references = [_per_feature(s, len(order))[order] for s in stages if s.reference is not None]
    return Term(
        name=name or "_".join(stage.step.step for stage in stages) or "x",
        preprocess=[stage.step.model_dump() for stage in stages],
        coefficients=coefficients[order],
        reference=references[0] if references else None,  # Only a first step learns one.
    )


def _per_feature(stage: Stage, width: int) -> Floats:
    """A stage's reference, with NaN for covariates."""
    reference = np.full(width, np.nan)
    reference[slice(None) if stage.spectrum is None else stage.spectrum] = stage.reference
    return reference
