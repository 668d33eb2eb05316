from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Perceptron, SGDClassifier

from plserve_models.engines import refitting
from plserve_models.engines.perceptron import epochs, rule
from plserve_models.errors import Cancelled, UnusableInput
from tests.datasets import reference
from tests.models import classifiers
from tests.models.classifiers import blobs, fit, labels, refitted, split, validate

ALGORITHMS = {"primal": "primal", "dual": "textbook_dual", "dual_sweep": "post_dual"}
CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def pose(X, codes, **fields):
    return classifiers.pose(X, codes, engine="perceptron", **fields)


def eight_points():
    points = reference("perceptron")
    return np.array(points["X"]), (np.array(points["y"]) + 1) // 2


def plane(result):
    return np.vstack([result.fit.hyperplane.coefficients, result.fit.hyperplane.intercept])


@pytest.mark.parametrize("rate", [1.0, 0.1, 0.37, 1e-100, 1e100])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_reference_results_hold_at_any_rate(algorithm, rate):
    expected = reference("perceptron")["rules"][ALGORITHMS[algorithm]]
    result, _ = fit(*pose(*eight_points(), algorithm=algorithm, learning_rate=rate))
    assert_allclose(plane(result)[:, 0] / rate, [*expected["w"], expected["b"]], rtol=1e-14)
    assert_allclose(result.fit.dual_coefficients[:, 0] / rate, expected["alpha"], rtol=1e-15)
    ending = result.convergence
    assert (ending.converged, ending.updates, ending.epochs) == (True, expected["updates"], 5)
    epochs = [update["epoch"] - 1 for update in expected["trace"]]
    assert_array_equal(result.fit.mistakes_per_epoch, np.bincount(epochs, minlength=5))


def exact_updates(tenths, signs, sweep, epochs):
    rows = np.array([[Fraction(int(value), 10) for value in row] for row in tenths])
    weights, bias, updates = rows[0] * 0, 0, np.zeros(len(rows))
    for _ in range(epochs):
        frozen = weights
        for i, (row, sign) in enumerate(zip(rows, signs.tolist(), strict=True)):
            if sign * (row @ (frozen if sweep else weights) + bias) <= 0:
                weights, bias = weights + sign * row, bias + sign
                updates[i] += 1
    return updates


@pytest.mark.parametrize("sweep", [False, True])
@pytest.mark.parametrize("shape", [(8, 2), (6, 1), (4, 4)])
def test_ties_in_decimal_data_fall_as_in_exact_arithmetic(shape, sweep):
    random = np.random.default_rng(0)
    for _ in range(150):
        tenths, signs = random.integers(-9, 10, shape), random.choice([-1, 1], shape[0])
        found = rule.train(tenths / 10, signs[None], 12, sweep=sweep)
        assert_array_equal(found.progress.updates[0], exact_updates(tenths, signs, sweep, 12))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "classes"), [(300, 7, 2), (40, 90, 2), (90, 95, 4), (250, 260, 2)]
)
def test_last_weights_equal_scikit_learn(n, p, classes, weighted):
    X, codes = blobs(n, p, classes, gap=0.2)
    weights = np.random.default_rng(1).uniform(0.2, 3, n) if weighted else np.ones(n)
    peer = Perceptron(shuffle=False, tol=None, max_iter=20).fit(X, codes, sample_weight=weights)
    steps = (2 * pose(X, codes)[0].targets.Y.T - 1) * weights
    coefficients, intercept = rule.train(X, steps, 20).hyperplanes(averaged=False)
    assert_allclose(coefficients, peer.coef_.T, atol=1e-9)
    assert_allclose(intercept, peer.intercept_, atol=1e-9)


