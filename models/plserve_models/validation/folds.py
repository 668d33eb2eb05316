"""Split rows into folds: seeded, stratified for classes, and with groups kept whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from plserve_models.errors import CannotSplit, NothingToLearn, UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Booleans, Integers, codes_of, distinct_counts, picked
from plserve_models.options import CrossValidation
from plserve_models.results import Notice
from plserve_models.validation.training_set import TrainingSet

MOST_FOR_LEAVE_ONE_OUT = 200
USUAL_FOLDS = 10
NESTED_FOLDS = 5
_MORE_OF_A_CLASS = (
    "Send more, leave the class out with `exclude_labels`, or set `cv` to null to skip validation."
)


@dataclass(frozen=True)
class Folds:
    """Which fold holds each row out, in each repeat."""

    assignment: Integers
    """repeats x n fold numbers from 0."""
    count: int
    scheme: CrossValidation
    """The `cv` option as resolved. Given fold IDs are replaced by their count."""

    @property
    def repeats(self) -> int:
        return len(self.assignment)

    @property
    def most_training_rows(self) -> int:
        return len(self.assignment[0]) - int(np.bincount(self.assignment[0]).min())

    def pairs(self) -> list[tuple[int, int]]:
        """Every (repeat, fold)."""
        return [(repeat, fold) for repeat in range(self.repeats) for fold in range(self.count)]

    def training(self, repeat: int, fold: int) -> Booleans:
        """The n-long mask of the rows that one fold trains on."""
        return np.asarray(self.assignment[repeat] != fold)

    def first_repeat(self) -> "Folds":
        return Folds(self.assignment[:1], self.count, self.scheme)


def split(
    training_set: TrainingSet, cv: CrossValidation, seed: int, sent: Booleans
) -> tuple[Folds, list[Notice]]:
    """Make the folds that `cv` asks for. `sent` marks the fitted rows among all that were sent."""
    _require_two_groups_per_class(training_set)
    if isinstance(cv.folds, list):
        folds = _given(training_set, cv.folds, sent)
    else:
        folds = _draw(training_set, cv, seed)
    if not _leaves_enough(folds):
        _refuse(
            "A fold would train on fewer than two samples",
            "Send more samples, ask for more folds, or set `cv` to null to skip validation.",
        )

    notices = []
    asked = USUAL_FOLDS if cv.folds == "auto" and folds.scheme.folds != "loo" else cv.folds
    if isinstance(asked, int) and folds.count < asked:
        limit = "the smallest class has" if training_set.targets.classes else "there are"
        unit = _unit(training_set)
        message = f"Used {folds.count} folds, not {asked}, since {limit} too few {unit}s for more."
        notices.append(Notice("fewer_folds", message))
    if cv.repeats > folds.repeats:
        message = "These folds are the same in every repeat, so `repeats` had no effect."
        notices.append(Notice("repeats_ignored", message))
    return folds, notices


def inner_folds(
    part: TrainingSet, cv: CrossValidation, seed: int, ids: Integers | None
) -> Folds | None:
    """Split the training part of an outer fold; None if it is too small.

    `ids` are the fold IDs that the user gave for its rows, if any.
    """
    folds = _draw(part, cv, seed)
    if ids is not None and len(remaining := np.unique(ids)) > 1:
        folds = Folds(np.searchsorted(remaining, ids)[None], len(remaining), cv)
    return folds if _leaves_enough(folds) else None


def nests_in_itself(training_set: TrainingSet, outer: Folds, cv: CrossValidation) -> bool:
    """Whether the `inner_folds` of each of the `outer` folds are just the other outer folds."""
    groups, sizes = training_set.n_groups, np.sort(np.bincount(outer.assignment[0]))
    same = isinstance(cv.folds, list) or (outer.count == groups and _leaves_one_out(cv, groups - 1))
    return same and outer.repeats == 1 and int(sizes[:-2].sum()) >= 2


def _leaves_one_out(cv: CrossValidation, n_groups: int) -> bool:
    return cv.folds == "loo" or (cv.folds == "auto" and n_groups <= MOST_FOR_LEAVE_ONE_OUT)


def outer_folds(training_set: TrainingSet, folds: Folds, seed: int, *, given: bool) -> Folds:
    """The five outer folds of default nested validation. Groups and `given` folds stay whole."""
    units = replace(training_set, groups=folds.assignment[0]) if given else training_set
    outer = _stratified(units, min(NESTED_FOLDS, units.n_groups), 1, seed)
    return outer if _leaves_enough(outer) else folds.first_repeat()


def search_folds(training_set: TrainingSet, given: Folds | None, seed: int) -> Folds:
    """The folds on which `auto` ranks its candidates. Groups and `given` folds stay whole."""
    units = replace(training_set, groups=given.assignment[0]) if given else training_set
    if units.n_groups == 1:  # Splitting it can mislead the ranking, but never the outer folds.
        units = replace(units, groups=np.arange(len(units)))
    count = USUAL_FOLDS if units.n_groups <= MOST_FOR_LEAVE_ONE_OUT else NESTED_FOLDS
    folds = _stratified(units, max(2, min(count, units.n_groups)), 1, seed)
    if not _leaves_enough(folds):
        raise NothingToLearn(
            "The `auto` engine chooses by cross-validation, and these samples are too few to "
            "hold any out. Send more samples, or use the `pls` engine.",
            code="too_few_samples",
        )
    return folds


def _draw(training_set: TrainingSet, cv: CrossValidation, seed: int) -> Folds:
    n_groups = training_set.n_groups
    if _leaves_one_out(cv, n_groups):
        return Folds(training_set.groups[None], n_groups, CrossValidation(folds="loo"))

    if cv.folds == "venetian":
        return _venetian(training_set, max(min(USUAL_FOLDS, n_groups), 2))

    count = min(cv.folds if isinstance(cv.folds, int) else USUAL_FOLDS, n_groups)
    if training_set.targets.codes is not None:
        spread = _groups_per_class(training_set)
        count = min(count, int(spread[spread > 0].min()))
    return _stratified(training_set, max(count, 2), cv.repeats, seed)


def _venetian(training_set: TrainingSet, count: int) -> Folds:
    """Venetian blinds: deal the groups to the folds in turn, in the order of their first rows."""
    groups, codes = training_set.groups, training_set.targets.codes
    dealt = np.argsort(np.unique(groups, return_index=True)[1])
    assignment = dealt.argsort()[groups] % count
    # Classes that recur in step with the blinds would each fall into one fold.
    if codes is not None and (distinct_counts(codes, assignment) == 1).any():
        dealt = dealt[np.argsort(_strata(training_set)[dealt], kind="stable")]
        assignment = dealt.argsort()[groups] % count
    return Folds(assignment[None], count, CrossValidation(folds="venetian"))


def _strata(training_set: TrainingSet) -> Integers:
    """A number for each group's class, the rarest first; all 0 for quantities."""
    strata = np.zeros(training_set.n_groups, dtype=np.intp)
    if (codes := training_set.targets.codes) is not None:
        spread = _groups_per_class(training_set)
        # A group of mixed classes counts as its rarest one, which most needs spreading.
        strata += len(spread)
        np.minimum.at(strata, training_set.groups, spread.argsort().argsort()[codes])
    return strata


