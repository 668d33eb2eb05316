"""Run the chosen candidates on all rows: validate them again, or fit and sum them into a blend."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.data.dataset import numbered
from plserve_models.data.targets import Targets
from plserve_models.engines.auto import kernels
from plserve_models.engines.auto.blend import Blend, Branch, KernelTerm
from plserve_models.engines.auto.candidates import WHOLE, Candidate
from plserve_models.engines.auto.screening import Goal, Trial, best_counts, most_components
from plserve_models.engines.pls import fit as pls
from plserve_models.engines.pls.settings import PlsSettings
from plserve_models.engines.pls.validation import cross_validate
from plserve_models.errors import NothingToLearn
from plserve_models.numerics.arrays import Floats, Integers, evenly
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.preprocessing.scaling import Scaled, Scaling
from plserve_models.preprocessing.smoothing import Savgol
from plserve_models.preprocessing.step import Stage, Step
from plserve_models.validation.folds import Folds
from plserve_models.validation.subspace import principal_components
from plserve_models.validation.training_set import TrainingSet

MOST_CENTRES = 1000

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Choice:
    """A member, before it is fitted."""

    candidate: Candidate
    count: int
    goal: int
    """The index of its `Goal`, which for quantities is its column of Y."""
    weight: float


class _KernelMap(NamedTuple):
    """Features are `gaussian`(scaled X times `projection`, `centres`) times `whitener`, centred."""

    projection: Floats
    centres: Floats
    whitener: Floats
    means: Floats


@dataclass(frozen=True)
class _Features:
    """The centred columns on which some candidates are plain PLS, and how they were made."""

    data: Scaled
    stages: tuple[Stage, ...]
    """The candidates' own steps."""
    scaling: Scaling
    columns: Integers | slice
    kernel: _KernelMap | None = None


def revalidated(
    training_set: TrainingSet,
    folds: Folds,
    goals: Sequence[Goal],
    choices: Sequence[Choice],
    work: Work,
) -> list[list[Trial]]:
    """For each goal, cross-validate its `choices` on all rows, with twice as many components."""
    trials: list[list[Trial]] = [[] for _ in goals]
    for features, alike in _by_features(training_set, choices, work):
        Z = features.data.Z
        axis, columns = Axis(numbered(Z.shape[1])), np.arange(Z.shape[1])
        chain = Chain(Z, axis, columns, training_set.chain.sample_ids, (), complete=True)
        for choice in alike:
            goal, candidate = goals[choice.goal], choice.candidate
            rows = replace(
                training_set,
                chain=chain,
                targets=Targets(candidate.responses(goal.Y)),
                scale="center",
                sample_weight=goal.weights,
                balanced=False,
            )
            most = min(2 * most_components(candidate, goal), Z.shape[1])
            validated = cross_validate(rows, folds, _settings(most), work.unreported())
            values = (validated.estimates(count)[0] for count in range(1, most + 1))
            errors = np.array([candidate.predictions(found) - goal.Y for found in values])
            best = int(best_counts(goal, errors))
            trials[choice.goal].append(Trial(candidate, best, errors[best - 1].copy()))
    return trials


def fitted_blend(
    training_set: TrainingSet, goals: Sequence[Goal], choices: Sequence[Choice], work: Work
) -> Blend:
    """Fit the members and sum them. Any weight that a goal's `choices` leave goes to the mean."""
    Y, weights = training_set.targets.Y, training_set.weights()
    means, (p, m) = weights @ Y / weights.sum(), (training_set.chain.X.shape[1], Y.shape[1])
    places = np.eye(m).reshape(len(goals), -1, m)  # From a goal's columns to those of Y.
    intercept, branches = means.copy(), dict[tuple[Step, ...], Branch]()
    for features, alike in _by_features(training_set, choices, work):
        parts = [_fit(features.data, choice, goals[choice.goal], work) for choice in alike]
        coefficients, intercepts = (np.hstack(part) for part in zip(*parts, strict=True))
        shares = np.vstack([choice.weight * places[choice.goal] for choice in alike])
        intercept -= means * shares.sum(axis=0)

        stages = [stage for stage in features.stages if not isinstance(stage.step, Savgol)]
        branch = branches.setdefault(
            tuple(stage.step for stage in stages),
            Branch(stages=stages, coefficients=np.zeros((p, m)), kernels=[]),
        )
        if (kernel := features.kernel) is None:
            folded, offset = _folded(features, coefficients @ shares)
            branch.coefficients[:] += folded
            intercept += intercepts @ shares - offset
            continue
        projection, origin = _folded(features, kernel.projection)
        term = KernelTerm(
            projection=projection,
            origin=origin,
            centres=kernel.centres,
            coefficients=kernel.whitener @ coefficients,
            intercept=intercepts - kernel.means @ coefficients,
            squared=np.repeat([float(choice.candidate.root) for choice in alike], places.shape[1]),
            shares=shares,
        )
        branch.kernels.append(term)
    shared = len(training_set.chain.stages)
    return Blend(shared_stages=shared, intercept=intercept, branches=list(branches.values()))


