"""Warnings and verdicts that must neither flatter a model nor cry wolf."""

import numpy as np
import pytest

from plserve_models.results import Limits
from plserve_models.validation.uncertainty import Uncertainty
from tests.models.helpers import assert_close, latent, noise, predict, train, warnings_of


@pytest.mark.parametrize("unit", [1e-9, 1 / 40, 1e6])
def test_intervals_do_not_depend_on_the_unit_of_the_weights(unit):
    X, Y = latent(40, 6)
    rows = np.vstack([X.mean(axis=0), 3 * X[:3]])
    plain, weighted = (
        predict(train(X, Y, n_components=2, sample_weight=np.full(40, weight)), rows)
        for weight in (1, unit)
    )
    # Large weights count as repeats, which turns the n - 1 of a variance into n.
    assert_close(weighted.upper - weighted.lower, plain.upper - plain.lower, 1e-8 + (unit > 1) / 40)


def test_one_repeated_id_does_not_hide_the_other_replicates():
    X, y = noise(12, 200).repeat(3, axis=0) + 0.05 * noise(36, 200, 1), np.arange(36) // 3 % 2
    careless, careful = ["1", *map(str, range(1, 36))], [str(row // 3) for row in range(36)]
    assert "replicates" in warnings_of(train(X, y, sample_ids=careless))
    assert "replicates" not in warnings_of(train(X, y, sample_ids=careful))


def test_triplicates_of_a_few_samples_are_noticed_among_few_features():
    def warned(seed, copies):
        X = noise(30 // copies, 2, seed).repeat(copies, axis=0) + 0.01 * noise(30, 2, seed + 50)
        return "replicates" in warnings_of(train(X, noise(30, 1, seed + 100), cv={"folds": 2}))

    assert sum(warned(seed, 3) for seed in range(20)) >= 19
    assert not any(warned(seed, 1) for seed in range(20))


def test_an_exact_fit_of_wide_data_is_not_taken_for_their_rank():
    X, y = noise(30, 4000), [0, 1] * 15
    model = train(X, y)
    assert len(model.summary.validation.press) == 16
    assert "rank_limited" not in warnings_of(model)
    assert "rank_limited" in warnings_of(train(X[:, :4] @ noise(4, 4000, 1), y))


def test_the_best_score_has_the_largest_probability_however_close_the_next():
    uncertainty = Uncertainty(limits=Limits(1.0, 1.0), dof=9.0, sharpness=1e-3)
    shares = uncertainty.probabilities(np.array([[1.0, 1 + 1e-15, 0.0], [1.0, 1.0, 0.0]]))
    assert shares.argmax(axis=1).tolist() == [1, 0]


def test_folds_dealt_in_the_order_of_y_do_not_flatter_the_permutation_test():
    options = {"cv": {"folds": [0, 1, 2, 3] * 4}, "n_components": 1, "permutations": 19}
    p_values = [
        train(
            noise(16, 2000, seed), np.arange(16.0), seed=seed, **options
        ).summary.permutation.p_value
        for seed in range(100)
    ]
    # Uniform p-values average 0.525, give or take 0.03; free shuffles give 0.25.
    assert 0.43 < np.mean(p_values) < 0.62


@pytest.mark.parametrize("folds", [[0, 1, 2, 3] * 6, sorted([0, 1, 2, 3] * 6), list(range(24))])
def test_a_real_signal_beats_every_shuffle_under_any_given_folds(folds):
    X, Y = latent(24, 30)
    order = Y[:, 0].argsort()
    model = train(X[order], Y[order], cv={"folds": folds}, permutations=49)
    assert model.summary.permutation.p_value == 1 / 50


@pytest.mark.parametrize("y", [np.linspace(0, 1, 20), np.arange(20) % 2 + 1])
def test_a_feature_that_is_the_target_is_named(y):
    X = np.random.default_rng(0).standard_normal((20, 5))
    assert "target_among_features" not in warnings_of(train(X, y).summary)
    X[:, 3] = y
    assert "'4' equals" in warnings_of(train(X, y).summary)["target_among_features"]