def _stratified(training_set: TrainingSet, count: int, repeats: int, seed: int) -> Folds:
    """Stratified random folds: shuffle the groups, sort them by class, and deal them in turn."""
    n_groups, strata = training_set.n_groups, _strata(training_set)
    random = np.random.default_rng(seed)
    assignment = np.empty((repeats, n_groups), dtype=np.intp)
    for folds_of_groups in assignment:
        shuffled = random.permutation(n_groups)
        dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
        folds_of_groups[dealt] = np.arange(n_groups) % count
    scheme = CrossValidation(folds=count, repeats=repeats)
    return Folds(assignment.take(training_set.groups, axis=1), count, scheme)


def _given(training_set: TrainingSet, ids: Sequence[int | float | str], sent: Booleans) -> Folds:
    """Folds from the user's fold IDs, which must keep groups whole and spread each class."""
    if len(ids) != len(sent):
        raise UnusableInput(
            f"`cv.folds` has {len(ids)} fold IDs, but `X` has {len(sent)} rows. Send one for each.",
            code="length_mismatch",
            field="cv",
        )
    assignment = codes_of(picked(ids, sent))
    count = int(assignment.max()) + 1
    if count < 2:
        _refuse("`cv.folds` names only one fold", "Name two or more.")
    fold_of_group = np.empty(training_set.n_groups, dtype=np.intp)
    fold_of_group[training_set.groups] = assignment
    if (torn := np.flatnonzero(fold_of_group[training_set.groups] != assignment)).size:
        sample = quoted(training_set.chain.sample_ids[torn[0]])
        raise UnusableInput(
            f"`cv.folds` splits the group of sample {sample}. "
            "Give all rows of a group, or of a repeated sample ID, the same fold.",
            field="cv",
        )
    codes, classes = training_set.targets.codes, training_set.targets.classes
    if codes is not None and classes is not None:
        confined = [
            classes[code] for code in np.flatnonzero(distinct_counts(codes, assignment) < 2)
        ]
        if confined:
            _refuse(
                f"`cv.folds` puts all samples labelled {listed(confined)} in one fold",
                "Spread each class over two folds or more.",
            )
    return Folds(assignment[None], count, CrossValidation(folds=count))


def _groups_per_class(training_set: TrainingSet) -> Integers:
    assert training_set.targets.codes is not None
    return distinct_counts(training_set.targets.codes, training_set.groups)


def _require_two_groups_per_class(training_set: TrainingSet) -> None:
    if training_set.n_groups == 1:
        _refuse(
            "All samples are in one group, or share one ID",
            "Use several `groups`, or set `cv` to null to skip validation.",
        )
    if (classes := training_set.targets.classes) is not None:
        lone = picked(classes, _groups_per_class(training_set) < 2)
        if lone:
            if len(lone) == len(training_set):
                _refuse(
                    "Every sample has a label of its own",
                    "If `y` holds quantities, send them as numbers to the `pls` engine.",
                    field="y",
                )
            cause = f"The class {listed(lone)} has only one {_unit(training_set)}"
            if len(lone) > 1:
                cause = f"The classes {listed(lone)} have only one {_unit(training_set)} each"
            _refuse(cause, _MORE_OF_A_CLASS, field="y")


def _unit(training_set: TrainingSet) -> str:
    return "group" if training_set.n_groups < len(training_set) else "sample"


def _leaves_enough(folds: Folds) -> bool:
    return all(len(fold_of) - np.bincount(fold_of).max() >= 2 for fold_of in folds.assignment)


def _refuse(cause: str, fix: str, field: str = "cv") -> NoReturn:
    raise CannotSplit(f"{cause}, so the model cannot be cross-validated. {fix}", field=field)
