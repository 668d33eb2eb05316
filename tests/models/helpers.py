"""Short ways to make data, train on them and compare numbers."""

from dataclasses import fields, replace

import numpy as np
import pytest

from plserve_models import training
from plserve_models.data.dataset import Dataset
from plserve_models.errors import UnusableInput
from plserve_models.model import prediction
from plserve_models.options import train_options
from plserve_models.training import sample_selection

_DATA_FIELDS = {field.name for field in fields(Dataset)}


def request(X, y=None, **given):
    """A data set and options, from a matrix or a `Dataset` and the other fields of /train."""
    data = X if isinstance(X, Dataset) else Dataset(X=np.asarray(X, dtype=float), y=y)
    of_data = {name: given.pop(name) for name in _DATA_FIELDS.intersection(given)}
    return replace(data, **of_data), train_options(given)


def train(X, y=None, **given):
    return training.train(*request(X, y, **given))


def predict(model, X, **given):
    return prediction.predict(model, request(X, **given)[0])


def posed(X, y=None, **given):
    """The problem, folds and options that training would use."""
    data, options = request(X, y, **given)
    samples = sample_selection.select_samples(data, options)
    return samples.training_set, training.plan_folds(samples, options)[0], options


def rows_of(data, rows):
    y, ids = ([values[row] for row in rows] for values in (data.y, data.sample_ids))
    return replace(data, X=data.X[rows], y=y, sample_ids=ids)


def latent(n, p, m=1, seed=0, noise=0.3):
    """X and Y that share four factors, with features of unequal size."""
    random = np.random.default_rng(seed)
    factors = random.normal(size=(n, 4)) * [3, 2, 1.5, 1]
    X = factors @ random.normal(size=(4, p)) + random.normal(size=(n, p))
    Y = factors @ random.normal(size=(4, m)) + noise * random.normal(size=(n, m))
    return X * random.uniform(0.5, 2, p), Y * random.uniform(0.5, 2, m) + 5


def classes_of(Y, count=2):
    """Equally large classes "a", "b"... by the rank of the first response."""
    return np.array(list("abcdefgh"))[Y[:, 0].argsort().argsort() * count // len(Y)]


def noise(n, p, seed=0):
    return np.random.default_rng([seed, 99]).normal(size=(n, p))


def warnings_of(result):
    """Messages by code."""
    return {notice.code: notice.message for notice in getattr(result, "summary", result).warnings}


def assert_close(actual, expected, tolerance=1e-8):
    """Equal in shape, and to within a share of the largest expected entry."""
    expected = np.asarray(expected, dtype=float)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, 0, tolerance * np.nanmax(np.abs(expected)))


def signed_like(actual, expected):
    return actual * np.sign((actual * np.asarray(expected)).sum(axis=0))


def refused(match):
    return pytest.raises(UnusableInput, match=match)


def step_name(kind):
    return kind.model_json_schema()["properties"]["step"]["const"]
