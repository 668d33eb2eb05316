"""What an instrument file says about its spectra: the unit of the axis and the kind of signal."""

import re
from dataclasses import dataclass

_UNITS = {
    "cm-1": r"cm\W{0,2}1|cm⁻¹|1/cm|wave\W?numbers?|raman\W?shift",
    "nm": r"nm|nanomet(?:er|re)s?",
    "um": r"[uµμ]m|micromet(?:er|re)s?|microns?",
}


@dataclass(frozen=True)
class DeclaredAxis:
    """Marks the feature names as an instrument's positions, however they are spaced."""

    unit: str | None = None
    """Such as "nm", "cm-1" or "um"; None if the file does not say."""
    signal: str | None = None
    """Such as "absorbance" or "transmittance"; None if the file does not say."""

    def conflict(self, other: "DeclaredAxis") -> tuple[str, str, str] | None:
        """An error code, this side's word and the other's, where both know and they differ."""
        for code, own, theirs in (
            ("axis_mismatch", self.unit, other.unit),
            ("signal_mismatch", self.signal, other.signal),
        ):
            if own and theirs and own != theirs:
                return code, own, theirs
        return None


def unit_named(text: str) -> str | None:
    """The spectral unit in a label such as `1/CM` or `Wavelength (nm)`, in our spelling."""
    words = text[:80].lower().replace("_", " ")
    found = (u for u, forms in _UNITS.items() if re.search(rf"(?<![a-z])(?:{forms})\b", words))
    return next(found, None)
