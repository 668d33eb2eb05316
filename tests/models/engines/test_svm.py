import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from plserve_models.engines import refitting
from plserve_models.engines.svm import kernels, search, solvers
from plserve_models.engines.svm.primal import PrimalSolver
from plserve_models.errors import Cancelled, UnusableInput
from plserve_models.numerics.work import Work
from plserve_models.options import train_options
from tests.datasets import LOG_SNV, load, reference
from tests.models import classifiers
from tests.models.classifiers import accuracy, blobs, fit, labels, refitted, split, validate

KERNELS = ["linear", "poly", "rbf"]


def pose(X, codes, **fields):
    return classifiers.pose(X, codes, engine="svm", **fields)


def standardised(training_set):
    return training_set.scaled(np.ones(len(training_set), dtype=bool))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("kernel", "degree"), [("linear", 3), ("poly", 1), ("poly", 2), ("poly", 5), ("rbf", 3)]
)
@pytest.mark.parametrize(("n", "p"), [(30, 200), (150, 4)])
def test_values_equal_svc(n, p, kernel, degree, weighted):
    X, codes = blobs(n, p, gap=0.4)
    codes[: n // 3] = 0
    weights = np.random.default_rng(1).uniform(0.2, 3, n) if weighted else None
    settings = {"kernel": kernel, "degree": degree, "C": 0.7, "gamma": 0.5 / p}
    class_weight = "balanced" if weighted else None
    training_set, options = pose(X, codes, weights=weights, class_weight=class_weight, **settings)
    Z, new = standardised(training_set), blobs(50, p, seed=5)[0]
    peer = SVC(coef0=1, **settings).fit(Z, codes, sample_weight=training_set.weights())
    result, _ = fit(training_set, options)
    assert_allclose(result.fit.values(new)[:, 0], peer.decision_function(new), atol=1e-8)
    if kernel == "linear":
        assert result.fit.expansion is None
    else:
        assert len(result.fit.expansion.vectors) == len(peer.support_)


@pytest.mark.parametrize("kernel", KERNELS)
def test_several_classes_equal_one_against_the_rest(kernel, monkeypatch):
    monkeypatch.setattr(kernels, "CACHED_ENTRIES", 1000)
    monkeypatch.setattr(kernels, "_PRODUCTS_BETWEEN_CHECKS", 500_000)
    X, codes = blobs(80, 6, classes=4)
    training_set, options = pose(X, codes, kernel=kernel, C=2.0, gamma=0.1)
    Z = standardised(training_set)
    peer = OneVsRestClassifier(SVC(kernel=kernel, C=2, gamma=0.1, coef0=1)).fit(Z, codes)
    assert_allclose(fit(training_set, options)[1], peer.decision_function(Z), atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e7)])
def test_units_and_offsets_do_not_change_an_unscaled_model(kernel, factor, offset):
    X, codes = blobs(40, 5, gap=0.6)
    found = []
    for data in (X, X * factor + offset):
        training_set, options = pose(data, codes, kernel=kernel, scale="none", cv={"folds": 4})
        found.append(fit(training_set, validate(training_set, options)[0])[1])
    assert_allclose(*found, atol=1e-2)  # the solver stops within 1e-3 of its optimum


@pytest.mark.parametrize("kernel", KERNELS)
def test_constant_features_change_nothing(kernel):
    X, codes = blobs(30, 3)
    result, values = fit(*pose(np.insert(X, 1, 0.1, axis=1), codes, kernel=kernel))
    assert_allclose(values, fit(*pose(X, codes, kernel=kernel))[1], atol=1e-9)
    assert kernel != "linear" or result.fit.hyperplane.coefficients[1] == 0
    assert np.isfinite(validate(*pose(np.ones((30, 2)), codes, kernel=kernel))[1]).all()


def varied_problem(seed):
    random = np.random.default_rng(seed)
    n, p, classes = 2 * random.integers(7, 11), random.choice([3, 40]), random.choice([2, 3])
    X, codes = blobs(n, p, classes, gap=0.6, seed=seed)
    X[:, 0] = 3 + (np.arange(n) == 1)  # constant in one fold
    X[2, 1] = np.nan if seed % 5 == 0 else 1.0
    return pose(
        X,
        codes,
        kernel=KERNELS[seed % 3],
        scale=["standard", "none", "pareto", "center"][seed % 4],
        class_weight=random.choice([None, "balanced"]),
        cv=random.choice([{"folds": "loo"}, {"folds": 3, "repeats": 2}]),
        weights=random.uniform(0.5, 2, n) if random.random() < 0.5 else None,
        groups=np.arange(n) // 2 if random.random() < 0.3 else None,
    )


