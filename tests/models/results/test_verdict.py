"""A model's own verdict, and the defaults that keep it from flattering."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

from plserve_models.model.stored import from_plain
from plserve_models.model.stored.summaries import upgraded_summary
from plserve_models.results.verdict import Accuracy
from plserve_models.validation import folds as splitting
from tests.datasets import DATA
from tests.models.helpers import assert_close, latent, noise, posed, predict, train, warnings_of

SEARCHES = [{"keep": "auto", "max_components": 3}, {"engine": "svm"}]


def separated(n, shift=3.0, p=8):
    y = np.arange(n) % 2
    return noise(n, p) + shift * y[:, None], y


@pytest.mark.parametrize(
    ("given", "level"),
    [
        ({}, "good"),
        ({"permutations": 19}, "good"),
        ({"cv": None}, "unchecked"),
        ({"engine": "pca"}, None),
        ({"engine": "pca", "cv": None}, "unchecked"),
    ],
    ids=str,
)
def test_the_level_of_a_clear_effect_follows_what_was_checked(given, level):
    assert train(*separated(30), **given).summary.verdict.level == level


@pytest.mark.parametrize("given", [{}, {"permutations": 39}, *SEARCHES], ids=str)
def test_noise_is_useless(given):
    assert train(*separated(30, 0, 100), **given).summary.verdict.level == "useless"


def test_a_copy_of_the_target_is_useless():
    X, y = separated(30)
    assert train(np.c_[X, y], y).summary.verdict.level == "useless"


@pytest.mark.parametrize("given", [{"permutations": 199}, {"engine": "svm"}], ids=str)
@pytest.mark.parametrize("copies", [1, 4])
def test_three_against_three_is_doubtful_though_it_cannot_reach_significance(given, copies):
    X, y = separated(6 * copies, shift=10)
    model = train(X, y, groups=list(range(6)) * copies, **given)
    assert "no_signal" in warnings_of(model)
    assert model.summary.verdict.level == "doubtful"


def test_class_weights_are_judged_by_balanced_accuracy():
    y = np.arange(400) < 30
    summary = train(noise(400, 2) + 1.5 * y[:, None], y, class_weight="balanced").summary
    assert summary.validation.metrics.accuracy < 370 / 400
    assert summary.verdict.level == "good"


@pytest.mark.parametrize("folds", ["loo", 5, [0, 0, 1, 1, 2] * 16], ids=["loo", "count", "given"])
def test_the_interval_counts_subjects_under_any_folds(folds):
    summary = train(*separated(80), groups=list(range(10)) * 8, cv={"folds": folds}).summary
    lower = binomtest(10, 10).proportion_ci(method="wilson").low
    assert lower - 0.01 < Accuracy.of(summary, summary.validation.metrics).lower <= lower


@pytest.mark.parametrize(
    "given", [{}, {"groups": list(range(20)) * 2}, {"class_weight": "balanced"}], ids=str
)
def test_the_verdict_uses_the_interval_of_the_metrics(given):
    summary = train(*separated(40, 0.4), **given).summary
    judged = Accuracy.of(summary, metrics := summary.validation.metrics)
    assert [judged.lower, judged.upper] == pytest.approx(metrics.intervals.accuracy)


@pytest.mark.parametrize(
    ("given", "nests"),
    [
        *((search, True) for search in SEARCHES),
        ({"engine": "svm", "C": 1, "kernel": "rbf"}, True),
        ({"engine": "svm", "C": 1}, False),
        ({"engine": "svm", "nested": False}, False),
        ({"engine": "svm", "cv": None}, False),
        ({"engine": "perceptron"}, False),
        ({"keep": 3}, False),
        ({}, False),
    ],
    ids=str,
)
def test_a_search_is_nested_by_default(given, nests):
    X, y = separated(20)
    summary = train(X, y, **given).summary
    assert (summary.nested is not None) == nests
    assert train(X, y, **summary.options).summary.nested is None  # every choice is settled


@pytest.mark.parametrize("given", SEARCHES, ids=str)
def test_default_nesting_equals_five_models_that_never_saw_their_groups(given):
    (X, y), groups = separated(40, 0.25, 60), np.arange(40) % 20
    training_set, folds, _ = posed(X, y, groups=groups.tolist())
    (fold_of,) = splitting.outer_folds(training_set, folds, 0, given=False).assignment
    assert np.bincount(fold_of).tolist() == [8] * 5 and (fold_of[:20] == fold_of[20:]).all()
    right = 0
    for held in fold_of == np.arange(5)[:, None]:
        kept = np.unique(groups[~held], return_inverse=True)[1].tolist()
        model = train(X[~held], y[~held], groups=kept, cv={"folds": 5}, nested=False, **given)
        right += sum(predict(model, X[held]).labels == y[held])
    assert (
        train(X, y, groups=groups.tolist(), **given).summary.nested.metrics.accuracy == right / 40
    )


def test_the_outer_folds_keep_given_folds_whole():
    batches = np.arange(48) // 6
    training_set, folds, _ = posed(*separated(48), cv={"folds": batches.tolist()})
    outer = splitting.outer_folds(training_set, folds, 0, given=True)
    assert outer.count == 5
    assert (np.ptp(outer.assignment.reshape(8, 6), axis=1) == 0).all()


def test_rmsecv_is_in_each_targets_units():
    X, Y = latent(30, 12, m=2)
    summary = train(X, Y * [1, 1000]).summary
    found = summary.validation
    assert_close(found.rmsecv[summary.n_components] / found.metrics.rmse, [1, 1])


@pytest.mark.parametrize("name", ["pls", "pls-steps", "svm-rbf", "perceptron", "pca"])
def test_a_model_of_format_1_gains_its_verdict(name):
    export = json.loads((DATA / "format1" / f"{name}.export.json").read_text())
    plain = export.get("model", export)
    summary = from_plain(plain).summary
    assert upgraded_summary(plain["summary"])["verdict"] == vars(summary.verdict)
    assert summary.verdict.level == {"pca": None, "perceptron": "useless"}.get(name, "good")
    if summary.engine == "pls":
        found = summary.validation
        assert_close(found.rmsecv[summary.n_components], found.metrics.rmse)


def test_a_search_takes_its_intervals_and_probabilities_from_the_nested_folds():
    X, y, new = noise(24, 200), np.random.default_rng(1).normal(size=24), noise(3, 200) / 2
    nested, plain = (train(X, y, nested=nests, **SEARCHES[0]) for nests in (None, False))
    worse = nested.summary.nested.metrics.rmse / plain.summary.validation.metrics.rmse
    assert worse > 1.05
    assert_close(nested.uncertainty.half_widths / plain.uncertainty.half_widths, worse, 0.03)
    sure = [
        predict(train(X, y > 0, nested=nests, **SEARCHES[0]), new).probabilities.max()
        for nests in (None, False)
    ]
    assert sure[0] < sure[1]
