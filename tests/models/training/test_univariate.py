"""`p_adjusted` follows the design: independent samples, replicates, pairs, or a mixture."""

import numpy as np
import pytest
from scipy import stats

from plserve_models.training.univariate import anova
from tests.models.helpers import assert_close, noise, train


def test_pairs_get_the_paired_t_test_in_any_order_and_with_replicates():
    before = 10 * noise(12, 30, 1)
    after = before + noise(12, 30, 2) + np.linspace(0, 2, 30)
    expected = stats.false_discovery_control(stats.ttest_rel(before, after).pvalue)
    rows = np.random.default_rng(0).permutation(np.r_[:24, :7])
    model = train(np.r_[before, after][rows], rows // 12, groups=(rows % 12).tolist())
    assert_close(model.features.p_adjusted, expected)
    assert (expected < 0.05).sum() > 10


def test_three_visits_get_the_anova_of_randomised_blocks():
    X = noise(24, 5).reshape(8, 3, 5)
    by_visit = X.mean(axis=0) - X.mean(axis=(0, 1))
    rest = X - X.mean(axis=1, keepdims=True) - by_visit
    ratio = (8 * (by_visit**2).sum(axis=0) / 2) / ((rest**2).sum(axis=(0, 1)) / 14)
    found = anova(X.reshape(24, 5), np.arange(24) % 3, np.arange(24) // 3)
    assert_close(found, stats.f.sf(ratio, 2, 14))


@pytest.mark.parametrize("pairs", [1, 10, 19])
def test_a_partly_paired_design_keeps_its_error_rate_and_finds_an_effect(pairs):
    groups = np.r_[np.arange(2 * pairs) // 2, pairs + np.arange(40 - 2 * pairs)]
    codes = np.arange(40) % 2
    X = noise(40, 4000, 1)[groups] + 0.5 * noise(40, 4000, 2)
    assert 0.035 < (anova(X, codes, groups) < 0.05).mean() < 0.06
    assert (anova(X + 1.5 * codes[:, None], codes, groups) < 0.05).mean() > 0.95
