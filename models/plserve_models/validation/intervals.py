"""95% confidence intervals for a classifier's AUC, accuracy, sensitivity and specificity.

All are score intervals, which keep their width at a result of 100%: Wilson's (1927) for shares,
and Newcombe's (2006) for the AUC. Their variances are then scaled to what the groups of rows
show, as in Obuchowski's (1997) form of DeLong's variance.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.numerics.arrays import Booleans, Floats, Integers, divide
from plserve_models.numerics.shares import Z_95, wilson_interval
from plserve_models.results import Intervals, Metrics
from plserve_models.validation.metrics import class_scores, measure, predicted_codes

_MOST_INFLATION = 2.6
_SHARES_PART = 0.7
"""Of the AUC's added variance, the part that accuracy has too. It was set by simulation."""
_PRIOR_GROUPS = 3
"""The assumed variance counts for as much as this many groups' own evidence."""


def measure_with_intervals(
    targets: Targets,
    values: Floats,
    estimates: bool,
    cut: Floats | float | None,
    groups: Integers,
    positive: int,
    inflation: float = 1.0,
) -> Metrics:
    """As `measure`, for repeats x n x m values, and with the intervals if there are classes."""
    metrics = measure(targets, values, estimates, cut)
    if targets.codes is None:
        return metrics
    scores, predicted = class_scores(values, estimates), predicted_codes(values, estimates, cut)
    intervals = class_intervals(targets.codes, scores, predicted, groups, positive, inflation)
    return replace(metrics, intervals=intervals)


def class_intervals(
    codes: Integers,
    scores: Floats,
    predicted: Integers,
    groups: Integers,
    positive: int,
    inflation: float = 1.0,
) -> Intervals:
    """Intervals from repeats x n x K scores and repeats x n predicted codes.

    `groups` are n codes from 0, and `inflation` multiplies the AUC's variance.
    """
    right = (predicted == codes).mean(axis=0)

    def among(rows: Booleans) -> list[float]:
        # The added variance comes from pairs of rows, so a figure of fewer rows has less of it.
        added = (inflation - 1) * _SHARES_PART * float(rows.mean()) ** 0.5
        return _share_interval(right[rows], groups[rows], 1 + added)

    def of_class(code: int) -> list[float] | None:
        return among(codes == code) if scores.shape[-1] == 2 and code in codes else None

    return Intervals(
        auc=_auc_interval(codes, scores, groups, inflation),
        accuracy=among(np.ones(len(codes), dtype=np.bool_)),
        sensitivity=of_class(positive),
        specificity=of_class(1 - positive),
    )


def fold_inflation(Y: Floats, held_out: Floats, fitted: Floats) -> float:
    """How much more a cross-validated AUC varies than a test set's, as a ratio of variances.

    Each of two samples is trained on while the other is held out, so their chance likeness counts
    twice. That affects only the part of the fit that is chance, which is lost on held-out rows.
    Choices of components and features add more, so the factors are set by simulation.
    """
    centred = Y - Y.mean(axis=0)

    def correlation(values: Floats) -> float:
        values = values - values.mean(axis=-2, keepdims=True)
        return float(divide((values * centred).mean(), np.sqrt((values**2).mean())))

    lost = 1 - float(divide(correlation(held_out), correlation(fitted)))
    return min(1 + 3 * max(lost, 0.0), _MOST_INFLATION)


def _share_interval(right: Floats, groups: Integers, inflation: float) -> list[float]:
    n, share, sizes = len(right), float(right.mean()), np.bincount(groups)
    effect = 1.0
    if (most := float(sizes @ sizes) / n) > 1:
        seen = _variance_ratio((right - share) / n, groups, share * (1 - share) / n, most)
        effect = min(max(seen, 1.0), most)
    return wilson_interval(share, n / (inflation * effect))


def _auc_interval(
    codes: Integers, scores: Floats, groups: Integers, inflation: float
) -> list[float] | None:
    n, count = scores.shape[1:]
    sizes = np.bincount(codes, minlength=count)
    if not (rated := [k for k in range(1 if count == 2 else 0, count) if 0 < sizes[k] < n]):
        return None
    auc, influences = 0.0, np.zeros(n)
    for k in rated:
        own = codes == k
        placements = _placements(scores[..., k], own)
        area = float(placements[own].mean())
        auc += area / len(rated)
        influences += (placements - area) / np.where(own, sizes[k], n - sizes[k]) / len(rated)
    per_pair = float(np.mean(1 / (sizes[rated] * (n - sizes[rated]))))

    def variance(area: float) -> float:
        overlap = (1 - area) / (2 - area) + area / (1 + area)
        return float(area * (1 - area) * (1 + (n / 2 - 1) * overlap) * per_pair)

    cells = np.unique(groups * count + codes, return_counts=True)[1]
    ratio = _variance_ratio(influences, groups, variance(auc), float(cells @ cells) / n)
    return _score_interval(auc, lambda area: inflation * ratio * variance(area))


def _placements(scores: Floats, own: Booleans) -> Floats:
    """n: the share of its pairs with the other side that each row orders rightly (DeLong)."""
    placements = np.empty(len(own))
    for rows, sign in ((own, 1), (~own, -1)):
        others, values = np.sort(sign * scores[:, ~rows], axis=None), sign * scores[:, rows]
        below = others.searchsorted(values, "left") + others.searchsorted(values, "right")
        placements[rows] = below.mean(axis=0) / (2 * len(others))
    return placements


def _variance_ratio(influences: Floats, groups: Integers, assumed: float, prior: float) -> float:
    """The variance between groups as a multiple of the `assumed` one.

    `prior` is the ratio if a group's rows were copies. It prevails where few groups have errors.
    """
    sums, squares = np.bincount(groups, influences), np.bincount(groups, influences**2)
    count = np.count_nonzero(np.bincount(groups))
    if count < 2 or assumed < 1e-15 or not squares.any():
        return prior
    evidence = float(squares.sum() ** 2 / (squares @ squares)) - 1
    seen = float(sums @ sums) * count / (count - 1) / assumed
    return (evidence * seen + _PRIOR_GROUPS * prior) / (evidence + _PRIOR_GROUPS)


def _score_interval(estimate: float, variance: Callable[[float], float]) -> list[float]:
    """The true values from which the estimate lies within 1.96 standard errors, by bisection."""
    ends = []
    for outside in (0.0, 1.0):
        inside = min(estimate, 1.0)
        for _ in range(30):
            middle = (inside + outside) / 2
            if (middle - estimate) ** 2 <= Z_95**2 * variance(middle):
                inside = middle
            else:
                outside = middle
        ends.append(inside)
    return ends
