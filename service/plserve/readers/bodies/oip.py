"""Read an inference request of the Open Inference Protocol, with JSON or binary tensors."""

import math
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from plserve.errors import Malformed
from plserve.readers.bodies.json_samples import decode_with_nan, read_samples
from plserve.readers.formats import json_values
from plserve.readers.formats.json_matrix import NotANumber, read_flat
from plserve.readers.formats.numpy_files import as_floats
from plserve.readers.formats.scanning import count_bytes
from plserve.readers.limits import ReadLimits
from plserve.readers.payload import Body
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput, counted, quoted
from plserve_models.numerics.arrays import Floats

_TYPES = {f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)} | {
    f"{name}{bits}": f"<{code}{bits // 8}"
    for name, code in (("INT", "i"), ("UINT", "u"))
    for bits in (8, 16, 32, 64)
}


class _Parameters(msgspec.Struct):
    binary_data_size: int | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class _Input(msgspec.Struct, forbid_unknown_fields=True):
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=1)]], msgspec.Meta(max_length=8)]
    datatype: str
    name: str = "X"
    parameters: _Parameters | None = None
    data: msgspec.Raw = msgspec.Raw(b"null")


class _Output(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    parameters: _Parameters | None = None


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    inputs: list[_Input]
    id: str | None = None
    model_name: str | None = None  # Some clients repeat it from the path.
    outputs: list[_Output] | None = None
    parameters: _Parameters | None = None


_DECODER = msgspec.json.Decoder(_Request)
_IDS = "sample_ids"
_TEXTS = msgspec.json.Decoder(list[str])


@dataclass(frozen=True, kw_only=True)
class InferRequest:
    """The samples, and the form that the reply should take."""

    data: Dataset
    id: str | None
    outputs: dict[str, bool]
    """The outputs asked for, each with whether it is wanted in binary; empty for all."""
    binary: bool
    """Whether outputs are binary where none is named."""


def read_infer(body: Body, header_length: str | None, limits: ReadLimits) -> InferRequest:
    """`header_length` is the Inference-Header-Content-Length header: where the JSON ends."""
    if header_length is not None and not (
        re.fullmatch("[0-9]{1,12}", header_length) and int(header_length) <= len(body)
    ):
        raise Malformed("Inference-Header-Content-Length must be the length of the body's JSON.")
    end = len(body) if header_length is None else int(header_length)
    limits.reserve(100 * count_bytes(body, b'"', 0, end))
    request: _Request = decode_with_nan(_DECODER, body if end == len(body) else body[:end], limits)
    numeric = [tensor for tensor in request.inputs if tensor.name != _IDS]
    if len(numeric) != 1 or len(request.inputs) > 2:
        raise UnusableInput(
            f"The request has {counted(len(request.inputs), 'input')}. Send one tensor, with a "
            f"row per sample, and at most one more named {_IDS}.",
            field="inputs",
        )
    binary = bool(request.parameters and request.parameters.binary_data_output)
    wishes = {
        out.name: out.parameters and out.parameters.binary_data for out in request.outputs or ()
    }
    blob, ids = memoryview(body)[end:], None
    for place, tensor in enumerate(request.inputs):
        if tensor.name == _IDS:
            size = tensor.parameters.binary_data_size if tensor.parameters else None
            cut = len(blob) - (size or 0) if place else size or 0
            own, blob = (blob[cut:], blob[:cut]) if place else (blob[:cut], blob[cut:])
            limits.reserve(20 * len(own))
            ids = json_values.decode(_TEXTS, tensor.data, _IDS) if size is None else _texts(own)
    return InferRequest(
        data=Dataset(X=_matrix(numeric[0], blob, limits), sample_ids=ids),
        id=request.id,
        outputs={name: binary if wish is None else bool(wish) for name, wish in wishes.items()},
        binary=binary,
    )


def _texts(binary: memoryview) -> list[str]:
    """The entries of a binary BYTES tensor: each is its length in four bytes, and then its text."""
    texts = []
    try:
        while binary:
            [length] = struct.unpack_from("<I", binary)
            texts.append(struct.unpack_from(f"{length}s", binary, 4)[0].decode())
            binary = binary[4 + length :]
    except (struct.error, UnicodeDecodeError):
        raise Malformed(f"The tensor {_IDS} must be BYTES, in UTF-8.", field="inputs") from None
    return texts


def _matrix(tensor: _Input, binary: memoryview, limits: ReadLimits) -> Floats:
    if tensor.datatype not in _TYPES:
        raise UnusableInput(
            f"The datatype {quoted(tensor.datatype)} is not one of {', '.join(_TYPES)}.",
            field="inputs",
        )
    if len(tensor.shape) not in (1, 2):
        raise UnusableInput("The input's shape must be [samples, features].", field="inputs")
    cells = math.prod(tensor.shape)
    limits.claim_cells(cells, "The input")
    if tensor.parameters and tensor.parameters.binary_data_size is not None:
        kind = np.dtype(_TYPES[tensor.datatype])
        if not len(binary) == tensor.parameters.binary_data_size == cells * kind.itemsize:
            raise Malformed(
                f"The input's shape and datatype need {cells * kind.itemsize:,} bytes, which must "
                f"be its `binary_data_size`; {len(binary):,} follow the JSON.",
                field="inputs",
            )
        values = as_floats(np.frombuffer(binary, kind))
    else:
        values = _json_values(bytes(tensor.data), limits)
    if values.size != cells or (values.ndim == 2 and values.shape[1] != tensor.shape[-1]):
        raise UnusableInput(
            f"The input's `data` has the shape {list(values.shape)}, which does not fill "
            f"{tensor.shape}.",
            field="inputs",
        )
    return values.reshape(-1, tensor.shape[-1])


def _json_values(text: bytes, limits: ReadLimits) -> Floats:
    if not text.startswith(b"["):
        raise UnusableInput("The input's `data` must be a list of numbers.", field="inputs")
    if not (nested := re.match(rb"\[\s*\[", text)):
        with suppress(NotANumber):
            return read_flat(text, "data", limits)
    values, faults, _ = read_samples(text if nested else b"[%b]" % text, 0, "data", limits)
    for fault in faults:
        values[fault.row, fault.column] = np.inf  # Infinity rejects the sample.
    return values if nested else values[0]
