"""Line new samples up with the features and targets that a model was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.data.names import ambiguous, loose_key, loose_keys, positions
from plserve_models.data.renaming import FEATURE_RULES, SINGLE_PRECISION, by_value, find_renamed
from plserve_models.data.resampling import resample, span, uncovered
from plserve_models.data.targets import Observed, Targets, class_codes, quantities
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.numerics.arrays import Booleans, Floats, Integers, picked
from plserve_models.options import Label
from plserve_models.results import Notice


def match_columns(
    data: Dataset, names: list[str] | None, count: int, declared: DeclaredAxis | None = None
) -> tuple[Floats, list[Notice]]:
    """X in the model's column order: by name where both sides have names, else by position.

    Spectra on another axis are resampled. `declared` is what the model's training files said.
    A row with an unreadable cell is left without values, so that it is rejected.
    """
    X = data.X
    if data.unreadable:
        X = X.copy()
        X[list(data.unreadable)] = np.nan
    notices, sent = list(data.warnings), data.feature_names
    if declared and data.declared_axis:
        declared.require(data.declared_axis)
    if names is None or sent is None or sent == names:
        if data.X.shape[1] != count:
            raise UnusableInput(
                f"`X` has {counted(data.X.shape[1], 'column')}, but the model has "
                f"{counted(count, 'feature')}. Send them all, in the order of training.",
                code="feature_mismatch",
                field="X",
            )
        return X, notices

    places = positions(names, sent)
    if None in places:
        ours, theirs = _Side(Axis(names), declared), _Side(Axis(sent), data.declared_axis)
        DeclaredAxis(ours.unit).require(DeclaredAxis(theirs.unit))
        if ours.continuous_with(theirs) and not _same_points(ours.axis, theirs.axis):
            X, resampled = _resampled(X, data, ours, theirs)
            return X, notices + resampled
        places = find_renamed(names, sent, FEATURE_RULES)
    if None in places:
        raise _lacking(data, names, [at for at, place in enumerate(places) if place is None])
    columns = np.array(places, dtype=np.intp)
    if repeated := ambiguous(columns.tolist(), sent):
        raise UnusableInput(
            f"The data have several columns named {listed(repeated)}, which only their order "
            "tells apart. Send as many as in training, with all features in the order of training.",
            code="feature_mismatch",
            field="feature_names",
        )
    return X.take(columns, axis=1), notices + _unused(sent, columns)


class _Side(NamedTuple):
    """The model's features, or those that were sent."""

    axis: Axis
    declared: DeclaredAxis | None

    @property
    def unit(self) -> str | None:
        return (self.declared and self.declared.unit) or self.axis.spectral_unit

    @property
    def points(self) -> Floats:
        return self.axis.positions[self.axis.spectrum]

    def continuous_with(self, other: "_Side") -> bool:
        """Whether both are spectra. Beside an instrument's own axis, a table's may be uneven."""
        if not (self.declared or other.declared):
            return self.axis.continuous and other.axis.continuous
        return all(s.axis.numeric if s.declared else s.axis.may_be_light for s in (self, other))


def _same_points(ours: Axis, theirs: Axis) -> bool:
    """Whether two spectra differ in print precision alone.

    Rounding errors jump between up and down. A steady offset, as from 1100, 1102... to 1100.4,
    1102.4..., is a real one.
    """
    places = by_value(picked(ours.names, ours.spectrum), theirs.names)
    if None in places:
        return False
    both = np.array([ours.positions[ours.spectrum], theirs.positions[np.array(places)]])
    if np.allclose(both[0], both[1], rtol=SINGLE_PRECISION, atol=0):
        return True
    offsets = both[0] - both[1]
    return bool(np.abs(np.diff(offsets)).max(initial=0) > np.abs(offsets).max())


