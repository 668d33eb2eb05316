"""Choose the form in which data travel: a file as it is, JSON, NPY or NPZ."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from plserve.client.connection import Body
from plserve.client.frames import as_csv, is_pipeline_export
from plserve.client.samples import gather, lacks_ids
from plserve.client.sources import are_files, find_files, is_file
from plserve.client.values import is_frame, is_pandas
from plserve.schemas.data_fields import DataFields
from plserve.schemas.requests import Naming, TableFields
from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats
from plserve_models.results import Notice

MOST_JSON_CELLS = 5000
"""Up to this many cells, JSON is quicker than NumPy's formats."""

# For these fields None means "not given"; for an option such as `cv` it is a value.
_ABSENT_IF_NONE = {*TableFields.model_fields, *Naming.model_fields, *DataFields.model_fields}
_ABSENT_IF_NONE |= {"samples", "primary", "test", "like"}
_FOR_FILES = {"samples", "sample_columns", "orientation"}


@contextmanager
def data_body(
    X: Any, fields: Mapping[str, Any], *, learning: bool = False
) -> Iterator[tuple[Body, list[Notice]]]:
    """The body for `X`, files or data in memory, and the warnings about a frame's columns.

    Files stay open while the block runs.
    """
    fields = {n: v for n, v in fields.items() if v is not None or n not in _ABSENT_IF_NONE}
    if is_frame(X) and (_FOR_FILES.intersection(fields) or is_pipeline_export(X)):
        X = as_csv(X)
        fields |= {"test": as_csv(fields["test"])} if is_frame(fields.get("test")) else {}
    test = fields.pop("test", None)
    with ExitStack() as stack:
        files = {"file": _uploads(X, stack)} if are_files(X) else {}
        if (samples := fields.pop("samples", None)) is not None:
            if not is_file(samples := as_csv(samples) if is_frame(samples) else samples):
                raise UnusableInput("`samples` must be a path or a data frame.", field="samples")
            files["samples"] = _uploads(samples, stack)
        variables = _variables(fields.pop("variables", None))
        if isinstance(variables, bytes):
            files["variables"] = [("variables", variables)]
        parts, notices = {}, list[Notice]()
        if are_files(test):
            files["test"] = _uploads(test, stack)
        elif test is not None:
            parts["test"] = _test_data(test, fields)
        if are_files(primary := fields.pop("primary", None)):
            files["primary"] = _uploads(primary, stack)
        elif primary is not None:
            parts["primary"] = _primary_data(primary, X, fields)
        if "file" not in files:
            parts["file"], fields, notices = gather(X, fields, learning=learning)
        if isinstance(variables, str | dict):
            fields["variables"] = variables
        yield _encode(parts, files, fields), notices


