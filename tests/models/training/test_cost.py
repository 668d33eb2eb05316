"""The estimate of work counts the fits that training really makes."""

import numpy as np
import pytest

from plserve_models.data.dataset import Dataset
from plserve_models.engines.base import Cost
from plserve_models.engines.pls import Pls
from plserve_models.options import CompareOptions, parse, train_options
from plserve_models.training import cost, resources, train
from plserve_models.training.comparison import compare

X = np.random.default_rng(0).normal(size=(24, 12))
QUANTITIES, CLASSES = Dataset(X=X, y=X[:, 0]), Dataset(X=X, y=["a", "b", "c"] * 8)
GROUPED = Dataset(X=X, y=X[:, 0], groups=[str(row // 3) for row in range(24)])
REPEATED = {"cv": {"folds": 3, "repeats": 2}}


@pytest.fixture
def folds_run(monkeypatch):
    """Counts PLS's folds as they are run, and prices each at one second."""
    counts, tune, permute = [], Pls.tune, Pls.null_statistics

    def counted_tune(self, training_set, folds, *rest):
        counts.append(folds.count * folds.repeats)
        return tune(self, training_set, folds, *rest)

    def counted_draws(self, training_set, folds, shuffles, *rest):
        counts.append(folds.count * folds.repeats * (shuffles.count - 1))
        return permute(self, training_set, folds, shuffles, *rest)

    monkeypatch.setattr(Pls, "tune", counted_tune)
    monkeypatch.setattr(Pls, "null_statistics", counted_draws)
    monkeypatch.setattr(Pls, "cost", lambda *_: Cost(fit=0, fold=1, draw=1))
    return counts


@pytest.mark.parametrize("data", [QUANTITIES, CLASSES, GROUPED])
@pytest.mark.parametrize(
    "fields",
    [
        {"permutations": 7},
        {"keep": "auto"},
        REPEATED | {"permutations": 7},
        REPEATED | {"nested": True},
        REPEATED | {"nested": True, "n_components": 2},
    ],
)
def test_training_runs_the_folds_that_were_counted(folds_run, data, fields):
    options = train_options(fields)
    train(data, options)
    assert round(cost.seconds_needed(data, options, tested=False)) == sum(folds_run)


@pytest.mark.parametrize("test", [None, QUANTITIES])
@pytest.mark.parametrize("fields", [{}, REPEATED, {"candidates": [REPEATED, {"n_components": 1}]}])
def test_a_comparison_runs_the_folds_that_were_counted(folds_run, fields, test):
    options = parse(CompareOptions, {"candidates": [{}, {"keep": "auto"}]} | fields)
    compare(QUANTITIES, options, test)
    estimate = cost.seconds_needed(QUANTITIES, options, tested=test is not None)
    assert round(estimate) == sum(folds_run)


@pytest.mark.parametrize("engine", ["pls", "perceptron", "svm", "pca"])
@pytest.mark.parametrize(("n", "p"), [(100, 100_000), (5000, 10_000), (500_000, 100)])
def test_the_largest_tables_pass_the_default_limit_with_default_options(engine, n, p):
    data = Dataset(X=np.broadcast_to(1.0, (n, p)), y=np.arange(n) % 3)
    fields = {"engine": engine} | ({} if engine == "pca" else {"task": "classification"})
    assert 0 < cost.seconds_needed(data, train_options(fields), tested=False) < 6 * 3600


def test_small_searches_reserve_little_more_than_their_baseline(monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 2)
    data = Dataset(X=np.zeros((420, 100)), y=np.arange(420) / 2)
    auto, pls = (resources.memory_needed(data, train_options(f)) for f in ({"engine": "auto"}, {}))
    assert pls < auto < 1.2 * pls
