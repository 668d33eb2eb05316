"""The models that the automatic search tries, chosen by what kind of table it is given."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.numerics.arrays import Floats, Integers, divide, evenly
from plserve_models.options import CentredScale
from plserve_models.preprocessing.baselines import Detrend, Emsc
from plserve_models.preprocessing.logarithm import Cpm, Log
from plserve_models.preprocessing.pipeline import Chain
from plserve_models.preprocessing.scatter import Pqn, Snv
from plserve_models.preprocessing.smoothing import Savgol
from plserve_models.preprocessing.step import Stage, Step

PARTS = 6
"""A spectrum is cut into this many parts. Finer regions won on folds, but not on test sets."""

FEWEST_FOR_A_PROFILE = 24
"""Rows with fewer features get no filter and no scatter correction or normalisation."""
_WIDEST_WINDOW = 61
_ROWS_INSPECTED = 200

FEW_SAMPLES = 40
"""With fewer samples, cross-validation cannot tell a good candidate from a lucky one."""
_LEAST_LIKENESS = 0.9
"""EMSC's least cosine between a detrended spectrum and the mean. Foods and fuels reach 0.97."""


class Region(NamedTuple):
    """Parts `start` up to `stop` of a spectrum's `PARTS`. Covariates belong to every region."""

    start: int
    stop: int

    def points(self, axis: Axis) -> Integers:
        """Its features on the axis, in the axis's order."""
        length = len(axis.spectrum)
        return axis.spectrum[length * self.start // PARTS : length * self.stop // PARTS]

    def columns(self, axis: Axis) -> Integers:
        return np.union1d(self.points(axis), covariates(axis))


WHOLE = Region(0, PARTS)
_RUNS = tuple(Region(a, a + length) for length in (2, 3, 4) for a in range(PARTS + 1 - length))


class KernelShape(NamedTuple):
    """A Gaussian kernel on the leading principal components of the scaled rows."""

    components: int
    whitening: float
    """Each score is divided by this power of its standard deviation."""
    gamma: float
    """The kernel is exp(-gamma) at the mean squared distance between two rows."""


@dataclass(frozen=True)
class Candidate:
    """The settings of one PLS or kernel PLS model, except for its number of components."""

    steps: tuple[Step, ...]
    scale: CentredScale
    region: Region = WHOLE
    kernel: KernelShape | None = None
    root: bool = False
    """It is fitted to the square root of y, and its predictions are squared."""

    @property
    def is_plain(self) -> bool:
        """Whether it is PLS on all features, as they are or as logarithms."""
        untreated = all(isinstance(step, Log) for step in self.steps)
        return untreated and self.region == WHOLE and self.kernel is None

    def responses(self, Y: Floats) -> Floats:
        return np.sqrt(Y) if self.root else Y

    def predictions(self, values: Floats) -> Floats:
        """The inverse of `responses`: fitted values in the units of y."""
        return np.maximum(values, 0) ** 2 if self.root else values


@dataclass(frozen=True)
class Treatment:
    """A chain of steps, with the scalings, regions and kernels to try after it."""

    steps: tuple[Step, ...]
    scales: tuple[CentredScale, ...]
    regions: tuple[Region, ...]
    kernels: tuple[KernelShape, ...]


def covariates(axis: Axis) -> Integers:
    return np.flatnonzero(np.isnan(axis.positions))


def treatments(chain: Chain, whole: Chain | None = None) -> list[Treatment]:
    """The treatments to try after the user's steps. They are chosen from X alone, never from y.

    For a panel, `whole` is the table that it was chosen from. /train runs a recipe's steps on that
    table before it chooses, so they must suit it and must treat each feature by itself.
    """
    axis = chain.axis
    if whole is not None:
        return _for_tables(chain, whole)
    if len(axis.spectrum) < FEWEST_FOR_A_PROFILE:
        return _for_tables(chain)
    n = len(chain.X)
    spectra = chain.X[evenly(n, min(n, _ROWS_INSPECTED))][:, axis.spectrum]
    if _is_smooth(spectra):
        return _for_spectra(spectra)
    # Noisy spectra and narrow peaks, as in binned NMR spectra, may be served by either kind.
    counts_columns = axis.positions[0] in (0, 1)
    if axis.measured and not counts_columns:
        return _for_tables(chain) + _for_spectra(spectra)
    return _for_tables(chain)


def _is_smooth(X: Floats) -> bool:
    """Whether neighbouring features vary together far more closely than distant ones do."""
    Z = divide(X - X.mean(axis=0), X.std(axis=0))
    near, far = (((Z[:, lag:] - Z[:, :-lag]) ** 2).mean(axis=0) for lag in (1, X.shape[1] // 3))
    return bool(np.median(near) < np.median(far) / 4)


def _suits_emsc(spectra: Floats) -> bool:
    """Whether every spectrum has the bands of the mean one, or the samples suffice to test EMSC.

    EMSC divides by a spectrum's slope on the mean. Where the bands differ from sample to sample,
    a new one may have a slope near 0, and a few training samples will not show the harm.
    """
    if len(spectra) >= FEW_SAMPLES:
        return True
    detrend = Detrend(step="detrend", order=2)
    bands = detrend.transform(spectra, Stage(detrend))
    mean = bands.mean(axis=0)
    cosines = divide(bands @ mean, np.linalg.norm(bands, axis=1) * np.linalg.norm(mean))
    return bool(cosines.min() > _LEAST_LIKENESS)


def _for_spectra(spectra: Floats) -> list[Treatment]:
    points, with_emsc = spectra.shape[1], _suits_emsc(spectra)
    narrow, middle, wide = (
        int(np.clip(factor * points**0.5, 5, _WIDEST_WINDOW)) | 1 for factor in (0.35, 0.7, 1.4)
    )

    def derivatives(*windows: int) -> list[tuple[Step, ...]]:
        return [
            (Savgol(step="savgol", window=window, derivative=derivative),)
            for window, derivative in product(sorted(set(windows)), (1, 2))
        ]

    snv, emsc = Snv(step="snv"), Emsc(step="emsc", order=2)
    # Filters come last, so that they fold into the coefficients and cost a prediction nothing.
    linear = [
        *((), (emsc,), (snv,)),
        *derivatives(narrow, middle, wide),
        *((emsc, *steps) for steps in derivatives(middle, wide)),
        (snv, *derivatives(middle)[0]),
    ]
    curved = [(emsc,), *derivatives(middle), *((snv, *steps) for steps in derivatives(middle))]
    kernels = tuple(KernelShape(40, *shape) for shape in product((0, 0.5), (0.04, 0.3)))
    return [
        Treatment(
            steps,
            scales=("center", "standard"),
            regions=(WHOLE, *_RUNS) if steps in linear else (),
            kernels=kernels if steps in curved else (),
        )
        for steps in dict.fromkeys(linear + curved)
        if with_emsc or emsc not in steps
    ]


def _for_tables(chain: Chain, whole: Chain | None = None) -> list[Treatment]:
    X = chain.X
    is_profile = whole is None and X.shape[1] >= FEWEST_FOR_A_PROFILE
    found: list[tuple[Step, ...]] = [()]
    if chain.level.proportional and (whole or chain).X.min() >= 0 and X.any():
        log = Log(step="log", offset=_log_offset(X))
        found.append((log,))
        if is_profile:
            found += [(Pqn(step="pqn"), log), (log, Snv(step="snv"))]
        if is_profile and (X % 1 == 0).all():
            found.append((Cpm(step="cpm"),))
    elif is_profile:
        found.append((Snv(step="snv"),))
    # Among few features, samples lie close enough together for a narrow kernel.
    gammas = (0.25, 1.0) if is_profile else (0.25, 1.0, 4.0)
    kernels = tuple(KernelShape(100, 0, gamma) for gamma in gammas)
    return [Treatment(steps, ("standard", "pareto"), (WHOLE,), kernels) for steps in found]


def _log_offset(X: Floats) -> float:
    """A small, rounded offset for `log`. It is never 0, so that a new sample may hold zeros."""
    amounts = X[X > 0]
    small = amounts.min() / 2 if amounts.size == X.size else np.quantile(amounts, 0.05)
    return float(f"{small:.1g}")
