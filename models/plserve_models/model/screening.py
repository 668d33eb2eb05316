"""The verdict on new samples: each one's flags, status and reasons, and warnings on the batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import get_args

import numpy as np
from scipy.special import bdtrc

from plserve_models.data.dataset import Dataset
from plserve_models.errors import counted, listed
from plserve_models.model import reasons
from plserve_models.model.model import Model
from plserve_models.model.predictor import Applied
from plserve_models.numerics.arrays import Booleans, Floats, Integers, evenly, picked
from plserve_models.results import Flag, Notice, Status
from plserve_models.results.verdict import NO_VALIDATION
from plserve_models.validation import batch_shift
from plserve_models.validation.metrics import predicted_codes

_FLAGS: tuple[Flag, ...] = get_args(Flag)
_OUTLYING = frozenset({"t2", "q", "range"})


@dataclass(frozen=True)
class Screened:
    """The verdicts on n rows. Rows with no finding share one list of flags and one of reasons."""

    flags: list[list[Flag]]
    status: list[Status]
    reasons: list[list[str]]
    notices: list[Notice]


def screen(model: Model, data: Dataset, X: Floats, applied: Applied, ids: list[str]) -> Screened:
    """Judge the rows of `data`. X holds them in the model's column order."""
    n, (flags, sentences, notices) = len(X), _on_model(model)
    # A list for each row would keep the garbage collector busy.
    found = Screened([flags] * n, ["review" if flags else "ok"] * n, [sentences] * n, notices)
    limits, distances, values = model.limits, applied.distances, applied.values
    # A rejected row's NaN is over no limit.
    over_t2 = distances.t2 > (np.inf if limits.t2 is None else limits.t2)
    over_q = distances.q > (np.inf if limits.q is None else limits.q)

    def raise_flag(flag: Flag, rows: Booleans, why: Iterable[str]) -> None:
        """`why` yields a sentence for each of the rows, and is not started if there is none."""
        for row, sentence in zip(rows.nonzero()[0].tolist(), why, strict=False):
            if flag not in found.flags[row]:
                found.flags[row] = sorted([*found.flags[row], flag], key=_FLAGS.index)
            found.status[row], found.reasons[row] = "review", [*found.reasons[row], sentence]

    raise_flag("t2", over_t2, repeat(reasons.EXTREME))
    raise_flag("q", over_q, reasons.for_residuals(model, X, applied, over_q))
    raise_flag("range", applied.departed, reasons.for_departures(model, X, applied.departed))
    if model.accepted_range is not None and values is not None:
        low, high = model.accepted_range
        if np.count_nonzero(outside := (values < low) | (values > high)):
            rows = np.asarray(outside.any(axis=1))
            raise_flag("range", rows, reasons.for_range(model, values, outside))
    raise_flag("missing", applied.imputed, repeat(reasons.IMPUTED))
    if rejected := applied.rejected.nonzero()[0].tolist():
        for row in rejected:
            found.flags[row], found.status[row] = ["invalid"], "rejected"
            found.reasons[row] = [data.unreadable.get(row) or reasons.for_rejection(model, X[row])]
        notices += rejection_notices(ids, applied.rejected)
    if n >= batch_shift.FEWEST_SAMPLES:
        notices += _shift_notices(model, X, applied, _one_row_per_sample(data, ~applied.rejected))
    return found


def _on_model(model: Model) -> tuple[list[Flag], list[str], list[Notice]]:
    """What the model's own verdict adds to every sample's."""
    if model.uncertainty is None:
        return ["unchecked"], [reasons.UNCHECKED], [NO_VALIDATION]
    if (verdict := model.summary.verdict).level == "useless":
        message = f"{reasons.WEAK_MODEL} Its verdict: {verdict.headline}"
        return ["weak_model"], [reasons.WEAK_MODEL], [Notice("weak_model", message)]
    return [], [], []


def rejection_notices(ids: list[str], rejected: Booleans) -> list[Notice]:
    if not np.count_nonzero(rejected):
        return []
    names = picked(ids, rejected)
    message = (
        f"Rejected {counted(len(names), 'sample')} with an unreadable file, a cell that is no "
        "number, over half of the values missing, or a value that the model cannot take, such as "
        f"0 under `log`: {listed(names)}."
    )
    return [Notice("rejected_samples", message)]


def flagged_notices(model: Model, screened: Screened, ids: list[str]) -> list[Notice]:
    """Warn of a test set with more outliers than the limits' own error rate explains."""
    names = [ids[row] for row, flags in enumerate(screened.flags) if _OUTLYING.intersection(flags)]
    answered = len(ids) - screened.status.count("rejected")
    by_chance = min(2 * model.summary.options["alpha"], 1)
    if not names or (len(names) < answered and bdtrc(len(names) - 1, answered, by_chance) > 0.01):
        return []
    message = (
        f"{len(names):,} of {counted(answered, 'test sample')} lie outside what the model was "
        f"trained on: {listed(names)}. These figures include them, but /predict would not call "
        "them `ok`."
    )
    return [Notice("flagged_samples", message)]


def _one_row_per_sample(data: Dataset, usable: Booleans) -> Integers:
    """Row numbers for the batch test: one usable row per group or ID, spread over the batch."""
    rows = np.flatnonzero(usable)
    if (samples := data.units) is not None:
        once = dict(zip(picked(samples, usable), rows.tolist(), strict=True))
        rows = np.fromiter(once.values(), np.intp, len(once))
    return rows[evenly(len(rows), min(len(rows), batch_shift.MOST_SAMPLES))]


def _shift_notices(model: Model, X: Floats, applied: Applied, rows: Integers) -> list[Notice]:
    reference = model.uncertainty and model.uncertainty.residuals
    if reference is None or len(rows) < batch_shift.FEWEST_SAMPLES:
        return []
    shares = np.ones(1)
    if model.summary.classes is not None and applied.values is not None:
        codes = predicted_codes(applied.values[rows], model.estimates)
        shares = np.bincount(codes, minlength=len(reference.sizes)) / len(rows)
    scores = applied.distances.scores[rows] / np.sqrt(model.predictor.subspace.score_variance)
    shift = reference.shift(model.predictor.residuals(X, applied, rows), scores, shares)
    if shift is None:
        return []
    (where,) = reasons.largest_contributions(model, shift[None])
    message = (
        f"These samples differ from the training set in one common direction. {where} All results "
        "may be biased, even those that are `ok`: check the instrument, or measure a sample whose "
        "value is known."
    )
    return [Notice("batch_shift", message)]
