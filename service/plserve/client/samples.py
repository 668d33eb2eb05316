"""Gather what the caller holds in memory into the data fields of a request."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from plserve.client import frames
from plserve.client.values import entries, is_frame, is_pandas, matrix, texts
from plserve.schemas.data_fields import DataFields
from plserve_models.errors import UnusableInput
from plserve_models.results import Notice

_TEXTS = ("feature_names", "sample_ids", "target_names", "exclude_samples")
_PER_SAMPLE = ("y", "groups", "batches", "sample_weight", "sample_ids")


def gather(
    X: Any, fields: Mapping[str, Any], *, learning: bool
) -> tuple[dict[str, Any], dict[str, Any], list[Notice]]:
    """The data fields as arrays and lists, the other fields, and what a frame leaves out."""
    given = {name: value for name, value in fields.items() if name in DataFields.model_fields}
    others = {name: value for name, value in fields.items() if name not in given}
    X = _with_rows_joined(X)
    beside = {name: given[name] for name in _PER_SAMPLE if name in given}
    folds = others["cv"].get("folds") if isinstance(others.get("cv"), Mapping) else None
    _check_alignment({"X": X} | beside | {"folds": folds})
    if is_frame(X):
        roles = {name: others.pop(name) for name in frames.COLUMN_FIELDS if name in others}
        if "y" in given and "target" in roles:
            raise UnusableInput("Give either `y` or `target`.", field="target")
        taken = [name for values in beside.values() for name in _names(values)]
        data, notices = frames.split(X, roles, taken, learning=learning)
        data |= given
    else:
        data, notices = {"X": matrix(X)} | given, []
    if "y" in data:
        data = _target(data["y"]) | {name: data[name] for name in data if name != "y"}
    return (
        {
            name: value if name == "X" else (texts if name in _TEXTS else entries)(value, name)
            for name, value in data.items()
            if value is not None
        },
        others,
        notices,
    )


def gather_references(sample_ids: Any, y: Any) -> dict[str, Any]:
    """The data fields of /references."""
    _check_alignment({"sample_ids": sample_ids, "y": y})
    target = _target(y)
    names = target["target_names"] if is_frame(y) else None
    return {
        "sample_ids": texts(sample_ids, "sample_ids"),
        "y": entries(target["y"], "y"),
        "target_names": names,
    }


def lacks_ids(X: Any, fields: Mapping[str, Any]) -> bool:
    """Whether the IDs that are sent for `X` would only be the row numbers that pandas gave it."""
    X = _with_rows_joined(X)
    if fields.get("sample_ids") is not None or not (is_pandas(X) and is_frame(X)):
        return False
    return not frames.holds_ids(X, fields.get("id_column"))


def _with_rows_joined(X: Any) -> Any:
    """Join pandas series into a frame. Each is a sample, and its index names the features."""
    rows = X if isinstance(X, list | tuple) else [X]
    if rows and all(is_pandas(row) and row.ndim == 1 for row in rows):
        return type(rows[0].to_frame())(list(rows)).infer_objects()
    return X


def _names(values: Any) -> list[str]:
    """The column names that a series or a frame carries."""
    names = values.columns if is_frame(values) else [getattr(values, "name", None)]
    return [name for name in names if isinstance(name, str)]


def _target(y: Any) -> dict[str, Any]:
    """`y`, with the names that a series or a frame carries."""
    if not is_frame(y):
        name = getattr(y, "name", None)
        one_column = isinstance(y, np.ndarray) and y.shape[1:] == (1,)
        return {"y": y.ravel() if one_column else y, "target_names": [name] if name else None}
    frame = frames.Frame(y)
    places = range(len(frame.names))
    return {
        "y": frame.column(0) if len(places) == 1 else frame.numbers(places),
        "target_names": frame.names if frame.named else None,
    }


def _check_alignment(parts: Mapping[str, Any]) -> None:
    """Refuse differing indexes: pandas pairs rows by index, but the service by position."""
    indexes = [(name, part.index) for name, part in parts.items() if is_pandas(part)]
    for (before, expected), (name, index) in pairwise(indexes):
        if not index.equals(expected):
            raise UnusableInput(
                f"`{name}` and `{before}` have different indexes. Pass `{name}.loc[{before}.index]`"
                f" to pair rows by index, or `{name}.to_numpy()` to pair them by position.",
                field=name,
            )
