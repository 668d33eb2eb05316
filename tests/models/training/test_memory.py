"""The memory reserved for training is above its peak, and not far above it."""

import tracemalloc

import numpy as np
import pytest

from plserve_models.data.dataset import Dataset
from plserve_models.engines.pls import validation
from plserve_models.options import train_options
from plserve_models.training import resources, train
from plserve_models.validation.batched import plan

MB = 2**20


def spectra(n, p, gappy=0):
    """Positive spectra, `gappy` of whose features have a gap, and their y."""
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(n, 3))
    X = 10 + 3 * np.sin(np.arange(p) / 7) + 0.2 * amounts @ rng.normal(size=(3, p))
    X += 0.1 * rng.normal(size=(n, p))
    X[rng.integers(n, size=gappy), np.linspace(0, p - 1, gappy).astype(int)] = np.nan
    return X, amounts[:, 0]


def options_of(steps, **fields):
    named = [{"step": name} for name in steps.split()]
    return train_options(fields | {"preprocess": named})


def peak_of(data, options):
    train(data, options)  # Loading the compiled loops is no part of a request.
    tracemalloc.start()
    try:
        train(data, options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("n", "p", "gappy", "steps", "fields"),
    [
        (420, 100, 0, "", {"cv": 10}),
        (500, 700, 0, "", {}),
        (30, 10_000, 0, "", {}),
        (200, 64, 0, "", {}),
        (200, 64, 32, "impute savgol", {}),
        (200, 64, 32, "impute detrend msc", {"max_components": 3}),
        (200, 64, 0, "emsc", {}),
        (150, 60, 60, "impute pqn log", {}),
        (100, 2000, 2000, "impute savgol msc", {"cv": 5}),
        (200, 100, 32, "impute detrend", {"cv": {"folds": 10, "repeats": 10}}),
        (3000, 200, 0, "", {"cv": 30}),
        (200, 64, 32, "impute savgol", {"engine": "pca"}),
        (200, 64, 0, "", {"engine": "perceptron", "max_epochs": 1}),
    ],
)
def test_the_estimate_is_between_one_and_six_times_the_peak(n, p, gappy, steps, fields):
    X, y = spectra(n, p, gappy)
    data = Dataset(X=X, y=y > 0 if "engine" in fields else y)
    options = options_of(steps, **fields)
    peak = peak_of(data, options)
    assert peak < resources.memory_needed(data, options) < 6 * peak


def test_samples_without_y_can_turn_the_default_folds_into_leave_one_out():
    X, y = spectra(300, 64)
    data, options = Dataset(X=X, y=np.where(np.arange(300) < 200, y, np.nan)), options_of("")
    all_known = resources.memory_needed(Dataset(X=X, y=y), options)
    assert all_known < peak_of(data, options) < resources.memory_needed(data, options)


@pytest.mark.parametrize(("gappy", "steps"), [(32, "impute savgol"), (0, "msc")])
def test_tall_folds_keep_their_weights_where_their_duals_do_not_fit(monkeypatch, gappy, steps):
    X, y = spectra(200, 40, gappy)
    data, options = Dataset(X=X, y=y), options_of(steps)
    expected = train(data, options).features.coefficient_se
    for module in (plan, validation):
        monkeypatch.setattr(module, "BLOCK_CELLS", 300_000)
    assert train(data, options).features.coefficient_se == pytest.approx(expected, rel=1e-8)
    assert peak_of(data, options) < 7 * MB  # The duals alone take 4.6 MB, and a block 3.3 MB.
