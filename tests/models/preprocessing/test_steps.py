"""Each preprocessing step, on whole rows and on rows with gaps."""

import numpy as np
import pytest

from plserve_models import preprocessing
from plserve_models.model import inspection
from plserve_models.preprocessing import pipeline
from tests.models import oracle
from tests.models.helpers import (
    assert_close,
    latent,
    noise,
    predict,
    refused,
    step_name,
    train,
    warnings_of,
)

NAMES = [f"{1100 + 2 * column} nm" for column in range(16)]
STEPS = [
    {"step": "log", "base": 2.0, "offset": 1.0},
    {"step": "snv"},
    *({"step": "normalize", "by": by} for by in ("sum", "mean", "median")),
    {"step": "savgol", "window": 5, "derivative": 1},
    {"step": "msc"},
    *({"step": name} for name in ("pqn", "cpm", "detrend", "emsc", "remove_baseline")),
    {"step": "select", "drop": [1104, 1110]},
    *({"step": "impute", "by": by} for by in ("mean", "median", "half_min")),
]


def spectra(n=20, seed=0):
    X, Y = latent(n, 16, seed=seed)
    return X + 100 + 30 * np.sin(np.arange(16)), Y


def processed(steps, X, new=None):
    """New rows, or else X, after the steps that X teaches."""
    model = train(X, engine="pca", cv=None, preprocess=steps, feature_names=NAMES)
    return pipeline.run(model.predictor.stages, X if new is None else new).X


@pytest.mark.parametrize("name", ["log", "snv", "msc", "pqn"])
def test_new_rows_get_what_training_taught(name):
    X, steps = spectra()[0], [{"step": name}]
    expected = oracle.preprocessed(X, np.arange(20) < 15, np.ones(20), steps)
    assert_close(processed(steps, X[:15], X), expected)


def test_log_takes_a_base_and_an_offset():
    X = spectra()[0]
    assert_close(processed(STEPS[:1], X), np.log2(X + 1))


def test_cpm_does_not_depend_on_the_depth():
    counts = np.random.default_rng(0).poisson(2.0, (20, 16)).astype(float)
    counts[0] = [1, 3, 999_996, *[0] * 13]
    found = processed([{"step": "cpm"}], counts)
    assert_close(found[0, [0, 1, 3]], [1, 2, 0])
    assert_close(processed([{"step": "cpm"}], counts * np.arange(1, 21)[:, None]), found)


@pytest.mark.parametrize("by", ["sum", "mean", "median"])
def test_normalize(by):
    X = spectra()[0]
    expected = X / getattr(np, by)(X, axis=1, keepdims=True)
    assert_close(processed([{"step": "normalize", "by": by}], X), expected)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_savgol_fits_a_polynomial_in_each_window(derivative):
    X = spectra(3)[0]
    expected = np.empty(X.shape)
    for row, column in np.ndindex(X.shape):
        window = np.arange(7) + np.clip(column - 3, 0, 9)
        curve = np.polynomial.Polynomial.fit(window, X[row, window], 3)
        expected[row, column] = curve.deriv(derivative)(column)
    step = {"step": "savgol", "window": 7, "order": 3, "derivative": derivative}
    assert_close(processed([step], X), expected)


@pytest.mark.parametrize("by", ["mean", "median", "half_min"])
@pytest.mark.parametrize("gap", [np.nan, 0])
def test_impute(by, gap):
    X, step = spectra()[0], {"step": "impute", "by": by, "zeros": gap == 0}
    X[noise(20, 16) > 1] = np.nan
    expected = oracle.preprocessed(X, np.arange(20) < 15, np.ones(20), [step])
    X[np.isnan(X)] = gap
    assert_close(processed([step], X[:15], X), expected)


@pytest.mark.parametrize("step", STEPS, ids=str)
@pytest.mark.parametrize("fill", ["unasked", "before", "after"])
def test_every_step_copes_with_gaps(step, fill):
    X, Y = spectra()
    X[[2, 9, 9], [0, 7, 8]] = np.nan
    sent, impute = X.copy(), {"step": "impute"}
    steps = {"unasked": [step], "before": [impute, step], "after": [step, impute]}[fill]
    model = train(X, Y, preprocess=steps, feature_names=NAMES, n_components=2)
    result = predict(model, X)
    assert np.isfinite(model.summary.validation.press).all()
    assert_close(result.values, inspection.samples(model).fitted)
    assert_close(predict(model, X[9:10]).values, result.values[9:10], 1e-12)
    assert [row for row in range(20) if "missing" in result.flags[row]] == [2, 9]
    np.testing.assert_array_equal(X, sent)


@pytest.mark.parametrize("name", ["normalize", "msc", "pqn"])
def test_a_gap_does_not_disturb_the_rest_of_a_diluted_row(name):
    """Rows that are multiples of one spectrum must come out alike, gap or no gap."""
    X = np.outer([1, 2, 3, 5.0], spectra()[0][0]) * (1 + 1e-6 * noise(4, 16))
    new = X.copy()
    new[3, 3] = np.nan
    found = processed([{"step": name}, {"step": "impute"}], X, new)
    assert_close(found[3], found[0], 0.02 if name == "normalize" else 1e-4)


def test_select_takes_names_and_ranges_while_callers_send_everything():
    X, Y = spectra()
    steps = [{"step": "select", "keep": ["1100 NM", [1110, 1106], [1130, 2000]]}]
    model, kept = train(X, Y, preprocess=steps, feature_names=NAMES), [0, 3, 4, 5, 15]
    assert inspection.components(model).feature_names == [NAMES[column] for column in kept]
    expected = predict(train(X[:, kept], Y), X[:, kept])
    X[:, 6:15] = np.nan
    assert_close(predict(model, X).values, expected.values)
    assert predict(model, X).flags == expected.flags


