"""A model's plain form: it survives JSON, and no damage to it yields a model that fails later."""

import json
from dataclasses import fields, is_dataclass
from functools import cache, reduce
from operator import getitem

import numpy as np
import pytest

from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput
from plserve_models.model import evaluation, inspection, prediction
from plserve_models.model.stored import from_plain, to_plain
from tests.models.helpers import classes_of, latent, refused, train

X, Y = latent(13, 6, 2)
X += 50 + 10 * np.arange(6)
X[3, 1] = np.nan
STEPS = [
    {"step": "savgol", "window": 3, "order": 1},
    {"step": "select", "drop": ["f"]},
    {"step": "msc"},
]
CASES = {
    "regression": (Y, {"preprocess": STEPS, "n_components": 2, "permutations": 3, "nested": True}),
    "classes": (classes_of(Y), {"exclude_samples": ["2"], "keep": 3, "n_components": 2}),
    "unvalidated": (Y[:, 0], {"cv": None, "preprocess": [{"step": "log"}, {"step": "pqn"}]}),
    "perceptron": (
        classes_of(Y) == "a",
        {
            "engine": "perceptron",
            "preprocess": [{"step": "select", "keep": ["a", "b"]}],
            "max_epochs": 9,
        },
    ),
    "linear": (classes_of(Y, 3), {"engine": "svm", "C": 1.0}),
    "rbf": (classes_of(Y), {"engine": "svm", "kernel": "rbf", "C": 1.0, "gamma": 0.1}),
    "pca": (None, {"engine": "pca", "n_components": 2}),
}
REMOVED = object()


@cache
def trained(case):
    y, given = CASES[case]
    return train(X, y, feature_names=list("abcdef"), **given)


@cache
def exported(case):
    def listed(array):
        return np.where(np.isnan(array), None, array).tolist()

    return json.dumps(to_plain(trained(case)), default=listed, allow_nan=False)


def leaves(value):
    if is_dataclass(value):
        return [leaf for field in fields(value) for leaf in leaves(getattr(value, field.name))]
    return [value]


def everything_from(model, y):
    data = Dataset(X=X, y=y)
    results = [prediction.predict(model, data), inspection.components(model, data)]
    for look in ("components", "samples", "features", "plot_data"):
        results.append(getattr(inspection, look)(model))
    try:
        results.append(evaluation.evaluate(model, data))
    except UnusableInput as error:
        results.append(error.detail)
    return [leaf for result in results for leaf in leaves(result)]


@pytest.mark.parametrize("case", CASES)
def test_a_round_trip_changes_nothing(case):
    model, y = trained(case), CASES[case][0]
    for plain in (to_plain(model), json.loads(exported(case))):
        again = from_plain(plain)
        np.testing.assert_equal(to_plain(again), to_plain(model))
        assert repr(again.summary.classes) == repr(model.summary.classes)
        for found, expected in zip(
            everything_from(again, y), everything_from(model, y), strict=True
        ):
            if isinstance(expected, np.ndarray):
                np.testing.assert_allclose(found, expected, 1e-12, 1e-12)
            else:
                assert found == expected or found == pytest.approx(expected)


@pytest.mark.parametrize("plain", [None, [], {}, {"format": 2}, {"format": 1, "summary": 3}])
def test_other_documents_are_refused(plain):
    with refused("not a usable plserve model"):
        from_plain(plain)


def damages(value, path=()):
    """Every (path, replacement), going into all of a dict and into the first item of a list."""
    for other in (REMOVED, None, "x", [], -1, 0, 1e300, 1e-320):
        yield path, other
    if isinstance(value, dict):
        for key, item in value.items():
            yield from damages(item, (*path, key))
    elif isinstance(value, list) and value:
        yield path, value + value[-1:]
        if not isinstance(value[0], dict | str):
            for factor in (0, -1, 1e300, 1e90, 1e-90, 1e-310):
                with np.errstate(all="ignore"):
                    yield path, (np.array(value, dtype=float) * factor).tolist()
        for place in range(len(value) if isinstance(value[0], dict) else 1):
            yield from damages(value[place], (*path, place))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("stride", [41, pytest.param(1, marks=pytest.mark.slow)])
def test_a_damaged_export_is_refused_or_works(case, stride):
    chosen = [pair for pair in damages(json.loads(exported(case))) if pair[0]][::stride]
    refusals, failures = 0, []
    for path, replacement in chosen:
        plain = json.loads(exported(case))
        holder = reduce(getitem, path[:-1], plain)
        holder[path[-1]] = replacement
        if replacement is REMOVED:
            del holder[path[-1]]
        try:
            model = from_plain(plain)
        except UnusableInput:
            refusals += 1
            continue
        try:
            for leaf in everything_from(model, CASES[case][0]):
                assert not (isinstance(leaf, np.ndarray | float) and np.isinf(leaf).any())
        except Exception as error:
            failures.append(f"{path} = {replacement!s:.30}: {error!r:.90}")
    assert not failures, "\n".join(failures)
    assert refusals > len(chosen) / 3
