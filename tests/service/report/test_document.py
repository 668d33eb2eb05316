"""A report stands alone, keeps users' text as text, and stays small."""

import base64
import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

from plserve.report import CONTENT_SECURITY_POLICY
from plserve.report.subject import MOST_POINTS
from plserve.report.thinning import thin_cloud, thin_curve
from plserve.writers import to_json
from plserve_models.model.stored import from_plain, to_plain
from tests.service.report.cases import MARKUP, Report, classes, fit, model_of, quantities, report_of


def test_the_policy_is_in_the_file_and_admits_exactly_its_scripts():
    report = Report(model_of("eight points"))
    meta = {"http-equiv": "Content-Security-Policy", "content": CONTENT_SECURITY_POLICY}
    assert report.tags.index(("meta", meta)) < report.tags.index(("script", {}))
    rules = dict(rule.split(" ", 1) for rule in CONTENT_SECURITY_POLICY.split("; "))
    digests = [hashlib.sha256(script.encode()).digest() for script in report.scripts]
    assert rules["script-src"].split() == [
        f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests
    ]
    assert rules["default-src"] == "'none'"


def test_nothing_is_linked_from_outside():
    tags = report_of("colon").tags
    links = [found[name] for _, found in tags for name in ("src", "href") if name in found]
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)


@pytest.mark.parametrize("case", ["markup, classes", "markup, quantities", "markup, perceptron"])
def test_markup_stays_text(case):
    record = {"description": f"About {MARKUP}", "columns": {"first_feature": MARKUP}}
    report = Report(model_of(case), **record)
    assert f"About {MARKUP}" in report.text
    assert ["Columns: first feature", MARKUP] in report.tables["Provenance"]
    assert "b" not in {tag for tag, _ in report.tags}
    assert len(report.scripts) == 2
    assert f"{MARKUP}7" in report.points("PCA scores, 1 and 2")
    keys = set(_keys_holding("&lt;", report.figures))
    assert keys <= {"text", "name", "ticktext"}, "only these are escaped for Plotly"


def _keys_holding(text, value, key=None):
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _keys_holding(text, item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _keys_holding(text, item, key)
    elif isinstance(value, str) and text in value:
        yield key


@pytest.mark.parametrize("case", ["colon", "eight points", "rbf svm", "pca", "left out"])
def test_an_imported_model_has_the_same_figures_and_says_where_it_is_from(case):
    imported = from_plain(json.loads(to_json(to_plain(model_of(case)))))
    report = Report(imported, provenance={"imported_from": {"model_id": "m_far"}})
    assert report.tables["Provenance"][-1] == ["Imported from: model id", "m_far"]
    assert "were not recomputed here" in report.text
    assert report.headline == report_of(case).headline
    assert report.figures == report_of(case).figures


def test_warnings_and_options_use_the_labels_of_the_page():
    data = quantities()
    twice = replace(data, X=np.r_[data.X, data.X], y=np.r_[data.y, data.y])
    report = Report(fit(twice, cv={"folds": 5}, preprocess=[{"step": "detrend", "order": 1}]))
    assert "mark them with “Groups”" in report.text
    options = dict(report.tables["Options"])
    assert options["Cross-validation"] == "folds: 5, repeats: 1"
    assert options["Preprocessing"] == "detrend (order: 1)"
    assert (options["Scale the responses"], options["Panel size"]) == ("yes", "not set")


def test_outlying_replicates_are_listed_once():
    data = quantities(n=90)
    data.X[[6, 7]] += [[30], [40]]
    report = Report(fit(replace(data, sample_ids=[f"s{i // 3}" for i in range(90)]), cv=5))
    names = [row[0] for row in report.tables["Samples over a limit"][1:]]
    assert names[0] == "s2 (2 of 3 replicates)"
    assert len({name.split()[0] for name in names}) == len(names)
    assert "Q limit: s2 (2 of 3 replicates)" in report.text
    assert report.text.count("'s2'") == 1, "the warning of gross outliers"


def test_a_thinned_cloud_keeps_far_points_named_points_and_rare_groups():
    points = np.random.default_rng(0).normal(size=(50_000, 2)) * [1e6, 1e-6]
    points[[11, 12]] = [[0, 9e-6], [np.nan, 0]]
    rare = np.array([20_001, 20_002])
    groups = [np.setdiff1d(np.arange(50_000), rare), rare]
    kept = thin_cloud(points, groups, keep=np.array([12, 777]), most=MOST_POINTS)
    assert len(kept) <= MOST_POINTS
    assert {11, 777, *rare} <= set(kept)
    assert 12 not in kept


def test_thinning_invents_no_ring_of_outliers():
    points = np.random.default_rng(0).normal(size=(100_000, 2))
    kept = thin_cloud(points, [np.arange(100_000)], keep=np.arange(0), most=MOST_POINTS)
    # Rings of equal area, from the centre outwards.
    density, _ = np.histogram((points[kept] ** 2).sum(axis=1), bins=np.arange(0, 21, 2))
    assert (density[1:] <= 1.1 * np.minimum.accumulate(density)[:-1]).all()


@pytest.mark.parametrize("length", [MOST_POINTS + 1, 19_999, 100_003])
def test_a_thinned_curve_keeps_every_peak(length):
    values = np.zeros(length)
    peaks = np.r_[7 : length - 200 : 200, length - 2]
    values[peaks] = (-1.0) ** np.arange(len(peaks))
    kept = thin_curve(values, MOST_POINTS)
    assert len(kept) <= MOST_POINTS + 2
    assert set(peaks) <= set(kept) <= set(range(length))


def test_a_tall_model_is_thinned_says_so_and_keeps_its_outliers():
    data = quantities(n=20_000, p=8)
    data.X[1234, 3] += 25
    data.y[4321] += 10
    report = Report(fit(data, n_components=3))
    assert "of 20,000 samples; the most extreme are all kept" in report.text
    for title in ("PLS scores, 1 and 2", "Held-out residuals", "T² against Q"):
        points = report.points(title)
        assert len(points) <= MOST_POINTS
        assert {"1235", "4322"} <= set(points)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(200, 20_000), (100_000, 50)])
@pytest.mark.parametrize(
    ("make", "size"), [(classes, {"k": 2}), (classes, {"k": 40}), (quantities, {"m": 12})]
)
@pytest.mark.parametrize("filler", ["", "<" * 200], ids=["short names", "costliest names"])
def test_large_reports_stay_under_10_mb_and_keep_outliers(shape, make, size, filler):
    n, p = shape
    data = replace(
        make(n, p, **size),
        sample_ids=[f"{filler}#{row}" for row in range(n)],
        feature_names=[f"{filler}{400 + column / 10:.1f} nm" for column in range(p)],
    )
    data.X[123] += 5
    report = Report(fit(data, max_components=4, cv={"folds": 5}))
    assert len(report.html.encode()) < 10_000_000
    assert "Thinned to" in report.text
    assert any(name.endswith("#123") for name in report.points("T² against Q"))
