"""Formats that are recognised and not read, each with the export that works."""

from pathlib import PurePosixPath
from typing import NamedTuple

from plserve.errors import UnsupportedFormat

_SPECTRA = "as JCAMP-DX, SPC or two columns of text"
_TABLE = "as a CSV table"


class _Foreign(NamedTuple):
    name: str
    advice: str
    signatures: tuple[bytes, ...] = ()
    extensions: tuple[str, ...] = ()
    """These count only for a file that is not text."""


_FOREIGN = (
    _Foreign(
        "a Thermo OMNIC file (SPA, SPG or SRS)",
        "In OMNIC, save the spectra as JCAMP-DX or CSV",
        (b"Spectral Data File", b"Spectral Exte File"),
        (".spa", ".spg", ".srs"),
    ),
    _Foreign("a PerkinElmer SP or FSM file", f"Export it {_SPECTRA}", (b"PEPE",), (".sp", ".fsm")),
    _Foreign("a Renishaw WDF file", f"In WiRE, export it {_SPECTRA}", (b"WDF1",), (".wdf",)),
    _Foreign("a JASCO JWS file", f"Export it {_SPECTRA}", (b"L~S ",), (".jws",)),
    _Foreign("a FOSS NIR or CAL file", f"Export the spectra {_TABLE}", (), (".nir", ".cal")),
    _Foreign("a MATLAB or HDF5 file", f"Save the data {_TABLE}", (b"MATLAB ", b"\x89HDF")),
    _Foreign("a RAR or 7z archive", "Pack the files as a ZIP", (b"Rar!\x1a", b"7z\xbc\xaf")),
    _Foreign("a TAR archive", "Pack the files as a ZIP", (), (".tar", ".tgz")),
)


def refusal(content: memoryview, name: str) -> UnsupportedFormat | None:
    head = bytes(content[:512])
    if b"\0\0" not in head and not head.startswith((b"Rar!", b"7z\xbc", b"MATLAB 5.0 MAT")):
        return None
    extension = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    for kind in _FOREIGN:
        if head.startswith(kind.signatures) or extension in kind.extensions:
            return UnsupportedFormat(
                f"This is {kind.name}, which cannot be read. {kind.advice}.", field="file"
            )
    return None