def _settings(count: int) -> PlsSettings:
    return PlsSettings(count=count, simpls=False, scale_y=False, keep=None)


def _fit(data: Scaled, choice: Choice, goal: Goal, work: Work) -> tuple[Floats, Floats]:
    """A member's q x k coefficients on its features, and its k intercepts."""
    Y, count = choice.candidate.responses(goal.Y), choice.count
    try:
        plane = pls.fit(data, Y, _settings(count), count, work.unreported()).fit.hyperplane
    except NothingToLearn:
        return np.zeros((data.Z.shape[1], Y.shape[1])), np.average(Y, 0, goal.weights)
    assert plane is not None
    return plane.coefficients, plane.intercept


def _folded(features: _Features, matrix: Floats) -> tuple[Floats, Floats]:
    """Absorb the filter, scaling and region: B and b with x B - b = features(x) `matrix`."""
    center, multiplier = features.scaling.center, features.scaling.multiplier
    folded = np.zeros((len(center), matrix.shape[1]))
    folded[features.columns] = matrix
    folded *= multiplier[:, None]
    offset = center @ folded
    for stage in features.stages[-1:]:
        if isinstance(stage.step, Savgol):
            spectrum = slice(None) if stage.spectrum is None else stage.spectrum
            folded[spectrum] = stage.step.transposed(folded[spectrum], stage)
    return folded, offset


def _by_features(
    training_set: TrainingSet, choices: Sequence[Choice], work: Work
) -> Iterator[tuple[_Features, list[Choice]]]:
    """Each distinct set of features with the choices that use it, sharing what work they can."""
    weights, shared, done = training_set.weights(), len(training_set.chain.stages), 0
    for same_steps in _grouped(choices, lambda c: c.candidate.steps):
        chain = training_set.followed_by(same_steps[0].candidate.steps).prepared()
        for same_scale in _grouped(same_steps, lambda c: c.candidate.scale):
            scaling = Scaling.learn(chain.X, weights, same_scale[0].candidate.scale)
            data = Scaled(scaling.apply(chain.X), weights)
            whole = _Features(data, chain.stages[shared:], scaling, slice(None))
            for alike in _grouped(same_scale, lambda c: replace(c.candidate, root=False)):
                work.check(done / len(choices))
                yield _narrowed(whole, alike[0].candidate, chain.axis), alike
                done += len(alike)


def _narrowed(whole: _Features, candidate: Candidate, axis: Axis) -> _Features:
    """The features of a candidate's region or kernel."""
    Z, weights = whole.data.Z, whole.data.weights
    if candidate.region != WHOLE:
        columns = candidate.region.columns(axis)
        return replace(whole, data=Scaled(Z.take(columns, axis=1), weights), columns=columns)
    if (shape := candidate.kernel) is None:
        return whole
    projection = kernels.projection(principal_components(whole.data, shape.components), shape)
    points = Z @ projection
    centres = points[evenly(len(points), min(len(points), MOST_CENTRES))]
    whitener = kernels.whitener(centres)
    mapped = kernels.gaussian(points, centres) @ whitener
    mapped -= (means := weights @ mapped / weights.sum())
    kernel = _KernelMap(projection, centres, whitener, means)
    return replace(whole, data=Scaled(mapped, weights), kernel=kernel)


def _grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
