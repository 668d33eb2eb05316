"""Agreement with R's pls, with scikit-learn, and with the identities of the method."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

from plserve_models.data.dataset import Dataset
from plserve_models.engines.pls.settings import PlsSettings
from plserve_models.engines.pls.validation import cross_validate
from plserve_models.model import inspection
from plserve_models.numerics.work import Work
from plserve_models.validation.metrics import measure
from tests.datasets import load, reference
from tests.models import oracle
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    posed,
    predict,
    signed_like,
    train,
)

VARIANTS = [f"{a}_{s}" for a in ("oscorespls", "simpls") for s in ("scaled", "unscaled")]
every_reference = pytest.mark.parametrize(
    ("name", "variant"),
    [(name, v) for name in ("colon", "srbct", "gasoline", "oliveoil") for v in VARIANTS],
)


def as_in_r(variant):
    algorithm = "simpls" if variant.startswith("simpls") else "nipals"
    scale = "center" if variant.endswith("unscaled") else "standard"
    return {"algorithm": algorithm, "scale": scale, "scale_y": False}


@every_reference
def test_fit_agrees_with_r(name, variant):
    expected = reference(name)["models"][variant]

    @cache
    def parts_at(count):
        model = train(load(name), n_components=count, cv=None, **as_in_r(variant))
        return inspection.components(model), predict(model, load(name)).values

    for count, fitted in expected["fitted"].items():
        assert_close(parts_at(int(count))[1], fitted)
    for count, line in expected["coefficients"].items():
        parts = parts_at(int(count))[0]
        # At full rank on olive oil, R's SIMPLS is itself 2e-8 away from least squares.
        assert_close(parts.coefficients[:50], line["coef"], 1e-7)
        assert_close(parts.intercept, line["intercept"], 1e-7)
        assert_close(np.linalg.norm(parts.coefficients, axis=0), line["coef_norm"], 1e-7)

    parts = parts_at(reference(name)["ncomp"])[0]
    assert_close(parts.explained_variance.x, expected["x_variance"])
    assert_close(parts.explained_variance.y, expected["y_variance"])
    signs = np.sign((parts.scores[:, :3] * expected["x_scores"]).sum(axis=0))
    assert_close(parts.scores[:, :3] * signs, expected["x_scores"])
    assert_close(parts.y_loadings[:, :3] * signs, expected["y_loadings"])
    for part in ("loadings", "rotations", "weights"):
        if expected[f"x_{part}"] is not None:
            assert_close(getattr(parts, part)[:50, :3] * signs, expected[f"x_{part}"])


@every_reference
def test_leave_one_out_agrees_with_r(name, variant):
    expected = reference(name)["models"][variant]["loo"]
    summary = train(load(name), max_components=reference(name)["ncomp"], **as_in_r(variant)).summary
    validation = summary.validation
    np.testing.assert_allclose(validation.press, expected["press_by_response"], 1e-8)
    np.testing.assert_allclose(validation.press.sum(axis=1), expected["press"], 1e-8)
    assert validation.chosen.min_press == summary.n_components == expected["ncomp_min_press"]
    if "ncomp_onesigma" in expected:
        # R may choose no component, and we never do.
        assert validation.chosen.one_sigma == max(1, expected["ncomp_onesigma"])
    if "errors" in expected:
        errors = summary.n_samples - validation.metrics.confusion.trace()
        assert errors == expected["errors"][summary.n_components - 1]


@pytest.mark.parametrize("name", ["colon", pytest.param("srbct", marks=pytest.mark.slow)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_errors_at_every_count_agree_with_r(name, variant):
    training_set, folds, options = posed(load(name), **as_in_r(variant))
    validated = cross_validate(training_set, folds, PlsSettings.of(options, 10, None), Work())
    metrics = [measure(training_set.targets, validated.estimates(a), True) for a in range(1, 11)]
    errors = [len(training_set) - each.confusion.trace() for each in metrics]
    assert errors == reference(name)["models"][variant]["loo"]["errors"]


@pytest.mark.parametrize("shape", [(25, 60, 1), (25, 60, 3), (80, 10, 4)])
def test_agrees_with_scikit_learn(shape):
    X, Y = latent(*shape)
    theirs = PLSRegression(4, tol=1e-26, max_iter=10_000).fit(X, Y)
    ours = inspection.components(train(X, Y, n_components=4))
    assert_close(ours.coefficients, theirs.coef_.T, 1e-7)
    for part, name in [
        (ours.scores, "x_scores_"),
        (ours.y_scores, "y_scores_"),
        (ours.weights, "x_weights_"),
        (ours.loadings, "x_loadings_"),
        (ours.rotations, "x_rotations_"),
        (ours.y_loadings, "y_loadings_"),
    ]:
        assert_close(part, getattr(theirs, name), 1e-7)


@pytest.mark.parametrize("shape", [(25, 60), (80, 10), (350, 320)])
def test_principal_components_agree_with_scikit_learn(shape):
    X, Y = latent(*shape)
    Z = stats.zscore(X, ddof=1)
    theirs = PCA(3, svd_solver="full").fit(Z)
    beside = inspection.components(train(X, Y, cv=None)).pca
    own = inspection.components(train(X, engine="pca", cv=None))
    for ours in (beside, own):
        assert_close(ours.scores, theirs.transform(Z))
        assert_close(ours.loadings, theirs.components_.T)
    assert_close(beside.explained_variance, theirs.explained_variance_ratio_)
    assert_close(own.explained_variance.x, theirs.explained_variance_ratio_)


@pytest.mark.parametrize("algorithm", ["nipals", "simpls"])
@pytest.mark.parametrize("keep", [None, 6])
@pytest.mark.parametrize("shape", [(20, 50, 1), (60, 12, 3)])
def test_identities(shape, keep, algorithm):
    X, Y = latent(*shape)
    model = train(X, Y, n_components=4, algorithm=algorithm, keep=keep)
    parts, result, Z = inspection.components(model), predict(model, X), stats.zscore(X, ddof=1)
    T = parts.scores
    assert_close(T.T @ T, np.diag((T**2).sum(axis=0)))
    assert_close(Z @ parts.rotations, T)
    assert_close(parts.loadings.T @ parts.rotations, np.eye(4))
    assert_close(X @ parts.coefficients + parts.intercept, result.values)
    assert_close(((Z - T @ parts.loadings.T) ** 2).sum(axis=1), result.q)
    assert_close(1 - result.q.sum() / (Z**2).sum(), parts.explained_variance.x.sum())
    assert_close(model.summary.training.metrics.r2.mean(), parts.explained_variance.y.sum())
    assert_close(result.t2.sum(), 4 * (len(X) - 1))
    assert_close((parts.vip**2).mean(), 1)
    assert (parts.weights.max(axis=0) == np.abs(parts.weights).max(axis=0)).all()
    assert (np.count_nonzero(parts.weights, axis=0) == (keep or X.shape[1])).all()
    again = inspection.components(model, Dataset(X=X))
    assert_close(again.scores, T)
    assert_close(again.pca.scores, parts.pca.scores)


@pytest.mark.parametrize("algorithm", ["nipals", "simpls"])
def test_vip_selectivity_ratio_and_orthogonal_view_follow_their_definitions(algorithm):
    X, Y = latent(30, 20)
    Z, y = stats.zscore(X, ddof=1), stats.zscore(Y[:, 0], ddof=1)
    parts = inspection.components(train(X, Y, n_components=3, algorithm=algorithm))
    theirs = PLSRegression(3).fit(X, Y)
    explained = (theirs.x_scores_**2).sum(axis=0) * theirs.y_loadings_[0] ** 2
    assert_close(parts.vip, np.sqrt(20 * theirs.x_weights_**2 @ explained / explained.sum()))

    target = stats.zscore(theirs.predict(X).ravel(), ddof=1)
    along = (Z.T @ target / 29) ** 2
    assert_close(parts.selectivity_ratio[:, 0], along / (1 - along))

    # Trygg and Wold's orthogonal PLS.
    w, scores, loadings = Z.T @ y / np.linalg.norm(Z.T @ y), [], []
    for _ in range(2):
        p = Z.T @ (Z @ w)
        orthogonal = p - (w @ p) * w
        scores.append(Z @ orthogonal / np.linalg.norm(orthogonal))
        loadings.append(Z.T @ scores[-1] / (scores[-1] @ scores[-1]))
        Z = Z - np.outer(scores[-1], loadings[-1])
    t = Z @ w
    for ours, expected in [
        (parts.orthogonal.scores, np.column_stack([t, *scores])),
        (parts.orthogonal.loadings, np.column_stack([Z.T @ t / (t @ t), *loadings])),
    ]:
        assert_close(signed_like(ours, expected), expected)
    assert parts.orthogonal.scores[:, 0] @ y > 0


@pytest.mark.parametrize("scale", ["standard", "pareto", "center"])
@pytest.mark.parametrize("steps", [[], [{"step": "pqn"}], [{"step": "impute", "by": "median"}]])
def test_whole_weights_equal_repeated_rows(scale, steps):
    X, Y = latent(15, 25, 2)
    X += 50
    X[3, 4] = np.nan
    counts = np.arange(15) % 4
    rows, given = np.repeat(np.arange(15), counts), {"scale": scale, "preprocess": steps}
    weighted = train(X, Y, sample_weight=counts, n_components=3, **given)
    repeated = train(X[rows], Y[rows], groups=rows.tolist(), n_components=3, **given)
    for part in ("values", "t2", "q"):
        assert_close(getattr(predict(weighted, X), part), getattr(predict(repeated, X), part))
    assert_close(weighted.summary.validation.press, repeated.summary.validation.press)


@pytest.mark.parametrize("m", [1, 2])
def test_van_der_voet_agrees_with_every_possible_flip(m):
    X, Y = latent(12, 20, m, seed=4, noise=2)
    validation = train(X, Y, max_components=4).summary.validation
    losses = (oracle.cross_validate(X, Y, np.arange(12)[None], 4).values[0] - Y) ** 2
    signs = 1 - 2 * (np.arange(2**12)[:, None] >> np.arange(12) & 1)
    best = validation.chosen.min_press
    for count in set(range(5)) - {best}:
        D = losses[count] - losses[best]
        statistics = np.vecdot(signs @ D @ np.linalg.inv(D.T @ D), signs @ D)
        exact = (statistics >= statistics[0] * (1 - 1e-9)).mean()
        assert validation.van_der_voet_p[count] == pytest.approx(exact, abs=0.05)
    assert validation.van_der_voet_p[best] == 1


@pytest.mark.parametrize("rule", ["min_press", "van_der_voet", "one_sigma"])
def test_the_named_rule_sets_the_count(rule):
    summary = train(load("gasoline"), selection=rule).summary
    chosen, p_values = summary.validation.chosen, summary.validation.van_der_voet_p
    assert summary.n_components == summary.options["n_components"] == getattr(chosen, rule)
    assert p_values[chosen.van_der_voet] > 0.1 >= p_values[1 : chosen.van_der_voet].max()


def test_features_are_ranked_and_tested():
    X, Y = latent(30, 12)
    X[:3, 5] = np.nan
    y = classes_of(Y, 3)
    model = train(X, y)
    found, parts = inspection.features(model), inspection.components(model)
    order = np.array(found.feature_names, dtype=int) - 1
    X[:3, 5] = X[3:, 5].mean()
    by_class = [X[y == label] for label in "abc"]
    assert_close(found.vip, np.sort(parts.vip)[::-1])
    assert_close(found.coefficients, parts.coefficients[order])
    assert_close(found.class_means, np.array([rows.mean(axis=0) for rows in by_class]).T[order])
    adjusted = stats.false_discovery_control(stats.f_oneway(*by_class).pvalue)
    np.testing.assert_allclose(found.p_adjusted, adjusted[order], 1e-8)
    assert_close(found.missing_fraction, 0.1 * (order == 5))