@pytest.mark.parametrize("seed", range(12))
def test_held_out_values_equal_a_refit_per_fold_with_the_settled_options(seed):
    training_set, options = varied_problem(seed)
    settled, values = validate(training_set, options)
    assert train_options(settled.model_dump()) == settled
    assert settled.C != "auto"
    assert_allclose(
        values, refitted(training_set, settled, split(training_set, options)), atol=1e-7
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_first_of_the_best_candidates_is_chosen(kernel):
    training_set, options = pose(*blobs(24, 30, gap=0.3), kernel=kernel, cv={"folds": 3})
    grid = search.Grid.around(
        standardised(training_set), training_set.weights(), options, search=True
    )
    candidates, plan = (
        list(map(grid.settled, range(grid.n_candidates))),
        split(training_set, options),
    )
    scores = np.round(
        [accuracy(training_set, refitted(training_set, each, plan)) for each in candidates], 9
    )
    assert 1 < (scores == scores.max()).sum() < len(scores)
    assert validate(training_set, options)[0] == candidates[scores.argmax()]


def test_auto_finds_a_curved_boundary():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    training_set, options = pose(X, (np.sin(6 * X[:, 0]) > X[:, 1]) * 1, kernel="rbf")
    assert accuracy(training_set, validate(training_set, options)[1]) > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_batched_draws_equal_a_search_per_draw_however_they_are_spread(seed, monkeypatch):
    training_set, options = varied_problem(seed)
    expected = classifiers.null_statistics_one_by_one(training_set, options, 2)
    whole = classifiers.null_statistics(training_set, options, 2)
    assert_allclose(whole, expected, atol=1e-10)
    monkeypatch.setattr(refitting, "BATCH_ENTRIES", 40)
    monkeypatch.setattr(refitting, "_SECONDS_PER_BLOCK", 1e-9)
    assert_allclose(classifiers.null_statistics(training_set, options, 2), whole, rtol=1e-14)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_that_training_lacks_is_never_predicted(classes, kernel):
    X, codes = blobs(18, 4, classes, gap=3)
    training_set, options = pose(X, codes, kernel=kernel, class_weight="balanced")
    plan = classifiers.with_lone_class(split(training_set, options), codes)
    settled, values = validate(training_set, options, plan)
    assert_array_equal(labels(values[0]) == 0, codes > 0)
    assert_allclose(values, refitted(training_set, settled, plan), atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("sizes", [(8, 8), (7, 7), (6, 11)])
def test_class_weights_do_not_give_away_the_held_out_label(sizes, kernel):
    codes = np.repeat([0, 1], sizes)
    noise = [blobs(len(codes), 200, gap=0, seed=seed)[0] for seed in range(6)]
    posed = [pose(X, codes, kernel=kernel, C=1e-5, class_weight="balanced") for X in noise]
    assert np.mean([accuracy(each[0], validate(*each)[1]) for each in posed]) < 0.65


def colon_errors(training, **fields):
    colon = load("colon")
    codes = np.unique(colon.y, return_inverse=True)[1]
    training_set, options = pose(colon.X, codes, preprocess=LOG_SNV, **fields)
    if options.cv is not None:
        options, _ = validate(training_set.rows(np.array(training)), options)
    wrong = np.flatnonzero(labels(fit(training_set, options, training)[1]) != codes)
    return [colon.sample_ids[row] for row in wrong if row not in training]


@pytest.mark.parametrize("fields", [{}, {"cv": None}, {"C": 1.0}])
def test_the_colon_study(fields):
    errors = colon_errors([*range(23), *range(24, 32)], **fields)
    assert errors == [f"colon{number}" for number in (45, 49, 51, 55, 56)]


@pytest.mark.slow
def test_the_colon_splits_match_the_reference_and_tuning_improves_on_it():
    splits = reference("colon_splits")
    expected = splits["results"]["log10+rowstd+autoscale"]["svm_linear"]

    def accuracies(**fields):
        return [100 - len(colon_errors(rows, **fields)) / 0.31 for rows in splits["train_rows"]]

    assert_allclose(accuracies(C=1.0, cv=None), expected)
    assert np.mean(accuracies(cv=None)) == pytest.approx(82.2, abs=0.1)
    assert np.mean(accuracies()) > np.mean(expected) + 2


def test_many_samples_take_the_primal_solver():
    X, codes = blobs(search.MOST_ROWS_FOR_EXACT_LINEAR + 1, 4, classes=3)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(X))
    training_set, options = pose(X, codes, weights=weights, cv={"folds": 2})
    settled, held_out = validate(training_set, options)
    result, values = fit(training_set, settled)
    Z = standardised(training_set)
    peer = LinearSVC(C=settled.C, dual=False, tol=1e-10, intercept_scaling=20)
    assert_allclose(values, peer.fit(Z, codes, weights).decision_function(Z), atol=1e-3)
    assert (labels(held_out) == labels(values)).mean() > 0.98
    assert [notice.code for notice in result.notices] == ["squared_hinge"]


@pytest.mark.parametrize("cost", [0.1, 1000])
@pytest.mark.parametrize("kind", ["overlapping", "separable", "unscaled", "wild", "rare"])
def test_the_primal_solver_reaches_the_loss_of_linear_svc(kind, cost):
    random = np.random.default_rng(3)
    X = random.standard_normal((2000, 3)) @ random.standard_normal((3, 12))
    X += 0.3 * random.standard_normal(X.shape)
    signs = np.where(X[:, 0] + random.standard_normal(2000) > 0, 1.0, -1.0)
    if kind == "rare":
        signs = np.where(X[:, 1] > np.sort(X[:, 1])[-4], 1.0, -1.0)
    X[:, 0] += 20 * signs * (kind == "separable")
    X *= np.logspace(-2, 3, 12) if kind == "unscaled" else 1
    X[0, 0] = 1e7 if kind == "wild" else X[0, 0]
    X /= np.sqrt((X**2).sum() / len(X))

    def loss(weights, intercept):
        shortfalls = np.maximum(1 - signs * (X @ weights + intercept), 0)
        return (weights @ weights + (intercept / 10) ** 2) / 2 + cost * shortfalls @ shortfalls

    ours = PrimalSolver(X).solve(signs[:, None], np.full(2000, float(cost)), True, Work())
    peer = LinearSVC(C=cost, dual=False, tol=1e-10, intercept_scaling=10, max_iter=10**5)
    least = loss(peer.fit(X, signs).coef_[0], peer.intercept_[0])
    assert ours.converged
    assert loss(ours.coefficients[:, 0], ours.intercept[0]) <= least * (1 + 1e-8)


def test_the_primal_solver_sees_small_features_beside_huge_ones():
    X, codes = blobs(3000, 6, gap=1)
    signs, costs, sizes = 2.0 * codes[:, None] - 1, np.full(3000, 1e6), np.logspace(0, 9, 6)
    plain, stretched = (PrimalSolver(A).solve(signs, costs, True, Work()) for A in (X, X * sizes))
    assert_allclose(stretched.coefficients * sizes[:, None], plain.coefficients, atol=1e-7)


def test_too_many_samples_for_a_kernel_are_refused():
    training_set, options = pose(*blobs(10_001, 2), kernel="rbf")
    for attempt in (fit, validate):
        with pytest.raises(UnusableInput, match="at most 10,000"):
            attempt(training_set, options)


def test_a_hopeless_fit_ends_with_a_warning():
    X, codes = blobs(30, 2, gap=0)
    result, values = fit(*pose(X * [1e6, 1], codes, scale="none", C=1e6))
    assert [notice.code for notice in result.notices] == ["not_converged"]
    assert np.isfinite(values).all()


def test_overflow_is_refused_in_training_and_bounded_in_prediction():
    X, codes = blobs(20, 3)
    with pytest.raises(UnusableInput, match="overflow"):
        fit(*pose(X * 1e40, codes, kernel="poly", degree=10, gamma=1.0, scale="none"))
    result, _ = fit(*pose(X, codes, kernel="poly", degree=10))
    assert np.isfinite(result.fit.values(X * 1e50)).all()


def test_cancelling_does_not_wait_for_the_solver(monkeypatch):
    release = threading.Event()
    signs, ones = np.tile([[1.0], [-1.0]], (1001, 1)), np.ones(2002)
    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(solvers._libsvm(), "fit", lambda *_, **__: release.wait(30))
        solver = solvers.KernelSolver(np.eye(2002))
        solver.solve(signs, ones, True, classifiers.cancelled_after(2))
    release.set()
    with pytest.raises(Cancelled):
        PrimalSolver(blobs(2002, 5)[0]).solve(signs, ones, True, classifiers.cancelled_after(3))
    with pytest.raises(Cancelled):
        validate(*pose(*blobs(40, 3)), work=classifiers.cancelled_after(5))


def test_prediction_never_holds_the_whole_kernel_matrix():
    result, _ = fit(*pose(*blobs(600, 2, gap=0), kernel="rbf", C=1.0))
    new = blobs(20_000, 2)[0]
    tracemalloc.start()
    values = result.fit.values(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(new) * len(result.fit.expansion.vectors) / 5
    assert_allclose(result.fit.values(new[-1:]), values[-1:], atol=1e-10)


def test_a_broken_stored_fit_is_refused():
    stored = fit(*pose(*blobs(20, 2), kernel="poly"))[0].fit
    with pytest.raises(ValueError, match="either"):
        replace(stored, expansion=None)
    for fault in ({"degree": 10**9}, {"gamma": -1.0}):
        kernel = replace(stored.expansion.kernel, **fault)
        with pytest.raises(ValueError, match=next(iter(fault))):
            replace(stored, expansion=replace(stored.expansion, kernel=kernel))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["loo", "stratified", "groups"])
@pytest.mark.parametrize(
    "fields", [{}, {"kernel": "rbf", "C": 3.0, "gamma": 0.01, "class_weight": "balanced"}]
)
def test_noise_gets_no_small_p_values(scheme, fields):
    classifiers.assert_not_too_small(
        classifiers.noise_p_values(scheme, 150, engine="svm", **fields)
    )
