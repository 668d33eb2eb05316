"""Read NPY and NPZ files. Sizes are checked first, and nothing is ever unpickled."""

import io
import math
import struct
import tokenize
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import orjson
from numpy.lib import format as npy
from numpy.typing import NDArray

from plserve.errors import Malformed
from plserve.readers.formats import json_values
from plserve.readers.formats.archive import CHUNK, unpacking
from plserve.readers.limits import ReadLimits
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput, listed
from plserve_models.numerics.arrays import Floats

_MAX_HEADER = 2**14
_LOCAL_HEADER = struct.Struct("<26xHH")


def read_npy(content: memoryview, limits: ReadLimits) -> Dataset:
    """Read one array as `X`."""
    return Dataset(X=_matrix(_array(content, "X", limits)))


def read_npz(content: memoryview, archive: zipfile.ZipFile, limits: ReadLimits) -> Dataset:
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
    arrays, checks = {}, []
    # The checksum and the copy both release the interpreter, so they run side by side.
    with unpacking(), ThreadPoolExecutor(1) as pool:
        for name, member in members.items():
            data = _member(content, archive, member, limits)
            if member.compress_type == zipfile.ZIP_STORED:
                checks.append((pool.submit(zlib.crc32, data), member.CRC))
            arrays[name] = _array(data, name, limits)
        X = _matrix(arrays.pop("X"))
        if any(found.result() != declared for found, declared in checks):
            raise zipfile.BadZipFile
    return Dataset(X=X, **_annotations(arrays, limits))


def _member(
    content: memoryview, archive: zipfile.ZipFile, member: zipfile.ZipInfo, limits: ReadLimits
) -> memoryview:
    with archive.open(member) as file:
        if member.compress_type == zipfile.ZIP_STORED:
            skipped = _LOCAL_HEADER.unpack_from(content, member.header_offset)
            start = member.header_offset + _LOCAL_HEADER.size + sum(skipped)
            return content[start : start + member.file_size]
        data = bytearray(file.read(_MAX_HEADER))
        limits.claim_cells(math.prod(_header(memoryview(data), "X")[0]), "An array", bytes_each=0)
        limits.reserve(member.file_size)
        while chunk := file.read(CHUNK):
            data += chunk
    return memoryview(data)


def _header(data: memoryview, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """The shape, whether columns come first, the type, and where the values start."""
    file = io.BytesIO(data[:_MAX_HEADER])
    try:
        old = npy.read_magic(file) == (1, 0)
        shape, by_columns, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
        if min(shape, default=0) < 0:
            raise ValueError
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError, Warning):
        raise Malformed(f"`{name}` is not an NPY array. Save it with NumPy.", field=name) from None
    return shape, by_columns, kind, file.tell()


def _array(data: memoryview, name: str, limits: ReadLimits) -> NDArray[Any]:
    shape, by_columns, kind, start = _header(data, name)
    if kind.kind not in "biufUS" or not kind.itemsize:
        raise UnusableInput(
            f"`{name}` holds Python objects or another type that is not read. Convert it with "
            "astype(float), or astype(str) for text.",
            field=name,
        )
    cells = math.prod(shape)
    limits.claim_cells(math.prod(max(length, 1) for length in shape), f"`{name}`")
    if len(shape) > 2 or len(data) - start < cells * kind.itemsize:
        problem = "has more than two dimensions" if len(shape) > 2 else "is cut short"
        raise (UnusableInput if len(shape) > 2 else Malformed)(f"`{name}` {problem}.", field=name)
    return np.frombuffer(data, kind, cells, start).reshape(shape, order="F" if by_columns else "C")


def _matrix(array: NDArray[Any]) -> Floats:
    if array.dtype.kind not in "iuf" or array.ndim != 2:
        raise UnusableInput(
            "`X` must be an array of numbers with a row per sample; use X.reshape(1, -1) for one.",
            field="X",
        )
    return as_floats(array)


def as_floats(array: NDArray[Any]) -> Floats:
    """A copy in float64: in the body the values are rarely aligned, which would slow all sums."""
    with np.errstate(all="ignore"):
        return array.astype(np.float64, order="C")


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
