"""The automatic search: its members, its honesty, and the model that it leaves."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from plserve_models import training
from plserve_models.engines.auto import members, search
from plserve_models.engines.auto.candidates import treatments
from plserve_models.engines.auto.products import through_grams
from plserve_models.engines.auto.screening import Goal, screen
from plserve_models.errors import Cancelled
from plserve_models.model import inspection
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.numerics.work import Work
from plserve_models.validation.folds import search_folds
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

NAMES = [str(1100 + 2 * point) for point in range(60)]


def spectra(n, seed=0):
    """Three bands under scatter. Y holds the heights of the first and the last."""
    random, axis = np.random.default_rng(seed), np.linspace(0, 1, len(NAMES))
    heights = random.uniform(1, 2, (n, 3))
    bands = np.exp(-(((axis - np.array([[0.15], [0.5], [0.85]])) / 0.06) ** 2))
    X = heights @ bands + random.normal(size=(n, 1)) * axis + random.normal(size=(n, 1))
    # The middle is far noisier than the bands that matter.
    X += random.normal(size=X.shape) * np.where(abs(axis - 0.5) < 0.15, 0.3, 0.003)
    return X, heights[:, [0, 2]]


def curved(n, seed=0):
    X = np.random.default_rng(seed).uniform(-2, 2, (n, 3))
    return X, X[:, 0] ** 2 + np.sin(2 * X[:, 1]) + 1


@cache
def curved_model():
    return train(*curved(60), engine="auto")


def auto(X, y, **given):
    return train(X, y, **{"engine": "auto", "cv": None} | given)


def error(model, X, y):
    return np.sqrt(np.mean((predict(model, X).values - np.reshape(y, (len(X), -1))) ** 2))


def steps_tried(X, **given):
    chain = posed(X, np.arange(len(X)) + 0.5, **given)[0].prepared()
    return {step.step for each in treatments(chain) for step in each.steps}


def test_candidates_suit_the_table():
    amounts = np.exp(noise(30, 40))
    assert steps_tried(spectra(40)[0]) == {"snv", "emsc", "savgol"}
    assert steps_tried(amounts) == {"log", "pqn", "snv"}
    assert steps_tried(np.rint(10 * amounts)) == {"log", "pqn", "snv", "cpm"}
    assert steps_tried(amounts, preprocess=[{"step": "log"}]) == {"snv"}
    assert steps_tried(noise(30, 5)) == set()


@pytest.mark.parametrize(("n", "count"), [(1, 1), (3, 7), (8, 10), (21, 4)])
def test_products_with_gram_matrices_of_any_size(n, count):
    grams, vectors = noise(2 * n, n).reshape(2, n, n), noise(2 * count, n, 1).reshape(2, count, n)
    assert_close(through_grams(grams, vectors), vectors @ grams.swapaxes(1, 2))


def test_screening_equals_a_plain_refit_of_every_fold():
    X, Y = spectra(30)
    rows = posed(X, Y[:, 0], feature_names=NAMES)[0]
    fold_of = search_folds(rows, None, 0).assignment[0]
    untreated = treatments(rows.chain)[0]
    (trials,) = screen(rows, Goal.all_of(rows, fold_of), untreated, Work())
    assert len(trials) == 26
    for trial in trials[:13:4]:
        part, expected = X[:, trial.candidate.region.columns(rows.chain.axis)], np.empty(30)
        for held in fold_of == np.arange(10)[:, None]:
            fitted = PLSRegression(trial.count, scale=False).fit(part[~held], Y[~held, 0])
            expected[held] = fitted.predict(part[held]) - Y[held, 0]
        assert_close(trial.errors[:, 0], expected, 1e-5)


def as_pls(member):
    """Options that train one linear member of a model of `spectra` with a covariate."""
    region = [{"step": "select", "keep": [member.region, "heat"]}] if member.region else []
    steps = member.preprocess + region
    return {"preprocess": steps, "scale": member.scale, "n_components": member.n_components}


def test_a_linear_blend_is_the_weighted_sum_of_its_members_as_pls_trains_them():
    (X, Y), new = spectra(30), np.column_stack([noise(5, 1), spectra(5, seed=1)[0]])
    X, Y = np.column_stack([noise(30, 1), X]), Y + 0.1 * noise(30, 2, seed=2)
    X[3, 7] = new[1, 20] = np.nan
    given = {"feature_names": ["heat", *NAMES], "sample_weight": 1.0 + np.arange(30) % 3}
    model, expected = auto(X, Y, linear=True, **given), np.zeros((5, 2))
    for member in model.summary.members:
        column = model.summary.target_names.index(member.response)
        single = train(X, Y[:, column], cv=None, **given, **as_pls(member))
        expected[:, column] += 2 * member.weight * predict(single, new).values[:, 0]
    assert len(model.summary.members) > 4
    assert sum(member.weight for member in model.summary.members) == pytest.approx(1)
    assert_close(predict(model, new).values, expected)


def test_it_finds_the_region_and_its_recipe_trains_alone():
    (X, Y), (new, truth) = spectra(40), spectra(200, seed=1)
    model = auto(X, Y[:, 0], feature_names=NAMES)
    plain = error(train(X, Y[:, 0]), new, truth[:, 0])
    assert error(model, new, truth[:, 0]) < 0.7 * plain
    assert model.summary.members[0].region[1] < 1160
    single = train(X, Y[:, 0], feature_names=NAMES, **model.summary.recipe)
    assert error(single, new, truth[:, 0]) < 0.7 * plain


def test_kernel_members_follow_a_curve_unless_it_must_be_linear():
    model, linear = curved_model(), auto(*curved(60), linear=True)
    assert error(model, *curved(200, 1)) < error(linear, *curved(200, 1)) / 3
    assert "kernel" not in {member.kind for member in linear.summary.members}
    assert model.predictor.holds_samples and not linear.predictor.holds_samples
    assert model.summary.validation.metrics.rmse < model.summary.baseline.metrics.rmse / 2


def test_held_out_values_and_the_baseline_come_from_models_that_never_saw_the_row():
    X, Y = latent(24, 6)
    _, folds, _ = posed(X, Y, engine="auto", groups=(groups := list(np.arange(24) // 2)))
    model, expected = train(X, Y, engine="auto", groups=groups), np.empty((2, 24, 1))
    for held in folds.assignment[0] == np.arange(5)[:, None]:
        part = {"X": X[~held], "y": Y[~held], "groups": list(np.array(groups)[~held])}
        expected[0, held] = predict(auto(**part), X[held]).values
        expected[1, held] = predict(train(**part), X[held]).values
    assert_close(model.held_out.values, expected[0])
    errors = np.sqrt(((expected - Y) ** 2).mean(axis=1))
    assert_close(model.summary.validation.metrics.rmse, errors[0])
    assert_close(model.summary.baseline.metrics.rmse, errors[1])


def test_components_and_distances_are_those_of_the_lead_member():
    X, Y = latent(30, 30)
    model = auto(np.exp(X / 5), Y, linear=True)
    found, matches = predict(model, np.exp(X / 5)), 0
    for member in model.summary.members:
        given = {name: getattr(member, name) for name in ("preprocess", "scale", "n_components")}
        single = train(np.exp(X / 5), Y, cv=None, **given)
        if np.allclose(predict(single, np.exp(X / 5)).q, found.q):
            assert_close(inspection.components(model).vip, inspection.components(single).vip)
            matches += 1
    assert matches == 1


@pytest.mark.parametrize("count", [2, 4])
def test_classes(count):
    X, Y = latent(140, 8, noise=0.1)
    y = classes_of(Y, count)
    model = train(X[:60], y[:60], engine="auto", class_weight="balanced", cv={"folds": 3})
    found = predict(model, X[60:])
    assert np.mean(np.array(found.labels) == y[60:]) > 1 / count + 0.2
    assert_close(found.probabilities.sum(axis=1), np.ones(80))
    assert {member.response for member in model.summary.members} == {None}


def test_noise_is_useless():
    model = train(noise(40, 20), noise(40, 1, seed=1), engine="auto", linear=True)
    assert model.summary.verdict.level == "useless"
    assert "no_signal" in warnings_of(model)


def test_permutations_repeat_the_search_in_the_outer_folds():
    X, Y = latent(20, 4)
    model = train(X, Y, engine="auto", linear=True, permutations=4, cv={"folds": 3})
    assert model.summary.permutation.observed == pytest.approx(
        model.summary.validation.metrics.r2[0]
    )
    assert model.summary.permutation.p_value == 1 / 5
    assert len(set(model.permutation_draws)) == 4


def test_many_rows_are_screened_by_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(search, "MOST_SCREENED", 70)
    monkeypatch.setattr(members, "MOST_CENTRES", 150)
    model = auto(*curved(400))
    assert {len(k.centres) for b in model.predictor.blend.branches for k in b.kernels} == {150}
    assert error(model, *curved(200, 1)) < error(curved_model(), *curved(200, 1)) / 3


def test_a_negative_y_outside_the_screened_sample_rules_out_its_root(monkeypatch):
    monkeypatch.setattr(search, "_sample", lambda *_: np.arange(1, 41))
    monkeypatch.setattr(search, "MOST_SCREENED", 50)
    X = curved(60)[0]
    y = np.append(-0.01, np.exp(X[1:, 0] + X[1:, 1]))
    assert not any(member.root for member in auto(X, y).summary.members)


def test_a_step_that_cannot_take_a_training_row_is_not_tried():
    X = np.exp(latent(30, 30)[0] / 5)
    X[4] = 0
    model = auto(X, latent(30, 30)[1], linear=True)
    assert {step["step"] for each in model.summary.members for step in each.preprocess} <= {"log"}


@pytest.mark.parametrize(("step", "width"), [("log", 8), ("pqn", 30), ("cpm", 30)])
def test_logarithms_that_the_search_chose_take_a_negative_value_as_0(step, width):
    X, Y = latent(30, width)
    X = np.exp(X / 6 + 3 + noise(30, 1, seed=3) * (width > 8))
    X = np.rint(X) if step == "cpm" else X
    model, new = auto(X, Y, linear=True), X[[0, 0, 0]]
    assert step in {s["step"] for member in model.summary.members for s in member.preprocess}
    new[:, 2] = 0, -1e-9, -999
    found = predict(model, new)
    assert np.isfinite(found.values).all()
    assert_close(found.values[1], found.values[0])
    assert_close(found.q[1], found.q[0])
    warned = [any("negative value in" in reason for reason in row) for row in found.reasons]
    assert warned == [False, True, True]
    assert all("range" in flags for flags in found.flags[1:])
    assert np.isfinite(model.predictor.scaled(new).X).all()
    assert not model.predictor.scaled(new).rejected.any()


def test_a_held_out_row_with_a_negative_value_is_predicted_as_a_new_one_is():
    X, Y = latent(30, 8)
    X = np.exp(X / 2)
    X[0, 2] = -0.01
    fold_of = posed(X, Y, engine="auto", cv=2)[1].assignment[0]
    others = fold_of != fold_of[0]
    without = auto(X[others], Y[others], linear=True)
    assert without.predictor.blend.takes_logarithms
    held_out = auto(X, Y, linear=True, cv=2).held_out.values
    assert_close(held_out[:1], predict(without, X[:1]).values)


def test_a_logarithm_that_the_user_asked_for_still_rejects():
    X, Y = latent(30, 8)
    model = auto(np.exp(X / 2), Y, linear=True, preprocess=[{"step": "log"}])
    found = predict(model, np.exp(X[:2] / 2) * [[1], [-1]])
    assert [status == "rejected" for status in found.status] == [False, True]
    assert "`log`" in found.reasons[1][0]


def mixtures(n, seed, substances=2, scatter=0.05, reference_error=0.0):
    """Beer-Lambert spectra of broad bands, and the share of the first substance."""
    random, axis = np.random.default_rng(seed), np.linspace(0, 1, 40)
    bands = np.exp(-(((axis - random.uniform(0.1, 0.9, (substances, 1))) / 0.2) ** 2))
    shares = random.dirichlet([2] * substances, n)
    X = (shares @ bands + 0.5) * random.normal(1, scatter, (n, 1))
    X += random.normal(0, 0.002, X.shape)
    return X, shares[:, 0] + random.normal(0, reference_error, n)


def test_few_spectra_get_emsc_only_if_they_share_their_bands():
    bands = np.exp(-(((np.linspace(0, 1, 60) - np.array([[0.3], [0.7]])) / 0.1) ** 2))
    shares = np.linspace(0, 1, 42)[:, None]
    X = shares * bands[0] + (1 - shares) * bands[1]
    assert "emsc" in steps_tried(X)
    assert "emsc" not in steps_tried(X[::3])
    assert "emsc" in steps_tried(X[::3] + 5 * X[20])


@pytest.mark.slow
@pytest.mark.parametrize("design", [{}, {"substances": 3, "scatter": 0, "reference_error": 0.03}])
def test_on_few_spectra_it_is_never_far_worse_than_pls(design):
    ratios = []
    for seed in range(12):
        X, y = mixtures(214, seed, **design)
        blend, plain = auto(X[:14], y[:14]), train(X[:14], y[:14])
        ratios.append(error(blend, X[14:], y[14:]) / error(plain, X[14:], y[14:]))
    assert max(ratios) < 1.2
    assert np.mean(ratios) < 1


def test_too_few_samples_are_refused():
    with refused("too few to hold any out"):
        auto(noise(2, 3), [0.5, 1.7], task="regression")


def test_two_groups_are_enough_for_outer_folds():
    model = train(*latent(24, 5), engine="auto", linear=True, groups=[0, 1] * 12)
    assert model.summary.validation.metrics.r2[0] > 0.6


def test_a_table_of_zeros_is_refused():
    with refused("Every feature is constant"):
        auto(np.zeros((12, 30)), np.arange(12) / 2)


def test_progress_rises_and_the_search_can_be_cancelled():
    seen = []
    asked = request(*latent(20, 4), engine="auto", linear=True)
    training.train(*asked, Work(report=seen.append))
    assert np.diff(seen).min() > -1e-9 and seen[-1] == 1
    seen.clear()
    with pytest.raises(Cancelled):
        training.train(*asked, Work(report=seen.append, cancelled=lambda: len(seen) > 2))


def test_the_documented_formula_gives_the_values():
    plain, X = to_plain(curved_model()), curved(5, 1)[0]
    blend = plain["predictor"]["blend"]
    (branch,) = blend["branches"]
    values = blend["intercept"] + X @ branch["coefficients"]
    for term in branch["kernels"]:
        u = X @ term["projection"] - term["origin"]
        k = np.exp(-((u[:, None] - term["centres"]) ** 2).sum(axis=2))
        f = k @ term["coefficients"] + term["intercept"]
        values += np.where(term["squared"] == 1, np.maximum(f, 0) ** 2, f) @ term["shares"]
    assert_close(predict(from_plain(plain), X).values, values, 1e-7)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda predictor: predictor.update(blend=None),
        lambda predictor: predictor["blend"].update(shared_stages=0),
        lambda predictor: predictor["blend"].update(intercept=[1.0, 2.0]),
        lambda predictor: predictor["blend"]["branches"][0].update(coefficients=[[1.0]]),
        lambda predictor: predictor["blend"]["branches"][0]["kernels"][0].update(origin=[1.0]),
    ],
)
def test_a_spoilt_blend_is_not_imported(spoil):
    plain = deepcopy(to_plain(curved_model()))
    spoil(plain["predictor"])
    with refused("not a usable plserve model"):
        from_plain(plain)
