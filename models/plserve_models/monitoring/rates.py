"""Follow two rates: of samples to review, and of classes that disagree with their reference."""

import numpy as np
from scipy.special import bdtrc, betaln, gammaln

from plserve_models.model.model import Model
from plserve_models.monitoring.history import CHARTED, History
from plserve_models.numerics.arrays import Booleans, Floats, Integers, picked
from plserve_models.results import AgreementChart, DailyChart, Summary
from plserve_models.results.verdict import independent_samples, sternest_metrics

_DAY = 86_400_000
_WINDOWS = (10, 30, 100, 300)
_ALPHA = 3e-4
_TOLERATED_REVIEWS = 0.15
"""Beyond those that `alpha` gives. A lab always meets some odd samples."""


def follow_reviews(model: Model, history: History) -> tuple[DailyChart, list[str]]:
    """The daily share of `review` and median Q, and an alarm if far too many are flagged."""
    rows, limits, summary = history.recent_results(), model.limits, model.summary
    review = np.array([status == "review" for status in picked(history.status, rows)], np.bool_)
    q = history.q[rows]
    days, places, counts = np.unique(
        history.at[rows] // _DAY, return_inverse=True, return_counts=True
    )
    ordered, starts = q[np.lexsort((q, places))], counts.cumsum() - counts
    medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    chart = DailyChart(
        at=days[-CHARTED:] * _DAY,
        counts=counts[-CHARTED:],
        review_share=(np.bincount(places, review) / counts)[-CHARTED:],
        median_q=medians[-CHARTED:],
        q_limit=limits.q,
    )

    over_q = q > (np.inf if limits.q is None else limits.q)
    if summary.verdict.level in ("useless", "unchecked"):  # Then every sample is to review.
        review = over_q | (history.t2[rows] > (np.inf if limits.t2 is None else limits.t2))
    # Limits from few samples are exceeded more often than `alpha` says.
    usual = 2 * summary.options["alpha"] + _TOLERATED_REVIEWS + 3 / independent_samples(summary)
    for count in sorted({min(window, len(rows)) for window in _WINDOWS[:3]}):
        flagged = int(review[-count:].sum())
        if flagged and bdtrc(flagged - 1, count, min(usual, 0.9)) < _ALPHA:
            alarm = f"Of the last {count} samples, {flagged} are flagged for review."
            if limits.q and 2 * over_q[-count:].sum() > count:
                alarm += (
                    f" Their median Q is {np.median(q[-count:]) / limits.q:.3g} times its limit."
                )
            return chart, [alarm]
    return chart, []


def labelled(history: History) -> Integers:
    """The rows with a predicted class and a reference class."""
    pairs = zip(history.labels or (), history.reference_labels or (), strict=False)
    return np.flatnonzero([None not in pair for pair in pairs])


def follow_agreement(
    summary: Summary, history: History, rows: Integers
) -> tuple[AgreementChart, list[str]]:
    """A classifier's agreement in `rows`, and an alarm if it is clearly under the held-out one."""
    rows, classes = rows[-CHARTED:], summary.classes or []
    labels, references = (
        [label for label in picked(column or [], rows) if label is not None]
        for column in (history.labels, history.reference_labels)
    )
    wrong = np.array([label != known for label, known in zip(labels, references, strict=True)])
    places = {label: place for place, label in enumerate(classes)}
    codes = np.array([places.get(label, -1) for label in references])
    metrics, expected, alarms = sternest_metrics(summary), None, []
    if metrics is not None and metrics.confusion is not None and (codes >= 0).any():
        # In independent samples, however often the folds were repeated. They count as half as
        # many, since they share training rows and chose the model.
        confusion = metrics.confusion * (independent_samples(summary) / 2 / metrics.confusion.sum())
        expected = 1 - _usual_errors(confusion, codes[codes >= 0])[0]
        alarms = _disagreement(confusion, codes[codes >= 0], wrong[codes >= 0])
    chart = AgreementChart(
        expected=expected,
        observed=float(1 - wrong.mean()),
        at=history.at[rows],
        sample_ids=picked(history.sample_ids, rows),
        labels=labels,
        references=references,
    )
    return chart, alarms


def _disagreement(confusion: Floats, codes: Integers, wrong: Booleans) -> list[str]:
    for count in sorted({min(window, len(codes)) for window in _WINDOWS}):
        (rate, size), errors = _usual_errors(confusion, codes[-count:]), int(wrong[-count:].sum())
        if _beta_binomial_tail(errors, count, rate * size + 1, (1 - rate) * size + 1) < _ALPHA:
            return [
                f"Of the last {count} references, {errors} name another class than the model did. "
                f"In validation it got {rate:.0%} of such samples wrong."
            ]
    return []


def _usual_errors(confusion: Floats, codes: Integers) -> tuple[float, float]:
    """The held-out error rate for this mix of classes, and how many samples it is worth."""
    shares = np.bincount(codes, minlength=len(confusion)) / len(codes)
    sizes = np.maximum(confusion.sum(axis=1), 1e-9)
    return float(shares @ (1 - confusion.diagonal() / sizes)), float(1 / (shares**2 / sizes).sum())


def _beta_binomial_tail(least: int, n: int, a: float, b: float) -> float:
    """The chance of `least` or more in n trials, at a rate with the distribution Beta(a, b)."""
    k = np.arange(least, n + 1)
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return float(np.exp(ways + betaln(k + a, n - k + b) - betaln(a, b)).sum())
