"""Detrending, EMSC and baseline removal, against plain fits and on every kind of axis."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import signal

from plserve_models.preprocessing import pipeline
from tests.models.helpers import assert_close, noise, train
from tests.pages import ROOT

EVEN = np.arange(1100.0, 1220, 2)
AXES = {
    "even": EVEN,
    "falling": EVEN[::-1],
    "uneven": np.round(1e7 / np.linspace(9000, 4000, 60), 2),
    "cut": np.delete(EVEN, np.s_[20:35]),
    "falling and cut": np.delete(EVEN, np.s_[20:35])[::-1],
    "shuffled": np.random.default_rng(0).permutation(EVEN),
}


def unit(axis):
    return (axis - axis.min()) / np.ptp(axis)


def peaks(x):
    """Gaussian, since no method can tell the wide wings of Lorentzians from a baseline."""
    return sum(np.exp(-(((x - at) / 0.006) ** 2)) for at in (0.15, 0.33, 0.36, 0.7, 0.85))


def spectra(axis):
    return 3 + np.sin(14 * unit(axis)) + 0.1 * noise(6, len(axis))


def processed(step, X, axis, new=None):
    names = [f"{at:.10g}" for at in axis]
    steps = [step, {"step": "impute"}]
    model = train(X, engine="pca", cv=None, preprocess=steps, feature_names=names, n_components=1)
    return pipeline.run(model.predictor.stages, X if new is None else new).X


@pytest.mark.parametrize(("order", "kind"), [(0, "constant"), (1, "linear")])
def test_detrend_equals_scipy(order, kind):
    X = spectra(EVEN)
    found = processed({"step": "detrend", "order": order}, X, EVEN)
    assert_close(found, signal.detrend(X, type=kind))


@pytest.mark.parametrize("axis", AXES.values(), ids=AXES)
@pytest.mark.parametrize("order", [2, 5])
def test_polynomials_follow_the_true_axis_and_pass_over_gaps(axis, order):
    X = spectra(axis)
    X[1, [0, 7, 8]] = np.nan
    powers, mean = np.vander(unit(axis) - 0.5, order + 1), np.nanmean(X, axis=0)
    detrended = processed({"step": "detrend", "order": order}, X, axis)
    corrected = processed({"step": "emsc", "order": order}, X, axis)
    for row, x in enumerate(X):
        has = ~np.isnan(x)
        trend = powers @ np.linalg.lstsq(powers[has], x[has])[0]
        assert_close(detrended[row, has], (x - trend)[has])
        slope, *terms = np.linalg.lstsq(np.column_stack([mean, powers])[has], x[has])[0]
        assert_close(corrected[row, has], ((x - powers @ terms) / slope)[has])


def test_emsc_of_order_0_is_msc():
    X = spectra(EVEN)
    found = processed({"step": "emsc", "order": 0}, X, EVEN)
    assert_close(found, processed({"step": "msc"}, X, EVEN))


def test_the_baseline_solves_the_documented_equation():
    X = spectra(EVEN)
    step = {"step": "remove_baseline", "stiffness": 0.05, "asymmetry": 0.02}
    second_differences = np.diff(np.eye(60), 2, axis=0)
    penalty = (0.05 * 59) ** 4 * second_differences.T @ second_differences
    for x, corrected in zip(X, processed(step, X, EVEN), strict=True):
        weights = np.where(corrected > 0, 0.02, 0.98)
        assert_close(x - corrected, np.linalg.solve(np.diag(weights) + penalty, weights * x))


@pytest.mark.parametrize(
    "axis",
    [
        np.linspace(200, 3200, 501),
        np.linspace(3200, 200, 30_001),
        np.geomspace(1000, 3200, 900),
        np.delete(np.linspace(200, 3200, 1001), np.s_[450:600]),
    ],
    ids=["coarse", "fine", "uneven", "cut"],
)
def test_peaks_come_out_of_fluorescence_at_any_resolution(axis):
    x = unit(axis)
    backgrounds = [1e4 + size * np.exp(-(((x - 0.4) / 0.5) ** 2)) + 2 * x for size in (0, 1, 3)]
    X = peaks(x) + backgrounds + 0.003 * noise(3, len(x))
    X[1, 20:23] = np.nan
    found = processed({"step": "remove_baseline"}, X, axis)
    assert np.abs(found - peaks(x)).max() < 0.06


def test_peaks_may_point_down():
    X = spectra(EVEN)
    found = processed({"step": "remove_baseline", "asymmetry": 0.99}, 10 - X, EVEN)
    assert_close(found, -processed({"step": "remove_baseline"}, X, EVEN))


@pytest.mark.slow
def test_baselines_need_no_folder_for_compiled_code(tmp_path):
    """This locator finds a folder only if one is named, as on a read-only installation."""
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    code = f"import runpy; runpy.run_path({__file__!r})['test_peaks_may_point_down']()"
    environment = os.environ | settings | {"TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=ROOT, check=True)
