"""Bruker OPUS files, through brukeropus.

Its `read_opus` takes a path, trusts every size in the file, and parses reports and logs too. So
this module checks the sizes, and hands it only the blocks of spectra.
"""

import struct
from typing import Any

import numpy as np
from brukeropus.file.block import FileBlock, pair_data_and_status_blocks
from brukeropus.file.parse import parse_directory, parse_header

from plserve.errors import UnsupportedFormat
from plserve.readers.limits import ReadLimits
from plserve.readers.scans.scan import Scan, claim_points, damaged

_MOST_BLOCKS = 400
_ENTRY_BYTES = 12
_RESULTS = {
    4: "absorbance",
    5: "transmittance",
    6: "kubelka_munk",
    10: "raman",
    11: "emission",
    12: "reflectance",
    15: "log_reflectance",
    16: "atr",
    17: "photoacoustic",
}
_RAW = {(1, 1): "sample", (2, 1): "reference"}
_RAW |= {(1, 2): "sample_interferogram", (2, 2): "reference_interferogram"}
_UNITS = {"WN": "cm-1", "MI": "um", "NM": "nm"}


def read_opus(content: memoryview, limits: ReadLimits) -> list[Scan]:
    """Each kind of spectrum in the file. Of two of one kind, the later is the corrected one."""
    scans: dict[str, Scan] = {}
    try:
        blocks = _blocks(bytes(content))
        pairs = pair_data_and_status_blocks(blocks)
        # Otherwise an older spectrum would silently stand in for a damaged one.
        if len(pairs) < sum(block.is_data() for block in blocks):
            raise ValueError
        for data, status in pairs:
            if (signal := _signal(data.type)) not in scans:
                scans[signal] = _scan(data, status.data, signal, limits)
    except (struct.error, KeyError, TypeError, ValueError):
        raise damaged("OPUS", "its blocks cannot be read") from None
    if not scans:
        raise UnsupportedFormat(
            "The OPUS file holds no single spectrum. Extract the spectra of a series or a map in "
            "OPUS, and save each as a file.",
            field="file",
        )
    return list(scans.values())


def _signal(kind: tuple[int, ...]) -> str:
    _, side, _, quantity, derivative, _ = kind
    name = _RESULTS.get(quantity) or _RAW.get((side, quantity), "")
    return f"{name}_derivative_{derivative}" if name and derivative else name


def _blocks(content: bytes) -> list[FileBlock]:
    """The spectra and their parameters, parsed."""
    _, start, room, _ = parse_header(content)
    end = start + _ENTRY_BYTES * min(room, _MOST_BLOCKS)
    entries = parse_directory(content[start:end])
    inside = all(0 <= size <= len(content) - at for _, size, at in entries)
    if not (0 < start < end <= len(content) and entries and inside):
        raise damaged("OPUS", "it ends before its last block")
    wanted = [entry for entry in entries if entry[0][2] <= 1 and _signal(entry[0])]
    if sum(size for _, size, _ in wanted) > len(content):
        raise damaged("OPUS", "its blocks overlap")
    blocks = [FileBlock(content, *entry) for entry in wanted if entry[0][5] in (0, 4)]
    for block in blocks:
        if block.is_data_status():
            _check_lengths(block.bytes)
        block.parse()
        if block.parse_error:
            raise ValueError
    return blocks


def _check_lengths(parameters: bytes) -> None:
    """brukeropus would never finish a block in which a parameter has a negative length."""
    at = 0
    while at < len(parameters) and parameters[at : at + 3] != b"END":
        (words,) = struct.unpack_from("<h", parameters, at + 6)
        if words < 0:
            raise ValueError
        at += 8 + 2 * words


def _scan(data: FileBlock, status: dict[str, Any], signal: str, limits: ReadLimits) -> Scan:
    points = status["npt"]
    claim_points("OPUS", 1, points, limits)
    stored = data.data[-points:] if data.is_compact_data() else data.data[:points]
    stored = stored.view(np.int32) if status.get("dpf") == 2 else stored
    return Scan(
        axis=np.linspace(status["fxv"], status["lxv"], points),
        values=stored[None].astype(np.float64) * status["csf"],
        unit=_UNITS.get(status.get("dxu", ""), ""),
        signal=signal,
    )
