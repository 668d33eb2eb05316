"""Test a control chart of individuals, of residuals or a check sample, for shift and scatter."""

from dataclasses import dataclass

import numpy as np

from plserve_models.errors import counted
from plserve_models.monitoring.evidence import (
    QUIET,
    SPOILT,
    Finding,
    Sign,
    at_a_glance,
    rate_ratios,
    shift_ratios,
    weigh,
)
from plserve_models.numerics.arrays import Booleans, Floats, Integers
from plserve_models.validation.uncertainty import MAD_TO_DEVIATION

SHIFT = 0.85
"""The bias, in SEPs, that the tests are tuned to. One under half of it builds up no evidence."""
_CLIP = 3.0
"""Errors are clipped at this many deviations, so that one mistyped reference is no shift."""
_NEIGHBOURS = 21
"""Scatter is measured about a moving average of this length, so that a bias does not count."""
_BEYOND_2, _BEYOND_3 = 0.0455, 0.0027
_BEYOND_5 = 0.005
"""In-control shares of points beyond 2, 3 and 5 deviations. The last allows for typing errors."""
_SHARE_OF_SCATTER = 0.1


@dataclass(frozen=True, kw_only=True)
class ControlChart:
    """Three or more values, oldest first, and what is expected of them."""

    subject: str
    noun: str
    """What a point is called."""
    at: Integers
    errors: Floats
    """The distances from the centre line."""
    n_known: int
    """The number of samples from which the centre line was estimated."""
    sd: float
    dof: float
    """The degrees of freedom of `sd`."""
    least_sd: float
    """The floor of the standard deviation, when it is estimated again from the points."""
    shift: float
    """The shift of the mean to test for, in units of `sd`."""

    def sign(self, share: float, n_charts: int) -> Sign:
        """The gravest sign of a shift, of more scatter, or of points beyond the action lines.

        This chart is one of `n_charts`, which divide a `share` of the false-alarm budget.
        """
        z, share = self.errors / self.sd, share / n_charts
        size, spread = np.abs(z), max(1.0, float(scatter(z)))
        z = np.clip(z, -_CLIP * spread, _CLIP * spread)
        shifts = shift_ratios(z, self.shift, self.n_known, self.dof, self.least_sd / self.sd)
        level, count = weigh(shifts, self.at, share)
        # The mean, as in the ISO check of bias, but without gross mistakes.
        late = np.sort(self.errors[-count:])
        bias = late[np.abs(late - late[count // 2]) < 5 * spread * self.sd].mean()
        fault = f"are about {abs(bias):.3g} too {'high' if bias > 0 else 'low'} in"

        def too_many(
            bad: Booleans, usual: float, n_known: float, spoilt: tuple[float, ...]
        ) -> Finding:
            if not bad.any():
                return QUIET
            ratios = rate_ratios(bad, usual, n_known, spoilt)
            return weigh(ratios, self.at, share * _SHARE_OF_SCATTER)

        # Counting points, unlike squaring them, holds for errors of any distribution.
        wild, beyond = size > 5 * spread, size > 3
        padded = np.pad(z, _NEIGHBOURS // 2, mode="symmetric")
        wide = np.abs(z - np.convolve(padded, np.ones(_NEIGHBOURS), "valid") / _NEIGHBOURS) > 2
        for bad, words, found in (
            (wild, "are off by over 5", too_many(wild, _BEYOND_5, np.inf, SPOILT[-1:])),
            (wide, "scatter by over 2", too_many(wide, _BEYOND_2, max(self.dof, 1), SPOILT)),
            (beyond, "are off by over 3", at_a_glance(beyond, _BEYOND_3, n_charts)),
        ):
            if found.level > level:
                level, count = found
                some = "" if bad[-count:].all() else f" {bad[-count:].sum()} of"
                fault = f"{words} times the usual error in{some}"
        latest = self.noun if count == 1 else counted(count, self.noun)
        reason = f"{self.subject} {fault} the last {latest}."
        return Sign(level, f"{reason} The usual error is {self.sd:.3g}.")


def scatter(values: Floats) -> Floats:
    """The standard deviation down each column, from the median of successive differences.

    Neither a shift nor a few wrong values raise it.
    """
    steps = np.abs(np.diff(values, axis=0))
    return np.asarray(MAD_TO_DEVIATION * np.median(steps, axis=0) / np.sqrt(2))
