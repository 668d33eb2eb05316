"""Limits, intervals and probabilities, all from held-out rows.

On wide data a model's own training rows look far better than new ones, so they are never used.
"""

from dataclasses import dataclass
from typing import Annotated, final

import numpy as np
from scipy.special import ndtri, stdtrit

from plserve_models.numerics.arrays import Axes, Booleans, Floats, Integers
from plserve_models.numerics.compiled import compiled
from plserve_models.results import Limits
from plserve_models.validation.batch_shift import ResidualReference

MAD_TO_DEVIATION = 1.4826
_POWERS = np.array([1e-3, 1 / 6, 1 / 3])
_ENOUGH_IN_THE_TAIL = 10
_LEAST_PROBABILITY = 1e-6
_MOST_LEVERAGE = 1e100
_WIDEST = 1e200
"""With the leverage capped, no interval of at most this half width can overflow."""


@final
@dataclass(frozen=True, kw_only=True)
class Uncertainty:
    """What a model needs to give a new sample limits, intervals and probabilities."""

    limits: Limits
    half_widths: Annotated[Floats | None, Axes("m", optional=True)] = None
    """The half width of each response's prediction interval, for a sample with no leverage."""
    dof: float
    """The n - 1 that turns T2 into leverage. It counts rows, since weights have no unit."""
    sharpness: float | None = None
    """One over the softmax temperature."""
    residuals: ResidualReference | None = None
    """What a batch is tested against; None where the model leaves no residual."""

    def __post_init__(self) -> None:
        positive = [self.dof, 1.0 if self.sharpness is None else self.sharpness]
        sizes = [self.limits.t2 or 0.0, self.limits.q or 0.0]
        if self.half_widths is not None:
            sizes += self.half_widths.tolist()
        if min(positive) <= 0 or min(sizes) < 0 or max(sizes[2:], default=0) > _WIDEST:
            raise ValueError("limits, widths and sharpness must be positive and of a usable size")

    def intervals(self, values: Floats, t2: Floats) -> tuple[Floats, Floats] | tuple[None, None]:
        """The lower and upper ends of the prediction intervals about n x m values."""
        if self.half_widths is None:
            return None, None
        margins = self.half_widths * widening(t2, self.dof)
        return values - margins, values + margins

    def probabilities(self, scores: Floats) -> Floats | None:
        """n x K probabilities from n x K class scores: never 0 or 1, and in the scores' order."""
        if self.sharpness is None:
            return None
        return _probabilities(np.ascontiguousarray(scores), self.sharpness)


def widening(t2: Floats, dof: float) -> Floats:
    """How much a sample's leverage widens its interval, with a last axis to broadcast over m."""
    return np.sqrt(1 + np.minimum(t2, _MOST_LEVERAGE * dof) / dof)[..., None]


def gross_outliers(distances: Floats) -> Booleans:
    """Distances over 5 scaled MADs above the median, on the log scale."""
    logs = np.log(distances + 1e-12 * distances.mean() + 1e-300)
    excess = logs - np.median(logs)
    # In a small or very even set the MAD can be near 0, where nothing is gross yet.
    return np.asarray(excess > max(5 * MAD_TO_DEVIATION * np.median(np.abs(excess)), np.log(2)))


def limit(distances: Floats, alpha: float, n_independent: int) -> float:
    """The distance that a new good sample exceeds at the rate `alpha`.

    Where the tail holds enough rows, it is their quantile. Otherwise it is Student's prediction
    limit on the power of the distances, from the log to the cube root, that looks most normal.
    """
    if alpha * n_independent >= _ENOUGH_IN_THE_TAIL:
        return float(np.quantile(distances, 1 - alpha, method="weibull"))
    if not (size := float(distances.mean())):
        return 0.0
    logs = np.log(distances / size + 1e-12)
    powered = np.exp(_POWERS[:, None] * logs)
    spreads = powered.std(axis=1, ddof=1)
    best = np.argmax(_POWERS * logs.mean() - np.log(spreads / _POWERS + 1e-300))
    factor = _student_factor(1 - alpha, n_independent)
    log_limit = np.log(powered[best].mean() + factor * spreads[best]) / _POWERS[best]
    # The margin keeps rounding from flagging samples that all lie at one distance.
    return float(size * np.exp(min(log_limit, 100)) * (1 + 1e-9))


