"""Warnings about what could mislead: dead or copied features, unbalanced classes, replicates."""

import numpy as np

from plserve_models.errors import listed, quoted
from plserve_models.numerics.arrays import Integers, blocks, evenly, picked
from plserve_models.numerics.threads import CACHED_CELLS, over_rows
from plserve_models.preprocessing.scaling import Scaled
from plserve_models.results import Metrics, Notice
from plserve_models.training.fitting import FittedPipeline
from plserve_models.training.sample_selection import SampleSelection
from plserve_models.validation.training_set import TrainingSet

_UNBALANCED_RATIO = 3
_NEIGHBOURS = 8


def on_features(training_set: TrainingSet, pipeline: FittedPipeline) -> list[Notice]:
    """Warn of features that are constant, or that `impute` dropped."""
    notices, names = [], pipeline.chain.names
    if constant := picked(names, pipeline.scaling.multiplier == 0):
        message = f"These features are constant, so the model ignores them: {listed(constant)}."
        notices.append(Notice("constant_features", message))
    before = training_set.chain
    for stage in pipeline.chain.stages[len(before.stages) :]:
        if stage.step.step == "impute" and stage.columns is not None:
            lost = np.flatnonzero(~np.isin(before.columns, pipeline.chain.columns))
            message = (
                "Features that lack too many values were dropped. After all steps, these are not "
                f"used: {listed(picked(before.names, lost))}."
            )
            return [*notices, Notice("features_dropped", message)]
    return notices


def on_copied_targets(selection: SampleSelection) -> list[Notice]:
    """Warn of a feature that is the target itself, with which any model looks perfect."""
    data, rows = selection.data, np.flatnonzero(selection.fitted)
    if selection.observed is None or selection.target_names is None or len(rows) < 10:
        return []
    targets = selection.training_set.targets
    Y = targets.Y if selection.observed.labels is not None else selection.observed.numbers[rows]
    # A checksum of ten rows finds the columns that are worth comparing in full.
    few = evenly(len(rows), 10)
    checksums, target_checksums = (
        (A * np.sqrt(few + 2)[:, None]).cumsum(axis=0)[-1] for A in (data.X[rows[few]], Y[few])
    )
    alike = np.flatnonzero(np.isin(checksums, target_checksums))
    copies = [j for j in alike.tolist() if (data.X[rows, j] == Y.T).all(axis=1).any()]
    if not copies:
        return []
    names = picked(data.names(), np.array(copies))
    message = (
        f"The feature {listed(names)} equals the target, so the model reads its answer off the "
        "input and every metric flatters it. Leave that column out."
    )
    return [Notice("target_among_features", message)]


def on_balance(training_set: TrainingSet, metrics: Metrics | None, held_out: bool) -> list[Notice]:
    codes, classes = training_set.targets.codes, training_set.targets.classes
    if codes is None or classes is None or metrics is None or metrics.sensitivity is None:
        return []
    masses, sizes = np.bincount(codes, training_set.weights()), np.bincount(codes)
    small, large = int(masses.argmin()), int(masses.argmax())
    if masses[large] <= _UNBALANCED_RATIO * masses[small]:
        return []
    message = (
        f"The class {quoted(classes[small])} has {sizes[small]:,} samples against {sizes[large]:,} "
        f"of {quoted(classes[large])}, and its {'held-out' if held_out else 'training'} "
        f"sensitivity is {metrics.sensitivity[small]:.0%}. Accuracy hides this. To give the "
        'classes equal say, set `class_weight` to "balanced".'
    )
    return [Notice("unbalanced_classes", message)]


def on_replicates(training_set: TrainingSet, scaled: Scaled | None = None) -> list[Notice]:
    """Warn of nearly identical rows in different groups, which the folds could separate.

    `scaled` is the training set as scaled, if that is at hand.
    """
    twins = _near_duplicates(scaled or Scaled(training_set.scaled(), training_set.weights()))
    twins = twins[training_set.groups[twins[:, 0]] != training_set.groups[twins[:, 1]]]
    if not twins.size:
        return []
    first, second = (training_set.chain.sample_ids[row] for row in twins[0])
    message = (
        f"Some samples are identical or nearly so, such as {quoted(first)} and {quoted(second)}. "
        "If they are replicates, mark them with `groups`: otherwise each vouches for its twin, and "
        "validation flatters the model."
    )
    return [Notice("replicates", message)]


def _near_duplicates(scaled: Scaled) -> Integers:
    """k x 2 row numbers of pairs that lie far closer than the density around them explains."""
    Z = scaled.Z
    n, p = Z.shape
    # Replicates matter only if there are many, so on large data a sample of rows finds them.
    probes = evenly(n, min(n, max(12, min(2**20 // n, 2**30 // (n * p)))))
    if scaled.tall or (scaled.weights != 1).any():
        probed, norms, squares = Z[probes], np.empty(n), np.empty((len(probes), n))

        def measure(rows: slice) -> None:
            norms[rows], squares[:, rows] = np.vecdot(Z[rows], Z[rows]), probed @ Z[rows].T

        over_rows(measure, Z)
    else:
        norms, squares = scaled.cross_product.diagonal(), scaled.cross_product[probes]
    squares *= -2
    squares += norms
    squares[np.arange(len(probes)), probes] = np.inf
    nearest, k = squares.argmin(axis=1), min(_NEIGHBOURS, (n - 1) // 2)
    gaps = (Z[probes[some]] - Z[nearest[some]] for some in blocks(len(probes), CACHED_CELLS // p))
    closest = np.concatenate([np.sqrt(np.vecdot(gap, gap)) for gap in gaps])
    twins = closest == 0
    if k > 1:
        squares.partition(2 * k - 1, axis=1)
        ordered = np.sort(squares[:, : 2 * k], axis=1)
        near, far = np.sqrt(np.maximum(ordered[:, [k - 1, -1]].T + norms[probes], 1e-300))
        # Distances to the kth and 2kth neighbours tell the local dimension, and so how often
        # chance alone would bring a first neighbour this close.
        dimension = min(np.log(2) / max(float(np.median(np.log(far / near))), 1e-3), p)
        ratios = np.minimum(closest / near, 1)
        twins |= (ratios < 0.4) & (k * len(probes) * ratios**dimension < 0.01)
        # Where most rows have a twin, each pair may be less striking.
        if (usual := np.median(ratios)) < 0.7 and k * usual**dimension < 0.1:
            twins |= ratios <= usual
    return np.column_stack([probes[twins], nearest[twins]])
