"""One result for the replicates of each sample, which are the rows that share an ID.

Every replicate is predicted and judged first. Averaging the spectra first would hide a bad scan.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, get_args

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput, quoted
from plserve_models.model.predictor import Applied
from plserve_models.model.screening import Screened
from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.results import Flag, Status
from plserve_models.validation.subspace import Distances


def rows_by_sample(ids: Sequence[str]) -> list[list[int]]:
    """The rows of each ID, in order of appearance. A row with an empty ID stands alone."""
    rows: dict[str | int, list[int]] = {}
    for row, name in enumerate(ids):
        rows.setdefault(name or row, []).append(row)
    return list(rows.values())


class Replicates:
    """Turns arrays with a row per replicate into arrays with a row per sample."""

    def __init__(self, ids: Sequence[str], rejected: Booleans) -> None:
        self.rows = rows_by_sample(ids)
        self.ids = [ids[rows[0]] for rows in self.rows]
        samples = np.empty(len(ids), np.intp)
        samples[list(chain(*self.rows))] = np.repeat(range(len(self.rows)), [*map(len, self.rows)])
        self._used = ~rejected
        self._samples = samples[self._used]

    @cached_property
    def counts(self) -> Integers:
        """The replicates of each sample that have a result."""
        return np.bincount(self._samples, minlength=len(self.rows))

    def results(self, applied: Applied) -> Applied:
        """Mean values and scores. T2 and Q are the largest, so that they agree with the flags."""
        found = applied.distances

        def in_any(marks: Booleans) -> Booleans:
            return np.asarray(np.bincount(self._samples, marks[self._used], len(self.rows)) > 0)

        return Applied(
            None if applied.values is None else self._mean(applied.values),
            Distances(self._mean(found.scores), self._largest(found.t2), self._largest(found.q)),
            imputed=in_any(applied.imputed),
            rejected=np.asarray(self.counts == 0),
            departed=in_any(applied.departed),
        )

    def _mean(self, values: Floats) -> Floats:
        return self._sum_over(values[self._used], self.counts)

    def sd(self, values: Floats) -> Floats:
        """The standard deviation, with n - 1; NaN for fewer than two replicates."""
        with np.errstate(over="ignore"):
            squares = (values[self._used] - self._mean(values)[self._samples]) ** 2
        return np.sqrt(self._sum_over(squares, self.counts - 1))

    def _largest(self, distances: Floats) -> Floats:
        largest = np.full(len(self.rows), np.nan)
        np.fmax.at(largest, self._samples, distances[self._used])
        return largest

    def _sum_over(self, values: Floats, divisors: Integers) -> Floats:
        divisor = np.where(divisors > 0, divisors, np.nan)[:, None]
        sums = np.where(divisor > 0, np.zeros(values.shape[1]), np.nan)
        np.add.at(sums, self._samples, values / divisor[self._samples])
        return sums

    def verdicts(self, screened: Screened) -> Screened:
        """A sample has the flags of all its replicates, and is rejected only if all of them are."""
        merged = Screened([], [], [], screened.notices)
        for rows, count in zip(self.rows, self.counts.tolist(), strict=True):
            raised = {flag for row in rows for flag in screened.flags[row]}
            status: Status = "review" if raised else "ok"
            merged.status.append(status if count else "rejected")
            merged.flags.append([flag for flag in get_args(Flag) if flag in raised])
            merged.reasons.append(_reasons([screened.reasons[row] for row in rows]))
        return merged


def _reasons(each: Sequence[Sequence[str]]) -> list[str]:
    """A reason that all replicates share is given once; any other says whose it is."""
    shared = set(each[0]).intersection(*each[1:])
    own = [
        f"Replicate {number}: {reason}"
        for number, reasons in enumerate(each, 1)
        for reason in reasons
        if reason not in shared
    ]
    return [*(reason for reason in each[0] if reason in shared), *own]


def targets_by_sample(data: Dataset) -> Dataset:
    """The ID, group and `y` of each sample, without features. Replicates must agree on `y`."""
    ids, y = data.ids(), data.y.tolist() if isinstance(data.y, np.ndarray) else data.y
    samples = rows_by_sample(ids)
    first = [rows[0] for rows in samples]
    return Dataset(
        X=np.zeros((len(samples), 1)),
        y=y and [_agreed([y[row] for row in rows], ids[rows[0]]) for rows in samples],
        target_names=data.target_names,
        sample_ids=data.sample_ids and [ids[row] for row in first],
        groups=None if data.groups is None else [data.groups[row] for row in first],
    )


def _agreed(values: Sequence[Any], sample: str) -> Any:
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [_agreed(column, sample) for column in zip(*values, strict=True)]
    known = [value for value in values if value is not None and value == value]
    if any(value != known[0] for value in known):
        raise UnusableInput(
            f"The replicates of {quoted(sample)} have different values of `y`, so `average` "
            "cannot give them one result. Correct the values or the IDs.",
            code="invalid_target",
            field="y",
        )
    return known[0] if known else None