def test_stray_gaps_are_counted_and_many_need_a_decision():
    X, Y = spectra()
    X[:4, 1] = np.nan
    assert "4 missing values" in warnings_of(train(X, Y))["missing_values"]
    X[4, 1] = np.nan
    with refused("missing in '1102 nm'.*`impute`"):
        train(X, Y, feature_names=NAMES)


def test_max_missing_drops_features_in_each_fold():
    X, Y = spectra()
    X[:9, 1], X[:6, 15] = np.nan, np.nan
    steps = [{"step": "impute", "max_missing": 0.3}]
    model = train(X, Y, preprocess=steps, feature_names=NAMES, n_components=2)
    assert "'1102 nm'" in warnings_of(model)["features_dropped"]
    assert inspection.components(model).coefficient_se.shape == (15, 1)
    held_out = inspection.samples(model).held_out
    for row in (0, 19):  # the last feature stays without the first row, and goes without the last
        others = np.arange(20) != row
        fold = train(X[others], Y[others], preprocess=steps, n_components=2, cv=None)
        assert_close(held_out[row], predict(fold, X[[row]]).values[0])


@pytest.mark.parametrize(
    ("step", "value", "message"),
    [
        ({"step": "log"}, 0, "sample '4', feature '1100 nm'.*offset"),
        ({"step": "snv"}, 0.1, "`snv` step cannot take sample '4'"),
        ({"step": "normalize"}, 0, "`normalize` step cannot take sample '4'"),
        ({"step": "msc"}, 0.1, "`msc` step cannot take sample '4'"),
        ({"step": "emsc"}, 0.1, "`emsc` step cannot take sample '4'"),
        ({"step": "cpm"}, 0, "sample '4' has a negative value or only zeros"),
        ({"step": "cpm"}, -1, "sample '4' has a negative value or only zeros"),
        ({"step": "pqn"}, 0, "`pqn` step cannot take sample '4'"),
        ({"step": "savgol"}, np.inf, "infinite.*sample '4'"),
    ],
)
def test_a_row_that_defeats_a_step_is_named_in_training_and_rejected_later(step, value, message):
    X, Y = spectra()
    model = train(X, Y, preprocess=[step])
    X[3] = value
    with refused(message):
        train(X, Y, preprocess=[step], feature_names=NAMES)
    assert [status == "rejected" for status in predict(model, X[2:5]).status] == [0, 1, 0]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"step": "savgol", "window": 21}, "at least 21 features"),
        ({"step": "select", "keep": ["absent"]}, "'absent'"),
        ({"step": "select", "drop": [1, 2]}, "1 to 2"),
        ({"step": "select", "drop": [0, 9999]}, "leaves no feature"),
    ],
)
def test_steps_that_cannot_run_say_why(step, message):
    with refused(message):
        train(*spectra(), preprocess=[step], feature_names=NAMES)


def test_the_examples_cover_every_step():
    assert {step["step"] for step in STEPS} == set(map(step_name, preprocessing.STEPS))


@pytest.mark.parametrize("step", STEPS, ids=str)
@pytest.mark.parametrize("gaps", [False, True])
def test_no_step_learns_from_held_out_rows(step, gaps):
    """A row's held-out prediction is that of a model which never saw its fold."""
    (X, Y), fold_of = spectra(), np.arange(20) % 4
    X[fold_of == 0] *= 1 + 0.2 * np.cos(np.arange(16))
    if gaps:
        X[[0, 1, 6], [3, 3, 9]] = np.nan
    options = {"preprocess": [step], "feature_names": NAMES, "n_components": 2}
    model = train(X, Y, cv={"folds": fold_of.tolist()}, **options)
    blind = train(X[fold_of > 0], Y[fold_of > 0], cv=None, **options)
    held_out = inspection.samples(model).held_out[fold_of == 0]
    assert_close(held_out, predict(blind, X[fold_of == 0]).values)


@pytest.mark.parametrize("log", [{}, {"base": 2.0, "offset": 1.0}, {"offset": 50.0}])
def test_half_min_after_log_halves_the_amount(log):
    X, log = spectra()[0], {"step": "log"} | log
    X[[2, 9], [0, 7]] = np.nan
    fill = {"step": "impute", "by": "half_min"}
    assert_close(processed([log, fill], X), processed([fill, log], X))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"step": "log"}, {"step": "cpm"}], "needs counts"),
        ([{"step": "snv"}, {"step": "impute", "by": "half_min"}], "first step"),
        ([{"step": "log"}, {"step": "pqn"}, {"step": "impute", "by": "half_min"}], "first step"),
        ([{"step": "log", "offset": 0.5}, {"step": "impute", "zeros": True}], "no longer 0"),
        ([{"step": "normalize"}, {"step": "log", "offset": 1}], "no real logarithm"),
        ([{"step": "normalize", "by": "median"}, {"step": "log", "offset": 1}], "no real log"),
    ],
)
def test_steps_that_would_mislead_in_their_order_are_refused(steps, message):
    with refused(message):
        train(*spectra(), preprocess=steps)


def test_a_small_offset_may_follow_normalize():
    X = spectra()[0]
    found = processed([{"step": "normalize"}, {"step": "log", "offset": 1e-4}], X)
    assert_close(found, np.log10(X / X.sum(axis=1, keepdims=True) + 1e-4))
