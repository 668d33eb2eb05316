"""Adjusted models: their corrections, and errors and limits that do not flatter."""

import numpy as np
import pytest
from scipy import stats

from plserve_models.adjustment import adjust
from plserve_models.data.dataset import Dataset
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.options.adjustment import AdjustOptions
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    noise,
    predict,
    refused,
    train,
    warnings_of,
)

P = 40
X, Y = latent(700, P)
STANDARDS, TEST = slice(80, 95), slice(400, None)
# Another gain and baseline, and a disturbance that differs from sample to sample.
SECOND = X * np.linspace(0.9, 1.2, P) + 6 * noise(1, P, 1) + 3 * noise(700, 1, 2) * noise(1, P, 3)


@pytest.fixture(scope="module")
def parent():
    return train(X[:80], Y[:80])


def adjusted(model, X, y=None, primary=None, method="auto", **given):
    first = primary if primary is None else Dataset(X=primary)
    return adjust(model, Dataset(X=X, y=y, **given), first, AdjustOptions(method=method))


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def stated(model):
    return (model.summary.nested or model.summary.validation).metrics.rmse[0]


def test_bias_and_slope_are_the_textbook_corrections(parent):
    raw, y = predict(parent, SECOND).values[:, 0], Y[:, 0]
    line = stats.linregress(raw[STANDARDS], y[STANDARDS])
    gaps = (y - raw)[STANDARDS]
    for method, expected in [
        ("bias", raw + gaps.mean()),
        ("slope_bias", line.slope * raw + line.intercept),
    ]:
        model = adjusted(parent, SECOND[STANDARDS], y[STANDARDS], method=method)
        assert_close(predict(model, SECOND).values[:, 0], expected)
    assert_close(model.summary.adjustment.rmse.none, [rmse(gaps)])


@pytest.mark.parametrize("method", ["bias", "slope_bias", "spectral"])
def test_held_out_errors_equal_those_of_adjusting_without_each_sample(parent, method):
    rows, errors = np.repeat(np.arange(80, 88), 2), []
    scans, ids = SECOND[rows] + 0.1 * noise(16, P), [str(row) for row in rows]
    for row in np.unique(rows):
        out = rows == row
        kept = [name for name in ids if name != str(row)]
        model = adjusted(parent, scans[~out], Y[rows[~out]], method=method, sample_ids=kept)
        errors.append(predict(model, scans[out]).values - Y[row])
    found = adjusted(parent, scans, Y[rows], sample_ids=ids).summary.adjustment
    assert found.n_standards == 8
    assert_close(getattr(found.rmse, method), [rmse(errors)], 1e-6)


@pytest.mark.parametrize(("with_y", "with_primary"), [(True, False), (False, True), (True, True)])
def test_errors_intervals_and_limits_hold_on_new_samples(parent, with_y, with_primary):
    figures = []
    for start in range(80, 380, 15):
        rows = slice(start, start + 15)
        model = adjusted(
            parent, SECOND[rows], Y[rows] if with_y else None, X[rows] if with_primary else None
        )
        found, spoilt = (
            predict(model, SECOND[TEST]),
            predict(model, SECOND[TEST] + 20 * noise(300, P)),
        )
        covered = (found.lower <= Y[TEST]) & (Y[TEST] <= found.upper)
        passed = [each.status.count("ok") / 300 for each in (found, spoilt)]
        figures.append([rmse(found.values - Y[TEST]), stated(model), covered.mean(), *passed])
    error, claimed, coverage, good, bad = np.mean(figures, axis=0)
    assert error < 1.3 * stated(parent) < rmse(predict(parent, SECOND[TEST]).values - Y[TEST])
    assert 0.95 < claimed / error < 1.3
    assert coverage > 0.94
    assert good > 0.9
    assert bad < 0.1


