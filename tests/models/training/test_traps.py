"""Inputs on which other PLS tools have gone wrong, and the Colon study."""

import numpy as np
import pytest

from plserve_models.model import inspection
from plserve_models.model.evaluation import evaluate
from tests.datasets import LOG_SNV, load
from tests.models import oracle
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    noise,
    predict,
    refused,
    rows_of,
    train,
    warnings_of,
)

SUSPECTS = ["colon45", "colon49", "colon51", "colon55", "colon56"]
wide_and_tall = pytest.mark.parametrize("shape", [(20, 40), (50, 6)])


def test_the_colon_study():
    rows = [*range(23), *range(24, 32)]
    known, test = (rows_of(load("colon"), r) for r in (rows, np.setdiff1d(range(62), rows)))
    model = train(known, preprocess=LOG_SNV, n_components=3)
    summary = model.summary
    assert summary.training.metrics.accuracy == 1
    assert round(summary.explained_variance.x.sum(), 4) == 0.3542
    assert round(summary.explained_variance.y.sum(), 4) == 0.9674
    assert round(summary.training.metrics.pearson[0], 5) == 0.98355
    assert round(summary.validation.root_mean_press[3], 3) == 0.489
    assert evaluate(model, test).misclassified == SUSPECTS
    assert evaluate(model, test).metrics.accuracy == 26 / 31
    assert train(known, preprocess=LOG_SNV).summary.n_components == 4
    svm = train(known, preprocess=LOG_SNV, engine="svm", C=1.0)
    assert evaluate(svm, test).misclassified == SUSPECTS


def test_five_colon_samples_head_the_suspects():
    model = train(load("colon"), preprocess=LOG_SNV, n_components=3)
    assert sorted(model.summary.validation.suspect_samples[:5]) == SUSPECTS


@wide_and_tall
@pytest.mark.parametrize("level", [0, 0.1, 1e9 / 3])
@pytest.mark.parametrize("scale", ["standard", "pareto", "center"])
def test_a_constant_column_changes_nothing(shape, level, scale):
    X, Y = latent(*shape)
    padded, given = np.insert(X, 2, level, axis=1), {"scale": scale, "n_components": 3}
    plain, model = train(X, Y, **given), train(padded, Y, **given)
    assert_close(model.summary.validation.press, plain.summary.validation.press)
    padded[:, 2] = 7
    assert_close(predict(model, padded).values, predict(plain, X).values)
    assert inspection.components(model).coefficients[2] == 0
    assert "'3'" in warnings_of(model)["constant_features"]


@wide_and_tall
def test_a_column_that_one_row_alone_fills(shape):
    X, Y = latent(*shape)
    X[:, 0] = 0.3 * (np.arange(len(X)) == 4)
    expected = oracle.cross_validate(X, Y, np.arange(len(X))[None], 3)
    assert_close(train(X, Y, n_components=3).summary.validation.press, expected.press)


@wide_and_tall
@pytest.mark.parametrize("scale", ["standard", "center"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "offset"),
    [(1e-12, 1, 0), (1e12, 1, 0), (1, 1e-12, 0), (1, 1e12, 0), (1e-12, 1e12, 0), (1, 1, 2.0**30)],
)
def test_units_do_not_matter(shape, scale, x_unit, y_unit, offset):
    X, Y = latent(*shape, m=2)
    X, given = np.round(X * 1024) / 1024, {"scale": scale, "max_components": 5}
    plain, model = train(X, Y, **given), train(X * x_unit + offset, Y * y_unit, **given)
    assert model.summary.validation.chosen == plain.summary.validation.chosen
    assert warnings_of(model) == warnings_of(plain)
    expected, found = predict(plain, 2 * X), predict(model, 2 * X * x_unit + offset)
    assert_close(found.upper / y_unit, expected.upper, 1e-6)
    assert_close(found.q / found.limits.q, expected.q / expected.limits.q, 1e-6)
    assert found.flags == expected.flags


@pytest.mark.parametrize("algorithm", ["nipals", "simpls"])
@pytest.mark.parametrize("m", [1, 3])
@pytest.mark.parametrize("twice", ["nothing", "columns", "rows"])
def test_past_the_rank_the_model_is_least_squares(algorithm, m, twice):
    X, Y = latent(6, 30, m) if twice == "rows" else latent(30, 5, m)
    X = np.tile(X, (1 + (twice == "rows"), 1 + (twice == "columns")))
    Y = np.resize(Y, (len(X), m)) + 0.1 * noise(len(X), m)
    model, design = train(X, Y, algorithm=algorithm, n_components=9), X - X.mean(axis=0)
    result = predict(model, X)
    assert model.summary.n_components == 5
    assert "only 5 components" in warnings_of(model)["rank_limited"]
    assert_close(result.values, Y.mean(axis=0) + design @ np.linalg.lstsq(design, Y, 1e-10)[0])
    assert np.isfinite(model.summary.validation.press).all()
    assert np.isfinite(result.upper).all()
    assert result.q is None and result.limits.q is None


