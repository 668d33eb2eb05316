"""A thinned set of an upload's spectra, for the plot that is shown before training."""

import numpy as np

from plserve.schemas.data_fields import Spectra
from plserve_models.data.axis import Axis
from plserve_models.data.dataset import Dataset
from plserve_models.numerics.arrays import evenly, picked

_MOST_SPECTRA = 60
_MOST_POINTS = 500
_EXTREMES = 5


def thinned(data: Dataset) -> Spectra | None:
    """Spectra from all over the table, and the highest and lowest. None if it holds no spectra."""
    axis, declared = Axis(data.feature_names or ()), data.declared_axis
    if not (data.feature_names and (axis.measured or (declared and axis.numeric))):
        return None
    columns = axis.spectrum[evenly(len(axis.spectrum), min(len(axis.spectrum), _MOST_POINTS))]
    X = data.X[:, columns]
    finite = np.isfinite(X)
    levels = np.where(finite, X / len(columns), 0).sum(axis=1) / np.maximum(finite.sum(axis=1), 1)
    by_level, rows = np.argsort(levels), np.arange(len(X))
    if len(X) > _MOST_SPECTRA:
        spread = evenly(len(X), _MOST_SPECTRA - 2 * _EXTREMES)
        rows = np.unique(np.r_[by_level[:_EXTREMES], by_level[-_EXTREMES:], spread])
    on_axis = axis.positions[axis.spectrum]
    return Spectra(
        unit=(declared and declared.unit) or axis.unit or None,
        signal=declared.signal if declared else None,
        span=[float(on_axis.min()), float(on_axis.max())],
        axis=axis.positions[columns].tolist(),
        sample_ids=picked(data.ids(), rows),
        values=np.where(finite[rows], X[rows], None).tolist(),  # type: ignore[call-overload]
    )
