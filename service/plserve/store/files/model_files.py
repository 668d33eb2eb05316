"""The model file: a joblib dump of numeric arrays and built-in values, and nothing else."""

import io
import json
import pickle
from typing import Any, ClassVar

import numpy as np
from joblib.numpy_pickle import NumpyArrayWrapper, NumpyPickler, NumpyUnpickler

_PROTOCOL = 5
_SCALARS = {str, int, float, bool, type(None)}
_NUMERIC_KINDS = "biuf"
_PACK_FROM = 16
_BYTES_PER_ENTRY = 120  # a short string, and its slots in a list and in an index by name
_ADMITTED: dict[tuple[str, str], type] = {
    ("joblib.numpy_pickle", "NumpyArrayWrapper"): NumpyArrayWrapper,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
}


def encode(plain: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    NumpyPickler(file, protocol=_PROTOCOL).dump(_packed(plain))
    return file.getvalue()


def decode(content: bytes) -> dict[str, Any]:
    """Read what `encode` wrote. No class outside `_ADMITTED` is imported or called."""
    plain = _unpacked(_Unpickler("", io.BytesIO(content), ensure_native_byte_order=True).load())
    if not isinstance(plain, dict):
        raise pickle.UnpicklingError("a model file holds a dict")
    return plain


def footprint(value: object) -> int:
    """Roughly the memory that a decoded value takes."""
    if isinstance(value, np.ndarray):
        return _BYTES_PER_ENTRY + value.nbytes
    if isinstance(value, dict):
        return sum(map(footprint, value.items()))
    if isinstance(value, list | tuple):
        return sum(map(footprint, value))
    return _BYTES_PER_ENTRY + (len(value) if isinstance(value, str) else 0)


def _packed(value: Any) -> Any:
    """Turn long lists into JSON bytes: joblib's pickler spends microseconds on every entry."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, np.generic):  # these would dump, and then be refused on loading
        return _packed(value.item())
    if isinstance(value, np.ndarray) and value.dtype.kind in _NUMERIC_KINDS:
        return np.asarray(value)
    if isinstance(value, dict):
        return {_packed(key): _packed(entry) for key, entry in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_packed, value))
    if isinstance(value, list):
        if len(value) >= _PACK_FROM and set(map(type, value)) <= _SCALARS:
            return json.dumps(value, separators=(",", ":")).encode()
        return list(map(_packed, value))
    raise TypeError(f"a model file cannot hold this {type(value).__name__}")


def _unpacked(value: Any) -> Any:
    if isinstance(value, bytes):
        return json.loads(value)
    if isinstance(value, dict):
        return {key: _unpacked(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_unpacked, value))
    return value


class _Unpickler(NumpyUnpickler):  # type: ignore[misc]
    dispatch: ClassVar[dict[int, Any]] = NumpyUnpickler.dispatch.copy()

    def find_class(self, module: str, name: str) -> type:
        if (module, name) not in _ADMITTED:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a model file")
        return _ADMITTED[module, name]

    def load_build(self) -> None:
        """Check an array's type before joblib reads it: an object array is a nested pickle."""
        target, state = self.stack[-2:]
        if isinstance(target, NumpyArrayWrapper):
            dtype = state["dtype"]
            if not isinstance(dtype, np.dtype) or dtype.hasobject:
                raise pickle.UnpicklingError("a model file holds no object arrays")
            if dtype.kind not in _NUMERIC_KINDS:
                raise pickle.UnpicklingError("a model file holds only numeric arrays")
        elif not isinstance(target, np.dtype):
            raise pickle.UnpicklingError("a model file builds only arrays")
        super().load_build()

    dispatch[pickle.BUILD[0]] = load_build
