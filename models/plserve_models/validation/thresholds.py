"""Cut-offs between two classes, chosen on held-out values."""

import numpy as np
from scipy.special import expit, logit

from plserve_models.numerics.arrays import Booleans, Floats
from plserve_models.options import SensitivityAim, SpecificityAim, ThresholdRule
from plserve_models.results import Threshold
from plserve_models.validation.folds import Folds
from plserve_models.validation.metrics import usual_cut

_MOST_BLOCKS = 25
"""With more folds than this, several share one cut-off."""
_MARGIN = 1e-9
"""A cut-off keeps this far from a value that it must include, so that ties fall on one side."""


class CutOffs:
    """Applies a rule to repeats x n held-out values, which rise toward the second class."""

    def __init__(
        self,
        rule: ThresholdRule,
        values: Floats,
        is_positive: Booleans,
        *,
        positive: int,
        sharpness: float,
        estimates: bool,
    ) -> None:
        self._rule, self._is_positive, self._sharpness = rule, is_positive, sharpness
        self._sign, self._even = (1.0 if positive else -1.0), usual_cut(estimates)
        self._margins = self._sign * (values - self._even)

    def final(self) -> Threshold:
        """The cut-off from all rows, for new samples."""
        margin = self._margin(np.ones(len(self._is_positive), dtype=np.bool_))
        given = self._rule if isinstance(self._rule, float) else None
        probability = given or float(expit(2 * self._sharpness * margin))
        return Threshold(probability, self._even + self._sign * margin)

    def held_out(self, folds: Folds) -> Floats:
        """n: for each row, the cut-off from the other folds, since its own would flatter it."""
        blocks = folds.assignment[0] % _MOST_BLOCKS
        margins = np.array([self._margin(blocks != block) for block in range(blocks.max() + 1)])
        return np.asarray(self._even + self._sign * margins[blocks])

    def _margin(self, rows: Booleans) -> float:
        rule = self._rule
        if isinstance(rule, float):
            return float(logit(rule) / (2 * self._sharpness))
        cases = self._margins[:, rows & self._is_positive]
        controls = self._margins[:, rows & ~self._is_positive]
        if not (cases.size and controls.size):
            return 0.0
        if isinstance(rule, SensitivityAim):
            return -_bound(-cases, rule.sensitivity)
        if isinstance(rule, SpecificityAim):
            return _bound(controls, rule.specificity)
        return _youden(np.sort(cases, axis=None), np.sort(controls, axis=None))


def _bound(values: Floats, share: float) -> float:
    """What this share of new values stays under, on average, given repeats x n earlier ones.

    A new value falls under the kth of n with the chance k / (n + 1), which is Weibull's quantile.
    """
    bound = float(np.quantile(values, share, axis=1, method="weibull").mean())
    return bound + _MARGIN * (1 + abs(bound))


def _youden(cases: Floats, controls: Floats) -> float:
    """The cut-off with the largest sum of sensitivity and specificity (Youden 1950)."""
    levels = np.unique(np.concatenate([cases, controls]))
    if not (cuts := (levels[1:] + levels[:-1]) / 2).size:
        return 0.0
    index = controls.searchsorted(cuts) / len(controls) - cases.searchsorted(cuts) / len(cases)
    best = np.flatnonzero(index >= index.max() - 1e-12)
    return float(cuts[best[len(best) // 2]])
