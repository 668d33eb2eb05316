"""Follow two rates: of samples to review, and of classes that disagree with their reference."""

import numpy as np

from plserve_models.errors import counted
from plserve_models.model.model import Model
from plserve_models.monitoring.evidence import (
    SPOILT,
    Finding,
    Level,
    Sign,
    at_a_glance,
    rate_ratios,
    weigh,
)
from plserve_models.monitoring.history import CHARTED, DAY, History
from plserve_models.numerics.arrays import Booleans, Floats, Integers, divide, picked
from plserve_models.results import AgreementChart, DailyChart, Summary
from plserve_models.results.verdict import independent_samples, sternest_metrics

_TOLERATED_REVIEWS = 0.15
"""The share of reviews allowed beyond what `alpha` gives. A lab always meets some odd samples."""
_LEAST_ERROR = 0.02
"""The floor of the expected error rate, since references are sometimes wrong themselves."""
_SHARE_OF_REVIEWS = 0.1
_FAULTS = SPOILT[1:]
"""A slight rise cannot be told from a lucky validation, or from a few odd samples."""
_FEWEST_GUESSED, _MOST_GUESSED = 10, 20
"""The last 10 to 20 references raise a doubt if the model does no better on them than chance."""


def follow_reviews(model: Model, history: History) -> tuple[DailyChart, list[Sign]]:
    """The daily share of `review` and median Q, and a sign if far too many are flagged."""
    rows, limits, summary = history.recent_results(), model.limits, model.summary
    review = np.array([status == "review" for status in picked(history.status, rows)], np.bool_)
    q = history.q[rows]
    days, places, counts = np.unique(
        history.at[rows] // DAY, return_inverse=True, return_counts=True
    )
    ordered, starts = q[np.lexsort((q, places))], counts.cumsum() - counts
    medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    chart = DailyChart(
        at=days[-CHARTED:] * DAY,
        counts=counts[-CHARTED:],
        review_share=(np.bincount(places, review) / counts)[-CHARTED:],
        median_q=medians[-CHARTED:],
        q_limit=limits.q,
    )

    if not len(rows):
        return chart, []
    over_q = q > (np.inf if limits.q is None else limits.q)
    if summary.verdict.level in ("useless", "unchecked"):  # Then every sample is to review.
        review = over_q | (history.t2[rows] > (np.inf if limits.t2 is None else limits.t2))
    # Limits from few samples are exceeded more often than `alpha` says.
    usual = 2 * summary.options["alpha"] + _TOLERATED_REVIEWS + 3 / independent_samples(summary)
    level, count = _judge(review, min(usual, 0.9), np.inf, history.at[rows], _SHARE_OF_REVIEWS)
    reason = (
        f"Of the last {counted(count, 'sample')}, {review[-count:].sum()} had a flag for review."
    )
    if limits.q and 2 * over_q[-count:].sum() > count:
        reason += f" Their median Q is {np.median(q[-count:]) / limits.q:.3g} times its limit."
    return chart, [Sign(level, reason)]


def labelled(history: History) -> Integers:
    """The rows with a predicted class and a reference class."""
    pairs = zip(history.labels or (), history.reference_labels or (), strict=False)
    return np.flatnonzero([None not in pair for pair in pairs])


def follow_agreement(
    summary: Summary, history: History, rows: Integers
) -> tuple[AgreementChart, list[Sign]]:
    """A classifier's agreement in `rows`, and a sign if it is under the held-out one."""
    rows, classes = rows[-CHARTED:], summary.classes or []
    labels, references = (
        [label for label in picked(column or [], rows) if label is not None]
        for column in (history.labels, history.reference_labels)
    )
    wrong = np.array([label != known for label, known in zip(labels, references, strict=True)])
    places = {label: place for place, label in enumerate(classes)}
    codes = np.array([places.get(label, -1) for label in references])
    confidence = (
        np.full(len(rows), np.nan) if history.confidence is None else history.confidence[rows]
    )
    metrics, expected, signs = sternest_metrics(summary), None, []
    if metrics is not None and metrics.confusion is not None and (known := codes >= 0).any():
        # Rescale the counts to independent samples, however often the folds were repeated.
        confusion = metrics.confusion * (independent_samples(summary) / metrics.confusion.sum())
        codes, missed = codes[known], wrong[known]
        right = divide(confusion.diagonal(), confusion.sum(axis=1))[codes]
        level, count = _disagreement(
            confusion, codes, missed, confidence[known], history.at[rows[known]]
        )
        reason = (
            f"Of the last {counted(count, 'reference')}, {missed[-count:].sum()} named another "
            f"class than the model. In validation it got {1 - right[-count:].mean():.0%} of such "
            "samples wrong."
        )
        expected, signs = float(right.mean()), [Sign(level, reason)]
    chart = AgreementChart(
        expected=expected,
        observed=float(1 - wrong.mean()),
        at=history.at[rows],
        sample_ids=picked(history.sample_ids, rows),
        labels=labels,
        references=references,
    )
    return chart, signs


def _disagreement(
    confusion: Floats, codes: Integers, wrong: Booleans, confidence: Floats, at: Integers
) -> Finding:
    """Test the errors against the K x K held-out `confusion`, and against their `confidence`."""
    sizes = np.maximum(confusion.sum(axis=1), 1e-9)
    rates = np.maximum((sizes - confusion.diagonal() + 0.5) / (sizes + 1), _LEAST_ERROR)
    shares = np.bincount(codes, minlength=len(sizes)) / len(codes)
    # Held-out samples count as half as many, since they share training rows and chose the model.
    n_known = 0.5 / (shares**2 / sizes).sum()
    # These tests are conservative, so they get more false alarms, unless validation was small.
    share = min(n_known / 30, 2)
    # Each reference is judged by its own class, since a new mix of classes is no drift.
    found = [_judge(wrong, rates[codes], n_known, at, share / 4)]
    if not np.isnan(confidence).any():
        # A wrong class of which the model was sure says far more than a near miss.
        harder = np.maximum(rates[codes] / np.average(rates, weights=sizes), 1)
        # A class that is nearly always missed is missed however sure the model is.
        least = np.maximum(rates[codes] ** 2, _LEAST_ERROR)
        chances = np.minimum(np.maximum((1 - confidence) * harder, least), 1 - _LEAST_ERROR)
        found.append(weigh(rate_ratios(wrong, chances, n_known, _FAULTS), at, share))
    latest = wrong[-_MOST_GUESSED:]
    if len(latest) >= _FEWEST_GUESSED and (~latest).sum() * len(sizes) <= len(latest):
        found.append(Finding(Level.DOUBT, len(latest)))
    return max(found)


def _judge(
    bad: Booleans, usual: Floats | float, n_known: float, at: Integers, share: float
) -> Finding:
    ratios = rate_ratios(bad, usual, n_known, _FAULTS)
    return max(weigh(ratios, at, share), at_a_glance(bad, usual))
