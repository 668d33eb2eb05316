"""From a `Dataset` to a `TrainingSet`: which rows are fitted, with which targets and groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plserve_models.data.dataset import Dataset, Numbered, numbered
from plserve_models.data.targets import Observed, Targets, control_labels, interpret
from plserve_models.errors import NothingToLearn, UnusableInput, counted, listed
from plserve_models.model.training_record import ROLES
from plserve_models.numerics.arrays import Booleans, Floats, Integers, codes_of, picked
from plserve_models.options import Label, TargetOptions, TrainOptions
from plserve_models.preprocessing import pipeline
from plserve_models.results import Notice
from plserve_models.training.confounding import on_batches
from plserve_models.validation.training_set import TrainingSet

_FITTED, _EXCLUDED, _UNLABELLED = range(len(ROLES))


@dataclass(frozen=True, kw_only=True)
class SampleSelection:
    """The role of every sample that was sent, and the training set of those to be fitted."""

    data: Dataset
    training_set: TrainingSet
    roles: Integers
    """For each sample sent, its place in `ROLES`."""
    observed: Observed | None
    exclude_labels: list[Label]
    """The labels that the options exclude, and those of QC, pooled and blank samples."""
    target_names: list[str] | None
    batches: list[str | None] | None
    """For each sample sent."""
    notices: list[Notice]

    @property
    def fitted(self) -> Booleans:
        return np.asarray(self.roles == _FITTED)

    def for_all_rows(self, values: Floats) -> Floats:
        """A row for every sample sent, from one for each that is fitted. The others get NaN."""
        if len(values) == len(self.roles):
            return values
        padded = np.full((len(self.roles), *values.shape[1:]), np.nan)
        padded[self.fitted] = values
        return padded


def select_samples(data: Dataset, options: TrainOptions) -> SampleSelection:
    """Leave out what is not to be fitted, read the targets, and run the steps that folds share."""
    predicts = options.predicts
    if data.y is None and predicts != "nothing":
        raise UnusableInput(
            "`y` is required; for a table, name its column in `target`.",
            code="missing_field",
            field="y",
        )
    ids = data.sample_ids or Numbered(len(data.X))
    controls = _controls(data, ids, options)
    exclude_labels = [*options.exclude_labels, *controls]
    observed = None if data.y is None else Observed.read(data.y, exclude_labels)
    roles, notices = _roles(data, ids, observed, exclude_labels, supervised=predicts != "nothing")
    if observed is not None and controls:
        message = (
            f"Left out {counted(int(observed.matching(controls)[0].sum()), 'sample')} labelled "
            f"{listed(controls)}, as QC, pooled or blank samples. To learn such a label as a "
            "class, list it in `classes`."
        )
        notices.append(Notice("control_samples", message))
    fitted = roles == _FITTED
    rows = np.flatnonzero(fitted)
    if len(rows) < 2:
        raise UnusableInput(
            f"A model needs at least two samples, but {len(rows)} of the {len(ids)} can be used. "
            "Send more that have values and a `y`, and are not excluded or of weight 0.",
            code="too_few_samples",
            field="X",
        )

    targets, target_names = Targets(np.empty((len(rows), 0))), None
    if isinstance(options, TargetOptions) and observed is not None:
        targets, found = interpret(observed, fitted, options, classes_only=predicts == "decisions")
        target_names = _target_names(data, observed.numbers.shape[1])
        _refuse_constant_targets(targets, target_names)
        notices += found

    X = data.X
    if len(rows) < len(ids):
        X, ids = X[rows], picked(ids, rows)
    weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
    chain, gap_notices = pipeline.start(X, data.names(), ids, options.preprocess)
    groups, group_notices = _groups(data, rows, ids)
    training_set = TrainingSet(
        chain=chain.advance(weights, shared_only=True),
        targets=targets,
        scale=options.scale,
        sample_weight=weights,
        balanced=options.class_weight == "balanced",
        groups=groups,
    )
    batches = None
    if data.batches is not None:
        batches = [None if batch is None else _batch_name(batch) for batch in data.batches]
        group_notices += on_batches(training_set, picked(batches, rows))
    return SampleSelection(
        data=data,
        training_set=training_set,
        roles=roles,
        observed=observed,
        exclude_labels=exclude_labels,
        target_names=target_names,
        batches=batches,
        notices=[*data.warnings, *notices, *gap_notices, *group_notices],
    )


def count_left_out(data: Dataset, options: TrainOptions) -> int:
    """How many of the samples `select_samples` does not fit."""
    ids = data.sample_ids or Numbered(len(data.X))
    labels = [*options.exclude_labels, *_controls(data, ids, options)]
    observed = None if data.y is None else Observed.read(data.y, labels)
    roles, _notices = _roles(data, ids, observed, labels, options.predicts != "nothing")
    return int(np.count_nonzero(roles != _FITTED))


def _batch_name(batch: Label) -> str | None:
    """Batch 1 and batch 1.0 are the same, and NaN or empty text is no batch."""
    if isinstance(batch, float):
        return None if np.isnan(batch) else str(batch).removesuffix(".0")
    return str(batch).strip() or None


def _controls(data: Dataset, ids: Sequence[str], options: TrainOptions) -> list[Label]:
    """Labels of QC, pooled and blank samples to leave out, provided that two classes remain."""
    if not isinstance(options, TargetOptions):
        return []
    if not (controls := control_labels(data.y, options.classes, options.exclude_labels)):
        return []
    without = [*options.exclude_labels, *controls]
    observed = Observed.read(data.y, without)
    roles, _notices = _roles(data, ids, observed, without, supervised=True)
    others = len(observed.distinct(roles == _FITTED)[0])
    # Among numbers that may be quantities, a label such as "QC" is refused, not left out.
    are_classes = observed.labels is not None or others == 2 or options.task == "classification"
    return controls if others >= 2 and (are_classes or options.classes) else []


def _roles(
    data: Dataset,
    ids: Sequence[str],
    observed: Observed | None,
    exclude_labels: list[Label],
    supervised: bool,
) -> tuple[Integers, list[Notice]]:
    excluded, notices = data.excluded(), []
    if data.sample_weight is not None:
        excluded |= data.sample_weight == 0
    if exclude_labels:
        matches, absent = observed.matching(exclude_labels) if observed else (False, exclude_labels)
        excluded |= matches
        if absent:
            message = f"No sample has the label {listed(absent)} of `exclude_labels`."
            notices.append(Notice("label_not_found", message))

    def leave_out(rows: Integers, code: str, reason: str) -> Integers:
        if rows.size:
            names = listed(picked(ids, rows))
            notices.append(
                Notice(code, f"Left out {counted(len(rows), 'sample')} {reason}: {names}.")
            )
        return rows

    roles = np.where(excluded, _EXCLUDED, _FITTED)
    if supervised and observed is not None:
        unknown_y = np.flatnonzero(~observed.known & ~excluded)
        roles[leave_out(unknown_y, "unlabelled_samples", "with no target value")] = _UNLABELLED
    gappy = np.flatnonzero(np.isnan(data.X[:, 0]) & (roles == _FITTED))
    empty = gappy[np.isnan(data.X[gappy]).all(axis=1)]
    roles[leave_out(empty, "empty_samples", "with no values")] = _EXCLUDED
    return roles, notices


def _target_names(data: Dataset, columns: int) -> list[str]:
    if data.target_names is None:
        return ["y"] if columns == 1 else [f"y{number}" for number in numbered(columns)]
    if len(data.target_names) != columns:
        raise UnusableInput(
            f"`target_names` has {len(data.target_names)} entries, but `y` has "
            f"{counted(columns, 'column')}. Send one name for each column.",
            code="length_mismatch",
            field="target_names",
        )
    return data.target_names


def _refuse_constant_targets(targets: Targets, names: list[str]) -> None:
    columns = np.ascontiguousarray(targets.Y.T)
    constant = np.ptp(columns, axis=1) <= 1e-14 * np.abs(columns[:, 0]) + 1e-100
    if constant.any():
        raise NothingToLearn(
            f"The target {listed(picked(names, constant))} is constant among the samples in the "
            "fit, so there is nothing to predict. Send samples in which it varies.",
            code="constant_target",
            field="y",
        )


def _groups(data: Dataset, rows: Integers, ids: Sequence[str]) -> tuple[Integers, list[Notice]]:
    if data.groups is not None:
        return codes_of(picked(data.groups, rows)), []
    if data.sample_ids is None or (distinct := len(set(ids))) == len(ids):
        return np.arange(len(rows)), []
    message = (
        f"Sample IDs repeat, so the {len(ids):,} rows count as {counted(distinct, 'group')}, and "
        "validation keeps each group whole. Use `groups` to group them otherwise."
    )
    return codes_of(ids), [Notice("repeated_sample_ids", message)]