def test_a_fold_that_runs_out_of_rank_keeps_its_last_prediction():
    press = train(*latent(8, 30), n_components=7).summary.validation.press
    assert_close(press[7], press[6])


def test_one_large_response_does_not_set_the_count():
    X, Y = latent(30, 20, 3)
    plain, large = (train(X, Y * [size, 1, 1]).summary.validation for size in (1, 1000))
    assert large.chosen == plain.chosen
    assert_close(large.q2, plain.q2)


@pytest.mark.parametrize(
    ("y", "given", "message"),
    [
        ([0.1] * 12, {}, "'y' is constant"),
        ([[row, 2.5] for row in range(12)], {}, "'y2' is constant"),
        (["a"] * 12, {}, "only one class, 'a'"),
        (["a"] * 11 + ["b"], {}, "'b' has only one sample"),
        (["a"] * 9 + ["b"] * 3, {"groups": [0, 1, 2] * 3 + [3] * 3}, "'b' has only one group"),
    ],
)
def test_targets_that_teach_nothing_are_named(y, given, message):
    with refused(message):
        train(noise(12, 4), y, **given)


def test_unbalanced_classes_get_a_warning_that_class_weight_ends():
    y = np.array(["common"] * 70 + ["rare"] * 10)
    X = noise(80, 5) + 0.7 * (y == "rare")[:, None]
    plain, balanced = train(X, y), train(X, y, class_weight="balanced")
    sensitivity = plain.summary.validation.metrics.sensitivity[1]
    for part in ("'rare'", f"{sensitivity:.0%}", "class_weight"):
        assert part in warnings_of(plain)["unbalanced_classes"]
    assert "unbalanced_classes" not in warnings_of(balanced)
    assert balanced.summary.validation.metrics.sensitivity[1] > sensitivity


def test_more_folds_than_a_class_has_samples():
    model = train(noise(23, 5), ["a"] * 20 + ["b"] * 3, cv={"folds": 10})
    assert model.summary.validation.n_folds == 3
    assert "3 folds, not 10" in warnings_of(model)["fewer_folds"]


def test_pure_noise_fits_perfectly_and_validates_at_chance():
    models = [train(noise(20, 1000, seed), [0, 1] * 10) for seed in range(5)]
    assert all(model.summary.training.metrics.accuracy == 1 for model in models)
    assert np.mean([model.summary.validation.metrics.accuracy for model in models]) < 0.6
    assert all("no_signal" in warnings_of(model) for model in models)


def test_a_permutation_test_overrules_the_rule_of_thumb():
    x = np.linspace(-1, 1, 30)[:, None]
    rest = noise(30, 1) - x * (x.T @ noise(30, 1)) / (x.T @ x)
    faint = 0.55 * x / x.std() + rest / rest.std()
    assert "no_signal" in warnings_of(train(x, faint))
    assert "no_signal" not in warnings_of(train(x, faint, permutations=199))
    assert "(p = " in warnings_of(train(x, rest + 0.2 * x, permutations=199))["no_signal"]


def test_signal_spread_over_several_responses_is_not_called_noise():
    assert "no_signal" not in warnings_of(train(load("oliveoil")))


def test_replicates_flatter_unless_groups_or_ids_tie_them():
    groups = np.arange(36) // 3
    X, y = noise(12, 200)[groups] + 0.1 * noise(36, 200, 1), groups % 2
    loose, grouped = train(X, y), train(X, y, groups=groups.tolist())
    named = train(X, y, sample_ids=[f"s{group}" for group in groups])
    assert loose.summary.validation.metrics.accuracy == 1
    assert grouped.summary.validation.metrics.accuracy < 0.75
    assert "replicates" in warnings_of(loose)
    assert "replicates" not in warnings_of(grouped) | warnings_of(named)
    assert "repeated_sample_ids" in warnings_of(named)
    assert_close(named.summary.validation.press, grouped.summary.validation.press)
    overruled = train(X, y, sample_ids=["same"] * 36, groups=(groups // 2).tolist())
    assert overruled.summary.validation.n_folds == 6


@pytest.mark.parametrize("engine", ["pls", "perceptron", "svm", "pca"])
def test_one_row_with_reordered_columns_gives_the_same_numbers(engine):
    X, Y = latent(16, 8)
    names, order = list("abcdefgh"), [3, 1, 7, 0, 2, 6, 5, 4]
    model = train(X, classes_of(Y), engine=engine, feature_names=names)
    everyone = predict(model, X)
    one = predict(model, X[5:6, order], feature_names=[names[column] for column in order])
    for part in ("values", "probabilities", "scores", "t2", "q"):
        if getattr(everyone, part) is not None:
            assert_close(getattr(one, part), getattr(everyone, part)[5:6], 1e-12)
    assert one.flags == everyone.flags[5:6]


def test_the_perceptron_learns_and_but_not_xor():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    both, either = (train(X, y, engine="perceptron") for y in ([0, 0, 0, 1], [0, 1, 1, 0]))
    assert both.summary.perceptron.converged
    assert repr(predict(both, X).labels) == "[0, 0, 0, 1]"
    assert not either.summary.perceptron.converged
    assert "not_converged" in warnings_of(either)
