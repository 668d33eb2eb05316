"""Each feature's fold change, p-value and AUC, and the warning on batches."""

import numpy as np
import pytest
from scipy import stats

from plserve_models.data.dataset import Dataset
from plserve_models.model.inspection import features
from plserve_models.options import train_options
from plserve_models.training import train
from plserve_models.training.confounding import on_batches
from plserve_models.training.sample_selection import select_samples

CASES = np.arange(24) % 3 == 0
Y = np.where(CASES, "b", "a").tolist()
X = np.random.default_rng(0).poisson(np.where(CASES[:, None], [40, 3, 9, 20], 9)) + 1.0


def table(X=X, y=Y, groups=None, **options):
    found = features(train(Dataset(X=X, y=y, groups=groups), train_options(options)))
    order = np.argsort(found.feature_names)
    columns = {name: getattr(found, name) for name in ("p_value", "fold_change", "auc")}
    return {name: None if values is None else values[order] for name, values in columns.items()}


@pytest.mark.parametrize("options", [{}, {"engine": "svm", "C": 1.0}, {"engine": "auto"}])
def test_they_equal_scipys_also_with_ties(options):
    found, high, low = table(cv={"folds": 3}, **options), X[CASES], X[~CASES]
    assert found["p_value"] == pytest.approx(stats.ttest_ind(high, low).pvalue)
    assert found["auc"] == pytest.approx(stats.mannwhitneyu(high, low).statistic / (8 * 16))
    assert found["fold_change"] == pytest.approx(high.mean(axis=0) / low.mean(axis=0))


@pytest.mark.parametrize(("base", "offset"), [(10, 0), (2, 0), (2, 1)])
def test_after_a_logarithm_fold_changes_compare_amounts(base, offset):
    found = table(preprocess=[{"step": "log", "base": base, "offset": offset}])
    high, low = (stats.gmean(X[rows] + offset) - offset for rows in (CASES, ~CASES))
    assert found["fold_change"] == pytest.approx(high / low)


def test_values_that_are_no_amounts_have_no_fold_change():
    assert table(preprocess=[{"step": "snv"}])["fold_change"] is None
    assert np.isnan(table(X - [0, 8, 0, 0])["fold_change"]).tolist() == [False, True, False, False]


@pytest.mark.parametrize("options", [{}, {"panel": 3}, {"preprocess": [{"step": "log"}]}], ids=str)
@pytest.mark.parametrize("log", [np.log2, np.log10])
def test_a_table_of_logarithms_gets_no_ratios_of_them(log, options):
    random = np.random.default_rng(0)
    amounts = np.exp(random.normal(random.uniform(5, 12, 30), 0.5, (24, 30)))
    amounts[0, 0] = np.nan
    assert table(log(amounts), **options)["fold_change"] is None
    for unit in (1, 1 / np.nanmax(amounts)):
        assert np.isfinite(table(amounts * unit, **options)["fold_change"]).all()


def test_small_counts_and_features_of_one_size_are_not_taken_for_logarithms():
    random = np.random.default_rng(0)
    for X in (random.poisson(np.linspace(2, 15, 30), (24, 30)), random.normal(10, 1, (24, 300))):
        assert table(X.astype(float))["fold_change"] is not None


def test_they_follow_the_positive_class_and_count_replicates_once():
    usual, turned = table(), table(positive_class="a")
    assert turned["auc"] == pytest.approx(1 - usual["auc"])
    assert turned["fold_change"] == pytest.approx(1 / usual["fold_change"])
    rows = np.r_[np.arange(24), [0] * 5, [1] * 3]
    repeated = table(X[rows], [Y[row] for row in rows], rows.tolist())
    for name, values in usual.items():
        assert repeated[name] == pytest.approx(values)


def rows_of(y, groups=None):
    data = Dataset(X=np.random.default_rng(0).normal(size=(len(y), 2)), y=y, groups=groups)
    return select_samples(data, train_options({})).training_set


@pytest.mark.parametrize(("n", "n_batches", "copies"), [(20, 2, 1), (60, 10, 1), (16, 4, 6)])
def test_randomised_batches_seldom_warn(n, n_batches, copies):
    groups, random = np.repeat(np.arange(n), copies), np.random.default_rng(1)
    rows = rows_of((groups % 2).tolist(), groups.tolist())
    draws = (random.permutation(np.arange(n) % n_batches)[groups] for _ in range(400))
    assert sum(bool(on_batches(rows, list(map(str, draw)))) for draw in draws) <= 6


@pytest.mark.parametrize("y", [[0, 1] * 10, [0.1 * (row % 5) + 3 * (row % 2) for row in range(20)]])
@pytest.mark.parametrize("groups", [None, [row // 2 for row in range(20)]])
def test_a_batch_that_gives_the_target_away_warns_also_within_pairs(y, groups):
    [notice] = on_batches(rows_of(y, groups), ["x", "z"] * 9 + ["x", None])
    assert notice.code == "confounded"


def test_a_confounded_model_is_not_called_good():
    def level(batches):
        return train(Dataset(X=X, y=Y, batches=batches), train_options({})).summary.verdict.level

    assert (level([1] * 12 + [2] * 12), level(Y)) == ("good", "doubtful")
