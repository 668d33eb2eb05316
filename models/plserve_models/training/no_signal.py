"""The warning `no_signal`, for held-out predictions that do not clearly beat guessing."""

import numpy as np

from plserve_models.numerics.arrays import Floats
from plserve_models.results import Metrics, Notice, PermutationTest, Validation
from plserve_models.results.verdict import beats_chance
from plserve_models.validation.training_set import TrainingSet

_LUCKY_DEVIANCE = 8
"""On noise, -n log(1 - Q2) seldom exceeds this, even as the best of many component counts."""


def on_curve(training_set: TrainingSet, validation: Validation) -> list[Notice]:
    """Judge PLS by its PRESS curve."""
    assert validation.q2 is not None and validation.press is not None and validation.metrics
    if validation.q2[1:].max() <= 0:
        return _warning("On held-out samples no number of components predicts better than the mean")
    return _judge(training_set, validation.metrics, validation.press[1:])


def on_values(
    training_set: TrainingSet, metrics: Metrics, values: Floats, estimates: bool
) -> list[Notice]:
    """Judge any model by its repeats x n x m held-out values."""
    if not estimates:
        return _judge(training_set, metrics, None)
    squares = ((values - training_set.targets.Y) ** 2).mean(axis=0)
    return _judge(training_set, metrics, (training_set.weights() @ squares)[None])


def _judge(training_set: TrainingSet, metrics: Metrics, press: Floats | None) -> list[Notice]:
    """`press` has a row per model tried and a column per response; decision values have none."""
    if press is not None and _beats_the_mean(training_set, press):
        return []
    if (accuracy := metrics.balanced_accuracy) is None:
        return _warning("On held-out samples the model is not clearly better than the mean")
    if _beats_guessing(training_set, accuracy):
        return []
    return _warning(
        f"The held-out balanced accuracy of {accuracy:.0%} is not clearly above what guessing "
        "gives on this many samples"
    )


def _warning(finding: str) -> list[Notice]:
    return [Notice("no_signal", f"{finding}, so it may have fitted only noise.")]


def after_permutations(notices: list[Notice], test: PermutationTest) -> list[Notice]:
    """Let a permutation test overrule the rule of thumb, if it was large enough to pass."""
    others = [notice for notice in notices if notice.code != "no_signal"]
    if beats_chance(test):
        # A Q2 below 0 can beat the shuffles, and still predicts worse than the mean.
        return others if test.observed > 0 else notices
    if test.p_value * (test.n + 1) < 1.5:  # No shuffle did as well, but there were too few.
        return notices
    message = (
        f"Shuffled targets often do as well as the real ones (p = {test.p_value:.2f}), so the "
        "model may have fitted only noise."
    )
    return [*others, Notice("no_signal", message)]


def _beats_the_mean(training_set: TrainingSet, press: Floats) -> bool:
    """Whether the least PRESS is too small for luck, given the effective n and m."""
    Y, weights = training_set.targets.Y, training_set.weights()
    centred = np.sqrt(weights)[:, None] * (Y - weights @ Y / weights.sum())
    totals = np.einsum("nm,nm->m", centred, centred)
    centred /= np.sqrt(totals)
    responses = len(totals) ** 2 / ((centred.T @ centred) ** 2).sum()
    masses = np.bincount(training_set.groups, weights / weights.sum())
    samples = 1 / (masses @ masses)
    unexplained = (press / totals).mean(axis=1).min()
    return bool(unexplained < np.exp(-_LUCKY_DEVIANCE / (samples * responses)))


def _beats_guessing(training_set: TrainingSet, balanced_accuracy: float) -> bool:
    assert training_set.targets.codes is not None
    sizes = np.bincount(training_set.targets.codes) * training_set.n_groups / len(training_set)
    chance = 1 / len(sizes)
    deviation = chance * np.sqrt(chance * (1 - chance) * (1 / sizes).sum())
    # Held-out predictions share training rows, so luck goes further than in coin tosses.
    return bool(balanced_accuracy > chance + 2.5 * deviation)
