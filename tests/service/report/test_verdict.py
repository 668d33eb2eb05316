"""The verdict never flatters."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from plserve.numerals import fraction, number, percent
from plserve_models.data.dataset import Dataset
from tests.service.report.cases import Report, classes, fit, model_of, quantities, report_of


def test_a_real_effect_is_called_better_than_chance_with_its_held_out_figure():
    report, summary = report_of("colon"), model_of("colon").summary
    assert report.headline == "Better than chance on held-out samples"
    assert f"classifies {summary.validation.metrics.accuracy:.1%} of held-out" in report.text
    assert "always answering “tumour” scores 64.5%" in report.text
    assert "0 of 99 shuffles" in report.text
    assert f"label the model disputes most: {summary.validation.suspect_samples[0]}" in report.text


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_called_no_better_though_it_fits_perfectly(seed):
    model = fit(classes(n=20, p=300, shift=0, seed=seed), permutations=99)
    assert model.summary.training.metrics.accuracy == 1
    assert Report(model).headline.startswith(("No better than chance", "No more accurate than"))


def test_replicates_of_noise_get_no_good_verdict_though_they_pass_the_permutation_test():
    noise = classes(n=20, p=300, shift=0)
    jitter = np.random.default_rng(1).normal(scale=0.01, size=(60, 300))
    model = fit(Dataset(X=np.tile(noise.X, (3, 1)) + jitter, y=noise.y * 3), permutations=99)
    assert model.summary.permutation.p_value <= 0.05
    assert Report(model).headline.endswith("near-identical samples may flatter it")


def test_a_high_accuracy_that_the_largest_class_gives_is_no_achievement():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = fit(Dataset(X=X, y=["pass"] * 90 + ["fail"] * 10))
    assert model.summary.validation.metrics.accuracy == pytest.approx(0.9)
    assert Report(model).headline == "No more accurate than always answering “pass”"


def test_a_regression_on_noise_is_no_better_than_the_mean():
    model = fit(quantities(noise=1000.0))
    assert model.summary.validation.metrics.r2[0] < 0
    assert Report(model).headline == "No better than always guessing the mean"


def test_one_good_response_does_not_cover_for_a_bad_one():
    data = quantities(n=60, m=2)
    y = np.c_[data.y[:, 0], np.random.default_rng(1).normal(size=60)]
    report = Report(fit(replace(data, y=y, target_names=["fat", "salt"]), permutations=99))
    assert report.headline == "No better than guessing the mean for salt"


def test_a_real_but_small_effect_is_called_weak():
    model = fit(quantities(n=200, noise=3.0), permutations=99)
    assert 0 < model.summary.validation.metrics.r2[0] < 0.5
    assert Report(model).headline == "Weak: it predicts under half of the variation in y"


def test_a_q2_that_luck_explains_is_not_called_a_weak_effect():
    models = (fit(quantities(n=20, p=50, noise=1000.0, seed=seed)) for seed in range(40))
    lucky = next(model for model in models if 0 < model.summary.validation.metrics.r2[0] < 0.15)
    assert "may have fitted only noise" in Report(lucky).headline


def test_a_class_that_is_never_found_spoils_a_good_accuracy():
    data = classes(n=90, shift=8)
    model = fit(replace(data, y=["rare"] * 6 + data.y[6:]), permutations=99)
    assert model.summary.validation.metrics.accuracy > 0.9
    assert Report(model).headline == "Weak: it misses most samples of rare"


def test_replicates_in_groups_do_not_narrow_the_interval():
    data = classes(n=12)
    copies = Dataset(X=np.tile(data.X, (5, 1)), y=data.y * 5, groups=list("abcdefghijkl") * 5)
    model = fit(copies)
    lower, _ = model.summary.validation.metrics.intervals.accuracy
    assert lower <= binomtest(12, 12).proportion_ci(method="wilson").low
    assert f"interval {lower:.1%} to 100.0%, if the 12 groups are" in Report(model).text


@pytest.mark.parametrize(
    ("permutations", "words"), [(0, "Chance was not tested"), (10, "With only 10 shuffles")]
)
def test_without_enough_permutations_chance_is_not_ruled_out(permutations, words):
    report = Report(fit(classes(), permutations=permutations))
    assert report.headline.endswith("not tested against chance")
    assert words in report.text


@pytest.mark.parametrize("case", ["classes, no cv", "quantities, no cv", "perceptron, no cv"])
def test_without_validation_nothing_is_claimed(case):
    report = report_of(case)
    assert report.headline.startswith("Not validated")
    assert "Held-out" not in " ".join(report.figures)
    assert "trust the held-out" not in report.text


def test_the_figure_is_called_optimistic_unless_it_is_nested():
    assert "also used to choose the settings" in report_of("colon").text
    model = fit(classes(shift=0.4), nested=True)
    nested, plain = model.summary.nested.metrics, model.summary.validation.metrics
    assert nested.accuracy != plain.accuracy
    text = Report(model).text
    assert "also used to choose the settings" not in text
    assert f"classifies {nested.accuracy:.1%} of held-out" in text


def test_warnings_come_before_the_figures():
    text, warnings = report_of("left out").text, model_of("left out").summary.warnings
    assert warnings
    assert all(
        text.index(warning.message.split("`")[0]) < text.index("PLS scores") for warning in warnings
    )


def test_rounding_never_makes_a_result_perfect():
    assert [percent(share) for share in (0.99999, 1.0, 0.5)] == [">99.9%", "100.0%", "50.0%"]
    assert [fraction(value) for value in (0.9996, 1.0)] == [">0.999", "1.000"]


def test_numbers_keep_three_digits_at_any_size():
    spelt = [number(value) for value in (0.2, 123.4, 999.6, 12345.6, 1.5e-12, 0.0)]
    assert spelt == ["0.200", "123", "1,000", "12,346", "1.50e-12", "0"]
