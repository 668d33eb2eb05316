"""Tiny, degenerate and extreme requests end in a sound model or in a clear refusal."""

import numpy as np
import pytest

from plserve_models.errors import UnusableInput
from plserve_models.model import inspection
from plserve_models.model.stored import from_plain, to_plain
from tests.models.helpers import predict, train


def odd_request(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    n, p = pick(2, 3, 4, 5, 8, 12), pick(1, 2, 3, 7, 20)
    X = random.normal(size=(n, p))
    X = pick(X, X, X.round(), 1.0 * (X > 1), np.exp(3 * X), X[:, :1] * X[:1], X[np.arange(n) // 2])
    X = X * pick(1, 1, 1, 1e-60, 1e40)
    X[random.random(X.shape) < pick(0, 0, 0.15)] = np.nan
    engine = pick("pls", "pls", "pls", "pca", "perceptron", "svm")
    names = pick([], [], [], ["snv"], ["msc"], ["pqn"], ["impute"], ["normalize", "impute"])
    given = {
        "engine": engine,
        "scale": pick("standard", "pareto", "center"),
        "preprocess": [{"step": name} for name in names],
        "cv": pick({}, {}, {"folds": 2}, {"folds": 3, "repeats": 2}, None),
        "groups": pick(None, None, (np.arange(n) // 2).tolist()),
        "sample_weight": pick(None, None, random.random(n) * pick(1e-9, 1, 1e9)),
    }
    y = np.array(list("abc"))[np.arange(n) % pick(2, 2, 3)]
    if engine != "pca" and given["cv"] is not None:
        given |= {"nested": pick(False, True), "permutations": pick(0, 3)}
    if engine == "pls":
        given |= {"algorithm": pick("nipals", "simpls"), "keep": pick(None, None, 1, "auto")}
        given |= {"n_components": pick("auto", "auto", 1, 9), "scale_y": pick(True, False)}
        if pick(True, False):
            Y = pick(random.normal(size=(n, pick(1, 3))), np.eye(n, 2), np.nan_to_num(X[:, :1]))
            return X, Y * pick(1, 1e-30, 1e8), given | {"task": "regression"}
    if engine != "pca":
        given["class_weight"] = pick(None, "balanced")
    return X, y, given | ({"kernel": pick("linear", "poly", "rbf")} if engine == "svm" else {})


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1500), marks=pytest.mark.slow)]
)
def test_odd_requests(seeds):
    models, failures = 0, []
    for seed in seeds:
        X, y, given = odd_request(seed)
        try:
            try:
                model = train(X, y, **given)
            except UnusableInput:
                continue
            models += 1
            model = from_plain(to_plain(model))
            result, samples = predict(model, X), inspection.samples(model)
            inspection.features(model)
            answered = np.array(result.status) != "rejected"
            assert answered[np.isnan(X).mean(axis=1) <= 0.5].all()
            for part in (result.values, result.probabilities, result.upper, samples.held_out):
                assert part is None or np.isfinite(part[answered]).all()
        except Exception as error:
            failures.append(f"{seed}: {error!r:.200}")
    assert not failures, "\n".join(failures)
    assert models > len(seeds) / 3
