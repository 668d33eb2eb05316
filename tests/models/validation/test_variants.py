"""Folds that learn steps of their own stay in one batch where they can, and equal refits."""

import numpy as np
import pytest

from plserve_models.engines import ENGINES
from plserve_models.errors import UnusableInput
from plserve_models.model import inspection
from plserve_models.numerics.work import Work
from plserve_models.preprocessing.averages import median_quotients
from plserve_models.validation.batched import plan
from plserve_models.validation.permutations import Shuffles
from tests.models.helpers import assert_close, latent, posed, train
from tests.models.validation.test_batched import assert_equals_refits, by_oracle, random_case

MEAN, MEDIAN, HALF = ({"step": "impute", "by": by} for by in ("mean", "median", "half_min"))
LOG, SNV, MSC, EMSC, PQN, DETREND = (
    {"step": name} for name in ("log", "snv", "msc", "emsc", "pqn", "detrend")
)
STRICT = MEAN | {"max_missing": 0.1}
SMOOTH = {"step": "savgol", "window": 5}
SLOPE = SMOOTH | {"derivative": 1}
TOGETHER = [
    [MEAN],
    [MEDIAN, LOG | {"offset": 1}],
    [HALF, PQN, LOG],
    [STRICT, LOG],
    [STRICT, PQN, LOG, SNV],
    [MEAN, {"step": "normalize", "by": "median"}, {"step": "select", "drop": ["1", "2"]}],
    [MEAN, MSC],
    [MSC, SLOPE],
    [MSC, SMOOTH, SNV],
    [EMSC, SLOPE],
    [PQN, LOG, DETREND],
]
APART = [[MSC, LOG], [EMSC, SNV], [PQN, LOG | {"offset": 1}], [MEAN, EMSC]]


def named(steps):
    return "-".join(step["step"] for step in steps)


def views_per_block(X, y, given):
    training_set, folds, _ = posed(X, y, **given)
    planned = plan.plan(training_set, folds, plan.Workload(components=3))
    assert len(planned) == folds.repeats
    return {len(list(block.views(training_set, folds))) for block in planned}


@pytest.mark.parametrize("turn", [0, 1, *(pytest.param(i, marks=pytest.mark.slow) for i in (2, 3))])
@pytest.mark.parametrize("steps", TOGETHER + APART, ids=named)
def test_equals_refits(steps, turn):
    seed = 10 * (TOGETHER + APART).index(steps) + turn
    X, y, given = random_case(seed, turn == 1, steps=steps)
    if EMSC in steps:  # It leaves seven features a rank of 3.
        given["n_components"] = 2
    assert (views_per_block(X, y, given) == {1}) == (steps in TOGETHER)
    assert_equals_refits(X, y, given)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "steps", [[MEAN], [STRICT, LOG], [HALF, {"step": "select", "drop": ["2"]}]], ids=named
)
def test_tall_folds_share_their_covariances_across_gaps(force, steps, seed):
    force("CovarianceView")
    X, y, given = random_case(50 + seed, True, steps=steps)
    assert views_per_block(X, y, given) == {1}
    assert_equals_refits(X, y, given)


def test_quotients_of_many_folds_equal_those_of_each():
    random = np.random.default_rng(0)
    X, divisors = random.integers(1, 9, (8, 401)) / 2, random.choice([1, 1.01, 1.5], (30, 401))
    X[random.random(X.shape) < 0.1] = X[0] = divisors[:, :3] = np.nan
    X[1, 5:] = np.nan
    found = median_quotients(X, divisors)
    assert np.isnan(found[:, 0]).all()
    assert_close(found[:, 1:], np.nanmedian(X[1:] / divisors[:, None], axis=2), 1e-15)


@pytest.mark.parametrize("steps", [[MEAN, SNV, SLOPE], [MEDIAN, SMOOTH, MSC]], ids=named)
def test_a_few_gaps_pass_through_a_filter(steps):
    X, Y = latent(15, 40)
    X += 60 + 20 * np.sin(np.arange(40))
    X[[2, 2, 9], [0, 17, 17]] = np.nan
    given = {"n_components": 3, "preprocess": steps}
    assert views_per_block(X, Y, given) == {1}
    assert_equals_refits(X, Y, given)


@pytest.mark.parametrize(
    ("view", "steps"),
    [
        ("RowView", [MEAN]),
        ("RowView", [MEAN, {"step": "normalize", "by": "sum"}]),
        ("CovarianceView", [MEAN]),
    ],
)
@pytest.mark.parametrize("name", ["wild cell", "one-hot columns", "offsets"])
def test_hard_numbers_beside_gaps(force, name, view, steps):
    force(view)
    X, Y = latent(20, 40 if view == "RowView" else 9, seed=3)
    X += 60
    if name == "wild cell":
        X[7, 2] = 1e9
    elif name == "one-hot columns":
        X[:, :4] = np.eye(20, 4) * [1, 0.1, 1e6, 3] + [0, 0.125, 0, 1024]
    else:
        X = np.round(X * 1024) / 1024 + 2**20
    X[[11, 12, 13, 14], [0, 1, 2, 3]] = np.nan
    assert_equals_refits(X, Y, {"n_components": 3, "preprocess": steps}, tolerance=1e-7)


@pytest.mark.parametrize("steps", [[MSC, SLOPE], [EMSC], [PQN, LOG]], ids=named)
@pytest.mark.parametrize("names", ["shuffled", "covariate"])
def test_any_axis_gives_what_separate_folds_give(monkeypatch, names, steps):
    X, Y = latent(14, 30)
    X += 60 + 20 * np.sin(np.arange(30))
    axis = [f"{1000 + 2 * place}" for place in np.random.default_rng(0).permutation(30)]
    axis = axis if names == "shuffled" else ["age", *sorted(axis)[1:]]
    given = {"feature_names": axis, "preprocess": steps, "n_components": 3}
    together = train(X, Y, **given)
    monkeypatch.setattr(plan.FoldBlock, "_together", lambda *_: None)
    apart = train(X, Y, **given)
    assert_close(inspection.samples(together).held_out, inspection.samples(apart).held_out)


def test_a_value_that_only_one_fold_cannot_take_is_named():
    X, Y = latent(10, 6)
    X += 60
    X[0] = [1e4, 0, 0, 0, 0, 0]
    X[1:, 0] = 0
    with pytest.raises(UnusableInput, match="`pqn` step cannot take sample"):
        train(X, Y, preprocess=[PQN])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("steps", [[MEAN], [MSC, SLOPE], [STRICT, PQN, LOG]], ids=named)
def test_permutations_equal_a_rerun_per_draw(steps, seed):
    X, y, given = random_case(200 + seed, False, steps=steps)
    given |= {"n_components": "auto", "max_components": 2, "cv": {"folds": 3}}
    training_set, folds, options = posed(X, y, **given)
    shuffles, folds = Shuffles.plan(training_set, folds, 60, seed)
    expected = [
        by_oracle(X, training_set.shuffled(order), folds, given, 2).q2[1:].max()
        for order in shuffles.orders(slice(0, 3))
    ]
    found = ENGINES["pls"].null_statistics(training_set, folds, shuffles, options, Work())
    assert_close(found[:3], expected)
