"""Folds, shuffles, and that nothing learnt or chosen crosses from a held-out row to its model."""

import numpy as np
import pytest

from plserve_models import training
from plserve_models.model import inspection
from plserve_models.model.stored import to_plain
from plserve_models.numerics.work import Work
from plserve_models.training.fitting import nested_predictions
from plserve_models.validation.permutations import Shuffles
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    noise,
    posed,
    predict,
    refused,
    request,
    train,
    warnings_of,
)


@pytest.mark.parametrize(("n", "size", "count"), [(200, 1, 200), (201, 1, 10), (400, 2, 200)])
def test_the_default_is_leave_one_out_up_to_200_groups(n, size, count):
    assert posed(*latent(n, 2), groups=(np.arange(n) // size).tolist())[1].count == count


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_stratified_seeded_and_keep_groups_whole(seed):
    random = np.random.default_rng(seed)
    labels = random.permutation([0] * 17 + [1] * 9 + [2] * 4)
    groups = random.permutation(np.repeat(range(30), random.integers(1, 4, 30)))
    given = {"groups": groups.tolist(), "cv": {"folds": 4, "repeats": 3}, "task": "classification"}
    first, again, other = (
        posed(noise(len(groups), 2), labels[groups], seed=each, **given)[1].assignment
        for each in (seed, seed, seed + 1)
    )
    assert (first == again).all() and (first != other).any() and (first[0] != first[1]).any()
    for fold_of in first:
        of_group = fold_of[np.unique(groups, return_index=True)[1]]
        assert (of_group[groups] == fold_of).all()
        for label in range(3):
            assert np.ptp(np.bincount(of_group[labels == label], minlength=4)) <= 1


def test_given_folds_count_the_rows_as_sent():
    X, Y = latent(7, 3)
    folds = posed(X, Y, cv={"folds": list("xxyyzzx")}, exclude_samples=["2"])[1]
    assert folds.assignment.tolist() == [[0, 1, 1, 2, 2, 0]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cv": {"folds": [1, 2]}}, "2 fold IDs"),
        ({"cv": {"folds": [1] * 12}}, "only one fold"),
        ({"cv": {"folds": [1, 2] * 6}}, "labelled 'a', 'b' in one fold"),
        ({"cv": {"folds": [1, 2, 3] * 4}, "groups": [1, 1, 2, 2] * 3}, "splits the group"),
        ({"groups": [1] * 12}, "one group"),
        ({"cv": None, "permutations": 9}, "need cross-validation"),
        ({"cv": None, "nested": True}, "need cross-validation"),
    ],
)
def test_folds_that_cannot_work_say_why(given, message):
    with refused(message):
        train(noise(12, 3), ["a", "b"] * 6, **given)


def test_a_toy_that_cannot_be_split_is_fitted_with_a_warning():
    model = train(noise(4, 3), ["a", "a", "a", "b"])
    assert model.summary.validation is None
    assert "too few samples" in warnings_of(model)["not_validated"]


def test_repeats_of_leave_one_out_are_reported():
    assert "repeats_ignored" in warnings_of(train(*latent(12, 3), cv={"repeats": 3}))


LEARNERS = [
    {"n_components": 2, "keep": 5},
    {"n_components": 2, "class_weight": "balanced", "scale": "pareto"},
    {"engine": "perceptron", "scale": "standard"},
    {"engine": "svm", "kernel": "rbf", "C": 3.0, "gamma": 0.02},
]
CHOOSERS = [
    {"keep": "auto"},
    {"selection": "one_sigma"},
    {"engine": "svm", "kernel": "rbf"},
    {"engine": "perceptron"},
]


def gappy(seed=0):
    X, Y = latent(24, 30, seed=seed, noise=3)
    X += 60 + 20 * np.sin(np.arange(30))
    X[noise(24, 30) > 1.8] = np.nan
    return X, classes_of(Y)


@pytest.mark.parametrize("given", LEARNERS, ids=str)
@pytest.mark.parametrize("step", ["msc", "pqn"])
def test_held_out_results_are_those_of_a_model_that_never_saw_the_rows(given, step):
    (X, y), held = gappy(), np.arange(24) % 3 == 0
    given = given | {"preprocess": [{"step": "impute", "by": "median"}, {"step": step}]}
    samples = inspection.samples(train(X, y, cv={"folds": [0, 1, 2] * 8}, **given))
    expected = predict(train(X[~held], y[~held], cv=None, **given), X[held])
    assert_close(samples.held_out[held], expected.values)
    assert_close(samples.held_out_t2[held], expected.t2, 1e-6)
    assert_close(samples.held_out_q[held], expected.q, 1e-6)


@pytest.mark.parametrize("given", CHOOSERS, ids=str)
def test_nested_results_are_those_of_models_tuned_without_the_rows(given):
    (X, y), given = gappy(), given | {"preprocess": [{"step": "msc"}], "cv": {"folds": 3}}
    training_set, folds, options = posed(X, y, **given)
    values, right = nested_predictions(training_set, folds, options, Work())[0], 0
    for fold in range(3):
        held = folds.assignment[0] == fold
        steps = [{"step": "impute"}, *given["preprocess"]]
        blind = train(X[~held], y[~held], **given | {"preprocess": steps})
        expected = predict(blind, X[held])
        # Each fold's SVM gives its values in units of their size on its training rows.
        unit = np.sqrt(np.mean(blind.fitted.values**2)) if options.engine == "svm" else 1
        assert_close(values[held], expected.values / unit)
        right += sum(expected.labels == y[held])
    assert train(X, y, nested=True, **given).summary.nested.metrics.accuracy == right / 24


def shuffles_of(y, draws=300, **given):
    training_set, folds, _ = posed(noise(len(y), 2), y, **given)
    shuffles, folds = Shuffles.plan(training_set, folds, draws, 0)
    orders = shuffles.orders(slice(0, draws + 1))
    assert (orders[0] == np.arange(len(y))).all()
    assert (orders[7:20] == shuffles.orders(slice(7, 20))).all()
    return np.asarray(y)[orders], folds


def test_free_shuffles_reach_every_order_equally():
    drawn, _ = shuffles_of([0.5, 1.5, 2.5, 3.5], 2400)
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and counts.min() > 65 and counts.max() < 135


def test_shuffles_keep_stratified_folds_balanced():
    drawn, folds = shuffles_of([0, 0, 1] * 6, cv={"folds": 3, "repeats": 2})
    assert folds.repeats == 1 and len(np.unique(drawn, axis=0)) > 250
    for fold in range(3):
        assert (drawn[:, folds.assignment[0] == fold].sum(axis=1) == 2).all()


def test_groups_with_one_target_trade_it_whole():
    groups = np.repeat(range(6), [1, 2, 3, 1, 2, 3])
    drawn, _ = shuffles_of(groups + 0.5, groups=groups.tolist())
    by_group = drawn[:, np.unique(groups, return_index=True)[1]]
    assert (by_group[:, groups] == drawn).all()
    assert (np.sort(by_group) == np.arange(6) + 0.5).all()
    assert len(set(by_group[:, 0])) == 6


def test_paired_samples_stay_pairs_of_both_classes():
    drawn, _ = shuffles_of([0, 1] * 8, groups=(np.arange(16) // 2).tolist())
    assert (drawn[:, ::2] != drawn[:, 1::2]).all()
    assert len(np.unique(drawn, axis=0)) > 100


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("plserve_models.training.fitting._CELLS_WORTH_FANNING_OUT", 0)
    sent = request(*gappy(), cv={"folds": 3}, nested=True, permutations=20, max_components=3)
    alone, together = (
        to_plain(training.train(*sent, work)) for work in (Work(fan_out=None), Work())
    )
    np.testing.assert_equal(alone, together)
