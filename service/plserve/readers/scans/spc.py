"""Galactic (Thermo GRAMS) SPC files, in the present format and in that of before 1996.

spc-io reads only the present one, and needs pandas.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plserve.errors import UnsupportedFormat
from plserve.readers.limits import ReadLimits
from plserve.readers.scans.scan import MASSES, Scan, claim_points, damaged, signal_named, unit_of
from plserve_models.numerics.arrays import Floats

_NEW, _BIG_ENDIAN, _OLD = b"KLM"
# Flags, exponent, points, first and last x, spectra, kinds of x and y, labels, the log's place.
_NEW_HEADER = struct.Struct("<BxxbIddIBB188x30sI260x")
_OLD_HEADER = struct.Struct("<BxhfffBB176x30s")
_SUBHEADER_BYTES = 32
_SHORT, _SEVERAL, _LABELLED, _OWN_AXES, _LISTED_AXIS = 0x01, 0x04, 0x20, 0x40, 0x80
_FLOATS = -128
_RAMAN_SHIFT = 13
_UNITS = {1: "cm-1", 2: "um", 3: "nm", 9: MASSES, 10: "ppm", _RAMAN_SHIFT: "cm-1"}
_SIGNALS = {2: "absorbance", 3: "kubelka_munk", 10: "absorbance", 128: "transmittance"}
_SIGNALS |= {1: "sample_interferogram", 129: "reflectance", 131: "emission"}


def is_spc(content: memoryview) -> bool:
    """The format has no signature but its version. No text has that beside two NUL bytes."""
    head = bytes(content[:256])
    return len(head) > 1 and head[1] in (_NEW, _BIG_ENDIAN, _OLD) and b"\0\0" in head


def read_spc(content: memoryview, limits: ReadLimits) -> list[Scan]:
    old = content[1] == _OLD
    if content[1] == _BIG_ENDIAN or content[0] & _OWN_AXES:
        raise UnsupportedFormat(
            "This SPC file is big-endian, or has an axis for each spectrum, and cannot be read. "
            "Export each spectrum as JCAMP-DX or as two columns of text.",
            field="file",
        )
    header = _OLD_HEADER if old else _NEW_HEADER
    if len(content) < header.size:
        raise damaged("SPC", "it ends in its header")
    if old:
        flags, exponent, size, first, last, x_kind, y_kind, labels = header.unpack_from(content)
        points, log = int(size) if 0 < size < len(content) else 0, 0
    else:
        flags, exponent, points, first, last, *rest = header.unpack_from(content)
        count, x_kind, y_kind, labels, log = rest
    start = header.size + 4 * points * bool(flags & _LISTED_AXIS)
    width = 2 if flags & _SHORT and exponent != _FLOATS else 4
    each = _SUBHEADER_BYTES + width * points
    if not flags & _SEVERAL:
        count = 1
    elif old:  # Only its length tells how many spectra it has.
        count = -((start - len(content)) // each)
    if max(start + count * each, log) > len(content):
        raise damaged("SPC", "it is shorter than its header says")
    claim_points("SPC", count, points, limits)

    spectra = np.frombuffer(content, np.int8, count * each, start).reshape(count, each)
    own = flags & _SEVERAL and exponent != _FLOATS
    exponents = spectra[:, 1] if own else np.full(count, exponent)
    axis = np.linspace(first, last, points)
    if flags & _LISTED_AXIS:
        axis = np.frombuffer(content, "<f4", points, header.size).astype(np.float64)
    x_label, y_label, *_ = f"{labels.decode('latin-1') if flags & _LABELLED else ''}\0".split("\0")
    signal = signal_named(y_label) or _SIGNALS.get(y_kind, "")
    return [
        Scan(
            axis=axis,
            values=_values(spectra[:, _SUBHEADER_BYTES:].copy(), exponents, width, old),
            unit=unit_of(x_label) or _UNITS.get(x_kind, ""),
            signal=signal or ("raman" if x_kind == _RAMAN_SHIFT else ""),
        )
    ]


def _values(stored: NDArray[np.int8], exponents: NDArray[Any], width: int, old: bool) -> Floats:
    """Each row is floats, or whole numbers that are fractions of 2 to the row's exponent."""
    if old and width == 4:  # The more significant half of each number comes first.
        stored = np.roll(stored.reshape(len(stored), -1, 4), 2, axis=2).reshape(stored.shape)
    whole = stored.view(f"<i{width}").astype(np.float64)
    values: Floats = np.ldexp(whole, exponents.astype(np.int32)[:, None] - 8 * width)
    if width == 4:
        values[exponents == _FLOATS] = stored.view("<f4")[exponents == _FLOATS]
    return values
