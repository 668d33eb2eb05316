"""Panels: against a plain refit of every fold, and on noise."""

from dataclasses import replace

import numpy as np
import pytest

from plserve_models.engines.panel.forward import PENALTY, FeatureRows, forward_selection
from plserve_models.model import inspection
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.numerics.work import Work
from plserve_models.options import CompareOptions
from plserve_models.training.comparison import compare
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
)

X, Y = latent(36, 14, m=2, noise=1.5)
LABELS = classes_of(Y)
GAPPY = np.where(noise(*X.shape) > 1.7, np.nan, np.exp(X / 10))
FOLDS = np.arange(36) % 3
CASES = {
    "quantities": (X, Y, {"scale": "pareto", "algorithm": "simpls"}),
    "gaps": (GAPPY, LABELS, {"preprocess": [{"step": "log"}, {"step": "select", "drop": ["1"]}]}),
    "amounts": (np.exp(X / 4), LABELS, {}),
    "balanced": (X, np.array([*"aaabbbcccccc"] * 3), {"class_weight": "balanced"}),
    "svm": (X, LABELS, {"engine": "svm", "C": 1}),
    "perceptron": (X, LABELS, {"engine": "perceptron", "max_epochs": 5}),
    "auto": (GAPPY, LABELS, {"engine": "auto", "linear": True}),
}


def test_each_step_adds_the_feature_that_most_lowers_the_penalised_error():
    shares = np.random.default_rng(0).uniform(size=36) * (FOLDS > 0)
    shares /= shares.sum()
    Z, T = ((A - shares @ A) * np.sqrt(shares)[:, None] for A in (X, Y))
    Z, T = Z / np.linalg.norm(Z, axis=0), T / np.linalg.norm(T, axis=0)

    def explained(columns):
        S = Z[:, columns]
        inverse = np.linalg.inv(S.T @ S + PENALTY * np.eye(len(columns)))
        return np.trace(T.T @ S @ inverse @ S.T @ T)

    expected = []
    while len(expected) < 14:
        expected.append(max({*range(14)} - {*expected}, key=lambda j: explained([*expected, j])))
    with_constant = FeatureRows(np.column_stack([X, np.where(FOLDS, 7.1, 3)]), np.arange(36))
    found = forward_selection(with_constant, shares[None], Y.T[None].copy(), 15, Work())
    assert found[0].tolist() == [*expected, 14]


@pytest.mark.parametrize(
    ("case", "size"), [(case, 4) for case in CASES] + [("quantities", "auto"), ("gaps", "auto")]
)
def test_each_fold_is_predicted_by_a_panel_that_never_saw_it(case, size):
    rows, y, options = CASES[case]
    options = options | {"panel": size} | ({} if "engine" in options else {"n_components": 1})
    model = train(rows, y, cv={"folds": FOLDS.tolist()}, **options)
    panel, chosen = model.summary.panel, []
    for fold in range(3):
        others = fold != FOLDS
        own = train(rows[others], y[others], cv={"folds": FOLDS[others].tolist()}, **options)
        chosen += own.summary.panel.features
        expected = predict(own, rows[~others]).values
        answered = ~np.isnan(expected)  # A new row is rejected if it lacks most of its panel.
        assert_close(model.held_out.values[~others][answered], expected[answered])
    assert panel.frequency == [chosen.count(name) / 3 for name in panel.features]
    assert {*panel.alternatives} == {*chosen} - {*panel.features}
    few = rows[:, panel.columns]
    answered = np.isnan(few).mean(axis=1) <= 0.5
    stored = predict(from_plain(to_plain(model)), few[answered])
    assert_close(stored.values, model.fitted.values[answered])


@pytest.mark.parametrize("case", ["quantities", "gaps", "amounts", "balanced"])
def test_each_permutation_repeats_the_choice(case):
    rows, y, options = CASES[case]
    options = options | {"panel": 3, "cv": {"folds": FOLDS.tolist()}}
    model = train(rows, y, permutations=2, **options)
    shuffles, _ = Shuffles.plan(*posed(rows, y, **options)[:2], 2, 0, given=True)
    refitted = [train(rows, y[order], **options).summary for order in shuffles.orders(slice(0, 3))]
    best = [summary.validation.q2[1:].max() for summary in refitted]
    assert_close([model.summary.permutation.observed, *model.permutation_draws], best)
    (point,) = (point for point in model.summary.panel.curve if point.size == 3)
    assert point.q2 == pytest.approx(best[0])


def test_auto_finds_the_few_features_that_matter():
    rows = noise(120, 60)
    y = rows[:, [7, 20, 41]].sum(axis=1) + 0.3 * noise(120, 1, seed=1)[:, 0]
    panel = train(rows, y, panel="auto").summary.panel
    assert (panel.features, panel.frequency) == (["8", "21", "42"], [1, 1, 1])


@pytest.mark.parametrize("engine", ["pls", "svm"])
def test_nothing_held_out_separates_noise(engine):
    y = np.arange(60) % 2
    models = [train(noise(60, 400, seed), y, panel=10, engine=engine) for seed in range(5)]
    assert np.mean([model.summary.validation.metrics.auc for model in models]) < 0.62
    agreement = [abs(np.corrcoef(model.held_out.scores[:, 0], y)[0, 1]) for model in models]
    assert np.mean(agreement) < 0.3
    assert np.median([inspection.features(model).p_adjusted.min() for model in models]) > 0.1


def test_limits_are_those_of_the_final_panel():
    model = train(X, Y, panel=5, scale="center", n_components=2, cv=4)
    alone = train(X[:, model.summary.panel.columns], Y, scale="center", n_components=2, cv=4)
    assert vars(model.limits) == pytest.approx(vars(alone.limits))


def test_compare_chooses_panels_inside_its_folds():
    data = replace(request(noise(40, 300))[0], y=["a", "b"] * 20)
    (result,) = compare(data, CompareOptions(candidates=[{"panel": 10}])).results
    assert result.name == "pls, panel 10" and result.metrics.auc < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"panel": 15}, "only 14 features"),
        ({"panel": 3, "preprocess": [{"step": "pqn"}]}, "`pqn` step needs the whole row"),
        ({"panel": 3, "keep": 2}, "`keep`"),
        ({"panel": 3, "engine": "pca"}, "not an option of the pca engine"),
    ],
)
def test_refusals(options, message):
    with refused(message):
        train(X, LABELS, **options)


@pytest.mark.parametrize("kind", ["diluted", "spectra", "negative elsewhere"])
def test_the_recipe_of_a_blend_on_a_panel_can_be_trained(kind):
    y, names = np.arange(30) % 2, [str(1000 + 2 * j) for j in range(40)]
    X = np.exp(noise(30, 40) + 2 * y[:, None] * (np.arange(40) < 5) + 2 * noise(30, 1, 1))
    if kind == "spectra":
        X = np.cumsum(noise(30, 40), axis=1) + y[:, None] * np.sin(np.arange(40))
    elif kind == "negative elsewhere":
        X[:, -1] = -1
    recipe = train(X, y, feature_names=names, engine="auto", panel=30, cv=None).summary.recipe
    assert len(train(X, y, feature_names=names, **recipe).summary.panel.features) == 30
