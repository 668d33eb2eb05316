"""The plain-language verdict. It rests on the sternest estimate that the model has."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from plserve.numerals import fraction, number, percent
from plserve.report.subject import Subject
from plserve.report.wording import some
from plserve_models.advice import beats_chance, could_beat_chance
from plserve_models.errors import counted
from plserve_models.results import Metrics, PermutationTest, Summary

_USEFUL_Q2 = 0.5
_USEFUL_SENSITIVITY = 0.5
_Z_95 = 1.959964
# Warnings that undermine the figures themselves, and the headline that each calls for.
_DOUBTS = {
    "target_among_features": "Not to be trusted: a feature is a copy of the target",
    "no_signal": "Not clearly better than guessing: it may have fitted only noise",
    "replicates": "Not to be trusted yet: near-identical samples may flatter it",
}


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "caution", "poor", "neutral"]
    headline: str
    findings: list[str]
    key_figures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Performance:
    """A held-out result, set against the guess that needs no model."""

    findings: list[str]
    key_figures: dict[str, str]
    failure: str | None
    """A headline, if the guess does as well."""
    doubt: str | None
    """A headline, if the model does only a little better."""


def assessments(summary: Summary) -> dict[str, Metrics]:
    """The model's sets of metrics, the most trustworthy first."""
    found = {"Nested": summary.nested, "Held-out": summary.validation, "Training": summary.training}
    return {name: each.metrics for name, each in found.items() if each and each.metrics}


def judge(subject: Subject) -> Verdict:
    summary = subject.summary
    if summary.task is None:
        return _description(summary)
    basis, metrics = next(iter(assessments(summary).items()), ("Training", Metrics()))
    if basis == "Training":
        findings = [
            "No sample was held out, so every figure below is from the training data, which a "
            "model can fit perfectly even when they are noise.",
            "Chance was not tested, and new samples will not be checked against limits.",
        ]
        return Verdict("caution", "Not validated: nothing shows that this model works", findings)

    result = (_classes if subject.class_names else _quantities)(subject, metrics, basis)
    test = summary.permutation
    findings = [*result.findings, _chance(test), _optimism(summary)]
    figures = result.key_figures | {
        "Permutation p": number(test.p_value, 2) if test else "not tested"
    }
    if result.failure:
        return Verdict("poor", result.failure, findings, figures)
    if test and could_beat_chance(test) and not beats_chance(test):
        return Verdict("poor", "No better than chance", findings, figures)
    codes = {notice.code for notice in summary.warnings}
    warned = (headline for code, headline in _DOUBTS.items() if code in codes)
    if doubt := next(warned, result.doubt):
        return Verdict("caution", doubt, findings, figures)
    if not test or not could_beat_chance(test):
        headline = "Better than guessing on held-out samples, but not tested against chance"
        return Verdict("caution", headline, findings, figures)
    return Verdict("good", "Better than chance on held-out samples", findings, figures)


def things_to_check(subject: Subject) -> list[str]:
    validation, checks = subject.summary.validation, []
    if validation and (suspects := validation.suspect_samples):
        what = "label" if subject.class_names else "reference value"
        checks.append(f"Samples whose {what} the model disputes most: {some(suspects)}.")
    if len(outliers := subject.over_limits):
        names = subject.sample_ids(outliers)
        checks.append(f"Samples over the T² or Q limit: {some(names)}.")
    metrics = validation.metrics if validation else None
    if metrics and metrics.sensitivity is not None:
        weakest = int(np.nan_to_num(metrics.sensitivity, nan=1).argmin())
        if (found := metrics.sensitivity[weakest]) < 1:
            name = subject.class_names[weakest]
            checks.append(f"The weakest class is {name}: {percent(found)} of it is found.")
    if left_out := subject.n_sent - subject.summary.n_samples:
        checks.append(f"Left out of the fit, and drawn in grey: {counted(left_out, 'sample')}.")
    return checks


def _description(summary: Summary) -> Verdict:
    share = percent(summary.explained_variance.x.sum() if summary.explained_variance else None)
    limits = (
        "New samples are checked against limits set on held-out samples."
        if summary.validation
        else "It was not validated, so new samples will not be checked against limits."
    )
    findings = [
        f"With {counted(summary.n_components or 0, 'component')} it describes {share} of the "
        "variance in the training data.",
        f"It predicts no target, so there is no accuracy to test against chance. {limits}",
    ]
    return Verdict("neutral", "A description of the data, not a predictor", findings)


