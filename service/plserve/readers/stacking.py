"""Stack the samples of several files, which have the same features by now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plserve.readers.limits import ReadLimits
from plserve.readers.precedent import with_features
from plserve.readers.scans.collecting import agreed
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.data.names import positions
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.results import Notice


class Layer(NamedTuple):
    name: str
    places: Sequence[int]
    """For each row, its file's place in the request."""
    data: Dataset


def aligned(data: Dataset, first: Dataset, *, inherited: bool) -> Dataset:
    """A further table with the features of the `first`, which may be `inherited` from a model."""
    try:
        data = with_features(data, first.feature_names, first.declared_axis)
    except UnusableInput as error:
        detail = error.detail if inherited else _unlike(first, data)
        raise UnusableInput(detail, code=error.code, field="file") from None
    if data.feature_names != first.feature_names or data.X.shape[1] != first.X.shape[1]:
        raise UnusableInput(_unlike(first, data), code="feature_mismatch", field="file")
    return data


def _unlike(first: Dataset, data: Dataset) -> str:
    ours, theirs = first.feature_names, data.feature_names
    if not (ours and theirs):
        return "Tables without column names stack only with others of the same width and no names."
    absent = [name for name, at in zip(ours, positions(ours, theirs), strict=True) if at is None]
    return (
        f"Tables are stacked by column name, but this one lacks {listed(absent, 5)}; it has "
        f"{listed(theirs, 5)}. Add the columns, or leave them out with `ignore` or `features`."
    )


def rejected(name: str, sample_id: str, place: int, reason: str, like: Dataset) -> Layer:
    """A row without values, which stands for a file that could not be read."""
    data = Dataset(
        X=np.full((1, like.X.shape[1]), np.nan),
        feature_names=like.feature_names,
        sample_ids=[sample_id],
        unreadable={0: reason},
    )
    return Layer(name, [place], data)


def stack(
    layers: Sequence[Layer], file_ids: Sequence[str], limits: ReadLimits, *, classifies: bool
) -> Dataset:
    """One table, in the order of the files. The first layer names the features and targets."""
    first = layers[0].data
    if len(layers) == 1:
        return first
    limits.claim_cells(sum(data.X.size for *_, data in layers), "The upload", bytes_each=16)
    order = np.argsort(np.concatenate([layer.places for layer in layers]), kind="stable").tolist()

    def joined(field: str, absent: Any) -> Any:
        """A value per row. `absent` gives those of a layer that has none."""
        if all(getattr(layer.data, field) is None for layer in layers):
            return None
        values: list[Any] = []
        for layer in layers:
            own = getattr(layer.data, field)
            own = own.tolist() if isinstance(own, np.ndarray) else own
            values += (
                [absent(layer, row) for row in range(len(layer.places))] if own is None else own
            )
        return [values[at] for at in order]

    def row_name(layer: Layer, row: int) -> str:
        ids = layer.data.sample_ids
        return ids[row] if ids else f"{file_ids[layer.places[0]]}#{row + 1}"

    _check_targets(layers)
    width = _target_shape(first)
    y = joined("y", lambda *_: [None] * width[0] if width else None)
    reasons = [data.unreadable.get(row) for *_, data in layers for row in range(len(data.X))]
    declared, warnings = _declared(layers)
    return replace(
        first,
        X=np.concatenate([layer.data.X for layer in layers])[order],
        y=y and _one_kind(y, classifies),
        sample_ids=joined("sample_ids", row_name),
        groups=joined("groups", row_name),
        batches=joined("batches", lambda *_: None),
        sample_weight=joined("sample_weight", lambda *_: 1.0),
        exclude_samples=[name for layer in layers for name in layer.data.exclude_samples],
        unreadable={row: why for row, at in enumerate(order) if (why := reasons[at])},
        declared_axis=declared,
        warnings=[*warnings, *_warnings(layers)],
    )


def _one_kind(y: list[Any], classifies: bool) -> list[Any]:
    """Make all labels text where one table had class numbers as text, such as `01` beside `10`."""
    words = {label for label in y if isinstance(label, str)}
    spelling = {int(word): word for word in sorted(words) if word.isdecimal() and len(word) < 20}
    if not (spelling or (words and classifies)):
        return y
    return [spelling.get(label, str(label)) if type(label) is int else label for label in y]


def _target_shape(data: Dataset) -> tuple[int, ...]:
    """That of one sample's `y`: empty for a label or a number."""
    return () if data.y is None else np.asarray(data.y[0]).shape


def _check_targets(layers: Sequence[Layer]) -> None:
    labelled = [layer for layer in layers if layer.data.y is not None]
    for name, _, data in labelled[1:]:
        first = labelled[0].data
        ours, theirs = first.target_names or [], data.target_names or []
        alike = not (ours and theirs) or positions(ours, theirs) == list(range(len(theirs)))
        if not alike or _target_shape(data) != _target_shape(first):
            raise UnusableInput(
                f"{quoted(name)} has other targets than {quoted(labelled[0].name)}: "
                f"{listed(theirs or ['y'])}. Give all files the same, in the same order.",
                code="invalid_target",
                field="y",
            )


def _declared(layers: Sequence[Layer]) -> tuple[DeclaredAxis | None, list[Notice]]:
    if not any(layer.data.declared_axis for layer in layers):
        return None, []
    read = [layer for layer in layers if len(layer.data.unreadable) < len(layer.places)]
    return agreed([(name, data.declared_axis or DeclaredAxis()) for name, _, data in read])


def _warnings(layers: Sequence[Layer]) -> list[Notice]:
    """Each warning once, with the files that it is about."""
    files: dict[tuple[str, str], list[str]] = {}
    for name, _, data in layers:
        for notice in data.warnings:
            files.setdefault((notice.code, notice.message), []).append(name)
    alone = sum(not layer.data.unreadable for layer in layers) < 2
    return [
        Notice(code, message if alone else f"In {listed(names, 3)}: {message}")
        for (code, message), names in files.items()
    ]
