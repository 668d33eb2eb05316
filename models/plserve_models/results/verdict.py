"""The verdict on a model, from its summary. Nested metrics count where there are any."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plserve_models.numerics.shares import effective_trials, wilson_interval
from plserve_models.results import Metrics, Notice, PermutationTest, Summary, Verdict
from plserve_models.wording import short, some

NOT_VALIDATED = Verdict("unchecked", "Not validated: nothing shows that this model works")
NO_VALIDATION = Notice(
    "not_validated",
    "The model was not cross-validated, so it has no outlier limits, intervals or probabilities, "
    "and samples are not checked against it.",
)

SIGNIFICANCE = 0.05
_USEFUL_Q2 = 0.5
_USEFUL_SENSITIVITY = 0.5
# So few groups have at most 20 distinct shuffles, if mirror images count once.
_TOO_FEW_FOR_CLASSES, _TOO_FEW_FOR_QUANTITIES = 6, 4
_CONVINCING_ACCURACY = 0.8
_TOO_FEW = "Too few independent samples to rule out chance"
# Warnings that undermine the figures themselves, and the headline that each calls for.
DOUBTS = {
    "target_among_features": "Not to be trusted: a feature is a copy of the target",
    "no_signal": "Not clearly better than guessing: it may have fitted only noise",
    "picked_features": "Not to be trusted yet: its features may have been picked on these samples",
    "replicates": "Not to be trusted yet: near-identical samples may flatter it",
    "confounded": "Not to be trusted yet: the batch predicts the target",
}


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """A classifier's held-out accuracy and its baseline, balanced if classes are reweighted."""

    balanced: bool
    value: float
    lower: float
    upper: float
    """The ends of the 95% interval, which unless `balanced` is that of `metrics.intervals`."""
    guess: str
    """The best answer that needs no model, in words."""
    baseline: float
    """What that answer scores."""

    @classmethod
    def of(cls, summary: Summary, metrics: Metrics) -> Self:
        assert summary.classes is not None and metrics.confusion is not None
        shares = metrics.confusion.sum(axis=1) / metrics.confusion.sum()
        n: float = independent_samples(summary)  # A model of format 1 has no intervals.
        if metrics.intervals and metrics.accuracy is not None:
            n = effective_trials(metrics.accuracy, metrics.intervals.accuracy)
        balanced = summary.options.get("class_weight") is not None or summary.threshold is not None
        if balanced:
            value, guess, baseline = metrics.balanced_accuracy, "guessing", 1 / len(shares)
            # A mean over the classes is as uncertain as a share of this many samples.
            n *= len(shares) ** 2 / (1 / shares).sum()
        else:
            value, baseline = metrics.accuracy, float(shares.max())
            guess = f"always answering “{short(summary.classes[shares.argmax()])}”"
        assert value is not None
        lower, upper = wilson_interval(value, n)
        return cls(
            balanced=balanced, value=value, lower=lower, upper=upper, guess=guess, baseline=baseline
        )


@dataclass(frozen=True)
class _Performance:
    """A held-out result, set against the guess that needs no model."""

    failure: str | None
    """A headline, if the guess does as well."""
    doubt: str | None
    """A headline, if the model does only a little better."""
    lacks_only_samples: bool
    """Whether it is good, but from so few groups that no result could reach p = 0.05."""


def judged(summary: Summary) -> Summary:
    """The summary with the verdict that its other fields call for."""
    verdict, warnings = _verdict(summary), summary.warnings
    if verdict.headline == _TOO_FEW or _least_p_value(summary):
        message = _too_few_message(summary)
        warnings = [replace(w, message=message) if w.code == "no_signal" else w for w in warnings]
    return replace(summary, verdict=verdict, warnings=warnings)


def sternest_metrics(summary: Summary) -> Metrics | None:
    """The nested metrics, or else the cross-validated ones."""
    held_out = summary.nested or summary.validation
    return held_out.metrics if held_out else None


def independent_samples(summary: Summary) -> int:
    """The number of groups, or without them of samples, since replicates add no evidence."""
    return (summary.validation and summary.validation.n_groups) or summary.n_samples


