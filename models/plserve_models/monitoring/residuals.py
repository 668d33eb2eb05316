"""Chart the residuals, predicted - reference.

The run rules and the ISO checks are not sequential tests. Run daily, they would call nearly every
stable instrument drifting within a year, so no alarm rests on them.
"""

import numpy as np

from plserve_models.errors import quoted
from plserve_models.monitoring.control_chart import SHIFT, ControlChart, scatter
from plserve_models.monitoring.evidence import Sign
from plserve_models.monitoring.history import CHARTED, History
from plserve_models.numerics.arrays import Booleans, Floats, Integers, picked
from plserve_models.results import ResidualChart, RunRule, Summary
from plserve_models.results.verdict import independent_samples
from plserve_models.validation.checks import held_out_errors


def referenced(history: History) -> tuple[Integers, Floats, Floats]:
    """The rows with a result and a reference, and their predicted and reference values.

    Repeats of one ID with one reference share that sample's own error, so only the last counts.
    """
    assert history.values is not None and history.reference is not None
    rows = np.flatnonzero(~np.isnan(history.values - history.reference).all(axis=1))
    last = {(history.sample_ids[row], history.reference[row].tobytes()): row for row in rows}
    rows = np.array(sorted(last.values()), dtype=np.intp)
    return rows, history.values[rows], history.reference[rows]


def follow(
    summary: Summary, history: History, rows: Integers, residuals: Floats
) -> tuple[list[ResidualChart], list[Sign]]:
    """The chart of each response, from the n x m residuals of `rows`, and any signs of drift."""
    assert history.values is not None
    charts, signs, names = [], [], summary.target_names or []
    n_model = independent_samples(summary)
    for name, error, column in zip(names, held_out_errors(summary), residuals.T, strict=True):
        known = ~np.isnan(column)
        own, column = rows[known][-CHARTED:], column[known][-CHARTED:]
        charts.append(
            ResidualChart(
                target=name,
                sep=None if np.isnan(error) else float(error),
                at=history.at[own],
                sample_ids=picked(history.sample_ids, own),
                residuals=column,
                signals=run_rules(column, error),
            )
        )
        if len(column) < 3:
            continue
        # Held-out errors count as half as many: they share training rows and chose the model.
        # Without validation, only the references tell the error.
        sd, dof = (scatter(column), 0) if np.isnan(error) else (error, max(n_model / 2, 1))
        sd = float(max(sd, 1e-9 * np.abs(history.values[own]).max(), 1e-100))
        chart = ControlChart(
            subject=f"Results for {quoted(name)}",
            noun="reference",
            at=history.at[own],
            errors=column,
            n_known=n_model,
            sd=sd,
            dof=dof,
            least_sd=sd / 10,
            shift=SHIFT,
        )
        signs.append(chart.sign(1, len(names)))
    return charts, signs


def run_rules(residuals: Floats, sep: float) -> list[RunRule | None]:
    """The gravest of the run rules of ISO 12099 that each point completes."""

    def in_last(count: int, marks: Booleans) -> Integers:
        return np.convolve(np.append(marks, 0), np.ones(count, dtype=np.intp))[: len(marks)]

    found = np.full(len(residuals), None, dtype=object)
    for side in (residuals, -residuals):
        found[in_last(9, side > 0) == 9] = "9_on_one_side"
        found[(side > 2 * sep) & (in_last(3, side > 2 * sep) >= 2)] = "2_of_3_beyond_2"
        found[side > 3 * sep] = "beyond_3"
    return list(found)
