"""`ok` is said only of what was checked, and each doubt has its reason."""

import numpy as np
import pytest

from plserve_models.model.evaluation import evaluate
from plserve_models.model.stored import from_plain, to_plain
from plserve_models.model.stored.sample_checks import add_sample_checks
from tests.models.helpers import (
    assert_close,
    classes_of,
    latent,
    noise,
    predict,
    request,
    train,
    warnings_of,
)

X, Y = latent(140, 30)
NAMES = [f"f{j}" for j in range(30)]
SHIFT = 0.55 * X.std(axis=0) / 4 * (-1) ** np.arange(30)


@pytest.fixture(scope="module")
def model():
    return train(X[:80], Y[:80], n_components=4, feature_names=NAMES)


def with_column(X, value):
    return np.column_stack([X, np.broadcast_to(value, len(X))])


def upgraded(model):
    """The model with the checks that the upgrade from format 1 would give it."""
    plain = to_plain(model)
    return from_plain(plain | add_sample_checks(plain))


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"scale": "pareto"},
        {"engine": "perceptron", "scale": "none"},
        {"engine": "svm"},
        {"engine": "svm", "kernel": "rbf"},
        {"engine": "pca", "scale": "center"},
    ],
)
@pytest.mark.parametrize(("usual", "size"), [(0, 1), (25, 1e6)])
def test_a_far_value_in_a_constant_feature_is_flagged(given, usual, size):
    known, names = with_column(size * X[:30], usual), [*NAMES, "toxin"]
    model = train(known, classes_of(Y[:30]), feature_names=names, cv=None, **given)
    new = with_column(known[[0, 0, 0], :-1], [usual, usual + 1, 1e6])
    result = predict(model, new)
    assert ["range" in flags for flags in result.flags] == [False, False, True]
    assert "'toxin', which never varied" in result.reasons[2][-1]
    assert_close(result.scores[2], result.scores[0])
    assert predict(upgraded(model), new).flags == result.flags


def test_rare_features_show_what_an_unseen_one_may_hold():
    known = with_column(with_column(X[:40], 400 * (np.arange(40) == 7)), 0)
    model, new = train(known, Y[:40]), with_column(known[[0, 0], :-1], [500, 1e6])
    for each in (model, upgraded(model)):
        assert predict(each, new).status == ["ok", "review"]


def test_a_model_that_failed_validation_passes_no_sample():
    model = train(noise(30, 20), np.arange(30) % 2)
    result = predict(model, np.vstack([np.zeros(20), np.full(20, np.nan)]))
    assert (result.status, result.flags) == (["review", "rejected"], [["weak_model"], ["invalid"]])
    assert model.summary.verdict.headline in warnings_of(result)["weak_model"]
    assert result.labels[0] is not None


def test_a_quantity_that_was_never_negative_may_not_be_predicted_so():
    line, new = np.linspace(0, 10, 21), [[-0.2], [0], [0.2]]
    result = predict(train(2 * line[:, None], line, target_names=["carbon"]), new)
    assert result.flags == [["range"], [], []]
    assert result.reasons[0] == [
        "The predicted 'carbon' is negative: the training values ran from 0 to 10."
    ]
    assert predict(train(2 * line[:, None], line - 0.05), new).status == ["ok"] * 3


def test_each_rejected_row_has_its_own_reason():
    rows = np.exp(X[:6] / 10)
    model = train(np.exp(X / 10), Y, feature_names=NAMES, preprocess=[{"step": "log"}])
    clean = predict(model, rows)
    rows[0, 2], rows[1, 3], rows[2, 4], rows[3], rows[4, :16] = np.nan, np.inf, 0, np.nan, np.nan
    result = predict(model, rows, unreadable={0: "'<LOD' is no number."})
    assert result.status == ["rejected"] * 5 + ["ok"]
    assert result.reasons == [
        ["'<LOD' is no number."],
        ["The value of 'f3' is infinite or too large."],
        ["The value of 'f4' is 0, and the `log` step needs values above 0."],
        ["It has no values."],
        ["It lacks 16 of the model's 30 values."],
        [],
    ]
    assert_close(result.values[5], clean.values[5])


def test_reasons_name_the_feature_or_the_band_that_carries_q(model):
    spiked = X[100] + 10 * X[:, 7].std() * (np.arange(30) == 7)
    assert predict(model, [spiked]).reasons[0][-1].endswith("% lies in 'f7'.")
    spectra, y = latent(41, 200)
    axis = np.arange(1000, 1400, 2)
    spectral = train(spectra[:40], y[:40], feature_names=list(map(str, axis)))
    bump = 5 * spectra.std(axis=0) * ((axis >= 1200) & (axis < 1240))
    assert "from 1200 to 1238" in predict(spectral, spectra[40:] + bump).reasons[0][-1]


def test_a_shifted_batch_is_warned_of_and_keeps_its_statuses(model):
    for each in (model, upgraded(model)):
        assert "batch_shift" not in warnings_of(predict(each, X[80:]))
        result = predict(each, X[80:] + SHIFT)
        assert "batch_shift" in warnings_of(result) and result.status.count("ok") > 45
        assert result.status == [predict(each, [row]).status[0] for row in X[80:] + SHIFT]


def test_one_outlier_neither_makes_nor_hides_a_shift(model):
    rows = X[80:].copy()
    rows[0, 0] = 1e6
    assert "batch_shift" not in warnings_of(predict(model, rows))
    assert "batch_shift" in warnings_of(predict(model, rows + SHIFT))


def test_replicates_count_once(model):
    close, loose = (X[80] + spread * noise(30, 30) for spread in (0.1, 1))
    assert "batch_shift" not in warnings_of(predict(model, close))
    assert "batch_shift" in warnings_of(predict(model, loose))
    for named in ({"sample_ids": ["a"] * 30}, {"groups": [1] * 30}):
        assert "batch_shift" not in warnings_of(predict(model, loose, **named))


def test_a_plate_of_one_class_is_no_shift():
    y = np.arange(400) % 2
    rows = 10 * noise(400, 3, 1) @ noise(3, 12, 2) + noise(400, 12)
    rows = np.column_stack([rows, noise(400, 1, 3) + 8 * y[:, None]])
    model = train(rows[:200], y[:200], engine="perceptron", scale="center", cv={"folds": 3})
    for each in (model, upgraded(model)):
        assert "batch_shift" not in warnings_of(predict(each, rows[200::2]))


@pytest.mark.parametrize("y", [Y, classes_of(Y), classes_of(Y, 3)])
def test_the_upgrade_recovers_what_training_stores(y):
    model = train(X[:60], y[:60], n_components=3)
    now, then = model.uncertainty.residuals, upgraded(model).uncertainty.residuals
    for name, value in vars(now).items():
        np.testing.assert_allclose(getattr(then, name), value, atol=1e-12)


def test_evaluate_gives_the_verdicts_of_predict(model):
    rows = X[80:] + 10 * SHIFT
    rows[0] = np.nan
    found = evaluate(model, request(rows, Y[80:])[0])
    assert vars(found.status_counts) == {"ok": 0, "review": 59, "rejected": 1}
    assert predict(model, rows).status.count("review") == 59
    assert set(warnings_of(found)) == {"batch_shift", "flagged_samples", "rejected_samples"}
    assert evaluate(model, request(X[80:], Y[80:])[0]).warnings == []