def _classes(subject: Subject, metrics: Metrics, basis: str) -> _Performance:
    accuracy, balanced = metrics.accuracy or 0.0, metrics.balanced_accuracy or 0.0
    sizes = subject.class_sizes
    majority, even = sizes.max() / sizes.sum(), 1 / len(subject.class_names)
    guess = f"always answering “{subject.class_names[sizes.argmax()]}”"
    n, units = _independent(subject.summary)
    lower, upper = wilson_interval(accuracy, n)
    findings = [
        f"It classifies {percent(accuracy)} of held-out samples correctly (95% interval "
        f"{percent(lower)} to {percent(upper)}, if the {units} are independent); {guess} "
        f"scores {percent(majority)}.",
        f"Averaged over the classes it finds {percent(balanced)}; guessing finds {percent(even)}.",
    ]
    figures = {
        f"{basis} accuracy": percent(accuracy),
        "Largest class": percent(majority),
        "Balanced accuracy": percent(balanced),
    }
    failure = None
    if accuracy <= majority + 1e-9:
        failure = f"No more accurate than {guess}"
    elif balanced <= even + 1e-9:
        failure = "No better than chance"
    found = () if metrics.sensitivity is None else metrics.sensitivity
    missed = [
        subject.class_names[k] for k, share in enumerate(found) if share < _USEFUL_SENSITIVITY
    ]
    doubt = f"Weak: it misses most samples of {some(missed, 3)}" if missed else None
    if lower <= majority:
        doubt = f"Not clearly more accurate than {guess}"
    return _Performance(findings, figures, failure, doubt)


def _independent(summary: Summary) -> tuple[int, str]:
    """Replicates add no evidence. Leave-one-out has a fold per group, which gives their number."""
    validation, cv = summary.validation, summary.options["cv"]
    if validation and cv and cv["folds"] == "loo" and validation.n_folds < summary.n_samples:
        return validation.n_folds, f"{validation.n_folds:,} groups"
    return summary.n_samples, "samples"


def _quantities(subject: Subject, metrics: Metrics, basis: str) -> _Performance:
    names, unknown = subject.response_names, np.full(len(subject.response_names), np.nan)
    q2 = unknown if metrics.r2 is None else metrics.r2
    rmse = unknown if metrics.rmse is None else metrics.rmse
    useless = [name for name, value in zip(names, q2, strict=True) if not value > 0]
    weak = [name for name, value in zip(names, q2, strict=True) if not value >= _USEFUL_Q2]
    scale = "where 1 is perfect and 0 is always guessing the mean"
    if len(names) == 1:
        findings = [
            f"It predicts {names[0]} in held-out samples with a typical error (RMSE) of "
            f"{number(rmse[0])}. Q² is {fraction(q2[0])}, {scale}."
        ]
        figures = {f"{basis} RMSE": number(rmse[0]), f"{basis} Q²": fraction(q2[0])}
    else:
        worst, best = np.argsort(np.nan_to_num(q2, nan=-np.inf))[[0, -1]]
        findings = [
            f"In held-out samples Q² runs from {fraction(q2[worst])} for {names[worst]} to "
            f"{fraction(q2[best])} for {names[best]}, {scale}."
        ]
        figures = {"Lowest Q²": fraction(q2[worst]), "Highest Q²": fraction(q2[best])}
    failure = "No better than always guessing the mean" if useless == names else None
    doubt = f"Weak: it predicts under half of the variation in {some(weak, 3)}" if weak else None
    if useless:
        doubt = f"No better than guessing the mean for {some(useless, 3)}"
    return _Performance(findings, figures, failure, doubt)


def _chance(test: PermutationTest | None) -> str:
    if test is None:
        return "Chance was not tested. Train with permutations, such as 1,000, to test it."
    shuffles = counted(test.n, "shuffle")
    if not could_beat_chance(test):
        return f"With only {shuffles}, chance cannot be ruled out. Train with more permutations."
    as_good = round(test.p_value * (test.n + 1)) - 1
    outcome = "is an unlikely explanation" if beats_chance(test) else "could explain it"
    return (
        f"Chance {outcome}: {as_good:,} of {shuffles} of the target did as well "
        f"(p = {number(test.p_value, 2)})."
    )


def _optimism(summary: Summary) -> str:
    if summary.nested:
        return (
            "These figures are nested: every automatic choice was remade without the samples "
            "being predicted. The plots show the ordinary cross-validation."
        )
    return (
        "This cross-validation was also used to choose the settings, unless you fixed them all "
        "beforehand, so its figures may be optimistic. Nested validation or a test set avoids that."
    )


def wilson_interval(share: float, n: int) -> tuple[float, float]:
    spread = _Z_95**2 / n
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return (share + spread / 2 - half) / (1 + spread), (share + spread / 2 + half) / (1 + spread)