def beats_chance(test: PermutationTest) -> bool:
    return test.p_value <= SIGNIFICANCE


def could_beat_chance(test: PermutationTest) -> bool:
    """Whether there were enough shuffles for any model to pass."""
    return 1 / (test.n + 1) <= SIGNIFICANCE


def _verdict(summary: Summary) -> Verdict:
    if summary.task is None:
        headline = "A description of the data, not a predictor"
        return Verdict(None if summary.validation else "unchecked", headline)
    if (metrics := sternest_metrics(summary)) is None:
        return NOT_VALIDATED

    result = (_of_classes if summary.classes else _of_quantities)(summary, metrics)
    codes, test = {notice.code for notice in summary.warnings}, summary.permutation
    copied, no_signal = "target_among_features" in codes, "no_signal" in codes
    if no_signal and result.lacks_only_samples and not copied:
        return Verdict("doubtful", _TOO_FEW)
    if no_signal and _least_p_value(summary) and not copied:
        return Verdict("useless", result.failure or _TOO_FEW)
    tested = test is not None and could_beat_chance(test)
    failed = "No better than chance" if test and tested and not beats_chance(test) else None
    warned = (headline for code, headline in DOUBTS.items() if code in codes)
    if fault := result.failure or failed or next(warned, result.doubt):
        return Verdict("useless" if copied or no_signal else "doubtful", fault)
    if tested:
        return Verdict("good", "Better than chance on held-out samples")
    headline = "Better than guessing on held-out samples, but not tested against chance"
    return Verdict("good", headline)


def _least_p_value(summary: Summary) -> float | None:
    return summary.validation.least_p_value if summary.validation else None


def _too_few_message(summary: Summary) -> str:
    count = independent_samples(summary)
    units = f"{count} {'groups' if count < summary.n_samples else 'samples'}"
    finding = f"With only {units}, even a good result can come from chance."
    if least := _least_p_value(summary):
        stratified = summary.options["cv"]["folds"] != "loo"
        finding = (
            f"With only {units}{' in these folds' * stratified}, not even a perfect model could "
            f"reach p = 0.05: the least p is {least:.2g}."
        )
    return f"{finding} They are too few to judge the model, so add more independent samples."


def _of_classes(summary: Summary, metrics: Metrics) -> _Performance:
    assert summary.classes is not None and metrics.sensitivity is not None
    accuracy, balanced = Accuracy.of(summary, metrics), metrics.balanced_accuracy or 0.0
    failure = None
    if not accuracy.balanced and accuracy.value <= accuracy.baseline + 1e-9:
        failure = f"No more accurate than {accuracy.guess}"
    elif balanced <= 1 / len(summary.classes) + 1e-9:
        failure = "No better than chance"
    found = zip(summary.classes, metrics.sensitivity, strict=True)
    missed = [label for label, share in found if share < _USEFUL_SENSITIVITY]
    doubt = f"Weak: it misses most samples of {some(missed, 3)}" if missed else None
    if accuracy.lower <= accuracy.baseline:
        doubt = f"Not clearly more accurate than {accuracy.guess}"
    few = bool(_least_p_value(summary)) or independent_samples(summary) <= _TOO_FEW_FOR_CLASSES
    # Where not even a faultless result is clear of luck, only more samples can help.
    lacks_only_samples = balanced == 1 or (few and balanced >= _CONVINCING_ACCURACY)
    return _Performance(failure, doubt, lacks_only_samples)


def _of_quantities(summary: Summary, metrics: Metrics) -> _Performance:
    names = summary.target_names or []
    q2 = np.full(len(names), np.nan) if metrics.r2 is None else metrics.r2
    useless = [name for name, value in zip(names, q2, strict=True) if not value > 0]
    weak = [name for name, value in zip(names, q2, strict=True) if not value >= _USEFUL_Q2]
    failure = "No better than always guessing the mean" if useless == names else None
    doubt = f"Weak: it predicts under half of the variation in {some(weak, 3)}" if weak else None
    if useless:
        doubt = f"No better than guessing the mean for {some(useless, 3)}"
    few = independent_samples(summary) <= _TOO_FEW_FOR_QUANTITIES
    return _Performance(failure, doubt, few and not weak)
