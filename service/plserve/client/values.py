"""Lists, arrays and series as the numbers and labels that the API takes.

pandas and Polars objects are known by their methods, so neither package is imported.
"""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from plserve_models.errors import UnusableInput
from plserve_models.numerics.arrays import Floats

NUMERIC_KINDS = "biuf"


def is_pandas(value: object) -> bool:
    return hasattr(value, "iloc")


def is_frame(value: object) -> bool:
    return all(hasattr(type(value), name) for name in ("columns", "dtypes", "shape"))


def is_number(cell: object) -> bool:
    """Whether a cell is a number or missing. Text that looks like a number is neither."""
    return cell is None or isinstance(cell, Real | Decimal | np.bool_)


def matrix(X: Any) -> Floats:
    """Rows of numbers in float64, with NaN where missing. A flat sequence is one row."""
    if not (isinstance(X, list | tuple | range) or hasattr(X, "__array__")):
        raise UnusableInput(
            "`X` must be an array, a list of rows, a data frame or a table's path, "
            f"not a {type(X).__name__}.",
            field="X",
        )
    try:
        cells = np.atleast_2d(_unmasked(X) if isinstance(X, np.ma.MaskedArray) else X)
    except ValueError:
        raise UnusableInput("The rows of `X` must all have one length.", field="X") from None
    if cells.ndim != 2:
        raise UnusableInput(f"`X` must have two dimensions, not {cells.ndim}.", field="X")
    if cells.dtype.kind not in NUMERIC_KINDS:
        # One text cell makes NumPy spell every number of a list as text.
        original = np.array(X, dtype=object, ndmin=2) if cells.dtype.kind == "U" else cells
        for (row, column), cell in np.ndenumerate(original):
            if cells.dtype.kind in "mM" or not is_number(cell):
                raise UnusableInput(
                    f"`X` must hold numbers, with None or NaN where one is missing; row {row + 1}, "
                    f"column {column + 1} holds a {type(cell).__name__}.",
                    field="X",
                )
    return np.asarray(cells, dtype=np.float64, order="C")


def entries(values: Any, field: str) -> Any:
    """One entry per sample or column: a numeric array, or a list with None where missing."""
    if isinstance(values, str | bytes | set | Mapping) or not hasattr(values, "__len__"):
        raise UnusableInput(f"`{field}` must be a list, an array or a series.", field=field)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    elif is_pandas(values) or hasattr(values, "to_series"):
        values = _from_pandas(values) if hasattr(values, "isna") else values.to_numpy()
    elif hasattr(values, "to_list"):
        values = values.to_list()
    if isinstance(values, np.ndarray):
        if values.dtype.kind in NUMERIC_KINDS:
            exact = np.float64 if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
            return np.asarray(values, dtype=exact, order="C")
        values = (
            np.datetime_as_string(values, "auto") if values.dtype.kind == "M" else values
        ).tolist()
    kinds = set(map(type, values))
    return list(values) if kinds <= {str, int, bool} else [_plain(value) for value in values]


def texts(values: Any, field: str) -> list[str]:
    """Names or IDs as text, even if they look like numbers."""
    found = entries(values, field)
    found = found.tolist() if isinstance(found, np.ndarray) else found
    for place, value in enumerate(found):
        if value is None or value != value:
            raise UnusableInput(f"`{field}` lacks entry {place + 1}.", field=field)
    return list(map(str, found))


def _from_pandas(values: Any) -> Any:
    array = values.to_numpy()
    if not values.isna().any(axis=None) or getattr(values, "dtype", None) == np.float64:
        return array
    # NumPy would turn whole-number labels with a gap among them into floats.
    return np.where(values.isna(), None, values.astype(object).to_numpy())


def _unmasked(X: "np.ma.MaskedArray[Any, Any]") -> Any:
    return (
        np.ma.filled(X.astype(np.float64), np.nan) if X.dtype.kind in NUMERIC_KINDS else X.tolist()
    )


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, bytes):  # as HDF5 and ARFF files give labels
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | Decimal):
        return None if value != value else float(value)
    return value if value is None or isinstance(value, str | int) else str(value)