def _resampled(X: Floats, data: Dataset, ours: _Side, theirs: _Side) -> tuple[Floats, list[Notice]]:
    """The spectra on the model's axis. Covariates beside them are still found by name."""
    spectrum = ours.axis.spectrum
    wanted, given = span(ours.points, ours.unit), span(theirs.points, theirs.unit)
    if (outside := spectrum[uncovered(theirs.points, ours.points)]).size:
        raise _mismatch(
            data,
            "axis_mismatch",
            f"The spectra have {given}, which do not cover the model's {wanted}. They lack "
            f"{listed(picked(ours.axis.names, outside), 5)}. Export the whole range, or check "
            "that this is the right model.",
        )
    covariates, beside = (np.flatnonzero(np.isnan(s.axis.positions)) for s in (ours, theirs))
    places = find_renamed(
        picked(ours.axis.names, covariates), picked(theirs.axis.names, beside), FEATURE_RULES
    )
    if absent := [int(at) for at, place in zip(covariates, places, strict=True) if place is None]:
        raise _lacking(data, ours.axis.names, absent)
    columns = beside[np.array(places, dtype=np.intp)]
    matched = np.empty((len(X), len(ours.axis)))
    matched[:, spectrum] = resample(X[:, theirs.axis.spectrum], theirs.points, ours.points)
    matched[:, covariates] = X[:, columns]
    notices = _unused(theirs.axis.names, np.r_[theirs.axis.spectrum, columns])
    if np.array_equal(np.sort(ours.points), np.sort(theirs.points)):
        return matched, notices  # Only the words around the numbers differ.
    message = f"Spectra with {given} were resampled to the model's {wanted}."
    return matched, [Notice("resampled", message), *notices]


def _lacking(data: Dataset, names: Sequence[str], absent: Sequence[int]) -> UnusableInput:
    known = loose_keys(names)
    others = [name for name in data.feature_names or () if loose_key(name) not in known]
    instead = f"They have {listed(others)}, which the model lacks. " if others else ""
    advice = "Check that this is the right model for these data."
    if 2 * len(absent) <= len(names):
        advice = "Add them, and leave an unknown value empty (null in JSON), or check the model."
    return _mismatch(
        data,
        "feature_mismatch",
        f"The data lack {len(absent):,} of the model's {counted(len(names), 'feature')}: "
        f"{listed([names[at] for at in absent])}. {instead}{advice}",
    )


def _mismatch(data: Dataset, code: str, detail: str) -> UnusableInput:
    detail = f"{detail} {data.mismatch_advice}".rstrip()
    return UnusableInput(detail, code=code, field="feature_names")


def _unused(sent: Sequence[str], columns: Integers) -> list[Notice]:
    if not (extra := picked(sent, np.setdiff1d(np.arange(len(sent)), columns))):
        return []
    message = f"Ignored {counted(len(extra), 'column')} that the model lacks: {listed(extra)}."
    return [Notice("extra_features", message)]


def match_targets(
    data: Dataset, classes: list[Label] | None, names: list[str], exclude_labels: Sequence[Label]
) -> tuple[Booleans, Targets, list[Notice]]:
    """The test rows that have a `y`, and their targets as the model codes them."""
    if data.y is None:
        raise UnusableInput(
            "A test set needs `y`; for a table, name its column in `target`.",
            code="missing_field",
            field="y",
        )
    observed = Observed.read(data.y, exclude_labels)
    known, notices = observed.known, []
    if exclude_labels:
        known &= ~observed.matching(exclude_labels)[0]
    if not known.all():
        skipped = counted(int((~known).sum()), "test sample")
        message = f"Left out {skipped} with no target value, or a label that training excluded."
        notices.append(Notice("unlabelled_samples", message))
    if classes is not None:
        return known, Targets.of_classes(classes, class_codes(observed, known, classes)), notices

    Y, sent = quantities(observed)[known], data.target_names
    by_name = sent is not None and len(sent) == Y.shape[1] > 1
    places = positions(names, sent) if sent and by_name else [None]
    if None not in places:
        return known, Targets(Y[:, np.array(places, dtype=np.intp)]), notices
    if Y.shape[1] != len(names) or (by_name and any(place is not None for place in places)):
        raise UnusableInput(
            f"`y` must hold the model's {counted(len(names), 'target')}: {listed(names)}.",
            code="invalid_target",
            field="y",
        )
    return known, Targets(Y), notices


def overlap_notices(test: Dataset, ids: list[str] | None, fitted: Booleans) -> list[Notice]:
    """Warn of test samples that bear the ID of one in the fit; row numbers say nothing."""
    if test.sample_ids is None or ids is None:
        return []
    known = set(picked(ids, fitted)).difference(test.made_up_ids, [""])
    if not (seen := [sample for sample in test.sample_ids if sample in known]):
        return []
    message = (
        f"Training had the ID of {counted(len(seen), 'test sample')} too: {listed(seen)}. If "
        "they are the same samples, these figures flatter the model; test on new ones."
    )
    return [Notice("seen_in_training", message)]
