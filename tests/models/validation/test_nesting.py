"""Nested PLS by pairs of folds equals a whole tuning and fit in each outer fold."""

import numpy as np
import pytest

from plserve_models.engines.pls import Pls
from plserve_models.numerics.work import Work
from plserve_models.training.fitting import nested_predictions
from plserve_models.validation.folds import nests_in_itself
from tests.models import oracle
from tests.models.helpers import assert_close, latent, posed
from tests.models.validation.test_batched import random_case


def assert_equals_separate_folds(monkeypatch, X, y, given):
    problem = *posed(X, y, **given), Work()
    assert nests_in_itself(*problem[:2], problem[2].cv)
    found = nested_predictions(*problem)
    assert_close(found[0], Pls().nested_in_same_folds(*problem), 0)
    monkeypatch.setattr(Pls, "nested_in_same_folds", lambda *_: None)
    assert_close(found, nested_predictions(*problem))


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 30))]
)
def test_equals_separate_outer_folds(monkeypatch, seed):
    X, y, given = random_case(300 + seed, seed % 4 == 0)
    given["cv"] = {"folds": (np.arange(len(X)) // 2 % 5).tolist() if seed % 2 else "loo"}
    given["selection"] = ("min_press", "van_der_voet", "one_sigma")[seed % 3]
    given["keep"] = given["keep"] and "auto"
    if seed % 5 or not given["keep"]:
        given |= {"n_components": "auto", "max_components": 6}
    assert_equals_separate_folds(monkeypatch, X, y, given)


@pytest.mark.parametrize(("n", "p", "rank"), [(4, 9, 9), (5, 2, 2), (12, 20, 2)])
def test_tiny_tables_and_low_ranks(monkeypatch, n, p, rank):
    X, Y = latent(n, rank)
    assert_equals_separate_folds(monkeypatch, X[:, np.arange(p) % rank], Y, {})


def test_equals_the_textbook():
    X, Y = latent(9, 14, noise=3)
    X[[1, 4], [2, 7]] = np.nan
    steps, weights = [{"step": "impute"}], np.ones(9)
    expected = []
    for row in range(9):
        rest = np.arange(9) != row
        inner = oracle.cross_validate(X[rest], Y[rest], np.arange(8)[None], 4, steps=steps)
        placed = inner.final.place(oracle.preprocessed(X, rest, weights, steps)[[row]])
        expected.append(placed.values[1 + inner.q2[1:].argmax(), 0])
    given = {"max_components": 4, "selection": "min_press", "preprocess": steps}
    assert_close(nested_predictions(*posed(X, Y, **given), Work())[0], expected)
