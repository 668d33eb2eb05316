"""Models of every kind that a report must handle, and a reader for what it then says."""

import json
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import numpy as np

from plserve.report import render
from plserve_models.data.dataset import Dataset
from plserve_models.options import train_options
from plserve_models.training import train
from tests.datasets import LOG_SNV, load, reference

MARKUP = "<b>&lt;</script><!--%{x}"
"""Short enough to be shown whole, and special in HTML, in inline JSON and in Plotly."""


def classes(n=30, p=6, k=2, shift=2.0, seed=0):
    generator = np.random.default_rng(seed)
    codes = np.arange(n) % k
    X = generator.normal(size=(n, p)) + shift * generator.normal(size=(k, p))[codes]
    return Dataset(X=X, y=[f"class {code}" for code in codes])


def quantities(n=30, p=6, m=1, noise=0.3, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n, p))
    y = X @ generator.normal(size=(p, m)) + noise * generator.normal(size=(n, m))
    return Dataset(X=X, y=y[:, 0] if m == 1 else y)


def spectra():
    data = load("gasoline")
    return replace(data, X=data.X[:, ::8], feature_names=data.feature_names[::8])


def eight_points():
    return Dataset(X=reference("perceptron")["X"], y=reference("perceptron")["y"])


def partly_labelled():
    data = classes()
    return replace(data, y=[None, "QC", *data.y[2:]], exclude_samples=["3"])


def long_names(data):
    """Names that differ only in their middle."""
    label = "Extra virgin olive oil, region {} of southern Italy, harvest 2024"
    return replace(
        data,
        y=[label.format(name.split()[-1]) for name in data.y],
        sample_ids=[f"2024-11-03_plate07_well{row:03}_injection1" for row in range(len(data.y))],
    )


def with_an_outlier():
    data = quantities(n=60)
    data.X[7] *= 40
    return data


def with_markup(data):
    n, p = data.X.shape
    labelled = isinstance(data.y[0], str)
    return replace(
        data,
        batches=[f"{MARKUP}{row % 3}" for row in range(n)],
        variables={f"{MARKUP}{column}": f"{MARKUP}{column}" for column in range(p)},
        y=[MARKUP + label[-1] for label in data.y] if labelled else data.y,
        sample_ids=[f"{MARKUP}{row}" for row in range(n)],
        feature_names=[f"{MARKUP}{column}" for column in range(p)],
        target_names=[MARKUP],
    )


CASES = {
    "colon": (lambda: load("colon"), {"preprocess": LOG_SNV, "permutations": 99}),
    "srbct": (lambda: load("srbct"), {"max_components": 6}),
    "gasoline": (lambda: load("gasoline"), {"scale": "center"}),
    "olive oil": (lambda: load("oliveoil"), {}),
    "eight points": (eight_points, {"engine": "perceptron"}),
    "perceptron, not separable": (lambda: classes(shift=0.2), {"engine": "perceptron"}),
    "perceptron, three classes": (lambda: classes(p=2, k=3), {"engine": "perceptron"}),
    "perceptron, one feature": (lambda: classes(p=1), {"engine": "perceptron"}),
    "perceptron, no cv": (classes, {"engine": "perceptron", "cv": None}),
    "linear svm": (classes, {"engine": "svm", "C": 1.0, "cv": {"folds": 3}}),
    "rbf svm": (lambda: classes(p=2, k=3), {"engine": "svm", "kernel": "rbf", "cv": {"folds": 3}}),
    "pca": (lambda: replace(classes(), y=None), {"engine": "pca"}),
    "pca, no cv": (lambda: replace(classes(), y=None), {"engine": "pca", "cv": None}),
    "pca, one component": (
        lambda: replace(classes(), y=None),
        {"engine": "pca", "n_components": 1},
    ),
    "classes, no cv": (classes, {"cv": None}),
    "quantities, no cv": (quantities, {"cv": None}),
    "one component": (classes, {"n_components": 1}),
    "one feature": (lambda: quantities(p=1), {}),
    "two features": (lambda: classes(p=2), {}),
    "full rank": (quantities, {"n_components": 6}),
    "three samples": (lambda: quantities(n=3), {}),
    "left out": (partly_labelled, {"exclude_labels": ["QC"]}),
    "nested": (classes, {"nested": True, "cv": {"folds": 5, "repeats": 2}}),
    "sparse": (lambda: classes(p=40), {"keep": 5}),
    "auto, classes": (lambda: with_markup(classes(k=3)), {"engine": "auto", "cv": 2}),
    "auto, two responses": (lambda: quantities(m=2), {"engine": "auto", "cv": None}),
    "auto, spectra": (spectra, {"engine": "auto", "cv": 2}),
    "panel": (
        lambda: classes(p=12, shift=0.6),
        {"panel": 3, "positive_class": "class 0", "threshold": {"sensitivity": 0.9}},
    ),
    "boolean labels": (lambda: replace(classes(), y=[True, False] * 15), {}),
    "many classes": (lambda: classes(n=180, k=45), {"cv": {"folds": 3}}),
    "long names": (lambda: long_names(classes(n=100, p=20, k=10)), {"cv": {"folds": 3}}),
    "gross outlier": (with_an_outlier, {"n_components": 2}),
    "many responses": (lambda: quantities(m=20), {}),
    "huge values": (lambda: replace(quantities(), y=quantities().y * 1e40), {}),
    "markup, classes": (lambda: with_markup(classes(shift=0.5)), {}),
    "markup, quantities": (lambda: with_markup(quantities()), {}),
    "markup, perceptron": (lambda: with_markup(classes(p=2)), {"engine": "perceptron"}),
}


def fit(data, **options):
    return train(data, train_options(options))


@cache
def model_of(case):
    data, options = CASES[case]
    return fit(data(), **options)


def html_of(model, **record):
    return render(model, {"model_id": "m_1"} | record)


class Report(HTMLParser):
    """A report's visible text, scripts, tables and figures, as a browser would parse them."""

    def __init__(self, model, **record):
        super().__init__()
        self.html = html_of(model, **record)
        self.tags, self.words, self.scripts = [], [], []
        self.figures, self.tables, self.headings = {}, {}, []
        self._inside = self._title = None
        self.feed(self.html)
        self.text = " ".join(" ".join(self.words).split())
        self.headline = self.headings[0]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._inside = tag
        if tag == "tr":
            self.tables.setdefault(self._title, []).append([])

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "script" and self.tags[-1][1].get("type") == "application/json":
            self.figures[self._title] = json.loads(data)
        elif self._inside == "script":
            self.scripts.append(data)
        elif self._inside != "style":
            self.words.append(data)
        if self._inside == "h2":
            self.headings.append(data)
        elif self._inside == "h3":
            self._title = data
        elif self._inside in ("th", "td"):
            self.tables[self._title][-1].append(data)

    def points(self, title, view=0):
        """The named points of a figure, by name."""
        return {
            name: tuple(trace[axis][i] for axis in "xyz" if axis in trace)
            for trace in self.figures[title][view]["data"]
            for i, name in enumerate(trace.get("text", []))
        }


@cache
def report_of(case):
    report = Report(model_of(case))
    # Each holds a copy of Plotly.
    report.html = report.scripts = None
    return report