def test_training_samples_as_standards_do_not_lower_the_error_or_the_limits():
    model = train(noise(30, 300) + X[:30, :1], Y[:30], n_components=6)
    again = adjusted(model, (noise(30, 300) + X[:30, :1])[:15], Y[:15])
    assert again.summary.adjustment.rmse.bias < stated(model) / 10
    assert stated(again) == pytest.approx(stated(model))
    assert again.limits.q >= model.limits.q


def test_narrow_standards_give_only_a_bias_and_do_not_move_the_centre(parent):
    rows = 80 + np.argsort(np.abs(Y[80:400, 0] - Y.mean() - Y.std()))[:12]
    model = adjusted(parent, X[rows] + 5, Y[rows])
    found = model.summary.adjustment
    assert found.rmse.slope_bias < found.rmse.bias
    assert (found.method, "narrow_standards" in warnings_of(model)) == ("bias", True)
    assert predict(model, X[TEST] + 5).status.count("ok") > 270
    forced = adjusted(parent, X[rows] + 5, Y[rows], method="slope_bias")
    assert np.ptp(forced.trained_range) == np.ptp(Y[rows])


def test_three_standards_give_a_bias_and_limits_that_still_flag(parent):
    model = adjusted(parent, SECOND[80:83], Y[80:83])
    assert model.summary.adjustment.rmse.spectral is None
    assert "ok" not in predict(model, SECOND[TEST] + 30 * noise(300, P)).status


def test_bad_standards_are_named_and_can_be_left_out(parent):
    scans, y = SECOND[STANDARDS].copy(), Y[STANDARDS].copy()
    scans[2] += 100 * noise(1, P)[0]
    y[6] += 1000
    model = adjusted(parent, scans, y)
    assert "'3', '7'" in warnings_of(model)["suspect_standards"]
    assert model.summary.verdict.level == "useless"
    assert adjusted(parent, scans, y, exclude_samples=["3", "7"]).summary.verdict.level == "good"


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "auto"},
        {"cv": None},
        {"keep": 5},
        {"n_components": 1, "preprocess": [{"step": "select", "drop": ["1"]}, {"step": "snv"}]},
    ],
    ids=str,
)
def test_any_regression_model_can_be_adjusted_twice_and_stored(options):
    X, Y = latent(80, 8, m=2)
    model = train(X[:40], Y[:40], feature_names=list("12345678"), **options)
    once = adjusted(model, X[40:60] + 1, Y[40:60], method="spectral")
    twice = from_plain(to_plain(adjusted(once, X[60:] + 2, Y[60:], method="slope_bias")))
    before, after = (predict(each, X[60:] + 2).values for each in (once, twice))
    for j in range(2):
        assert_close(after[:, j], np.polyval(np.polyfit(before[:, j], Y[60:, j], 1), before[:, j]))
    assert (twice.uncertainty is None) == (model.uncertainty is None)


def test_an_unchanged_instrument_needs_no_correction(parent):
    model = adjusted(parent, X[STANDARDS], primary=X[STANDARDS])
    assert model.summary.adjustment.method == "bias"
    assert_close(predict(model, X[TEST]).upper, predict(parent, X[TEST]).upper)


def test_refusals(parent):
    with refused("at least 3 different"):
        adjusted(parent, X[:4], Y[:4], sample_ids=list("aabb"))
    with refused("`spectral` needs at least 5"):
        adjusted(parent, X[:4], Y[:4], method="spectral")
    with refused("all have the same value"):
        adjusted(parent, X[:9], np.ones(9), method="slope_bias")
    with refused("predicts quantities"):
        adjusted(train(X[:30], classes_of(Y[:30])), X[:9], Y[:9])
    with refused("up to 1,000 rows"):
        adjusted(parent, np.vstack([X, X]), np.vstack([Y, Y]))


def test_an_adjustment_does_not_clear_the_doubts_about_its_parent():
    parent = train(X[:80], Y[:80], batches=classes_of(Y[:80]).tolist())
    model = adjusted(parent, SECOND[STANDARDS], primary=X[STANDARDS])
    assert "confounded" in warnings_of(model)
    assert model.summary.verdict == parent.summary.verdict
    assert model.summary.verdict.level == "doubtful"
