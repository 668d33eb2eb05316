"""Gather what the caller holds in memory into the data fields of a request."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plserve.client import frames
from plserve.client.values import entries, is_frame, is_pandas, matrix, texts
from plserve.readers.schema import DataFields
from plserve_models.errors import UnusableInput

_TEXTS = ("feature_names", "sample_ids", "target_names", "exclude_samples")
_PER_SAMPLE = ("y", "groups", "sample_weight")


def gather(
    X: Any, fields: Mapping[str, Any], *, learning: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data fields as arrays and lists, and the other fields."""
    given = {name: value for name, value in fields.items() if name in DataFields.model_fields}
    others = {name: value for name, value in fields.items() if name not in given}
    if is_pandas(X) and X.ndim == 1:
        X = X.to_frame().T.infer_objects()
    if is_frame(X):
        roles = {name: others.pop(name) for name in frames.COLUMN_FIELDS if name in others}
        _check_one_source(given, roles)
        _check_alignment(X, given)
        data = frames.split(X, roles, learning=learning) | given
    else:
        data = {"X": matrix(X)} | given
    if "y" in data:
        data = _target(data["y"]) | {name: data[name] for name in data if name != "y"}
    return {
        name: value if name == "X" else (texts if name in _TEXTS else entries)(value, name)
        for name, value in data.items()
        if value is not None
    }, others


def _target(y: Any) -> dict[str, Any]:
    """`y`, with the names that a series or a frame carries."""
    if not is_frame(y):
        name = getattr(y, "name", None)
        return {"y": y, "target_names": [name] if name else None}
    frame = frames.Frame(y)
    places = range(len(frame.names))
    return {
        "y": frame.column(0) if len(places) == 1 else frame.numbers(places),
        "target_names": frame.names if frame.has_names else None,
    }


def _check_one_source(given: Mapping[str, Any], roles: Mapping[str, Any]) -> None:
    if "y" in given and "target" in roles:
        raise UnusableInput("Give either `y` or `target`.", field="target")


def _check_alignment(X: Any, given: Mapping[str, Any]) -> None:
    """pandas pairs rows by index and the service by position, so the two must agree."""
    for name in _PER_SAMPLE:
        series: Any = given.get(name)
        if is_pandas(X) and is_pandas(series) and not np.array_equal(X.index, series.index):
            raise UnusableInput(
                f"`{name}` and `X` have different indexes. Pass `{name}.loc[X.index]` to pair rows "
                f"by index, or `{name}.to_numpy()` to pair them by position.",
                field=name,
            )
