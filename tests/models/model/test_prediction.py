"""The verdict on each sample, the matching of columns, and /evaluate's metrics."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics as theirs

from plserve_models.data import names
from plserve_models.model.evaluation import evaluate
from plserve_models.validation import uncertainty
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    noise,
    predict,
    refused,
    request,
    train,
    warnings_of,
)

X, Y = latent(90, 20)


@pytest.fixture(scope="module")
def model():
    return train(X[:40], Y[:40], n_components=4, feature_names=[f"f{j}" for j in range(20)])


def test_each_fault_gets_its_flag_and_spares_the_other_rows(model):
    rows = np.tile(X[:40].mean(axis=0), (8, 1))
    rows[1] += 10 * (X[Y[:40].argmax()] - rows[1])
    rows[2, 3] += 8 * X[:, 3].std()
    rows[3, :10], rows[4, :11], rows[5, 0], rows[6, 0] = np.nan, np.nan, np.inf, 1e300
    result = predict(model, rows)
    assert result.status == ["ok"] + ["review"] * 3 + ["rejected"] * 3 + ["ok"]
    assert result.flags[1:4] == [["t2", "q", "range"], ["q"], ["missing"]]
    assert all("invalid" in flags for flags in result.flags[4:7])
    for part in (result.values, result.lower, result.scores, result.t2, result.q):
        assert np.isnan(part[4:7]).all() and np.isfinite(part[[0, 1, 2, 3, 7]]).all()
    assert "'5', '6', '7'" in warnings_of(result)["rejected_samples"]
    widths = (result.upper - result.lower)[:, 0]
    assert widths[1] > 2 * widths[0] > 0


def test_the_range_flag_starts_a_fifth_beyond_the_trained_range():
    line = np.linspace(5, 15, 21)
    result = predict(train(line[:, None], line), [[2.9], [3.1], [16.9], [17.1]])
    assert ["range" in flags for flags in result.flags] == [True, False, False, True]


def test_without_validation_nothing_is_claimed():
    for y in (Y, classes_of(Y)):
        model = train(X, y, cv=None)
        result = predict(model, X[:2])
        assert model.summary.n_components == 2
        assert result.probabilities is result.lower is result.upper is result.limits is None
        assert "not_validated" in warnings_of(result)
        assert (result.status, result.flags) == (["review"] * 2, [["unchecked"]] * 2)


@pytest.mark.parametrize("engine", ["pls", "perceptron", "svm"])
@pytest.mark.parametrize("count", [2, 3])
def test_the_label_is_the_most_probable_class_and_never_certain(engine, count):
    for known in (X[:30], noise(30, 20)):
        model = train(known, classes_of(Y[:30], count), engine=engine, cv={"folds": 3})
        result = predict(model, np.vstack([X, 1e6 * X[:3]]))
        assert result.labels == [result.classes[k] for k in result.probabilities.argmax(axis=1)]
        assert_close(result.probabilities.sum(axis=1), np.ones(93))
        assert 0 < result.probabilities.min() < result.probabilities.max() < 1


@pytest.mark.parametrize("engine", ["pls", "pca"])
def test_a_gross_training_outlier_is_named_and_blinds_no_limit(engine):
    spoilt = X[:40].copy()
    spoilt[6] += 10 * X.std(axis=0) * noise(1, 20)[0]
    model = train(spoilt, Y[:40], engine=engine, n_components=4)
    assert "'7'" in warnings_of(model)["training_outliers"]
    good, bad = (predict(model, X[40:] + size * X.std(axis=0) * noise(50, 20)) for size in (0, 3))
    assert good.limits.q < 10 * np.median(good.q) < np.median(bad.q)
    assert good.status.count("ok") > 45 and bad.status.count("review") > 45


@pytest.mark.parametrize("n", [30, 90])
def test_a_mistyped_response_heads_the_suspects(n):
    y = Y[:n].copy()
    y[11] += 4 * Y.std()
    assert train(X[:n], y).summary.validation.suspect_samples[0] == "12"
    assert train(X[:n], Y[:n]).summary.validation.suspect_samples == []


@pytest.mark.parametrize(
    ("wanted", "sent", "places"),
    [
        (["a", "b", "a"], ["a", "a", "b"], [0, 2, 1]),
        (["Gene A"], ["x", " gene a "], [1]),
        (["1102.50", "900 nm"], ["900.0nm", "1102,5"], [1, 0]),
        (["Fe\n(mg/L)"], ["Fe  (mg/L)"], [0]),
        (["ab", "AB"], ["AB", "ab"], [1, 0]),
        (["ab"], ["AB", "Ab"], [None]),
        (["a", "a"], ["a"], [0, None]),
        (["900 nm"], ["900 cm"], [None]),
    ],
)
def test_names_match_as_people_type_them(wanted, sent, places):
    assert names.positions(wanted, sent) == places


def test_extra_columns_are_ignored_and_absent_ones_listed(model):
    result = predict(model, np.hstack([Y, X]), feature_names=["extra", *model.feature_names])
    assert_close(result.values, predict(model, X).values)
    assert "'extra'" in warnings_of(result)["extra_features"]
    with refused("'f0', 'f1'"):
        predict(model, X[:, 2:], feature_names=model.feature_names[2:])
    with refused("18 columns.*20 features"):
        predict(model, X[:, 2:])


def test_regression_metrics(model):
    found, y = evaluate(model, request(X[40:], Y[40:])[0]), Y[40:, 0]
    values = predict(model, X[40:]).values[:, 0]
    line, sep = stats.linregress(y, values), np.std(values - y, ddof=1)
    assert_close(found.residuals[:, 0], values - y)
    for name, expected in {
        "rmse": theirs.root_mean_squared_error(y, values),
        "r2": theirs.r2_score(y, values),
        "pearson": line.rvalue,
        "slope": line.slope,
        "bias": np.mean(values - y),
        "sep": sep,
        "rpd": np.std(y, ddof=1) / sep,
    }.items():
        assert_close(getattr(found.metrics, name), [expected])


@pytest.mark.parametrize("count", [2, 3])
def test_class_metrics_skip_unlabelled_and_rejected_rows(count):
    y = classes_of(Y + 2 * noise(90, 1), count)
    model, test = train(X[:40], y[:40]), X[38:].copy()
    test[0] = np.nan
    found = evaluate(model, request(test, ["a", None, *np.char.upper(y[40:])])[0])
    result, y, metrics = predict(model, X[40:]), y[40:], found.metrics
    assert found.n_rejected == 1
    assert found.misclassified == [str(row + 3) for row in np.flatnonzero(result.labels != y)]
    assert (metrics.confusion == theirs.confusion_matrix(y, result.labels)).all()
    assert_close(metrics.accuracy, theirs.accuracy_score(y, result.labels))
    assert_close(metrics.balanced_accuracy, theirs.balanced_accuracy_score(y, result.labels))
    assert_close(metrics.sensitivity, theirs.recall_score(y, result.labels, average=None))
    others = [np.mean(np.array(result.labels)[y != c] != c) for c in result.classes]
    assert_close(metrics.specificity, others)
    columns = zip(result.classes[::-1], result.values.T[::-1], strict=False)
    assert_close(metrics.auc, np.mean([theirs.roc_auc_score(y == c, v) for c, v in columns]))


def test_a_test_set_may_lack_a_class_but_not_add_one():
    model = train(X[:40], classes_of(Y[:40]))
    metrics = evaluate(model, request(X[:1], ["a"])[0]).metrics
    assert metrics.auc is None and np.isnan(metrics.sensitivity[1])
    with refused("'z', but the model's classes"):
        evaluate(model, request(X[:1], ["z"])[0])
    with refused("needs `y`"):
        evaluate(model, request(X[:1])[0])
    with refused("predicts nothing"):
        evaluate(train(X, engine="pca", cv=None), request(X, Y)[0])


def test_test_responses_match_by_name():
    X, Y = latent(20, 5, 2)
    model = train(X, Y, target_names=["fat", "water"])
    found = evaluate(model, request(X, Y[:, ::-1], target_names=["Water", "fat"])[0])
    assert_close(found.metrics.rmse, model.summary.training.metrics.rmse)
    with refused("2 targets"):
        evaluate(model, request(X, Y[:, 0])[0])


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("gap", [-1, 0.5, 30])
def test_the_temperature_has_the_least_loss_against_smoothed_targets(count, gap):
    own = np.eye(count)[np.arange(40) % count]
    scores = np.tanh(noise(40, count) + gap * own)
    doubt = 1 / 42
    targets = np.where(own, 1 - doubt, doubt / (count - 1))
    best = optimize.minimize_scalar(
        lambda sharpness: -(targets * special.log_softmax(sharpness * scores, axis=1)).sum(),
        bounds=(1e-3, 100),
    )
    found = uncertainty.sharpness(scores, own.argmax(axis=1), np.ones(40), 40)
    assert found > 0 and found == pytest.approx(best.x, abs=1e-3)


def test_ids_that_only_fill_a_blank_are_not_taken_for_training_samples():
    X, Y = latent(24, 5)
    model = train(X[:20], Y[:20], sample_ids=["", "2", *map("s{}".format, range(18))])
    new = request(X[20:], Y[20:], sample_ids=["", "2", "t", "u"], made_up_ids=["2"])[0]
    assert "seen_in_training" not in warnings_of(evaluate(model, new))
