"""The positive class, cut-offs, confidence intervals, and the least p-value of few groups."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest

from plserve_models.model import evaluation, inspection, prediction
from plserve_models.numerics.shares import effective_trials, wilson_interval
from plserve_models.validation.intervals import class_intervals
from tests.models.helpers import (
    classes_of,
    latent,
    noise,
    predict,
    refused,
    request,
    train,
    warnings_of,
)


def cases(n, seed=0, shift=1.5, labels=("case", "control")):
    X = noise(n, 3, seed)
    X[::2, 0] += shift
    return X, [*labels] * (n // 2)


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (("cancer", "healthy"), {}, "cancer"),
        (("cancer", "non-cancer"), {}, "cancer"),
        (("normal", "tumour"), {}, "tumour"),
        (("east", "north"), {}, "north"),
        (("cancer", "healthy"), {"classes": ["cancer", "healthy"]}, "healthy"),
        ((0, 1), {"positive_class": "0"}, 0),
    ],
)
def test_the_positive_class_leaves_the_order_of_classes_alone(labels, options, expected):
    summary = train(*cases(12, labels=labels), **options).summary
    assert (summary.positive_class, summary.classes) == (expected, sorted(labels))


@pytest.mark.parametrize("engine", ["pls", "svm", "perceptron", "auto"])
@pytest.mark.parametrize(("positive", "rule"), [("case", 0.2), ("control", {"specificity": 0.9})])
def test_labels_use_the_threshold(engine, positive, rule):
    model = train(*cases(40), engine=engine, threshold=rule, positive_class=positive, cv=4)
    X, y = cases(200, seed=1)
    found, cut = predict(model, X), model.summary.threshold.probability
    over = found.probabilities[:, found.classes.index(positive)] >= cut
    assert [label == positive for label in found.labels] == over.tolist()
    assert (
        over.tolist() != (found.probabilities.argmax(1) == found.classes.index(positive)).tolist()
    )
    tested = evaluation.evaluate(model, request(X, y)[0])
    assert tested.metrics.accuracy == np.mean(np.array(found.labels) == y)
    assert len(tested.misclassified) == np.sum(np.array(found.labels) != y)


def test_held_out_figures_use_cut_offs_from_the_other_folds():
    (X, y), folds = cases(60, shift=0.6), np.arange(60) % 3
    model = train(X, y, threshold={"sensitivity": 0.8}, cv={"folds": folds.tolist()})
    values, is_case = model.held_out.values[:, 0], np.array(y) == "case"
    cuts = [np.quantile(values[is_case & (folds != fold)], 0.8, method="weibull") for fold in folds]
    called = values <= cuts
    assert inspection.samples(model).held_out_labels == np.where(called, *y[:2]).tolist()
    assert model.summary.validation.metrics.sensitivity[0] == called[is_case].mean()
    final = np.quantile(values[is_case], 0.8, method="weibull")
    assert model.summary.threshold.value == pytest.approx(final)


def test_youdens_cut_off_is_the_best_one_but_does_not_flatter_noise():
    models = [train(*cases(40, seed, shift=0), threshold="youden", cv=10) for seed in range(30)]
    assert np.mean([m.summary.validation.metrics.balanced_accuracy for m in models]) < 0.55
    values = models[0].held_out.values[:, 0]

    def index(cut):
        return (values[1::2] > cut).mean() - (values[::2] > cut).mean()

    assert index(models[0].summary.threshold.value) == pytest.approx(max(map(index, values)))


def test_an_aim_beyond_the_samples_is_warned_of():
    warnings = warnings_of(train(*cases(20), threshold={"sensitivity": 0.95}))
    assert "at least 19" in warnings["threshold_uncertain"]
    assert "threshold_uncertain" not in warnings_of(
        train(*cases(38), threshold={"sensitivity": 0.95})
    )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a", "b", "c"] * 4, {"threshold": 0.3}, "needs two classes"),
        (np.linspace(0, 1, 12), {"positive_class": 1}, "holds quantities"),
        (["a", "b"] * 6, {"positive_class": "c"}, "Name one of them"),
        (["a", "b"] * 6, {"threshold": "youden", "cv": None}, "`cv` is null"),
    ],
)
def test_refusals(y, options, message):
    with refused(message):
        train(noise(12, 3), y, **options)


def intervals_of(values, codes, groups):
    scores = np.stack([-values, values], axis=-1)[None]
    return class_intervals(codes, scores, scores.argmax(axis=-1), groups, 1)


@pytest.mark.parametrize(("right", "n"), [(0, 5), (26, 31), (10, 20), (62, 62), (7, 10**6)])
def test_wilsons_interval_equals_scipys_and_tells_its_trials(right, n):
    interval = wilson_interval(right / n, n)
    assert interval == pytest.approx(binomtest(right, n).proportion_ci(method="wilson"), abs=1e-6)
    assert effective_trials(right / n, interval) == pytest.approx(n)


def test_shares_of_independent_samples_get_wilsons_interval():
    codes = np.arange(50) % 2
    values = noise(50, 1)[:, 0] + codes - 0.2
    expected = binomtest(int((values[1::2] > 0).sum()), 25).proportion_ci(method="wilson")
    assert intervals_of(values, codes, np.arange(50)).sensitivity == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("replicates", [1, 4])
def test_auc_intervals_cover_the_truth(replicates):
    random, groups = np.random.default_rng(0), np.arange(40).repeat(replicates)
    covered = []
    for _ in range(500):
        values = 0.8 * random.normal(size=40)[groups] + 0.6 * random.normal(size=len(groups))
        lower, upper = intervals_of(values + 1.3 * (groups % 2), groups % 2, groups).auc
        covered.append(lower <= ndtr(1.3 / np.sqrt(2)) <= upper)
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("labels", "groups", "cv", "least"),
    [
        ("aaabbb" * 3, [*range(6)] * 3, "auto", 1 / 10),
        ("aabbbb" * 3, [*range(6)] * 3, "auto", 1 / 15),
        ("aaaaabbbbb", [*range(5)] * 2, "auto", 1 / 16),
        ("aaaabbbb", [*range(8)], 4, 1 / 8),
        ("aaabbbb" * 3, [*range(7)] * 3, "auto", None),
    ],
)
def test_too_few_groups_are_named_as_the_cause(labels, groups, cv, least):
    X = noise(len(labels), 4) + 3 * (np.array([*labels]) == "b")[:, None]
    summary = train(X, [*labels], groups=groups, cv=cv, permutations=1999).summary
    assert summary.validation.least_p_value == pytest.approx(least)
    if least:
        assert summary.permutation.p_value == pytest.approx(least, abs=0.025)
        message = warnings_of(summary)["no_signal"]
        assert "reach p = 0.05" in message and "noise" not in message + summary.verdict.headline
    assert summary.verdict.level == ("doubtful" if least else "good")


@pytest.mark.parametrize("positive", ["a", "b"])
@pytest.mark.parametrize("rule", [0.4, {"sensitivity": 0.9}])
@pytest.mark.parametrize("search", [{"keep": "auto"}, {"engine": "svm", "kernel": "rbf"}])
def test_after_a_search_labels_probabilities_and_training_metrics_agree(search, rule, positive):
    X, Y = latent(240, 30, noise=4)
    y = classes_of(Y)[:40]
    model = train(X[:40], y, cv=4, threshold=rule, positive_class=positive, **search)
    result, summary = prediction.predict(model, request(X)[0]), model.summary
    labels, chances = np.array(result.labels), result.probabilities[:, "ab".index(positive)]
    assert ((labels == positive) == (chances > summary.threshold.probability)).all()
    assert summary.training.metrics.accuracy == pytest.approx(np.mean(labels[:40] == y))
