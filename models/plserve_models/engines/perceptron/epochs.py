"""The perceptron's compiled loops. The primal and dual forms differ only in their `rows`.

With the rows of X, a perceptron's state is its weights. With those of the Gram matrix, it is each
sample's product with the weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.numerics.compiled import compiled

_TIE = 1e-13
"""A margin below this share of an update counts as 0, as 0.1 + 0.2 - 0.3 should."""

_BLOCK_CELLS = 2**15
_LARGEST_DIGIT = 32767


class UpdateRule(NamedTuple):
    """The data and settings that R perceptrons share."""

    rows: Floats
    """X (n x p) in the primal form, or the Gram matrix (n x n) in the dual form."""
    dual: bool
    sweep: bool
    squared_length: float
    """The squared length of a typical row of X, which sets the scale of ties."""


class Progress(NamedTuple):
    """The state of R perceptrons in training. `steps`, `updates` and `delays` are R x n."""

    steps: Floats
    states: Floats
    """R x p weights, or R x n products in the dual form. Rows are padded to cache lines."""
    biases: Floats
    updates: Floats
    delays: Floats
    """For each sample, the sum of the visit counts at its updates, for averaged weights."""
    visits: Integers
    converged: Booleans


class Sketch(NamedTuple):
    """X quantised to 16 bits: each row is its `digits` times its unit, to within one unit.

    Reading a large X from memory takes longer than the arithmetic. The sketch proves most rows
    correctly classified from a quarter of the bytes. The rest are read in full, so no result
    changes.
    """

    digits: NDArray[np.int16]
    units: Floats


NO_SKETCH = Sketch(np.empty((0, 0), dtype=np.int16), np.empty(0))


def states_from(first: Floats, count: int) -> Floats:
    """`count` copies of the state `first`, each aligned to a 64-byte cache line."""
    width = -(-len(first) // 8) * 8
    space = np.zeros(count * width + 8)
    states = space[-space.ctypes.data % 64 // 8 :][: count * width].reshape(count, width)
    states[:, : len(first)] = first
    return states


def sketch_of(X: Floats) -> Sketch:
    sketch = Sketch(np.empty(X.shape, dtype=np.int16), np.empty(len(X)))
    _fill(X, X.view(np.int64), *sketch)
    return sketch


@compiled
def _fill(X: Floats, bits: NDArray[np.int64], digits: NDArray[np.int16], units: Floats) -> None:
    for i in range(len(X)):
        # Magnitudes are ordered as their bits are, and a maximum of integers is vectorised.
        largest = 0
        for j in range(X.shape[1]):
            largest = max(largest, bits[i, j] & (2**63 - 1))
        units[i] = np.int64(largest).view(np.float64) / _LARGEST_DIGIT + 1e-300
        per_unit = 1 / units[i]
        for j in range(X.shape[1]):
            digits[i, j] = np.int32(X[i, j] * per_unit)


@compiled
def run(
    rule: UpdateRule, sketch: Sketch, orders: Integers, progress: Progress, mistakes: Integers
) -> int:
    """Run up to len(`mistakes`) epochs, add each one's mistakes there, and return how many ran.

    `orders` is epochs x n, or has no columns if the samples are visited in order. All perceptrons
    visit one block of rows before the next, so that it is read from memory only once.
    """
    n, width = rule.rows.shape
    block = n if rule.dual else max(4, _BLOCK_CELLS // width)
    for epoch in range(len(mistakes)):
        active = np.flatnonzero(~progress.converged)
        if len(active) == 0:
            return epoch
        progress.converged[:] = True
        seen = progress.states.copy() if rule.sweep else progress.states
        for first in range(0, n, block):
            places = first, min(first + block, n)
            for r in active:
                made = _visit(
                    rule, sketch, orders[epoch], places, progress, int(r), seen[r, :width]
                )
                if made > 0:
                    progress.converged[r] = False
                    mistakes[epoch] += made
    return len(mistakes)


@compiled
def _visit(
    rule: UpdateRule,
    sketch: Sketch,
    order: Integers,
    places: tuple[int, int],
    progress: Progress,
    r: int,
    seen: Floats,
) -> int:
    """Apply perceptron `r` to the rows in the range `places`, and return its mistakes.

    Rows are classified with the state `seen`, which under `sweep` is that of the epoch's start.
    """
    rows, (digits, units), state, steps = rule.rows, sketch, progress.states[r], progress.steps[r]
    bias, visits, made = progress.biases[r], progress.visits[r], 0
    updates, delays, l1_norm = progress.updates[r], progress.delays[r], -1.0
    for place in range(places[0], places[1]):
        i = _row(order, place)
        step = steps[i]
        if step == 0:
            continue
        visits += 1
        sign, tie = np.copysign(1.0, step), _TIE * (abs(step) * rule.squared_length + abs(bias))
        if rule.dual:
            product = seen[i]
        elif len(units) > 0:
            if l1_norm < 0:
                l1_norm = _l1_norm(seen)
            if sign * (units[i] * _dot(digits, i, seen) + bias) > tie + 1.01 * units[i] * l1_norm:
                continue
            product = _dot(rows, i, seen)
        else:
            product = _dot(rows, i, seen)
        if sign * (product + bias) <= tie:
            for j in range(len(seen)):
                state[j] += step * rows[i, j]
            bias, l1_norm = bias + step, -1.0
            updates[i] += 1
            delays[i] += visits - 1
            made += 1
    progress.biases[r], progress.visits[r] = bias, visits
    return made


@compiled
def _row(order: Integers, place: int) -> np.uintp:
    """The row visited at `place`. It is unsigned, so Numba skips its check for negative indices."""
    if len(order) > 0:
        return np.uintp(order[place])
    return np.uintp(place)


@compiled
def _dot(rows: Floats | NDArray[np.int16], i: np.uintp, weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += rows[i, j] * weights[j]
    return total


@compiled
def _l1_norm(weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += abs(weights[j])
    return total