def test_overlapping_classes_end_with_averaged_weights_and_a_warning():
    X, codes = blobs(120, 3, gap=0.3)
    result, _ = fit(*pose(X, codes, max_epochs=150))
    peer = SGDClassifier("perceptron", penalty=None, learning_rate="constant", eta0=1, average=True)
    peer.set_params(shuffle=False, tol=None, max_iter=150).fit(X, codes)
    assert_allclose(plane(result)[:, 0], [*peer.coef_[0], *peer.intercept_], atol=1e-9)
    ending = result.convergence
    assert (ending.converged, ending.epochs, ending.margin) == (False, 150, None)
    assert [notice.code for notice in result.notices] == ["not_converged"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_and_converges_and_xor_does_not(algorithm):
    result, values = fit(*pose(CORNERS, np.array([0, 0, 0, 1]), algorithm=algorithm))
    assert result.convergence.converged
    assert labels(values).tolist() == [0, 0, 0, 1]
    result, values = fit(*pose(CORNERS, np.array([0, 1, 1, 0]), algorithm=algorithm))
    assert (result.convergence.converged, result.convergence.epochs) == (False, 1000)
    assert np.isfinite(values).all()


def test_the_warning_names_the_class_that_lies_between_the_others():
    X, codes = np.arange(9.0)[:, None], np.arange(9) // 3
    (notice,) = fit(*pose(X, codes))[0].notices
    assert "separate '1' from" in notice.message


def test_margin_and_novikoffs_bound():
    X, codes = eight_points()
    ending = fit(*pose(X, codes))[0].convergence
    least = ((X @ [2.6, 1] - 4) * (2 * codes - 1)).min()
    assert ending.margin == pytest.approx(least / np.hypot(2.6, 1))
    radius, gamma = np.sqrt(1.2**2 + 5**2 + 1), least / np.linalg.norm([2.6, 1, 4])
    assert ending.mistake_bound == pytest.approx((radius / gamma) ** 2)


@pytest.mark.parametrize("seed", range(10))
def test_the_bound_holds_with_weights_and_a_start(seed):
    X, codes = np.array([[-1.0], [1.0], [-1.1], [1.2]]), np.array([0, 1, 0, 1])
    random = np.random.default_rng(seed)
    start = {"weights": [-100 * random.random()], "bias": 30 * random.normal()}
    ending = fit(*pose(X, codes, weights=random.uniform(0.1, 2, 4), initial=start))[0].convergence
    assert ending.converged
    assert ending.updates <= ending.mistake_bound


@pytest.mark.parametrize("p", [4, 60])
def test_initial_equals_scikit_learn(p):
    X, codes = blobs(30, p, gap=2)
    start = np.random.default_rng(2).normal(size=p)
    initial = {"weights": start.tolist(), "bias": -3.0}
    result, _ = fit(*pose(X, codes, initial=initial, learning_rate=0.05))
    peer = Perceptron(shuffle=False, tol=None, eta0=0.05)
    peer.fit(X, codes, coef_init=start, intercept_init=[-3.0])
    assert_allclose(plane(result)[:, 0], [*peer.coef_[0], *peer.intercept_], atol=1e-10)


@pytest.mark.parametrize(
    ("classes", "weights", "algorithm", "cause"),
    [
        (3, [1.0, 1.0], "primal", "two classes"),
        (2, [1.0, 1.0], "dual", "`primal`"),
        (2, [1.0], "primal", "1 weight, but .* 2 features"),
        (2, [1e300, 1.0], "primal", "beyond"),
    ],
)
def test_an_unusable_initial_is_refused(classes, weights, algorithm, cause):
    with pytest.raises(UnusableInput, match=cause):
        fit(*pose(*blobs(12, 2, classes), initial={"weights": weights}, algorithm=algorithm))


@pytest.mark.parametrize("initial", [None, {"weights": [0.0, 5.0, 0.0]}])
def test_a_constant_feature_changes_nothing(initial):
    X, codes = eight_points()
    result, _ = fit(*pose(np.insert(X, 1, 0.1, axis=1), codes, initial=initial))
    assert_allclose(plane(result)[:, 0], [2.6, 0, 1, -4], rtol=1e-14)


def test_shuffling_follows_the_seed_however_epochs_are_batched(monkeypatch):
    X, codes = blobs(50, 3, classes=3, gap=0.3)

    def shuffled(seed):
        return plane(fit(*pose(X, codes, shuffle=True, seed=seed, max_epochs=100))[0])

    first = shuffled(1)
    assert not np.allclose(first, shuffled(2))
    monkeypatch.setattr(rule, "_PRODUCTS_BETWEEN_CHECKS", 1)
    assert_allclose(shuffled(1), first, rtol=1e-12)


@pytest.mark.parametrize("sweep", [False, True])
@pytest.mark.parametrize("seed", [None, 3])
def test_the_sketch_changes_no_update(sweep, seed, monkeypatch):
    X, codes = blobs(1000, 400, gap=0.08)
    X[:, :300] *= np.logspace(-3, 1, 300)
    X[5], X[6, 7], X[7:20] = 0, 1e3, X[7:20] * 1e-9
    steps = (2 * codes - 1) * np.array([np.ones(len(X)), np.arange(len(X)) % 3])
    expected = rule.train(X, steps, 12, sweep=sweep, seed=seed).progress
    sketch, run = epochs.sketch_of(X), epochs.run
    assert (np.abs(sketch.digits * sketch.units[:, None] - X) <= sketch.units[:, None]).all()
    monkeypatch.setattr(epochs, "run", lambda shared, _, *rest: run(shared, sketch, *rest))
    found = rule.train(X, steps, 12, sweep=sweep, seed=seed).progress
    assert_array_equal(found.updates, expected.updates)
    assert_array_equal(found.delays, expected.delays)


def test_a_large_matrix_equals_scikit_learn():
    X, codes = blobs(2000, 1100, gap=0.03)
    peer = Perceptron(shuffle=False, tol=None, max_iter=20).fit(X, codes)
    coefficients, _ = rule.train(X, 2 * codes[None] - 1, 20).hyperplanes(averaged=False)
    assert_allclose(coefficients, peer.coef_.T, atol=1e-9)


def test_class_weights_find_the_small_class():
    X, _ = blobs(400, 2, gap=0)
    codes = (np.arange(400) % 10 == 0).astype(np.intp)
    X += codes[:, None]
    plain, balanced = (
        labels(fit(*pose(X, codes, class_weight=choice, max_epochs=50))[1])[codes == 1].mean()
        for choice in (None, "balanced")
    )
    assert plain < 0.4 < 0.6 < balanced


def test_the_dual_form_takes_many_samples():
    X, codes = blobs(300_000, 2, gap=0.5)
    primal, dual = (
        fit(*pose(X, codes, algorithm=name, max_epochs=2)) for name in ("primal", "dual")
    )
    assert_array_equal(plane(primal[0]), plane(dual[0]))


def varied_problem(seed):
    random = np.random.default_rng(seed)
    n, p, classes = 2 * random.integers(9, 16), random.choice([3, 12, 50]), random.choice([2, 3])
    X, codes = blobs(n, p, classes, gap=0.5, seed=seed)
    X[:, 0] = random.choice([0, 3]) + (np.arange(n) == 1)  # constant in one fold
    X[2, 1] = np.nan if seed % 5 == 0 else 1.0
    fields = {
        "scale": ["none", "standard", "none", "pareto"][seed % 4],
        "algorithm": list(ALGORITHMS)[seed % 3],
        "class_weight": random.choice([None, "balanced"]),
        "cv": random.choice([{"folds": "loo"}, {"folds": 3, "repeats": 2}]),
        "weights": random.uniform(0.5, 2, n) if random.random() < 0.5 else None,
        "groups": np.arange(n) // 2 if random.random() < 0.3 else None,
    }
    if classes == 2 and seed % 3 == 0:
        fields["initial"] = {"weights": random.normal(size=p).tolist(), "bias": 1.0}
    return pose(X, codes, max_epochs=40, learning_rate=0.3, **fields)


@pytest.fixture(params=["whole", "in_blocks"])
def batching(request, monkeypatch):
    if request.param == "in_blocks":
        monkeypatch.setattr(refitting, "BATCH_ENTRIES", 200)
        monkeypatch.setattr(refitting, "_SECONDS_PER_BLOCK", 1e-9)
        monkeypatch.setattr(rule, "_STATE_ENTRIES", 700)


@pytest.mark.parametrize("seed", range(24))
def test_batched_folds_equal_a_refit_per_fold(seed, batching):
    training_set, options = varied_problem(seed)
    expected = refitted(training_set, options, split(training_set, options))
    assert_allclose(validate(training_set, options)[1], expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_batched_draws_equal_a_validation_per_draw(seed, batching):
    training_set, options = varied_problem(seed)
    options = options.model_copy(update={"shuffle": seed % 2 == 0})
    expected = classifiers.null_statistics_one_by_one(training_set, options, 4)
    assert_allclose(classifiers.null_statistics(training_set, options, 4), expected, atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_may_lack_classes(classes):
    training_set, options = pose(*blobs(18, 4, classes), class_weight="balanced")
    plan = classifiers.with_lone_class(split(training_set, options), training_set.targets.codes)
    values = validate(training_set, options, plan)[1]
    assert np.isfinite(values).all()
    assert_allclose(values, refitted(training_set, options, plan), atol=1e-9)


def test_endless_training_can_be_cancelled():
    training_set, options = pose(*blobs(20_000, 5, gap=0), max_epochs=1_000_000)
    with pytest.raises(Cancelled):
        fit(training_set, options, work=classifiers.cancelled_after(2))
    with pytest.raises(Cancelled):
        validate(training_set, options, work=classifiers.cancelled_after(3))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["loo", "stratified", "groups"])
@pytest.mark.parametrize("scale", ["none", "standard"])
def test_noise_gets_no_small_p_values(scheme, scale):
    p_values = classifiers.noise_p_values(scheme, 300, engine="perceptron", scale=scale)
    classifiers.assert_not_too_small(p_values)
