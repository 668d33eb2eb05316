"""How a report opens: the model's verdict, and the figures behind it in plain words."""

from typing import NamedTuple

import numpy as np

from plserve.numerals import fraction, number, percent
from plserve.report import adjustment
from plserve.report.subject import Subject
from plserve_models.errors import counted
from plserve_models.results import Metrics, Summary
from plserve_models.results.verdict import (
    Accuracy,
    beats_chance,
    could_beat_chance,
    sternest_metrics,
)
from plserve_models.wording import some

_TONES = {"good": "good", "doubtful": "caution", "unchecked": "caution", "useless": "poor"}


class Evidence(NamedTuple):
    findings: list[str]
    key_figures: dict[str, str]


def tone(summary: Summary) -> str:
    """The style of the verdict."""
    return _TONES.get(summary.verdict.level or "", "neutral")


def evidence(subject: Subject) -> Evidence:
    summary = subject.summary
    if summary.task is None:
        return Evidence(_description(summary), {})
    if (metrics := sternest_metrics(summary)) is None:
        findings = [
            "No sample was held out, so every figure below is from the training data, which a "
            "model can fit perfectly even when they are noise.",
            "Chance was not tested, and new samples will not be checked against limits.",
        ]
        return Evidence(findings, {})
    basis, test = "Nested" if summary.nested else "Held-out", summary.permutation
    findings, figures = (_classes if subject.class_names else _quantities)(subject, metrics, basis)
    if summary.adjustment:
        return Evidence([*findings, *adjustment.findings(summary)], figures)
    figures["Permutation p"] = number(test.p_value, 2) if test else "not tested"
    return Evidence([*findings, _chance(summary), _optimism(summary)], figures)


def things_to_check(subject: Subject) -> list[str]:
    validation, checks = subject.summary.validation, []
    if validation and (suspects := [*dict.fromkeys(validation.suspect_samples)]):
        what = "label" if subject.class_names else "reference value"
        checks.append(f"Samples whose {what} the model disputes most: {some(suspects)}.")
    if subject.outliers:
        checks.append(f"Samples over the T² or Q limit: {some([*subject.outliers])}.")
    metrics = sternest_metrics(subject.summary)
    if metrics and metrics.sensitivity is not None:
        weakest = int(np.nan_to_num(metrics.sensitivity, nan=1).argmin())
        if (found := metrics.sensitivity[weakest]) < 1:
            name = subject.class_names[weakest]
            checks.append(f"The weakest class is {name}: {percent(found)} of it is found.")
    if left_out := subject.n_sent - subject.summary.n_samples:
        checks.append(f"Left out of the fit, and drawn in grey: {counted(left_out, 'sample')}.")
    return checks


def _description(summary: Summary) -> list[str]:
    share = percent(summary.explained_variance.x.sum() if summary.explained_variance else None)
    limits = (
        "New samples are checked against limits set on held-out samples."
        if summary.validation
        else "It was not validated, so new samples will not be checked against limits."
    )
    return [
        f"With {counted(summary.n_components or 0, 'component')} it describes {share} of the "
        "variance in the training data.",
        f"It predicts no target, so there is no accuracy to test against chance. {limits}",
    ]


def _classes(subject: Subject, metrics: Metrics, basis: str) -> Evidence:
    validation, judged = subject.summary.validation, Accuracy.of(subject.summary, metrics)
    accuracy, balanced = percent(metrics.accuracy), percent(metrics.balanced_accuracy)
    units = f"{validation.n_groups:,} groups" if validation and validation.n_groups else "samples"
    interval = (
        f" (95% interval {percent(judged.lower)} to {percent(judged.upper)}, "
        f"if the {units} are independent)"
    )
    overall = f"It classifies {accuracy} of held-out samples correctly"
    averaged = f"Averaged over the classes it finds {balanced}"
    even = f"guessing finds {percent(1 / len(subject.class_names))}"
    if judged.balanced:
        findings = [f"{averaged}{interval}; {even}.", f"{overall}."]
        figures = {f"{basis} balanced accuracy": balanced, "Guessing": percent(judged.baseline)}
        return Evidence(findings, figures | {"Accuracy": accuracy})
    majority = percent(judged.baseline)
    findings = [f"{overall}{interval}; {judged.guess} scores {majority}.", f"{averaged}; {even}."]
    figures = {f"{basis} accuracy": accuracy, "Largest class": majority}
    return Evidence(findings, figures | {"Balanced accuracy": balanced})


def _quantities(subject: Subject, metrics: Metrics, basis: str) -> Evidence:
    names, unknown = subject.response_names, np.full(len(subject.response_names), np.nan)
    q2 = unknown if metrics.r2 is None else metrics.r2
    rmse = unknown if metrics.rmse is None else metrics.rmse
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
    return Evidence(findings, figures)


def _chance(summary: Summary) -> str:
    if (test := summary.permutation) is None:
        usual = 99 if summary.members else 1000  # For a blend, each one repeats the search.
        return f"Chance was not tested. Train with permutations, such as {usual:,}, to test it."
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
    if summary.members:
        return "The whole search was repeated without the samples being predicted."
    if summary.nested:
        return (
            "These figures are nested: every automatic choice was remade without the samples "
            "being predicted. The plots show the ordinary cross-validation."
        )
    return (
        "This cross-validation was also used to choose the settings, unless you fixed them all "
        "beforehand, so its figures may be optimistic. Nested validation or a test set avoids that."
    )
