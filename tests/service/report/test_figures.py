"""The figures show the model's own numbers, for every kind of model."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from plserve.report.boundary import crossing
from plserve.report.classification import roc_curve
from plserve.report.scores import ellipse
from plserve.report.wording import abbreviated
from plserve_models.data.dataset import Dataset
from plserve_models.model import inspection
from plserve_models.model.prediction import predict
from tests.datasets import load
from tests.service.report.cases import CASES, Report, classes, fit, model_of, quantities, report_of


@pytest.mark.parametrize("case", CASES)
def test_every_figure_has_points_and_labelled_axes(case):
    report = report_of(case)
    assert report.figures
    for title, views in report.figures.items():
        for view in views:
            layout = view["layout"].get("scene", view["layout"])
            assert layout["xaxis"]["title"]["text"], title
            assert layout["yaxis"]["title"]["text"], title
            assert any(trace.get(axis) for trace in view["data"] for axis in "xyz"), title
    assert not re.search(r"\b(nan|inf|None)\b", report.text)
    assert report.headings[-1] == "Options and provenance"


@pytest.mark.parametrize(
    ("case", "titles"),
    [
        (
            "colon",
            [
                "PLS scores, 1 and 2",
                "PCA scores, 1 and 2",
                "PLS scores in 3-D",
                "PCA scores in 3-D",
                "Held-out confusion matrix",
                "Held-out ROC curve",
                "PRESS curve",
                "Explained variance",
                "Permutation test",
                "T² against Q",
                "Top features by VIP",
                "Coefficients",
                "Loadings",
            ],
        ),
        ("gasoline", ["Predicted against observed: octane", "Held-out residuals"]),
        ("eight points", ["Mistakes per epoch", "Training samples and the separating line"]),
        ("linear svm", ["PCA scores, 1 and 2", "Held-out ROC curve", "Coefficients"]),
        ("pca", ["PCA scores in 3-D", "Explained variance", "T² against Q", "Loadings"]),
        ("classes, no cv", ["Fitted confusion matrix"]),
        ("full rank", ["T² for each sample"]),
    ],
)
def test_a_report_has_the_figures_of_its_kind(case, titles):
    assert set(titles) <= set(report_of(case).figures)


def test_scores_are_the_models_and_held_out_scores_are_the_second_view():
    samples, report = inspection.samples(model_of("colon")), report_of("colon")
    for view, scores in enumerate([samples.scores, samples.held_out_scores]):
        points = report.points("PLS scores, 1 and 2", view)
        np.testing.assert_allclose([points[name] for name in samples.sample_ids], scores[:, :2])


def test_components_beyond_those_in_use_are_shown_and_marked():
    scene = report_of("one component").figures["PLS scores in 3-D"][0]["layout"]["scene"]
    marked = ["not used" in scene[f"{axis}axis"]["title"]["text"] for axis in "xyz"]
    assert marked == [False, True, True]


def test_predictions_and_distances_are_the_held_out_ones():
    samples, report = inspection.samples(model_of("gasoline")), report_of("gasoline")
    expected = {
        "Predicted against observed: octane": np.c_[samples.observed, samples.held_out],
        "Held-out residuals": np.c_[1:61, samples.held_out - samples.observed],
        "T² against Q": np.c_[samples.held_out_t2, samples.held_out_q],
    }
    for title, values in expected.items():
        points = report.points(title)
        np.testing.assert_allclose([points[name] for name in samples.sample_ids], values)
    t2_line, q_line = report.figures["T² against Q"][0]["layout"]["shapes"]
    assert (t2_line["x0"], q_line["y0"]) == (samples.limits.t2, samples.limits.q)


def test_the_press_table_has_every_count_with_its_p():
    validation = model_of("gasoline").summary.validation
    header, *rows = report_of("gasoline").tables["PRESS table"]
    column = header.index("van der Voet p")
    shown = [float(row[column]) for row in rows]
    np.testing.assert_allclose(shown, validation.van_der_voet_p, atol=5.1e-4)
    assert "least PRESS" in rows[validation.chosen.min_press][-1]


def test_samples_outside_the_fit_are_drawn_apart():
    traces = report_of("left out").figures["PLS scores, 1 and 2"][0]["data"]
    named = {trace["name"]: trace["text"] for trace in traces if "text" in trace}
    assert (named["Unlabelled"], named["Excluded"]) == (["1"], ["2", "3"])


def test_long_names_stay_apart_in_plots_and_whole_in_tables():
    report, labels = report_of("long names"), model_of("long names").summary.classes
    legend = [trace["name"] for trace in report.figures["T² against Q"][0]["data"]]
    ticks = report.figures["Held-out confusion matrix"][0]["layout"]["yaxis"]["ticktext"]
    for names in (legend, ticks):
        assert [re.search(r"region (\d)", name)[1] for name in names] == list("0123456789")
    assert [row[0] for row in report.tables["Held-out results by class"][1:]] == labels
    assert "2024-11-03_plate07_well007_injection1" in report.points("T² against Q")


def test_abbreviations_never_merge_names():
    generator = np.random.default_rng(0)
    for _ in range(200):
        letters = generator.choice(["a", "b", " c"], size=(6, 50), p=[0.96, 0.02, 0.02])
        names = list(dict.fromkeys("".join(row).strip() for row in letters))
        tags = abbreviated(names, 14)
        assert len(set(tags)) == len(names)
        assert max(map(len, tags)) <= 14


def test_classes_past_the_last_style_are_pooled_and_still_named_on_hover():
    traces = report_of("many classes").figures["PLS scores, 1 and 2"][0]["data"]
    assert (len(traces), traces[-1]["name"]) == (22, "Other classes")
    pooled = dict(zip(traces[-1]["text"], traces[-1]["hovertext"], strict=True))
    assert len(pooled) == 24 * 4
    assert all(label == f"class {(int(row) - 1) % 45}" for row, label in pooled.items())


def test_a_gross_outlier_is_named_and_leaves_the_limits_readable():
    figures = report_of("gross outlier").figures
    samples = inspection.samples(model_of("gross outlier"))
    layout = figures["T² against Q"][0]["layout"]
    assert (layout["xaxis"]["type"], layout["yaxis"]["type"]) == ("log", "log")
    label = layout["annotations"][0]
    assert (label["text"], 10 ** label["y"]) == ("8", pytest.approx(samples.held_out_q[7]))
    assert figures["PCA scores, 1 and 2"][0]["layout"]["annotations"][0]["text"] == "8"


def test_ordered_numeric_names_make_a_spectrum_with_gaps_where_bands_were_dropped():
    model = fit(load("gasoline"), preprocess=[{"step": "select", "drop": [1150, 1200]}])
    (trace,) = Report(model).figures["Coefficients"][0]["data"]
    gap = trace["x"].index(None)
    assert trace["mode"] == "lines"
    assert trace["x"][gap - 1 : gap + 2] == [1148, None, 1202]


def test_numeric_ids_in_no_order_are_no_spectrum():
    names = list(map(str, np.random.default_rng(0).choice(10**5, 40, replace=False)))
    model = fit(replace(quantities(p=40), feature_names=names))
    assert Report(model).figures["Coefficients"][0]["data"][0]["mode"] == "markers"


def test_the_perceptrons_line_and_mistakes_are_the_textbooks():
    report = report_of("eight points")
    line = report.figures["Training samples and the separating line"][0]["data"][-1]
    np.testing.assert_allclose(2.6 * np.array(line["x"]) + 1.0 * np.array(line["y"]), 4)
    assert report.figures["Mistakes per epoch"][0]["data"][0]["y"] == [3, 4, 3, 2, 0]


def test_the_line_is_where_the_model_is_undecided_on_axes_that_admit_the_preprocessing():
    data = replace(classes(p=2), X=np.exp(classes(p=2).X) * [1000, 1])
    model = fit(data, engine="svm", C=1.0, preprocess=[{"step": "log"}])
    (view,) = Report(model).figures["Training samples and the separating line"]
    ends = 10 ** np.c_[view["data"][-1]["x"], view["data"][-1]["y"]]
    np.testing.assert_allclose(predict(model, Dataset(X=ends)).values, 0, atol=1e-9)
    assert view["layout"]["xaxis"]["title"]["text"] == "Feature 1, preprocessed"


@pytest.mark.parametrize("weights", [(1.0, 0.0), (0.0, -2.0), (1e-9, 3.0)])
def test_upright_and_level_lines_cross_the_box(weights):
    ends = crossing(np.array(weights), 0.5, np.array([[-1.0, -1.0], [1.0, 1.0]]))
    np.testing.assert_allclose(ends @ weights, -0.5)
    assert np.abs(ends).max() == 1


def test_the_roc_curve_is_scikit_learns_also_with_ties():
    generator = np.random.default_rng(0)
    positive = generator.random(200) < 0.3
    values = np.round(generator.normal(size=200) + positive, 1)
    false, true, _ = metrics.roc_curve(positive, values, drop_intermediate=False)
    np.testing.assert_allclose(roc_curve(values, positive), np.c_[false, true])


def test_an_ellipse_of_a_small_class_holds_95_percent_of_new_samples():
    generator, inside = np.random.default_rng(0), []
    for _ in range(500):
        points = generator.normal(size=(108, 2)) @ [[3.0, 1.0], [0.0, 0.5]]
        outline, new = ellipse(points[:8]), points[8:]
        edges, offsets = np.diff(outline, axis=0), new[:, None] - outline[:-1]
        sides = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
        inside.append(np.mean((sides > 0).all(axis=1) | (sides < 0).all(axis=1)))
    assert np.mean(inside) == pytest.approx(0.95, abs=0.01)
