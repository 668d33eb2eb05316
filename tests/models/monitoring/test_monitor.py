"""The monitor finds drift of each kind, and leaves a stable instrument alone."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from plserve_models.monitoring import monitor
from plserve_models.monitoring.evidence import SPOILT, Level, rate_ratios, shift_ratios, weigh
from plserve_models.monitoring.residuals import run_rules
from plserve_models.validation.checks import held_out_errors, iso_checks
from tests.models.helpers import classes_of, latent, noise, train
from tests.models.monitoring.simulation import (
    DAY,
    caught,
    classifying_lab,
    false_alarm,
    history_of,
    lab,
    until,
    with_bias,
    with_guesses,
)


@pytest.fixture(scope="module")
def stable():
    return lab(100, 200)


def sep_of(model):
    return held_out_errors(model.summary)[0]


def test_the_checks_are_the_textbook_tests(stable):
    model, _, Y = stable
    reference = Y[:25, 0]
    predicted = 1.2 * reference - 1 + noise(25, 1)[:, 0]
    (found,) = iso_checks(model.summary, predicted[:, None], reference[:, None])
    errors, line = predicted - reference, stats.linregress(predicted, reference)
    ends = stats.ttest_1samp(errors, 0).confidence_interval()
    assert found.bias.value + found.bias.limit == pytest.approx(ends.high)
    assert found.bias.passed == (ends.low < 0 < ends.high)
    assert found.slope.value == pytest.approx(line.slope)
    assert found.slope.limit == pytest.approx(stats.t.ppf(0.975, 23) * line.stderr)
    assert found.slope.passed is False
    assert found.sep.value == pytest.approx(errors.std(ddof=1))
    assert found.sep.limit == pytest.approx(sep_of(model) * stats.f.ppf(0.95, 24, 99) ** 0.5)


@pytest.mark.parametrize(("n", "judged"), [(0, 0), (1, 0), (2, 2), (3, 3)])
def test_a_check_is_not_judged_on_too_few_samples_and_an_exact_fit_passes(stable, n, judged):
    model, _, Y = stable
    (found,) = iso_checks(model.summary, Y[:n] * (1 + 1e-15), Y[:n])
    passed = [check.passed for check in vars(found).values()]
    assert (passed.count(True), passed.count(None)) == (judged, 3 - judged)


def test_run_rules():
    residuals = np.array([3.1, -2.5, 0, -2.1, *[0.1] * 9, -0.1])
    expected = ["beyond_3", None, None, "2_of_3_beyond_2", *[None] * 8, "9_on_one_side", None]
    assert run_rules(residuals, 1.0) == expected


@pytest.mark.parametrize("engine", ["pls", "svm", "pca"])
@pytest.mark.parametrize("validated", [True, False])
@pytest.mark.parametrize("days", [0, 1, 4])
def test_every_kind_of_model_starts_with_too_few(engine, validated, days):
    X, Y = latent(50, 8)
    y = {"pls": Y, "svm": classes_of(Y).tolist(), "pca": None}[engine]
    model = train(X, y, engine=engine, **({} if validated else {"cv": None}))
    assert monitor(model, until(history_of(model, X, y), days)).state == "too_few"


def test_a_bias_is_named_stays_named_and_is_forgotten_once_mended(stable):
    model, X, Y = stable
    Y = Y.copy()
    Y[40:160] -= 4 * sep_of(model)
    history = history_of(model, X, Y)
    found = [monitor(model, until(history, day)) for day in (40, 47, 160, 185, 200)]
    assert [each.state for each in found] == ["ok", "drifting", "drifting", "ok", "ok"]
    assert "too high" in found[2].reasons[0]
    assert found[2].checks[0].bias.passed is False


def test_the_bias_in_the_reason_is_that_of_the_iso_check_without_mistakes(stable):
    model, X, Y = stable
    Y = Y[:21] - 3 * sep_of(model)
    Y[-1] = -1000
    sound, mistyped = (monitor(model, history_of(model, X[:n], Y[:n])) for n in (20, 21))
    for found in (sound, mistyped):
        assert f"about {sound.checks[0].bias.value:.3g} too high" in found.reasons[0]


def test_mistyped_references_raise_a_doubt_but_are_no_drift(stable):
    model, X, Y = stable
    Y = Y.copy()
    Y[[-1, -3]] = 1000
    found = monitor(model, history_of(model, X, Y))
    assert (found.state, found.in_doubt) == ("too_few", True)
    assert found.residuals[0].signals[-1] == "beyond_3"
    assert monitor(model, history_of(model, X[::-1], Y[::-1])).state == "ok"


def test_more_scatter_is_drift(stable):
    model, X, Y = stable
    Y = Y.copy()
    Y[-30:] += 4 * sep_of(model) * np.resize([[1], [-1]], (30, 1))
    found = monitor(model, history_of(model, X, Y))
    assert found.state == "drifting"
    assert "scatter" in found.reasons[0]


def test_a_changed_slope_is_drift_though_it_leaves_no_bias():
    model, X, Y = lab(200, 300)
    history = history_of(model, X, Y)
    late = history.values[100:]
    late += 1.3 * sep_of(model) * stats.zscore(late)
    assert monitor(model, history).state == "drifting"


def test_each_response_is_judged_on_the_references_that_it_has():
    model, X, Y = lab(100, 60, m=2)
    Y[::2, 0], Y[:, 1] = np.nan, Y[:, 1] + 2 * held_out_errors(model.summary)[1]
    found = monitor(model, history_of(model, X, Y))
    assert [len(chart.residuals) for chart in found.residuals] == [30, 60]
    (reason,) = found.reasons
    assert model.summary.target_names[1] in reason
    assert "too low" in reason


def test_a_check_sample_shows_drift_without_references_and_a_recurring_id_is_none(stable):
    model, X, _ = stable
    X = X[:80].copy()
    X[::2] = X[0] + 0.1 * noise(40, 30)
    history = history_of(model, X, sample_ids=["control", "A1"] * 40)
    found = monitor(model, history)
    assert (found.state, [chart.sample_id for chart in found.check_samples]) == ("ok", ["control"])
    history.values[-10:] += sep_of(model)
    assert monitor(model, history).state == "drifting"
    assert "check sample 'control' are about" in monitor(model, history).reasons[0]


def check_sample(stable, errors):
    """What the monitor says of a check sample with these errors, in SEPs."""
    model, X, _ = stable
    history = history_of(model, X[[0] * len(errors)], sample_ids=["QC"] * len(errors))
    history.values[:, 0] += sep_of(model) * errors
    return monitor(model, history)


@pytest.mark.parametrize("repeatability", [0, 0.05, 0.2, 0.4])
@pytest.mark.parametrize("places", [[-1], [-3, -2, -1], [-9, -5, -2], [-20, -14, -8]])
def test_a_check_sample_beyond_its_action_lines_is_never_ok(stable, repeatability, places):
    errors = repeatability * noise(60, 1, seed=1)[:, 0]
    sound = check_sample(stable, errors)
    (chart,) = sound.check_samples
    assert sound.state == "ok"
    errors[places] = errors[:10].mean() + 3.1 * chart.sd / sep_of(stable[0])
    found = check_sample(stable, errors)
    assert found.state == "drifting" or found.in_doubt
    assert "'QC'" in found.reasons[0]


@pytest.mark.parametrize("fault", [[3, 3, 3], [3, -3] * 40])
def test_a_check_sample_that_jumps_or_gets_noisy_is_drift(stable, fault):
    assert check_sample(stable, np.append(0.2 * noise(30, 1), fault)).state == "drifting"


def test_a_shift_too_small_to_matter_stays_inside_the_lines(stable):
    found = check_sample(stable, 0.01 * noise(100, 1)[:, 0] + np.repeat([0, 0.15], 50))
    (chart,) = found.check_samples
    assert found.state == "ok"
    assert np.abs(chart.values - chart.center).max() < chart.sd


def test_one_samples_own_error_is_no_bias_however_often_its_reference_is_sent(stable):
    model, X, _ = stable
    history = history_of(model, X[0] + 0.1 * noise(50, 30), sample_ids=["control"] * 50)
    reference = np.full((50, 1), history.values.mean() + 2 * sep_of(model))
    found = monitor(model, replace(history, reference=reference))
    assert (found.state, found.n_references) == ("ok", 1)


def test_spectra_that_leave_the_model_are_drift_without_references(stable):
    model, X, _ = stable
    X = X[:40].copy()
    X[30:, 3] += 200
    history = history_of(model, X, at=np.arange(40) // 10 * DAY + 5)
    found = monitor(model, history)
    assert found.state == "drifting"
    assert "times its limit" in found.reasons[0]
    assert found.daily.review_share[-1] == 1
    np.testing.assert_allclose(found.daily.median_q, np.median(history.q.reshape(4, 10), axis=1))


def test_a_classifier_is_judged_by_its_agreement():
    X, Y = latent(300, 10)
    y = classes_of(Y).tolist()
    model = train(X[:150], y[:150])
    found = monitor(model, history_of(model, X[150:], y[150:]))
    assert found.state == "ok"
    assert found.agreement.observed == pytest.approx(found.agreement.expected, abs=0.1)
    found = monitor(
        model, history_of(model, X[150:], y[150:280] + [{"a": "b", "b": "a"}[k] for k in y[280:]])
    )
    assert found.state == "drifting"
    assert "another class" in found.reasons[0]


def contradicted(model, X, y, rows, **given):
    """What the monitor says if, of the last 20 references, just those in `rows` disagree."""
    history = history_of(model, X, **given)
    references = y[:-20] + history.labels[-20:]
    for row in rows:
        references[row] = {"a": "b", "b": "a"}[references[row]]
    return monitor(model, replace(history, reference_labels=references))


@pytest.mark.parametrize("n", [20, 60, 200])
@pytest.mark.parametrize("days", [20, 100])
def test_a_classifier_with_11_of_its_last_20_wrong_is_never_ok(n, days):
    rows = [*range(-20, 0, 2), -1]
    for seed in range(4):
        found = contradicted(*classifying_lab(n, days, seed), rows)
        assert found.state == "drifting" or (found.in_doubt and n < 200)


def test_wrong_classes_count_more_if_the_model_was_sure_of_them():
    model, X, y = classifying_lab(200, 100)
    states = [
        contradicted(model, X, y, [-7, -5, -3, -1], confidence=np.full(100, each)).state
        for each in (0.7, np.nan)
    ]
    sure = np.append(np.full(90, 0.8), np.full(10, 0.999))
    assert "drifting" not in states
    assert contradicted(model, X, y, [-7, -5, -3, -1], confidence=sure).state == "drifting"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("common", [0.8, 0.93])
def test_a_run_of_the_harder_class_is_no_drift(common, seed):
    X, Y = latent(4000, 10, seed=seed, noise=2)
    y = np.where(Y[:, 0] > np.quantile(Y, common), "rare", "common")
    model = train(X[:300], y[:300].tolist())
    rows = 300 + np.append(np.arange(100), 100 + np.flatnonzero(y[400:] == "rare")[:100])
    assert monitor(model, history_of(model, X[rows], y[rows].tolist())).state != "drifting"


@pytest.mark.parametrize("n", [60, 200])
def test_a_fault_does_not_become_the_standard(n):
    model, X, y = classifying_lab(n, 900)
    assert monitor(model, history_of(model, X, with_guesses(y, 100))).state == "drifting"
    model, X, Y = lab(n, 900)
    assert monitor(model, history_of(model, X, with_bias(model, X, Y, 100, 1))).state == "drifting"


def test_the_ratios_of_a_rate_are_likelihood_ratios():
    """So they have a mean of 1 over all series, if the chances are as stated."""
    usual = np.array([0.02, 0.3, 0.1, 0.6, 0.2])
    every = np.array(list(product([False, True], repeat=5)))
    chances = np.where(every, usual, 1 - usual).prod(axis=1)
    ratios = [np.exp(rate_ratios(bad, usual, np.inf, SPOILT).learnt) for bad in every]
    np.testing.assert_allclose(np.average(ratios, axis=0, weights=chances), 1)


def test_more_references_a_day_need_more_evidence():
    values = np.append(np.zeros(300), np.ones(24)) + np.resize([1, -1], 324)
    ratios, times = shift_ratios(values, 0.85, 200, 100, 0.1), np.arange(324) * DAY
    levels = [weigh(ratios, times // pace, 1).level for pace in (1, 15, 10**6)]
    assert levels == [Level.ALARM, Level.DOUBT, Level.ALARM]


@pytest.mark.slow
def test_false_alarms_are_rare_and_a_bias_of_one_sep_is_caught():
    assert sum(false_alarm(*lab(20, 1000, seed)) for seed in range(20)) <= 2
    found = []
    for seed in range(50):
        model, X, Y = lab(200, 1000, seed)
        for start in (0, 100):
            found.append(caught(model, X, with_bias(model, X, Y, start, (-1) ** seed), start))
    assert np.mean(found) >= 0.9


@pytest.mark.slow
def test_false_alarms_are_rare_and_guessing_is_caught():
    labs = [classifying_lab(60, 1000, seed) for seed in range(30)]
    assert sum(false_alarm(*each) for each in labs[:20]) <= 2
    assert sum(caught(model, X, with_guesses(y, 100), 100) for model, X, y in labs) >= 26
