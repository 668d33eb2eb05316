"""Plain sentences that say why a sample was flagged or rejected."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from plserve_models.errors import counted, listed, quoted
from plserve_models.model.model import Model
from plserve_models.model.predictor import Applied
from plserve_models.numerics.arrays import LARGEST_VALUE, Booleans, Floats, Integers, blocks

UNCHECKED = "The model was not validated, so it has no limits to check this sample against."
WEAK_MODEL = "The model failed its validation, so none of its results can be relied on."
EXTREME = "It is far more extreme than most training samples (T2)."
IMPUTED = "Missing values were filled in."
_FAR = "It has a very different value in {}, which never varied in training."
_NEGATIVE = (
    "It has a negative value in {}, which no training sample had. Where the model takes a "
    "logarithm, that counts as 0."
)

_CELLS_AT_ONCE = 2**18
_NAMED = 3
_BANDS = 10


def for_residuals(model: Model, X: Floats, applied: Applied, flagged: Booleans) -> Iterator[str]:
    """For each row over the Q limit, a sentence on the features that contribute most to Q."""
    for rows in _blocks(X, flagged):
        residuals = model.predictor.residuals(X, applied, rows)
        for where in largest_contributions(model, residuals):
            yield f"It is unlike the training samples (Q). {where}"


def largest_contributions(model: Model, residuals: Floats) -> list[str]:
    """For n x p residuals, a sentence per row on its top Q contributions: features or a band."""
    shares, names = np.square(residuals), model.used_features
    shares /= shares.sum(axis=1, keepdims=True)
    rows, (n, p) = np.arange(len(shares)), shares.shape
    if model.is_spectral:
        edges = np.arange(_BANDS + 1) * p // _BANDS
        bands = np.add.reduceat(shares, edges[:-1], axis=1)
        band, band_share = bands.argmax(axis=1), bands.max(axis=1)
    top = np.empty((n, min(_NAMED, p)), dtype=np.intp)
    top_shares = np.empty(top.shape)
    for rank in range(top.shape[1]):
        top[:, rank] = best = shares.argmax(axis=1)
        top_shares[:, rank], shares[rows, best] = shares[rows, best], -1
    phrases = []
    for row, (columns, parts) in enumerate(zip(top.tolist(), top_shares.tolist(), strict=True)):
        # Beside one spike, the next largest features are only noise.
        count = sum(part >= parts[0] / 10 for part in parts)
        share = sum(parts[:count])
        if model.is_spectral and share < 0.5:
            first, last = names[edges[band[row]]], names[edges[band[row] + 1] - 1]
            share, place = band_share[row], f"in the band from {first} to {last}"
        else:
            place = f"in {listed(_named(model, columns[:count]))}"
        phrases.append(f"Of the difference, {max(share, 0.01):.0%} lies {place}.")
    return phrases


def for_departures(model: Model, X: Floats, flagged: Booleans) -> Iterator[str]:
    """For each flagged row, the features in which it has values that training never had."""
    predictor, blend = model.predictor, model.predictor.blend
    for rows in _blocks(X, flagged):
        far, negative = np.zeros((2, len(rows), len(model.used_features)), np.bool_)
        if constants := predictor.constants:
            far[:, constants.columns] = constants.departures(predictor.processed(X[rows]).X)
        if blend and blend.takes_logarithms:
            negative = blend.shared(predictor.stages, X[rows]).X < 0
        for cells in zip(far, negative, strict=True):
            yield " ".join(
                sentence.format(listed(_named(model, np.flatnonzero(own).tolist()), _NAMED))
                for sentence, own in zip((_FAR, _NEGATIVE), cells, strict=True)
                if own.any()
            )


def for_range(model: Model, values: Floats, outside: Booleans) -> Iterator[str]:
    """For each row of n x m predictions that has any `outside`, the first such response."""
    assert model.trained_range is not None and model.summary.target_names
    spans = [f"{least:.4g} to {most:.4g}" for least, most in model.trained_range.T.tolist()]
    rows = np.flatnonzero(outside.any(axis=1))
    for row, at in zip(rows.tolist(), outside[rows].argmax(axis=1).tolist(), strict=True):
        fault = "negative" if values[row, at] < 0 <= model.trained_range[0, at] else "out of range"
        name = quoted(model.summary.target_names[at])
        yield f"The predicted {name} is {fault}: the training values ran from {spans[at]}."


def for_rejection(model: Model, row: Floats) -> str:
    """Why a row of the features that were sent has no result."""
    used = row[model.used_columns]
    if (huge := np.abs(used) > LARGEST_VALUE).any():
        return (
            f"The value of {listed(_named(model, [int(huge.argmax())]))} is infinite or too large."
        )
    if (missing := int(np.isnan(used).sum())) == len(used):
        return "It has no values."
    if 2 * missing > len(used):
        return f"It lacks {missing:,} of the model's {counted(len(used), 'value')}."
    steps = model.summary.options["preprocess"]
    if 2 * (missing + np.sum(used == 0)) > len(used) and any(step.get("zeros") for step in steps):
        return "Over half of its values are missing or 0, which this model takes for missing."
    if any(step["step"] == "log" for step in steps) and used[at := np.nanargmin(used)] <= 0:
        name = listed(_named(model, [int(at)]))
        return f"The value of {name} is {used[at]:g}, and the `log` step needs values above 0."
    return "The model's preprocessing cannot take its values; they may be all alike, or all 0."


def _named(model: Model, columns: Sequence[int]) -> list[str]:
    """The names of some used features, each followed by any label."""
    names = [model.used_features[column] for column in columns]
    pairs = zip_longest(names, model.labels_of(names) or ())
    return [f"{name} ({label})" if label else name for name, label in pairs]


def _blocks(X: Floats, flagged: Booleans) -> list[Integers]:
    rows = flagged.nonzero()[0]
    return [rows[some] for some in blocks(len(rows), _CELLS_AT_ONCE // X.shape[1])]
