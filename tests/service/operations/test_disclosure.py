"""A `predict` key learns nothing about any single training sample."""

import pytest

from plserve.client.decoding import decode, to_csv
from plserve.schemas.replies import ModelComponents
from tests.service.api.helpers import ASYNC, CSV, bearer, classes, job_in, ok, routes

N = 40
ENGINES = [
    {"engine": "pls"},
    {"engine": "auto", "linear": True},
    {"engine": "perceptron", "algorithm": "dual"},
    {"engine": "svm", "kernel": "rbf", "C": 1, "gamma": 0.1},
    {"engine": "pca", "y": None},
]


def study(client, options):
    """A model whose warnings and suspects name samples, and a key of each low role."""
    data = classes(N) | {"sample_ids": [f"patient{i}" for i in range(N)]}
    X, y, ids = data.values()
    y[0], y[2], ids[5], X[7], X[9][3] = "b", None, ids[3], X[11], 40.0
    body = data | {"alias": "m", "exclude_samples": ["patient4"]} | options
    job_in(client, ok(client.post("/train", json=body, headers=ASYNC), 202), "succeeded")
    store = client.app.state.service.store
    return bearer(store, "predict"), bearer(store, "read")


@pytest.mark.parametrize("options", ENGINES)
def test_no_reply_names_a_training_sample(client, options):
    lims, reader = study(client, options)
    paths = {
        path.format(ref="m", version="1", id="j", name="m")
        for method, path in routes(client)
        if method == "GET" and path != "/openapi.json"
    }

    def naming(key):
        return {
            path
            for path in [*paths, "/components?model_id=m"]
            for accept in ({}, CSV)
            if "patient" in client.get(path, headers=key | accept).text
        }

    assert naming(lims) == set()
    assert {"/models", "/models/m", "/models/m/report", "/components?model_id=m"} < naming(reader)


@pytest.mark.parametrize("options", ENGINES)
def test_components_come_without_a_row_for_any_training_sample(client, options):
    lims, reader = study(client, options)
    for data in ({}, {"X": classes(2)["X"]}):
        body = {"model_id": "m"} | data
        seen, whole = (ok(client.post("/components", json=body, headers=k)) for k in (lims, reader))
        n = len(data.get("X", ()))
        assert len(seen["sample_ids"]) == len(seen["scores"]) == len(seen["pca"]["scores"]) == n
        assert not seen["y_scores"] and seen["dual_coefficients"] is None
        assert all(seen[name] == whole[name] for name in ("loadings", "coefficients", "vip"))
        assert len(to_csv(decode(ModelComponents, seen)).splitlines()) == 1 + n


def test_a_summary_keeps_its_figures_and_the_codes_of_its_warnings(client):
    seen, whole = (ok(client.get("/models/m", headers=key)) for key in study(client, {}))
    assert whole["validation"]["suspect_samples"] and not seen["validation"]["suspect_samples"]
    assert [w["code"] for w in seen["warnings"]] == [w["code"] for w in whole["warnings"]]
    assert seen["validation"]["metrics"] == whole["validation"]["metrics"]
    assert all(seen[name] == whole[name] for name in whole.keys() - {"warnings", "validation"})


def test_an_evaluation_does_not_tell_who_was_in_the_study(client):
    lims, reader = study(client, {})

    def codes(key, prefix):
        body = classes(2) | {"model_id": "m", "sample_ids": [f"{prefix}{i}" for i in range(2)]}
        reply = ok(client.post("/evaluate", json=body, headers=key))
        return [notice["code"] for notice in reply["warnings"]]

    assert "seen_in_training" in codes(reader, "patient")
    assert codes(lims, "patient") == codes(lims, "stranger")
    assert "overlap_not_checked" in codes(lims, "patient")