def json_body(fields: Mapping[str, Any], data: Mapping[str, Any] | None = None) -> Body:
    checked = {name: orjson.Fragment(_json(name, value)) for name, value in fields.items()}
    try:
        content = orjson.dumps({**checked, **(data or {})}, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise UnusableInput(f"The data cannot be written as JSON: {error}.") from None
    return Body(content=[content], content_type="application/json")


def read_whole(source: Any) -> bytes:
    """The content of a path or an open file."""
    content = source.read() if hasattr(source, "read") else Path(source).read_bytes()
    return content.encode() if isinstance(content, str) else bytes(content)


def _variables(given: Any) -> bytes | str | dict[str, Any] | None:
    """A table's content, a sheet's name, or labels by name. Text is a path if that file exists."""
    if given is None or (isinstance(given, str) and not Path(given).exists()):
        return given
    if is_file(given) or is_frame(given):
        return read_whole(as_csv(given) if is_frame(given) else given)
    if not hasattr(given, "items"):
        raise UnusableInput(
            "`variables` must be a path, a sheet's name, a data frame, or labels by feature name.",
            field="variables",
        )
    described = given.dropna() if is_pandas(given) else given
    return {str(name): entry for name, entry in described.items()}


def _test_data(test: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """A comparison's test set: a pair (X, y), or a frame laid out like the training one."""
    X, y = test if isinstance(test, tuple) else (test, None)
    roles = {name: fields[name] for name in ("id_column", "features") if name in fields}
    source = {"y": y} if y is not None else {"target": fields.get("target", [])}
    return gather(X, roles | source, learning=False)[0]


def _primary_data(primary: Any, X: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """An adjustment's samples from the first instrument. Row numbers are no IDs to pair them by."""
    roles = {name: fields[name] for name in ("id_column", "features") if name in fields}
    roles = roles if is_frame(primary) else {}
    data = gather(primary, roles, learning=False)[0]
    if lacks_ids(primary, roles) or lacks_ids(X, fields):
        data.pop("sample_ids", None)
    return data


def _uploads(source: Any, stack: ExitStack) -> list[tuple[str, IO[bytes] | bytes]]:
    """The service tells a file's kind by its content. Its name is the ID of a spectrum."""
    (name, first), *others = found = find_files(source)
    # A pipe can be read only once, and a retry needs the content again. Nor may a process keep
    # thousands of files open.
    if not others and isinstance(first, Path) and first.is_file():
        return [(name, stack.enter_context(first.open("rb")))]
    return [(name or f"{at}", read_whole(each)) for at, (name, each) in enumerate(found, 1)]


def _encode(
    parts: Mapping[str, dict[str, Any]], files: dict[str, Any], fields: Mapping[str, Any]
) -> Body:
    if not files and any(data["X"].dtype == object for data in parts.values()):
        # Only JSON can hold a word among the numbers.
        return _as_json(
            {name: data | {"X": data["X"].tolist()} for name, data in parts.items()}, fields
        )
    sent = [name for data in parts.values() for name in data]
    large = sum(data["X"].size for data in parts.values()) > MOST_JSON_CELLS
    if large and not files and sent == ["X"] and list(fields) == ["model_id"]:
        return Body(_npy(parts["file"]["X"]), "application/x-npy", query=fields)
    # JSON would turn an infinity into a missing value.
    infinite = any(_has_infinity(values) for data in parts.values() for values in data.values())
    if files or infinite or large:
        archives = {name: _npz(data) for name, data in parts.items()}
        if None not in archives.values():
            files |= {name: [(f"{name}.npz", archive)] for name, archive in archives.items()}
            listed = [(name, file) for name, several in files.items() for file in several]
            return Body(form=_form(fields), files=listed)
    if files or infinite:
        raise UnusableInput(
            "The data hold an infinite number. Use NaN where a value is missing."
            if infinite
            else "Words among numbers, and labels of mixed types or with gaps, cannot go beside a "
            "file. Send both as files."
        )
    return _as_json(parts, fields)


def _as_json(parts: Mapping[str, dict[str, Any]], fields: Mapping[str, Any]) -> Body:
    beside = {name: data for name, data in parts.items() if name != "file"}
    return json_body(fields, parts["file"] | beside)


def _has_infinity(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.dtype.kind == "f" and bool(np.isinf(values).any())
    if values and isinstance(values[0], list):
        return any(isinstance(row, list) and _has_infinity(row) for row in values)
    return not set(map(type, values)) <= {str, int} and (np.inf in values or -np.inf in values)


def _npy(X: Floats) -> list[bytes | memoryview]:
    """An NPY file's header, and the array's own memory."""
    X, header = np.ascontiguousarray(X), io.BytesIO()
    npy_format.write_array_header_1_0(header, npy_format.header_data_from_array_1_0(X))
    return [header.getvalue(), X.data.cast("B")]


def _npz(data: Mapping[str, Any]) -> bytes | None:
    """The data as an NPZ file, or None if an array would change some field's values or types."""
    arrays: dict[str, Any] = {name: _array(values) for name, values in data.items()}
    if any(array is None for array in arrays.values()):
        return None
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def _array(values: Any) -> NDArray[Any] | None:
    if isinstance(values, np.ndarray):
        return None if values.dtype == object else values
    cells = np.array(values, dtype=object)
    kinds = set(map(type, cells.flat))
    if kinds <= {int, float, type(None)} and (float in kinds or cells.ndim > 1):
        return cells.astype(np.float64)
    array = np.array(values) if kinds in ({str}, {int}, {bool}) else cells
    return None if array.dtype.kind == "O" else array


def _form(fields: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else _json(name, value)
        for name, value in fields.items()
    }


def _json(name: str, value: Any) -> str:
    """An option as JSON. The standard encoder refuses NaN, which orjson would write as null."""
    try:
        return json.dumps(value, allow_nan=False, default=lambda other: other.tolist())
    except (ValueError, TypeError, AttributeError):
        raise UnusableInput(
            f"`{name}` must be made of text, finite numbers, lists and dictionaries.",
            code="invalid_option",
            field=name,
        ) from None
