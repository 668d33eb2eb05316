"""The estimate of work counts the fits that training really makes."""

import tracemalloc

import numpy as np
import pytest

from plserve_models.data.dataset import Dataset
from plserve_models.engines.base import Cost
from plserve_models.engines.pls import Pls
from plserve_models.numerics.work import Work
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


def test_a_search_on_a_few_hundred_rows_reserves_little(monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 2)
    data = Dataset(X=np.zeros((420, 100)), y=np.arange(420) / 2)
    auto, pls = (resources.memory_needed(data, train_options(f)) for f in ({"engine": "auto"}, {}))
    assert pls < auto < 128 * 2**20


def seconds(X, **fields):
    data = Dataset(X=X, y=np.arange(len(X)) / 7)
    return cost.seconds_needed(data, train_options(fields), tested=False)


def steps(*names):
    return [{"step": name} for name in names]


def test_steps_are_priced_by_how_often_they_run():
    clean = np.ones((150, 4000))
    gappy = np.where(np.eye(150, 4000), np.nan, clean)
    plain = seconds(clean)
    assert seconds(clean, preprocess=steps("impute")) == plain
    assert plain < seconds(gappy) < 2 * plain
    assert plain < seconds(clean, preprocess=steps("msc")) < 2 * plain
    # A baseline is removed once, unless it follows a step that each fold learns.
    baseline = {"preprocess": steps("remove_baseline")}
    once = seconds(clean, **baseline) - plain
    nested = seconds(clean, nested=True, **baseline) - seconds(clean, nested=True)
    assert nested == pytest.approx(once)
    assert seconds(gappy, **baseline) > 100 * once


@pytest.mark.parametrize(
    ("y", "fields", "m"),
    [
        ([*np.arange(23) / 7, "qc"], {"exclude_labels": ["QC"]}, 1),
        ([1, 2, 3] * 8, {"class_weight": "balanced"}, 3),
        (["a", "b", "c", None] * 6, {}, 3),
        ([[1, 2], [2, 1]] * 12, {}, 2),
    ],
)
def test_the_estimates_count_the_columns_that_training_fits(y, fields, m):
    data, options = Dataset(X=X, y=y), train_options(fields)
    assert cost.shape_of(data, options).m == train(data, options).fitted.values.shape[1] == m


def test_a_comparison_of_quantities_reserves_nothing_for_classifiers():
    data = Dataset(X=np.zeros((2000, 10)), y=np.arange(2000) / 7)
    told = resources.memory_needed(data, CompareOptions(task="regression"))
    assert resources.memory_needed(data, CompareOptions()) == told


def test_nested_folds_of_a_panel_are_as_many_as_its_own(folds_run):
    train(
        Dataset(X=np.tile(X, (2, 1)), y=np.arange(48) / 7),
        train_options({"panel": 2, "nested": True}),
    )
    assert set(folds_run) == {10}


@pytest.mark.parametrize(("n", "p"), [(14, 5), (24, 60)])
def test_a_search_on_a_small_table_reserves_enough_but_little(monkeypatch, n, p):
    monkeypatch.setattr(resources, "cores", lambda: 2)
    X = np.random.default_rng(0).normal(size=(n, p)).cumsum(axis=1)
    data, options = Dataset(X=X, y=X[:, 1] ** 2), train_options({"engine": "auto", "cv": 2})
    train(data, options)  # Loading the compiled loops is no part of a request.
    tracemalloc.start()
    try:
        train(data, options, Work(fan_out=None))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < resources.memory_needed(data, options) < 24 * 2**20
