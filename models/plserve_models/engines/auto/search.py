"""The automatic search: screen the candidates, weigh them, and fit those that carry weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.engines.auto.blend import Blend
from plserve_models.engines.auto.candidates import WHOLE, Candidate, Region, Treatment, treatments
from plserve_models.engines.auto.members import MOST_CENTRES, Choice, fitted_blend, revalidated
from plserve_models.engines.auto.screening import Goal, Trial, screen
from plserve_models.engines.auto.weighting import blend_weights
from plserve_models.errors import NothingToLearn, UnusableInput
from plserve_models.numerics.arrays import Floats, Integers, divide, evenly
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.preprocessing.smoothing import Savgol
from plserve_models.preprocessing.step import Step
from plserve_models.validation.folds import Folds
from plserve_models.validation.training_set import TrainingSet

MOST_SCREENED = MOST_CENTRES
"""With more rows, candidates are screened on a subset, and the best validated on all rows."""
_SAMPLED_SHARE = 0.6
"""The size of that subset, as a share of `MOST_SCREENED`. It need only find a shortlist."""
_MANY_ROWS, _PROMISING_REGIONS = 200, 4
_LEAST_LEAD_WEIGHT = 0.01


@dataclass(frozen=True)
class Single:
    """One PLS model for all responses."""

    candidate: Candidate
    count: int | None
    """The number of components; None for several quantities, since each has its own."""


@dataclass(frozen=True, kw_only=True)
class Search:
    blend: Blend
    choices: list[Choice]
    lead: Single
    """The best PLS candidate on all features. It is always a member, and gives T2 and Q."""
    axis: Axis
    """The features after the user's steps, to which regions refer."""
    goals: list[Goal]
    trials: list[list[Trial]]
    """For each goal."""

    def best(self) -> Single:
        """The PLS candidate whose held-out predictions are closest to a blend of all linear ones.

        On new samples it beats the one with the least held-out error, which is often only lucky.
        """
        blended = []
        for own, goal in zip(self.trials, self.goals, strict=True):
            linear = [trial for trial in own if trial.candidate.kernel is None]
            weights = blend_weights(linear, goal)
            errors = np.tensordot(weights, [trial.errors for trial in linear], 1)
            blended.append(errors + (1 - weights.sum()) * goal.errors_of_mean)
        return _nearest(self.trials, self.goals, blended)


def search(
    training_set: TrainingSet, folds: Folds, *, linear: bool, whole: Chain | None, work: Work
) -> Search:
    """Find and fit a blend. The `folds` have one repeat, and only rank the candidates.

    If the rows hold a panel, `whole` is the table that it was chosen from.
    """
    rows = replace(training_set, chain=training_set.prepared())
    tried = treatments(rows.chain, whole)
    if linear:
        tried = [replace(each, kernels=()) for each in tried if each.regions]
    goals, large = Goal.all_of(rows, folds.assignment[0]), len(rows) > MOST_SCREENED
    if large:
        sample = _sample(rows, folds)
        some = rows.rows(sample)
        some_goals = [goal.rows(sample, some.n_groups) for goal in goals]
        tried = [each for each in tried if _takes_all(rows, each.steps)]
        trials = _screened(some, some_goals, tried, work.part(0, 0.3))
        shortlist = _chosen(trials, some_goals, _lead(trials, some_goals))
        trials = revalidated(rows, folds, goals, shortlist, work.part(0.3, 0.7))
    else:
        trials = _screened(rows, goals, tried, work.part(0, 0.9))
    lead = _lead(trials, goals)
    choices = _chosen(trials, goals, lead)
    return Search(
        blend=fitted_blend(rows, goals, choices, work.part(0.7 if large else 0.9, 1)),
        choices=choices,
        lead=lead,
        axis=rows.chain.axis,
        goals=goals,
        trials=trials,
    )


def _sample(training_set: TrainingSet, folds: Folds) -> Integers:
    """Rows spread evenly over the classes, or the values of y, of every fold."""
    order = np.lexsort([*training_set.targets.Y.T[::-1], folds.assignment[0]])
    return np.sort(order[evenly(len(order), int(_SAMPLED_SHARE * MOST_SCREENED))])


