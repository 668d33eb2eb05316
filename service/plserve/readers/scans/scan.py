"""What an instrument file holds, and the choice among its signals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plserve.errors import Malformed, TooLarge
from plserve.readers.limits import ReadLimits
from plserve_models.data.declared_axis import DeclaredAxis, unit_named
from plserve_models.errors import UnusableInput, listed, quoted
from plserve_models.numerics.arrays import Floats

MOST_POINTS = 1_000_000
RAW = ("sample", "reference", "sample_interferogram", "reference_interferogram")
"""What the detector saw. These are used only where `signal` asks for them."""

_SIGNALS = {
    "absorbance": r"absorbance|absorption|extinction|log ?\(?1/[rt]|^abs?\b|^a$",
    "transmittance": r"transmi(?:ttance|ssion)|^%? ?tr?(?: ?\(?%\)?)?$",
    "reflectance": r"reflect(?:ance|ion)|^%? ?r(?:efl)?(?: ?\(?%\)?)?$",
    "kubelka_munk": r"kubelka|^km$",
    "raman": r"raman",
    "reference": r"^(?:reference|background|white)(?: signal| spectrum)?(?: ?[(\[].*)?$",
    "sample": r"^(?:sample signal|raw|single (?:beam|channel))(?: ?[(\[].*)?$",
}
MASSES = "m/z"


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan:
    """One signal of an instrument file."""

    axis: Floats
    """p positions, in the file's order."""
    values: Floats
    """n x p. Most files hold one spectrum."""
    unit: str = ""
    signal: str = ""
    """Such as "absorbance". Like `unit`, it is empty where the file does not say."""
    label: str = ""
    """The file's own name for the block or column, which `signal` may give too."""

    @property
    def name(self) -> str:
        return self.signal or self.label.lower()

    @property
    def declared(self) -> DeclaredAxis:
        return DeclaredAxis(self.unit or None, self.name or None)


def signal_named(text: str) -> str:
    """The kind of signal in a label such as `Absorbance (AU)` or `%T`; empty if it names none."""
    text = text[:200].strip().lower()
    return next((name for name, pattern in _SIGNALS.items() if re.search(pattern, text)), "")


def unit_of(text: str) -> str:
    masses = re.search(r"(?i)\b(?:m/?z|mass)\b", text[:200])
    return MASSES if masses else unit_named(text.strip()) or ""


def damaged(kind: str, why: str) -> Malformed:
    return Malformed(
        f"The {kind} file is damaged or cut short: {why}. Copy it from the instrument again.",
        field="file",
    )


def claim_points(kind: str, spectra: int, points: int, limits: ReadLimits) -> None:
    """Check the sizes that a file declares, before they are used."""
    if spectra < 1 or points < 2:
        raise damaged(kind, "it declares no spectrum")
    if points > MOST_POINTS:
        raise TooLarge(f"The spectrum has more than the limit of {MOST_POINTS:,} points.")
    limits.claim_cells((spectra + 1) * points, "The file")


def choose(scans: Sequence[Scan], wanted: str | None, usual: str = "") -> list[Scan]:
    """The scans of the `wanted` signal; else of the `usual` one, absorbance, or the only one."""
    offered = list(dict.fromkeys(scan.name for scan in scans))
    finished = [name for name in offered if name not in RAW]
    if wanted is not None:
        asked = {wanted.casefold(), signal_named(wanted)} - {""}
        chosen = [scan for scan in scans if asked & {scan.signal, scan.label.casefold()}]
        if offered == [""]:  # The caller says what a file without names holds.
            chosen = [replace(scan, signal=signal_named(wanted)) for scan in scans]
    else:
        names = [name for name in (usual, "absorbance") if name and name in offered]
        names += finished if len(finished) == 1 else []
        chosen = [scan for scan in scans if scan.name in names[:1]]
    if not chosen:
        lacks = f"no signal {quoted(wanted)}" if wanted else "no single finished signal"
        raise UnusableInput(
            f"The file has {lacks}. `signal` may be {listed(offered)}.",
            code="unknown_signal",
            field="signal",
        )
    return list(map(_checked, chosen))


def _checked(scan: Scan) -> Scan:
    axis = scan.axis
    steps = np.diff(axis) if (np.abs(axis) < 1e12).all() else np.zeros(1)
    if not ((steps > 2e-6).all() or (steps < -2e-6).all()):
        raise damaged("spectrum's", "its axis neither rises nor falls throughout")
    if np.isinf(scan.values).any() or np.isnan(scan.values).all():
        raise damaged("spectrum's", "it holds values that are no numbers")
    return scan
