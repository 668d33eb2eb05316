"""Stack the samples of several files, which have the same features by now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plserve.readers.formats.paths import sample_id
from plserve.readers.limits import ReadLimits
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


def rejected(name: str, place: int, reason: str, like: Dataset) -> Layer:
    """A row without values, which stands for a file that could not be read."""
    data = Dataset(
        X=np.full((1, like.X.shape[1]), np.nan),
        feature_names=like.feature_names,
        sample_ids=[sample_id(name) or str(place + 1)],
        unreadable={0: reason},
    )
    return Layer(name, [place], data)


def stack(layers: Sequence[Layer], limits: ReadLimits) -> Dataset:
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
        return ids[row] if ids else f"{sample_id(layer.name) or layer.places[0] + 1}#{row + 1}"

    _check_targets(layers)
    width = _target_shape(first)
    reasons = [data.unreadable.get(row) for *_, data in layers for row in range(len(data.X))]
    declared, warnings = _declared(layers)
    return replace(
        first,
        X=np.concatenate([layer.data.X for layer in layers])[order],
        y=joined("y", lambda *_: [None] * width[0] if width else None),
        sample_ids=joined("sample_ids", row_name),
        groups=joined("groups", row_name),
        batches=joined("batches", lambda *_: None),
        sample_weight=joined("sample_weight", lambda *_: 1.0),
        exclude_samples=[name for layer in layers for name in layer.data.exclude_samples],
        unreadable={row: why for row, at in enumerate(order) if (why := reasons[at])},
        declared_axis=declared,
        warnings=[*warnings, *_warnings(layers)],
    )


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
