"""The axis of a table: where its features lie along a spectrum, as far as their names tell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plserve_models.data.declared_axis import unit_named
from plserve_models.data.names import numeric_value, once_per_header
from plserve_models.numerics.arrays import Floats, Integers, picked

# 1100, 1102,5, 4000 1/cm, X1100 or Abs (1100 nm): one number, with words before it or a unit after.
_NAME = re.compile(
    r"\s*([^\W\d](?:\D{0,24}[^\d+-])?)?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"[\s(\[]*((?:[^\W\d]|1/).{0,11}?)?[\s)\]]*"
)
_FEWEST_POINTS = 10
_MOST_COVARIATES = 10
_GAP = 2.5
"""A step this many times as long as the steps around it ends a stretch."""
# What may stand before the number, in a spectrum whose names give no unit.
_SPECTRAL_PREFIX = re.compile(
    r"(?i)(?:[xaw]|wl|wn|wave\W?length|lambda|abs|[nm]?ir|spec\w*)?[\W_]*"
)
_LIGHT = (150, 100_000)
"""Where a spectrum in nm or cm-1 may end."""
_OFF_GRID = 0.3
"""The share of a step by which rounding may move a name off an even grid."""


class Stretch(NamedTuple):
    """A part of a spectrum without gaps."""

    columns: Integers
    """Its features, in the order of the axis."""
    positions: Floats
    """Their positions, with the rounding in their names undone."""


class _Scale(NamedTuple):
    positions: Floats
    unit: str = ""
    kind: Literal["measured", "numbered", "plain"] = "plain"
    prefix: str = ""


@dataclass(frozen=True, eq=False)
class Axis:
    """Feature names, and their positions. Names are parsed only when a position is asked for."""

    names: Sequence[str]
    _source: "tuple[Axis, Integers] | None" = None

    def __len__(self) -> int:
        return len(self.names)

    def take(self, columns: Integers) -> "Axis":
        """Some of the features. They keep their positions, so a cut region leaves a gap."""
        return Axis(picked(self.names, columns), (self, columns))

    @property
    def numeric(self) -> bool:
        """Whether the positions come from the names, and not merely from the columns' order."""
        return self._scale.kind != "plain"

    @property
    def measured(self) -> bool:
        """Whether they are regular points of a spectrum, unlike a list of masses or M1, M2..."""
        return self._scale.kind == "measured"

    @property
    def unit(self) -> str:
        """The unit in the names, such as "nm"; empty if they give none."""
        return self._scale.unit

    @property
    def spectral_unit(self) -> str | None:
        """The unit in the names if it is "nm", "cm-1" or "um", in that spelling."""
        return unit_named(f"{self._scale.prefix} {self.unit}") if self.numeric else None

    @property
    def may_be_light(self) -> bool:
        """Whether the names can be wavelengths or wavenumbers, unlike `mz50` or 1, 2, 3."""
        if not self.measured or self.spectral_unit:
            return self.measured
        return (
            not self.unit
            and bool(_SPECTRAL_PREFIX.fullmatch(self._scale.prefix))
            and _LIGHT[0] < float(np.nanmax(self.positions)) < _LIGHT[1]
            and self.positions[self.spectrum[:3]].tolist() not in ([0, 1, 2], [1, 2, 3])
        )

    @property
    def continuous(self) -> bool:
        """Whether the names alone show a spectrum, between whose points one may interpolate.

        They must give a spectral unit, or be evenly spaced in wavelength or in wavenumber.
        """
        if not self.may_be_light or self.spectral_unit:
            return self.may_be_light
        long_enough = 2 * len(self.spectrum) >= _FEWEST_POINTS * len(self.stretches)
        return long_enough and all(_on_a_grid(part.positions) for part in self.stretches)

    @property
    def positions(self) -> Floats:
        """p: each feature's place on the axis, or NaN for a covariate such as a temperature."""
        return self._scale.positions

    @cached_property
    def numbers(self) -> Floats:
        """p: the positions or, in a list of masses and names, the number in each name, or NaN."""
        if self.numeric:
            return self.positions
        return np.array([numeric_value(name) for name in self.names], dtype=np.float64)

    @cached_property
    def spectrum(self) -> Integers:
        """The column numbers of the features on the axis, in its order."""
        columns = np.flatnonzero(~np.isnan(self.positions))
        sent = self.positions[columns]
        # The columns' own order is kept where it is smoother, as when two detectors overlap.
        if (np.diff(sent) < 0).all() or _uneven_steps(sent) < _uneven_steps(np.sort(sent)):
            return columns
        return columns[np.argsort(sent, kind="stable")]

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The spectrum, cut wherever the axis jumps or turns back."""
        parts = np.split(self.spectrum, breaks(self.positions[self.spectrum]))
        return [Stretch(part, _unrounded(self.positions[part])) for part in parts]

    @cached_property
    def _scale(self) -> _Scale:
        if self._source is None:
            return _read(self.names) or _Scale(np.arange(1.0, len(self) + 1))
        whole, columns = self._source
        return whole._scale._replace(positions=whole.positions[columns])


@once_per_header
def _read(names: Sequence[str]) -> _Scale | None:
    """The positions and unit of the commonest pattern of names, if that makes an axis."""
    matches = [_NAME.fullmatch(name[:80]) for name in names]
    patterns = [match and (match[1], match[3] or "") for match in matches]
    if not (commonest := Counter(filter(None, patterns)).most_common(1)):
        return None
    (prefix, unit), count = commonest[0]
    positions = np.full(len(names), np.nan)
    for column, match in enumerate(matches):
        if match and patterns[column] == (prefix, unit):
            positions[column] = float(match[2].replace(",", "."))
    positions.flags.writeable = False  # Other tables with these names share it.
    points, others = positions[np.isfinite(positions)], len(names) - count
    if len(points) < count:
        return None
    # Masses beside named compounds, or "Unknown 1" to "Unknown 99" beside them, are no spectrum.
    few_others = others <= min(count / 4, _MOST_COVARIATES) if prefix else others < count
    if few_others and is_regular(points):
        counts_up = bool(prefix) and points.min() <= 1
        return _Scale(positions, unit, "numbered" if counts_up else "measured", prefix or "")
    return None if prefix or others else _Scale(positions, unit, "numbered")


def is_regular(points: Floats) -> bool:
    """Whether these are enough points, at steady enough steps, to be a whole spectrum."""
    uneven = min(_uneven_steps(points), _uneven_steps(np.sort(points)))
    return len(points) >= _FEWEST_POINTS and uneven <= len(points) / 5


def _uneven_steps(positions: Floats) -> int:
    """How often a step is under half or over twice the step before it, or turns back."""
    steps = np.diff(positions)
    with np.errstate(all="ignore"):
        ratios = steps[1:] / steps[:-1]
    return int(np.count_nonzero(~((ratios > 0.49) & (ratios < 2.01))))


def _on_a_grid(positions: Floats) -> bool:
    """Whether the positions, or their reciprocals, are evenly spaced."""
    for scale in (positions, 1 / positions) if positions.all() else (positions,):
        line, step = np.linspace(scale[0], scale[-1], len(scale), retstep=True)
        if len(scale) < 3 or np.abs(scale - line).max() <= _OFF_GRID * abs(step):
            return True
    return False


def breaks(positions: Floats) -> Integers:
    """The places at which a new stretch begins."""
    if len(positions) < 3:
        return np.empty(0, dtype=np.intp)
    steps = np.diff(positions)
    steps *= -1 if np.median(steps) < 0 else 1
    # Judged against both sides, so that a change from 2 nm to 10 nm steps is no gap.
    padded = np.pad(steps, 5, mode="constant", constant_values=np.median(steps))
    usual = np.median(sliding_window_view(padded, 5), axis=1)
    around = np.maximum(usual[: len(steps)], usual[6:])
    # The first and last few steps have too few neighbours on one side, so the other side decides.
    around[:2], around[-2:] = usual[6:][:2], usual[: len(steps)][-2:]
    return np.flatnonzero((steps <= 0) | (steps > _GAP * around)) + 1


def _unrounded(positions: Floats) -> Floats:
    """Even steps, if the positions differ from those only as printing them would explain."""
    if len(positions) < 3:
        return positions
    line = np.linspace(positions[0], positions[-1], len(positions))
    step = abs(line[1] - line[0])
    last_digit = next(
        (10.0**-digits for digits in range(7) if (positions.round(digits) == positions).all()), 0
    )
    # The ends are rounded too. With steps of one last digit, a lost point would pass as rounding.
    rounding = last_digit * (1 - 1e-6) if step >= 1.9 * last_digit else 0
    lacks_points = np.abs(np.diff(positions)).max() > 1.6 * step
    even = np.abs(positions - line).max() <= max(rounding, 0.01 * step) and not lacks_points
    return line if even else positions