def _screened(
    rows: TrainingSet, goals: list[Goal], tried: list[Treatment], work: Work
) -> list[list[Trial]]:
    """For each goal, the trials of the treatments' candidates."""
    # With many rows, every fifth treatment (a scout) tries all regions, and the rest only the best.
    scouts = [each for each in tried if len(each.regions) > 1 and len(rows) > _MANY_ROWS][::5]
    # On the progress bar, a scout counts twice.
    share, run = 2 * len(scouts) / (len(tried) + len(scouts)), partial(screen, rows, goals)
    found = list(work.part(0, share).map(run, scouts))
    tried = [each for each in tried if each not in scouts]
    if promising := _promising_regions(_by_goal(found, goals), goals):
        tried = [
            replace(each, regions=tuple(region for region in each.regions if region in promising))
            for each in tried
        ]
    trials = _by_goal([*found, *work.part(share, 1).map(run, tried)], goals)
    if not trials[0]:
        raise NothingToLearn("Every feature is constant. Send features that vary.", field="X")
    return trials


def _by_goal(found: list[list[list[Trial]]], goals: Sequence[Goal]) -> list[list[Trial]]:
    return [[trial for each in found for trial in each[goal]] for goal in range(len(goals))]


def _promising_regions(trials: list[list[Trial]], goals: Sequence[Goal]) -> set[Region]:
    """The whole axis and the regions of each goal's best trials; none without trials."""
    regions = set()
    for own, goal in zip(trials, goals, strict=True):
        losses = [goal.loss(trial.errors) for trial in own]
        ranked = dict.fromkeys(own[place].candidate.region for place in np.argsort(losses).tolist())
        regions.update(list(ranked)[:_PROMISING_REGIONS])
    return regions | {WHOLE} if regions else set()


def _takes_all(rows: TrainingSet, steps: Sequence[Step]) -> bool:
    """Whether a scatter correction can take every row, and not only those that are screened."""
    try:
        rows.followed_by([step for step in steps if not isinstance(step, Savgol)]).prepared()
    except UnusableInput:
        return False
    return True


def _chosen(trials: list[list[Trial]], goals: Sequence[Goal], lead: Single) -> list[Choice]:
    """The trials that get a weight, and the lead."""
    choices = []
    for place, (own, goal) in enumerate(zip(trials, goals, strict=True)):
        weights = blend_weights(own, goal)
        if not weights[at := [trial.candidate for trial in own].index(lead.candidate)]:
            weights *= 1 - _LEAST_LEAD_WEIGHT
            weights[at] = _LEAST_LEAD_WEIGHT
        choices += [
            Choice(trial.candidate, trial.count, place, weight)
            for trial, weight in zip(own, weights.tolist(), strict=True)
            if weight
        ]
    return choices


def _lead(trials: list[list[Trial]], goals: Sequence[Goal]) -> Single:
    """The PLS candidate on every feature with the least held-out error."""
    whole = [[trial for trial in own if trial.candidate.region == WHOLE] for own in trials]
    return _nearest(whole, goals, [np.zeros(goal.Y.shape) for goal in goals])


def _nearest(trials: list[list[Trial]], goals: Sequence[Goal], aims: list[Floats]) -> Single:
    """Of the PLS candidates that every goal tried, the one whose errors are nearest to `aims`."""
    distances = []
    for own, goal, aim in zip(trials, goals, aims, strict=True):
        total = goal.loss(goal.errors_of_mean)
        linear = (trial for trial in own if trial.candidate.kernel is None)
        distances.append(
            {t.candidate: float(divide(goal.loss(t.errors - aim), total)) for t in linear}
        )
    shared = [each for each in distances[0] if all(each in other for other in distances)]
    best = min(shared, key=lambda candidate: sum(each[candidate] for each in distances))
    count = next(trial.count for trial in trials[0] if trial.candidate == best)
    return Single(best, count if len(goals) == 1 else None)
