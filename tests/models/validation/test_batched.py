"""Batched cross-validation equals a plain refit per fold, whichever view computes it."""

import numpy as np
import pytest

from plserve_models.engines import ENGINES
from plserve_models.model import inspection
from plserve_models.numerics.work import Work
from plserve_models.validation.batched import plan
from plserve_models.validation.permutations import Shuffles
from tests.datasets import load
from tests.models import oracle
from tests.models.helpers import assert_close, classes_of, latent, noise, posed, signed_like, train

STEPS = [
    [{"step": "impute", "by": "mean"}],
    [{"step": "impute", "by": "half_min"}, {"step": "log"}, {"step": "snv"}],
    [{"step": "msc"}],
    [{"step": "impute", "by": "median"}, {"step": "pqn"}],
]
SETTINGS = ("scale", "algorithm", "scale_y", "keep")


def random_case(seed, tall, sparse=True, steps=None):
    random = np.random.default_rng([seed, tall])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    n, p = (pick(31, 44), pick(7, 12)) if tall else (pick(18, 25), pick(30, 70))
    X, Y = latent(n, p, pick(1, 1, 2, 4), seed)
    given = {
        "n_components": pick(1, 3, 4),
        "scale": pick("standard", "pareto", "center"),
        "algorithm": pick("nipals", "simpls"),
        "scale_y": pick(True, False),
        "keep": pick(None, None, 5) if sparse else None,
        "groups": pick(None, None, (np.arange(n) // 2).tolist()),
        "sample_weight": pick(None, random.uniform(0.1, 1, n), random.integers(1, 4, n)),
        "preprocess": steps or pick([], [], [], [], *STEPS),
        "seed": seed,
    }
    if given["preprocess"]:
        X += 60 + 20 * np.sin(np.arange(p))
        if given["preprocess"][0]["step"] == "impute":
            X[random.random(X.shape) < 0.05] = np.nan
    ids = (np.arange(n) // 2 % 4).tolist()
    given["cv"] = pick({"folds": "loo"}, {"folds": 4}, {"folds": 3, "repeats": 2}, {"folds": ids})
    if pick(True, False):
        Y, given["class_weight"] = classes_of(Y, pick(2, 3)), pick(None, "balanced")
    return X, Y, given


def by_oracle(X, training_set, folds, given, count):
    return oracle.cross_validate(
        X,
        training_set.targets.Y,
        folds.assignment,
        count,
        training_set.sample_weight,
        training_set.targets.codes if given.get("class_weight") else None,
        given.get("preprocess", ()),
        **{name: given[name] for name in SETTINGS if name in given},
    )


def assert_equals_refits(X, y, given, tolerance=1e-8):
    model = train(X, y, **given)
    expected = by_oracle(X, *posed(X, y, **given)[:2], given, given["n_components"])
    samples, parts = inspection.samples(model), inspection.components(model)
    kept = np.arange(X.shape[1])
    for stage in model.predictor.stages:
        kept = stage.narrow(kept[None])[0]
    assert_close(samples.fitted, expected.fitted.values[-1], tolerance)
    assert_close(samples.scores, expected.fitted.scores, tolerance)
    assert_close(samples.t2, expected.fitted.t2, tolerance)
    assert_close(parts.coefficients, expected.final.coefficients[kept], tolerance)
    np.testing.assert_allclose(model.summary.validation.press, expected.press, tolerance)
    assert_close(model.summary.validation.q2, expected.q2, tolerance)
    assert_close(samples.held_out, expected.values[:, -1].mean(axis=0), tolerance)
    assert_close(samples.held_out_scores, expected.scores, tolerance)
    assert_close(parts.coefficient_se, expected.coefficient_se[kept], 10 * tolerance)
    np.testing.assert_allclose(samples.held_out_t2, expected.t2, 10 * tolerance)
    assert samples.q is not None
    assert_close(samples.q, expected.fitted.q, tolerance)
    assert_close(samples.held_out_q, expected.q, 100 * tolerance)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    ("view", "tall"), [("RowView", False), ("RowView", True), ("CovarianceView", True)]
)
def test_equals_refits(force, view, tall, seed):
    force(view, cells=4000 if seed % 2 else None)
    assert_equals_refits(*random_case(seed, tall))


@pytest.mark.parametrize("scale", ["center", "standard"])
def test_a_row_of_huge_weight_leaves_the_final_fit_exact(force, monkeypatch, scale):
    force("CovarianceView", cells=1)
    monkeypatch.setattr(plan, "_QUICK", 0)
    X, Y = latent(60, 5, 1)
    weights = np.where(np.arange(60) == 1, 1e14, 1)
    given = {"n_components": 3, "scale": scale, "sample_weight": weights}
    given["cv"] = {"folds": [0, 0, 1, 2] * 15}
    expected = by_oracle(X, *posed(X, Y, **given)[:2], given, 3).final.coefficients
    assert_close(inspection.components(train(X, Y, **given)).coefficients, expected, 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "p", "m", "given"),
    [
        (20_000, 60, 1, {}),
        (8000, 80, 3, {"algorithm": "simpls", "cv": {"folds": 5, "repeats": 2}}),
        (9000, 70, 2, {"keep": 20, "sample_weight": np.linspace(0.5, 3, 9000)}),
        (300, 12, 1, {"cv": {"folds": "loo"}}),
        (40, 6000, 2, {}),
        (400, 400, 1, {}),
    ],
)
def test_equals_refits_at_sizes_where_the_plan_changes(n, p, m, given):
    assert_equals_refits(*latent(n, p, m), {"n_components": 6} | given)


def hard(name, tall):
    X, Y = latent(*((60, 9) if tall else (20, 40)), seed=3)
    given = {"n_components": 3, "cv": {"folds": "loo"}}
    if name == "wild cell":
        X[7, 2] = 1e9
    elif name == "wild first cell":
        X[0, 2] = -1e9
    elif name == "wild response":
        Y[5] = 1e7
    elif name == "one-hot columns":
        X[:, :4] = np.eye(len(X), 4) * [1, 0.1, 1e6, 3] + [0, 0.1, 0, 1e3]
    elif name == "offsets":
        X, Y = np.round(X * 1024) / 1024 + 2**20, Y + 1e5
    elif name == "unequal sizes":
        X, given["scale"] = X * np.logspace(-3, 3, X.shape[1]), "center"
    return X, Y, given


@pytest.mark.parametrize(("view", "tall"), [("RowView", False), ("CovarianceView", True)])
@pytest.mark.parametrize(
    "name",
    [
        "wild cell",
        "wild first cell",
        "wild response",
        "one-hot columns",
        "offsets",
        "unequal sizes",
    ],
)
def test_hard_numbers(force, name, view, tall):
    force(view)
    assert_equals_refits(*hard(name, tall), tolerance=1e-7)


@pytest.mark.parametrize("algorithm", ["nipals", "simpls"])
@pytest.mark.parametrize(
    ("view", "step"), [("RowView", 1), ("CentredView", 1), ("CovarianceView", 10)]
)
def test_collinear_spectra_at_30_components(force, view, step, algorithm):
    force(view)
    X, Y = load("gasoline").X[:, ::step], np.array(load("gasoline").y)
    Y = Y if algorithm == "nipals" else np.column_stack([Y, X[:, 5] + 0.01 * noise(60, 1)[:, 0]])
    given = {"n_components": 30, "scale": "center", "algorithm": algorithm, "cv": {"folds": 10}}
    assert_equals_refits(X, Y, given, tolerance=1e-6)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("view", ["RowView", "GramView", "CovarianceView"])
def test_permutation_statistics_equal_a_rerun_per_draw(force, view, seed):
    force(view, cells=6000 if seed % 2 else None)
    X, y, given = random_case(100 + seed, view == "CovarianceView", sparse=view != "GramView")
    count = given["n_components"]
    given |= {"n_components": "auto", "max_components": count}
    training_set, folds, options = posed(X, y, **given)
    shuffles, folds = Shuffles.plan(training_set, folds, 3, seed)
    expected = [
        by_oracle(X, training_set.shuffled(order), folds, given, count).q2[1:].max()
        for order in shuffles.orders(slice(0, 4))
    ]
    found = ENGINES["pls"].null_statistics(training_set, folds, shuffles, options, Work())
    assert_close(found, expected)


def test_each_draw_chooses_its_own_keep():
    X, Y = latent(16, 30)
    given = {"keep": "auto", "max_components": 2, "cv": {"folds": 4}, "permutations": 6}
    training_set, folds, _ = posed(X, Y, **given)
    expected = [
        max(
            by_oracle(X, training_set.shuffled(order), folds, {"keep": keep}, 2).q2[1:].max()
            for keep in (10, 20, None)
        )
        for order in Shuffles.plan(training_set, folds, 6, 0)[0].orders(slice(0, 7))
    ]
    model = train(X, Y, **given)
    assert_close([model.summary.permutation.observed, *model.permutation_draws], expected)
    assert model.summary.permutation.p_value == np.mean(np.array(expected) >= expected[0])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("view", "tall"), [("RowView", False), ("CovarianceView", True)])
def test_principal_components_equal_refits(force, view, tall, seed):
    force(view)
    X, _, given = random_case(seed, tall)
    given = {name: given[name] for name in ("scale", "groups", "sample_weight", "preprocess", "cv")}
    training_set, folds, _ = posed(X, latent(len(X), 1)[1], **given)
    expected = by_oracle(X, training_set, folds, given | {"algorithm": "pca"}, 3)
    samples = inspection.samples(train(X, engine="pca", **given))
    assert_close(signed_like(samples.scores, expected.fitted.scores), expected.fitted.scores)
    assert_close(samples.held_out_t2, expected.t2, 1e-6)
    assert_close(samples.held_out_q, expected.q, 1e-6)
    assert np.corrcoef(samples.scores[:, 0], samples.held_out_scores[:, 0])[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_one_gram_matrix_serves_all_folds_that_only_centre(force, seed):
    force("CentredView", cells=4000 if seed % 2 else None)
    X, y, given = random_case(seed, False, sparse=False, steps=[{"step": "snv"}])
    assert_equals_refits(X, y, given | {"scale": "center"})
