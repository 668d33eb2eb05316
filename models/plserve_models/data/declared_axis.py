"""What an instrument file says about its spectra: the unit of the axis and the kind of signal."""

import re
from dataclasses import dataclass

from plserve_models.errors import UnusableInput, quoted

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

    def require(self, sent: "DeclaredAxis") -> None:
        """Refuse spectra that state another unit or signal than these, which a model knows."""
        for code, field, own, theirs in (
            ("axis_mismatch", "feature_names", self.unit, sent.unit),
            ("signal_mismatch", "signal", self.signal, sent.signal),
        ):
            if own and theirs and own != theirs:
                raise UnusableInput(
                    f"The model was trained on spectra in {quoted(own)}, but these are in "
                    f"{quoted(theirs)}. Export them as in training, or check that this is the "
                    "right model.",
                    code=code,
                    field=field,
                )


def unit_named(text: str) -> str | None:
    """The spectral unit in a label such as `1/CM` or `Wavelength (nm)`, in our spelling."""
    words = text[:80].lower().replace("_", " ")
    found = (u for u, forms in _UNITS.items() if re.search(rf"(?<![a-z])(?:{forms})\b", words))
    return next(found, None)
