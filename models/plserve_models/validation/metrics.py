"""Metrics on fitted, held-out or test predictions. Each sample counts once, unweighted."""

from dataclasses import replace

import numpy as np

from plserve_models.data.targets import Targets
from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.results import Metrics

INDICATOR_CUT = 0.5
"""Of two classes, an estimate above this gives the second."""

_TWO_SIDES: Floats = np.array([-1.0, 1.0])


def usual_cut(estimates: bool) -> float:
    """The value at which two classes are equally probable."""
    return INDICATOR_CUT if estimates else 0.0


def class_scores(values: Floats, estimates: bool, cut: Floats | float | None = None) -> Floats:
    """Turn ... x m values into ... x K scores, the largest of which names the predicted class.

    `estimates` says whether the values estimate 0/1 indicators or are decision values. For two
    classes, a `cut` for all rows or for each of n replaces the usual one.
    """
    if values.shape[-1] > 1:
        return values
    cuts = usual_cut(estimates) if cut is None else np.asarray(cut)[..., None]
    return np.multiply(values - cuts, _TWO_SIDES)


def predicted_codes(values: Floats, estimates: bool, cut: Floats | float | None = None) -> Integers:
    """The class that each row of ... x m values gets, the first on a tie."""
    return np.asarray(class_scores(values, estimates, cut).argmax(axis=-1))


def measure(
    targets: Targets, values: Floats, estimates: bool, cut: Floats | float | None = None
) -> Metrics:
    """Compare n x m values with the targets; for repeats x n x m, all repeats are pooled."""
    pooled = values.reshape(-1, values.shape[-1])
    repeats = len(pooled) // len(targets.Y)
    with np.errstate(divide="ignore", invalid="ignore"):
        metrics = (
            _of_quantities(np.tile(targets.Y, (repeats, 1)), pooled) if estimates else Metrics()
        )
        if targets.codes is None:
            return metrics
        scores, predicted = class_scores(pooled, estimates), predicted_codes(values, estimates, cut)
        return _of_classes(metrics, np.tile(targets.codes, repeats), scores, predicted.ravel())


def balanced_shares(codes: Integers) -> Floats:
    """What each row adds to the balanced accuracy when it is classified correctly."""
    sizes = np.bincount(codes)
    return np.asarray(1 / (sizes[codes] * np.count_nonzero(sizes)))


def _of_quantities(observed: Floats, predicted: Floats) -> Metrics:
    # One response to a row, so that each sum runs along memory.
    observed, predicted = np.ascontiguousarray(observed.T), np.ascontiguousarray(predicted.T)
    n, errors = observed.shape[1], predicted - observed
    bias, squared_error = errors.mean(axis=1), np.vecdot(errors, errors)
    observed, predicted, errors = (_centred(rows) for rows in (observed, predicted, errors))
    total, joint = np.vecdot(observed, observed), np.vecdot(observed, predicted)
    scatter = np.vecdot(errors, errors)
    correlation = joint / np.sqrt(total) / np.sqrt(np.vecdot(predicted, predicted))
    return Metrics(
        rmse=np.sqrt(squared_error / n),
        r2=_defined(1 - squared_error / total),
        pearson=np.clip(_defined(correlation), -1, 1),
        bias=bias,
        sep=_defined(np.sqrt(scatter / (n - 1))),
        slope=_defined(joint / total),
        rpd=_defined(np.sqrt(total / scatter)),
    )


def _centred(rows: Floats) -> Floats:
    shifted = rows - rows[:, :1]  # so that a constant row becomes exactly 0
    return np.asarray(shifted - shifted.mean(axis=1, keepdims=True))


def _defined(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _of_classes(metrics: Metrics, codes: Integers, scores: Floats, predicted: Integers) -> Metrics:
    n, count = scores.shape
    confusion = np.bincount(codes * count + predicted, minlength=count**2).reshape(count, count)
    hits, sizes = confusion.diagonal(), confusion.sum(axis=1)
    sensitivity = hits / sizes
    rated = [k for k in range(1 if count == 2 else 0, count) if 0 < sizes[k] < n]
    return replace(
        metrics,
        accuracy=float(hits.sum() / n),
        balanced_accuracy=float(sensitivity[sizes > 0].mean()),
        confusion=confusion,
        sensitivity=sensitivity,
        specificity=1 - (confusion.sum(axis=0) - hits) / (n - sizes),
        auc=float(np.mean([_auc(scores[:, k], codes == k) for k in rated])) if rated else None,
    )


def _auc(scores: Floats, positive: Booleans) -> float:
    """The area under the ROC curve, as the Mann-Whitney statistic; ties count half."""
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))
