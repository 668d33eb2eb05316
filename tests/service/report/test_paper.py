"""The figures and the methods paragraph that a paper takes from a report."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from plserve.report.method_steps import phrase
from plserve.report.methods import paragraph
from plserve.report.subject import Subject
from plserve_models.model.stored import from_plain
from plserve_models.preprocessing import STEPS
from tests.datasets import DATA
from tests.service.report.cases import Report, classes, fit, model_of, quantities

LABELS = ["urea", "serine", "unknown (3)", "unknown (4)", "5", "6"]
LOGS = classes(shift=1.0).X
CASES = np.arange(30) % 2 == 1


@pytest.fixture(scope="module")
def study():
    variables = {"1": "urea", "2": "serine", "3": "unknown", "4": "unknown"}
    data = replace(classes(), X=2**LOGS, variables=variables, batches=[10, 2, None] * 10)
    model = fit(data, preprocess=[{"step": "log", "base": 2}], n_components=3)
    return model, Report(model)


def test_the_volcano_plot_shows_log_fold_changes_and_raw_p(study):
    points = np.array([study[1].points("Volcano plot")[label] for label in LABELS])
    high, low = LOGS[CASES], LOGS[~CASES]
    assert points[:, 0] == pytest.approx(high.mean(axis=0) - low.mean(axis=0))
    assert points[:, 1] == pytest.approx(-np.log10(stats.ttest_ind(high, low).pvalue))


def test_the_s_plot_relates_each_feature_to_the_predictive_score(study):
    model, report = study
    scores = report.points("Orthogonal PLS scores")
    predictive, orthogonal = np.array([scores[str(row + 1)] for row in range(30)]).T
    assert np.corrcoef(predictive, model.fitted.values[:, 0])[0, 1] == pytest.approx(1)
    assert np.corrcoef(orthogonal, CASES)[0, 1] == pytest.approx(0, abs=1e-12)
    points = np.array([report.points("S-plot")[label] for label in LABELS])
    assert points[:, 0] == pytest.approx(np.cov(predictive, LOGS.T)[0, 1:])
    assert points[:, 1] == pytest.approx(np.corrcoef(predictive, LOGS.T)[0, 1:])


def test_boxes_hold_the_quartiles_of_the_tables_first_feature(study):
    report = study[1]
    first = int(report.tables["Feature table"][1][1]) - 1
    box = report.figures["Top features by class"][0]["data"][1]
    drawn = [box[part][0] for part in ("lowerfence", "q1", "median", "q3", "upperfence")]
    assert drawn == pytest.approx(np.percentile(LOGS[CASES, first], [0, 25, 50, 75, 100]))


def test_fit_and_prediction_stand_together(study):
    model, report = study
    _, _, r2y, q2 = map(float, report.tables["Fit and prediction"][-1])
    for shown, values in ((r2y, model.fitted.values), (q2, model.held_out.values)):
        assert shown == pytest.approx(1 - np.mean((values[:, 0] - CASES) ** 2) / 0.25, abs=5e-4)


def test_batches_colour_the_scores(study):
    traces = study[1].figures["Scores by batch"][0]["data"]
    assert [(trace["name"], trace["text"][0]) for trace in traces] == [
        ("2", "2"),
        ("10", "1"),
        ("No batch", "3"),
    ]


def test_the_roc_curve_is_the_positive_classs_and_passes_its_threshold():
    model = model_of("panel")
    report = Report(model)
    _, curve, cut = report.figures["Held-out ROC curve"][0]["data"]
    assert curve["name"].startswith("class 0: AUC")
    area = np.trapezoid(curve["y"], curve["x"])
    assert area == pytest.approx(model.summary.validation.metrics.auc)
    assert cut["y"][0] >= 0.9
    assert (cut["x"][0], cut["y"][0]) in zip(curve["x"], curve["y"], strict=True)
    bars = report.figures["How often each feature was chosen"][0]["data"][0]
    panel = model.summary.panel
    assert dict(zip(bars["text"], bars["x"], strict=True)) == pytest.approx(
        {name: 100 * share for name, share in zip(panel.features, panel.frequency, strict=True)}
    )


@pytest.mark.parametrize(
    ("case", "said", "unsaid"),
    [
        (
            "colon",
            ["base-10", "leave-one-out", "least cross-validated PRESS", "99 perm"],
            "Fold ch",
        ),
        ("one component", ["number of components was set beforehand"], "PRESS"),
        ("nested", ["stratified random 5-fold", "repeated 2 times", "nested"], "optimistic"),
        ("sparse", ["Sparse partial", "thresholded to 5 features."], "panel"),
        ("left out", ["3 had been left out", "QC"], "group"),
        ("panel", ["3 features was chosen from 12", "sensitivity of 90%", "was class 0"], "size"),
        ("linear svm", ["linear kernel and C = 1."], "grid"),
        ("rbf svm", ["against the rest", "chose C and gamma", "up to 5 outer"], "positive"),
        ("perceptron, no cv", ["primal form", "not cross-validated"], "held-out"),
        ("pca", ["principal component analysis with 3 components"], "class"),
    ],
)
def test_the_methods_say_what_was_run(case, said, unsaid):
    text = paragraph(Subject(model_of(case)), {})
    assert [words for words in said if words not in text] == []
    assert unsaid not in text


@pytest.mark.parametrize("steps", [[], [{"step": "log"}]], ids=str)
def test_the_methods_tell_a_panel_that_was_chosen_on_square_roots(steps):
    model = fit(replace(classes(), X=2**LOGS), panel=2, preprocess=steps)
    assert ("square roots" in paragraph(Subject(model), {})) == (not steps)


def test_the_methods_tell_given_folds_groups_and_weights():
    rows = np.arange(30)
    data = replace(quantities(), groups=(rows // 2).tolist(), sample_weight=1.0 + rows % 2)
    text = paragraph(Subject(fit(data, cv={"folds": (rows // 10).tolist()})), {"plserve": "9.1"})
    for words in ("in 15 groups", "3 folds that were defined", "weighted", "plserve 9.1"):
        assert words in text


@pytest.mark.parametrize("step", STEPS)
def test_every_option_of_every_step_changes_its_phrase(step):
    name = step.model_fields["step"].annotation.__args__[0]
    usual = {option: field.default for option, field in step.model_fields.items()} | {"step": name}
    usual |= {"drop": ["a"]} if name == "select" else {}
    others = {"by": "median", "zeros": True, "keep": [[1, 2]], "drop": ["b"], "max_missing": 0.2}
    for option in usual.keys() - {"step"}:
        assert phrase(usual | {option: others.get(option, 7)}) != phrase(usual)
    assert f"the {name} step" not in phrase(usual)


@pytest.mark.parametrize(
    "path", sorted((DATA / "format1").glob("*.export.json")), ids=lambda p: p.name
)
def test_a_model_of_format_1_has_a_whole_report_that_claims_nothing_unknown(path):
    model = from_plain(json.loads(path.read_bytes())["model"])
    report = Report(model)
    assert "The model was fitted to" in report.text
    assert not {"beforehand", "stratified", "grid"} & set(report.text.split("Methods")[-1].split())
    assert ("Volcano plot" in report.figures) == (len(model.summary.classes or ()) == 2)
    assert ("S-plot" in report.figures) == (model.summary.engine == "pls")
