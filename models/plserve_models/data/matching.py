"""Line new samples up with the features and targets that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.names import ambiguous, positions
from plserve_models.data.targets import Observed, Targets, class_codes, quantities
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.numerics.arrays import Booleans, Floats, picked
from plserve_models.options import Label
from plserve_models.results import Notice


def match_columns(
    data: Dataset, names: list[str] | None, count: int
) -> tuple[Floats, list[Notice]]:
    """X in the model's column order: by name where both sides have names, else by position.

    A row with an unreadable cell is left without values, so that it is rejected.
    """
    X = data.X
    if data.unreadable:
        X = X.copy()
        X[list(data.unreadable)] = np.nan
    notices, sent = list(data.warnings), data.feature_names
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
    if absent := [name for name, place in zip(names, places, strict=True) if place is None]:
        raise UnusableInput(
            f"The data lack {len(absent):,} of the model's {counted(count, 'feature')}: "
            f"{listed(absent, 20)}. Add them, and leave an unknown value empty (null in JSON).",
            code="feature_mismatch",
            field="feature_names",
        )
    columns = np.array(places, dtype=np.intp)
    if repeated := ambiguous(columns.tolist(), sent):
        raise UnusableInput(
            f"The data have several columns named {listed(repeated)}, which only their order "
            "tells apart. Send as many as in training, with all features in the order of training.",
            code="feature_mismatch",
            field="feature_names",
        )
    if extra := [sent[place] for place in np.setdiff1d(np.arange(len(sent)), columns, True)]:
        message = f"Ignored {counted(len(extra), 'column')} that the model lacks: {listed(extra)}."
        notices.append(Notice("extra_features", message))
    return X.take(columns, axis=1), notices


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
        message = f"Left out {skipped} with no `y`, or with a label that training excluded."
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
    known = set(picked(ids, fitted))
    if not (seen := [sample for sample in test.sample_ids if sample in known]):
        return []
    message = (
        f"Training had the ID of {counted(len(seen), 'test sample')} too: {listed(seen)}. If "
        "they are the same samples, these figures flatter the model; test on new ones."
    )
    return [Notice("seen_in_training", message)]
