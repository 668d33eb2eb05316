"""Read NPY and NPZ files. Sizes are checked first, and nothing is ever unpickled."""

import io
import math
import tokenize
import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import numpy as np
import orjson
from numpy.lib import format as npy
from numpy.typing import NDArray

from plserve.errors import Malformed
from plserve.readers.formats import json_values
from plserve.readers.formats.archive import CHUNK, as_file, unpacking
from plserve.readers.limits import ReadLimits
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput, listed
from plserve_models.numerics.arrays import Floats

_MAX_HEADER = 2**14
_BAD_HEADER = (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError, Warning)


def read_npy(content: memoryview, limits: ReadLimits) -> Dataset:
    """Read one array as `X`."""
    return Dataset(X=_matrix(_load(partial(as_file, content), len(content), "X", limits)))


def read_npz(archive: zipfile.ZipFile, limits: ReadLimits) -> Dataset:
    """Read arrays that are named as the JSON fields."""
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    unknown = sorted(members.keys() - json_values.ANNOTATIONS - {"X"})
    if unknown or "X" not in members:
        raise UnusableInput(
            f"The NPZ file has {listed(unknown or list(members))}, but needs `X` and may have only "
            f"{', '.join(sorted(json_values.ANNOTATIONS))} beside it. Name the arrays, as in "
            "numpy.savez(file, X=X, y=y).",
            field="file",
        )
    arrays = {
        name: _load(partial(archive.open, member), member.file_size, name, limits)
        for name, member in members.items()
    }
    return Dataset(X=_matrix(arrays.pop("X")), **_annotations(arrays, limits))


def _load(
    opened: Callable[[], IO[bytes]], size: int, name: str, limits: ReadLimits
) -> NDArray[Any]:
    """Load an NPY file of `size` bytes, once its header shows that the array is allowed."""
    with unpacking(), opened() as file:
        _check_header(io.BytesIO(file.read(_MAX_HEADER)), size, name, limits)
    with unpacking(), opened() as file:
        array = npy.read_array(file, allow_pickle=False)
        while file.read(CHUNK):  # A ZIP member's checksum is compared at its end.
            pass
    return array


def _check_header(file: IO[bytes], size: int, name: str, limits: ReadLimits) -> None:
    try:
        old = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, by_columns, kind = read_header(file)
        if min(shape, default=0) < 0:
            raise ValueError
    except _BAD_HEADER:
        raise Malformed(f"`{name}` is not an NPY array. Save it with NumPy.", field=name) from None
    if kind.kind not in "biufUS" or not kind.itemsize:
        raise UnusableInput(
            f"`{name}` holds Python objects or another type that is not read. Convert it with "
            "astype(float), or astype(str) for text.",
            field=name,
        )
    limits.claim_cells(math.prod(max(length, 1) for length in shape), f"`{name}`")
    if len(shape) > 2:
        raise UnusableInput(f"`{name}` has more than two dimensions.", field=name)
    if size - file.tell() < math.prod(shape) * kind.itemsize:
        raise Malformed(f"`{name}` is cut short.", field=name)
    if kind != np.float64 or by_columns:
        limits.reserve(size)  # It is converted after loading, so two copies exist.


def _matrix(array: NDArray[Any]) -> Floats:
    if array.dtype.kind not in "iuf" or array.ndim != 2:
        raise UnusableInput(
            "`X` must be an array of numbers with a row per sample; use X.reshape(1, -1) for one.",
            field="X",
        )
    return as_floats(array)


def as_floats(array: NDArray[Any]) -> Floats:
    """The array in float64, stored row by row, aligned and writable. It is copied if need be."""
    with np.errstate(all="ignore"):
        return np.require(array, np.float64, ["C", "ALIGNED", "WRITEABLE"])


def _annotations(arrays: dict[str, NDArray[Any]], limits: ReadLimits) -> dict[str, Any]:
    """Check the other arrays as their JSON forms are checked."""
    y = arrays.get("y")
    numeric = {}
    if y is not None and y.ndim and y.dtype.kind == "f":
        numeric["y"] = as_floats(arrays.pop("y"))
    texts = {}
    for name, array in arrays.items():
        limits.reserve(100 * array.size + 2 * array.nbytes)
        try:
            values = np.char.decode(array) if array.dtype.kind == "S" else array
            texts[name] = orjson.dumps(np.atleast_1d(values).tolist())
        except (TypeError, ValueError, SystemError):
            raise UnusableInput(f"`{name}` holds text that is not valid.", field=name) from None
    return numeric | json_values.annotations(texts)
