"""The preprocessing steps: what each learns from training rows, and what it does to a row.

NaN marks a missing value, which every step but `impute` passes on. Infinity marks a value that a
step cannot take.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, assert_never

import numpy as np

from plserve_models.arrays import Axes, Booleans, Floats, Integers, divide
from plserve_models.compiled import compiled
from plserve_models.errors import UnusableInput, listed
from plserve_models.names import numeric_value, positions
from plserve_models.options import Impute, Log, Msc, Normalize, Pqn, Savgol, Select, Snv, Step
from plserve_models.threads import over_rows


@dataclass(frozen=True)
class Stage:
    """A step, with what it learnt."""

    step: Step
    columns: Annotated[Integers | None, Axes("_", whole=True, optional=True)] = None
    """The features that go on, counted from 0; None for all."""
    reference: Annotated[Floats | None, Axes("_", optional=True)] = None
    """The reference spectrum, or the values that fill gaps."""

    def narrow(self, X: Floats) -> Floats:
        return X if self.columns is None else X.take(self.columns, axis=1)

    def transform(self, X: Floats) -> Floats:
        """Apply the step to narrowed rows. X itself is left alone."""
        match self.step:
            case Log(base=base, offset=offset):
                shifted = X + offset if offset else X
                logs = np.log(shifted) / math.log(base)
                logs[shifted <= 0] = np.inf
                return logs
            case Snv():
                return _snv(X)
            case Normalize(by=by):
                return _divide_rows(X, _row_sizes(X, by))
            case Savgol():
                return _savgol(X, self.step)
            case Msc():
                assert self.reference is not None
                return _msc(X, self.reference)
            case Pqn():
                assert self.reference is not None
                usable = (X > 0) & (self.reference > 0)
                return _divide_rows(X, _median(np.where(usable, X / self.reference, np.nan)))
            case Impute():
                assert self.reference is not None
                return np.where(gaps(X, self.step), self.reference, X)
            case Select():
                return X
            case _:
                assert_never(self.step)


def learn(
    step: Step, X: Floats, weights: Floats, names: Sequence[str], *, complete: bool = False
) -> Stage:
    """Learn a step from the rows of X whose weight is not 0. A `complete` X has no NaN."""
    match step:
        case Select():
            return Stage(step, columns=_selected(step, names))
        case Msc():
            return Stage(step, reference=_column_means(X, weights))
        case Pqn():
            return Stage(step, reference=_column_medians(X, weights))
        case Impute():
            return _learn_fill(step, X, weights, complete)
    return Stage(step)


def needs_reference(step: Step) -> bool:
    return isinstance(step, Msc | Pqn | Impute)


def fewest_features(step: Step) -> int:
    if isinstance(step, Savgol):
        return step.window
    return 2 if isinstance(step, Snv | Normalize | Msc | Pqn) else 1


def gaps(X: Floats, step: Impute) -> Booleans:
    return np.isnan(X) | (X == 0) if step.zeros else np.isnan(X)


def has_gaps(X: Floats, step: Impute) -> bool:
    return _has_nan(X) or (step.zeros and not X.all())


def _has_nan(X: Floats) -> bool:
    return math.isnan(np.vdot(X, X))


def _row_means(X: Floats) -> Floats:
    means = X.sum(axis=1) / X.shape[1]
    if (incomplete := np.isnan(means)).any():
        rows = X[incomplete]
        means[incomplete] = np.nansum(rows, axis=1) / (~np.isnan(rows)).sum(axis=1)
    return np.asarray(means)


def _median(X: Floats) -> Floats:
    """Each row's median, without its gaps. Sorting is many times quicker than `nanmedian`."""
    ordered, count = np.sort(X, axis=1), (~np.isnan(X)).sum(axis=1)
    rows = np.arange(len(X))
    return np.asarray((ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2)


def _row_sizes(X: Floats, by: str) -> Floats:
    if by == "median":
        return _median(X)
    return _row_means(X) * (X.shape[1] if by == "sum" else 1)


def _divide_rows(X: Floats, sizes: Floats) -> Floats:
    result = X / sizes[:, None]
    result[~(sizes > 0)] = np.inf
    return result


def _snv(X: Floats) -> Floats:
    means = _row_means(X)
    centred = X - means[:, None]
    deviations = np.sqrt(_row_means(centred**2) * X.shape[1] / (X.shape[1] - 1))
    return _divide_rows(centred, np.where(deviations > 1e-14 * np.abs(means), deviations, 0))


def _msc(X: Floats, reference: Floats) -> Floats:
    """Regress each row on the reference, then take out that offset and slope."""
    means = _row_means(X)[:, None]
    centred = X - means
    seen = np.where(np.isnan(X), np.nan, reference) if _has_nan(X) else reference[None]
    levels = _row_means(seen)[:, None]
    slopes = _row_means(centred * (seen - levels)) / _row_means((seen - levels) ** 2)
    corrected = centred / slopes[:, None] + levels
    corrected[~(np.abs(slopes) * np.ptp(reference) > 1e-14 * np.abs(means[:, 0]))] = np.inf
    return corrected


def _savgol(X: Floats, step: Savgol) -> Floats:
    from scipy.signal import savgol_filter

    missing = np.isnan(X)
    bridged = np.where(missing, 0.0, X)
    # A straight line across each gap keeps it from spreading over the whole window.
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        present = np.flatnonzero(~missing[row])
        bridged[row] = np.interp(np.arange(X.shape[1]), present, X[row, present])
    filtered = savgol_filter(bridged, step.window, step.order, step.derivative, axis=1)
    return np.where(missing, np.nan, filtered)


def _column_means(X: Floats, weights: Floats) -> Floats:
    sums, masses = np.sum(over_rows(lambda rows: _present_sums(X[rows], weights[rows]), X), axis=0)
    return divide(sums, masses)


@compiled
def _present_sums(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted sum, and the weight of its values that are not missing."""
    sums, masses = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for i, weight in enumerate(weights):
        for j in range(len(sums)):
            present = not np.isnan(X[i, j])
            sums[j] += weight * X[i, j] if present else 0.0
            masses[j] += weight if present else 0.0
    return sums, masses


def _column_medians(X: Floats, weights: Floats) -> Floats:
    columns, weights = np.ascontiguousarray(X[weights > 0].T), weights[weights > 0]
    if weights.min() == weights.max():
        return np.nan_to_num(_median(columns))
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    below = np.cumsum(weights[order] * ~np.isnan(ordered), axis=1)
    half, rows = below[:, -1:] / 2, np.arange(len(columns))
    lower, upper = (below >= half).argmax(axis=1), (below > half).argmax(axis=1)
    return np.asarray(np.nan_to_num((ordered[rows, lower] + ordered[rows, upper]) / 2))


def _learn_fill(step: Impute, X: Floats, weights: Floats, complete: bool) -> Stage:
    columns = None
    if step.zeros or not complete:
        missing = gaps(X, step)
        lacking = weights @ missing / weights.sum()
        kept = (lacking <= step.max_missing + 1e-12) & ~missing[weights > 0].all(axis=0)
        if not kept.any():
            raise UnusableInput(
                "The `impute` step leaves no feature, since all lack too many values. "
                "Raise `max_missing` or send more complete data.",
                field="preprocess",
            )
        X = np.where(missing, np.nan, X) if step.zeros else X
        if not kept.all():
            columns, X = np.flatnonzero(kept), X[:, kept]
    if step.by == "half_min":
        return Stage(step, columns, _half_minimum(X[weights > 0]))
    return Stage(
        step, columns, (_column_means if step.by == "mean" else _column_medians)(X, weights)
    )


def _half_minimum(X: Floats) -> Floats:
    """Half of each feature's least value; a negative one stays, since halving would raise it."""
    least = np.fmin.reduce(X, axis=0)
    return np.asarray(np.minimum(least / 2, least))


def _selected(step: Select, names: Sequence[str]) -> Integers:
    entries = step.keep if step.keep is not None else step.drop or []
    wanted = [entry for entry in entries if isinstance(entry, str)]
    found = positions(wanted, names)
    unmatched: list[object] = [n for n, place in zip(wanted, found, strict=True) if place is None]
    named = {names[place] for place in found if place is not None}
    chosen = np.array([name in named for name in names])
    if ranges := [entry for entry in entries if not isinstance(entry, str)]:
        axis = np.array([numeric_value(name) for name in names], dtype=np.float64)
        for ends in ranges:
            inside = (axis >= min(ends)) & (axis <= max(ends))
            chosen |= inside
            if not inside.any():
                unmatched.append(f"{ends[0]:g} to {ends[1]:g}")
    if unmatched:
        raise UnusableInput(
            f"The `select` step matches no feature with {listed(unmatched)}. The features run "
            f"from {listed(names[:1])} to {listed(names[-1:])}, and ranges need numeric names.",
            field="preprocess",
        )
    columns = np.flatnonzero(chosen if step.keep is not None else ~chosen)
    if not columns.size:
        raise UnusableInput("The `select` step leaves no feature.", field="preprocess")
    return columns