def half_widths(errors: Floats, confidence: float, n_independent: int) -> Floats:
    """m half widths from rows x m held-out errors, each already divided by its `widening`."""
    if min(confidence, 1 - confidence) * n_independent >= _ENOUGH_IN_THE_TAIL:
        return np.asarray(np.quantile(np.abs(errors.T), confidence, axis=1, method="weibull"))
    factor = _student_factor((1 + confidence) / 2, n_independent)
    return np.asarray(factor * np.sqrt((errors**2).mean(axis=0)))


def excess_errors(errors: Floats, Y: Floats) -> Floats:
    """By how many robust deviations each row's error exceeds what chance gives in so many rows."""
    sizes = np.abs(errors.mean(axis=0).T)
    deviations = MAD_TO_DEVIATION * np.median(sizes, axis=1, keepdims=True)
    # Where the fit is exact, rounding errors contradict nothing.
    deviations = np.maximum(deviations, 1e-9 * Y.std(axis=0)[:, None])
    expected = max(3.0, -ndtri(0.05 / sizes.size))
    return np.asarray((sizes / deviations).max(axis=0) - expected)


def _student_factor(level: float, n_independent: int) -> float:
    """The one-sided Student's t prediction limit at `level`, in standard deviations.

    Held-out values count as half as many, since they share training rows and helped to choose the
    model.
    """
    count = max(n_independent / 2, 1)
    return float(stdtrit(count, level) * np.sqrt(1 + 1 / count))


def sharpness(scores: Floats, codes: Integers, weights: Floats, n_independent: int) -> float:
    """Temperature scaling: fit 1 / temperature to rows x K held-out class scores.

    The targets are smoothed by Laplace's rule: n right answers leave a doubt of 1 in n + 2, however
    often they are repeated. The result stays positive, so it cannot learn leave-one-out's bias
    against the held-out class.
    """
    step = -(-scores.size // 200_000)  # one number needs no more rows than these
    scores, codes, weights = scores[::step], codes[::step], weights[::step]
    scores = scores - scores.mean(axis=1, keepdims=True)
    if not (unit := float(np.quantile(np.abs(scores).max(axis=1), 0.9))):
        return 1e-3
    # One wild row must not flatten every probability.
    scores = np.ascontiguousarray(np.clip(scores / unit, -3, 3))
    own, doubt = scores[np.arange(len(scores)), codes], 1 / (n_independent + 2)
    others = (scores.sum(axis=1) - own) / (scores.shape[1] - 1)
    aim = weights @ ((1 - doubt) * own + doubt * others)
    squares = scores**2
    # Newton's method, kept inside a shrinking bracket.
    low, guess, high = 1e-3, 1.0, 1e3
    for _ in range(100):
        shares = _softmax(scores, float(guess))
        means, mean_squares = np.vecdot(shares, scores), np.vecdot(shares, squares)
        excess, slope = weights @ means - aim, weights @ (mean_squares - means**2)
        low, high = (low, guess) if excess > 0 else (guess, high)
        last, guess = guess, guess - excess / slope if abs(excess) < high * slope else 0.0
        if not low <= guess <= high:
            guess = (low * high) ** 0.5
        if abs(guess - last) < 1e-10 * last:
            break
    return float(guess / unit)


@compiled
def _softmax(scores: Floats, sharpness: float) -> Floats:
    (n, count), floor = scores.shape, -700 / sharpness
    shares = np.empty((n, count))
    for i in range(n):
        best, total = scores[i, _first_best(scores, i)], 0.0
        for k in range(count):
            shares[i, k] = np.exp(sharpness * np.maximum(scores[i, k] - best, floor))
            total += shares[i, k]
        for k in range(count):
            shares[i, k] /= total
    return shares


@compiled
def _probabilities(scores: Floats, sharpness: float) -> Floats:
    shares, count = _softmax(scores, sharpness), scores.shape[1]
    for i in range(len(shares)):
        for k in range(count):
            shares[i, k] = shares[i, k] * (1 - _LEAST_PROBABILITY * count) + _LEAST_PROBABILITY
        # Rounding can tie scores that differ in their last digits, and the label must still lead.
        best, leader = _first_best(scores, i), _first_best(shares, i)
        if leader != best:
            shares[i, best] = np.nextafter(shares[i, leader], 1.0)
    return shares


@compiled
def _first_best(matrix: Floats, row: int) -> int:
    best = 0
    for k in range(1, matrix.shape[1]):
        if matrix[row, k] > matrix[row, best]:
            best = k
    return best
