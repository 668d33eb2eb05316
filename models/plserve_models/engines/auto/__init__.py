"""The automatic calibration: a search above PLS that blends the best of hundreds of models.

`search` gives a `Blend`, which predicts, and names a lead member. The lead is then fitted as a
plain PLS model, and gives the scores, loadings, T2 and Q.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from plserve_models.engines.auto.candidates import FEWEST_FOR_A_PROFILE
from plserve_models.engines.auto.products import through_grams
from plserve_models.engines.auto.screening import MOST_COMPONENTS, MOST_KERNEL_COMPONENTS
from plserve_models.engines.auto.search import MOST_SCREENED
from plserve_models.engines.base import Cost, Shape
from plserve_models.engines.pls import Pls
from plserve_models.options import AutoOptions, TrainOptions
from plserve_models.preprocessing.variants import MOST_FILTERED_GAPS
from plserve_models.validation.batched import plan
from plserve_models.validation.batched.plan import Folding, Workload
from plserve_models.validation.folds import USUAL_FOLDS

_CANDIDATES, _SHORTLIST = 450, 20
"""About how many candidates are screened for a spectrum, and how many become members."""
_MOST_STEPS = 3
"""A candidate's own steps, with the `impute` before them."""


class Auto:
    """The search's time and memory. It is no `Engine`: it chooses steps, so `training` runs it."""

    fit_type = Pls.fit_type
    refits = False
    statistic: Literal["q2"] = "q2"

    def memory_needed(self, n: int, p: int, m: int, options: TrainOptions, folding: Folding) -> int:
        """Bytes that one search needs, beside the copies of X that any fit makes."""
        assert isinstance(options, AutoOptions)
        screened = min(n, MOST_SCREENED)
        batch = min(2**21, 2**15 * screened)  # The scores of the candidates that run side by side.
        screening = 16 * screened**2 + 4 * _CANDIDATES * screened * m + batch
        curves = 4 * n * m * (2 * m + 80)
        features = 5 * n * p + 3 * n * screened * (not options.linear)
        stored = (p + screened) * min(150, 2 * n, 2 * p) * min(3 * m, 40)  # The kernels.
        # The lead is validated in the outer folds, each of which may learn its steps.
        terms = folding.terms + _MOST_STEPS + MOST_FILTERED_GAPS * folding.varied
        as_lead = options.as_pls().model_copy(update={"max_components": MOST_COMPONENTS})
        stages = [
            8 * screening,
            Pls().memory_needed(n, p, m, as_lead, replace(folding, varied=True, terms=terms)),
        ]
        if n > screened:  # `revalidated` tries the shortlist on all rows.
            width = max(p, screened * (not options.linear))
            load = Workload(components=2 * (MOST_KERNEL_COMPONENTS + m), responses=m)
            folds = Folding(folds=USUAL_FOLDS, repeats=1, varied=False, terms=0)
            stages.append(plan.memory_needed(n, width, load, folds, final_fits=2))
        return 8 * (curves + features + stored) + max(stages)

    def cost(self, shape: Shape, options: TrainOptions) -> Cost:
        """A search draws its own folds, so it counts as one fit. X is priced as a spectrum."""
        assert isinstance(options, AutoOptions)
        n, p, screened = shape.n, shape.p, min(shape.n, MOST_SCREENED)
        goals, k = (1, shape.m) if shape.classes else (shape.m, 1)
        per_candidate = screened * (2e-6 * k + 1.5e-8 * min(screened, 2 * p)) * (1 + k / 25)
        preparing = screened * p * (5e-7 + 5e-10 * screened * goals)
        width = max(p, screened * (not options.linear))
        per_member = n * width * (5e-9 + 5e-11 * min(n, width) * (n > screened))
        tried = _CANDIDATES if p >= FEWEST_FOR_A_PROFILE else _SHORTLIST
        seconds = 0.02 + preparing + goals * (tried * per_candidate + _SHORTLIST * per_member)
        return Cost(fit=seconds, fold=0, draw=seconds)

    def warm_up(self) -> None:
        through_grams(np.ones((1, 1, 1)), np.ones((1, 1, 1)))
