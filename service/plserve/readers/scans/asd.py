"""ASD files of FieldSpec and LabSpec instruments, versions 1 to 8.

pyASDReader reads only from a path, and its import starts a log file in the working folder.
"""

import re
import struct

import numpy as np

from plserve.readers.limits import ReadLimits
from plserve.readers.scans.scan import Scan, claim_points, damaged
from plserve_models.numerics.arrays import Floats

# The version, the kind of data, the first wavelength, the step, the kind of number, the points.
_HEADER = struct.Struct("<3s183xB4xffB4xH278x")
# Whether a white reference was taken, two times, and the length of a description.
_REFERENCE_HEADER = struct.Struct("<H16xH")
_NUMBERS = {0: "<f4", 2: "<f8"}
_RATIOS = {1: "reflectance", 6: "transmittance"}


def is_asd(content: memoryview) -> bool:
    return bool(re.match(rb"(?s)(?:ASD|as[2-8]).{0,200}?\0", content))


def read_asd(content: memoryview, limits: ReadLimits) -> list[Scan]:
    """The counts and, where the file has a white reference, their ratio to it."""
    try:
        version, kind, first, step, number, points = _HEADER.unpack_from(content)
        claim_points("ASD", 3, points, limits)

        def spectrum(at: int) -> Floats:
            return np.frombuffer(content, _NUMBERS[number], points, at).astype(np.float64)

        counts = spectrum(_HEADER.size)
        if version == b"ASD":  # The first version holds the result itself.
            signals = {_RATIOS.get(kind, "sample"): counts}
        else:
            at = _HEADER.size + points * np.dtype(_NUMBERS[number]).itemsize
            taken, skipped = _REFERENCE_HEADER.unpack_from(content, at)
            white, signals = spectrum(at + _REFERENCE_HEADER.size + skipped), {"sample": counts}
            if taken and white.any():
                ratio = np.where(white == 0, np.nan, counts / white)
                signals |= {"reference": white, _RATIOS.get(kind, "reflectance"): ratio}
    except (struct.error, ValueError, KeyError):
        raise damaged("ASD", "it does not hold the spectra that its header declares") from None
    axis = first + step * np.arange(points, dtype=np.float64)
    return [Scan(axis=axis, values=y[None], unit="nm", signal=name) for name, y in signals.items()]
