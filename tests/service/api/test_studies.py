"""Published results, and each data route, through HTTP."""

import csv
import io

import numpy as np
import pytest

from tests.datasets import LOG_SNV, as_json, reference
from tests.service.api.helpers import CSV, classes, ok, predict, quantities, refused, table, train

COLON_TRAINING = [*range(23), *range(24, 32)]
COLON_TEST = [23, *range(32, 62)]


@pytest.mark.parametrize(
    ("algorithm", "rule"),
    [("primal", "primal"), ("dual", "textbook_dual"), ("dual_sweep", "post_dual")],
)
def test_perceptron_rules(client, algorithm, rule):
    points = reference("perceptron")
    exact = points["rules"][rule]
    data = {"X": points["X"], "y": points["y"]}
    model = train(client, data, engine="perceptron", algorithm=algorithm)
    inside = ok(client.get("/components", params={"model_id": model["model_id"]}))

    assert model["perceptron"]["updates"] == exact["updates"]
    assert model["perceptron"]["epochs"] == exact["epochs"]
    assert np.ravel(inside["coefficients"]) == pytest.approx(exact["w"])
    assert inside["intercept"] == pytest.approx([exact["b"]])
    assert np.ravel(inside["dual_coefficients"]).tolist() == exact["alpha"]
    assert predict(client, model["model_id"], points["X"])["labels"] == points["y"]


def test_colon_study(client):
    data = as_json("colon", COLON_TRAINING)
    model = train(client, data, preprocess=LOG_SNV, n_components=3, alias="colon")
    tested = ok(client.post("/evaluate", json=as_json("colon", COLON_TEST) | {"model_id": "colon"}))

    assert model["training"]["metrics"]["accuracy"] == 1
    assert sum(model["explained_variance"]["x"]) == pytest.approx(0.3542, abs=5e-5)
    assert sum(model["explained_variance"]["y"]) == pytest.approx(0.9674, abs=5e-5)
    assert model["validation"]["root_mean_press"][3] == pytest.approx(0.489, abs=5e-4)
    assert tested["model_id"] == model["model_id"]
    assert tested["metrics"]["accuracy"] == pytest.approx(26 / 31)
    assert tested["misclassified"] == [f"colon{i}" for i in (45, 49, 51, 55, 56)]


def test_resolved_options_train_the_same_model(client):
    first = train(client, quantities())
    second = train(client, quantities(), **first["options"])
    assert first["provenance"]["data_sha256"] == second["provenance"]["data_sha256"]
    values = [predict(client, model["model_id"])["values"] for model in (first, second)]
    np.testing.assert_allclose(*values, rtol=1e-10)


def test_a_row_gets_the_same_result_on_the_event_loop_and_on_a_thread(client):
    model_id = train(client)["model_id"]
    rows = classes(n=4000, seed=2)["X"]
    many = predict(client, model_id, rows)
    one = predict(client, model_id, rows[:1])
    np.testing.assert_allclose(one["values"][0], many["values"][0], rtol=1e-10)


def test_a_rejected_row_is_null_and_the_others_are_answered(client):
    result = predict(client, train(client)["model_id"], [[None] * 4, [5, 0, 0, 0]])
    assert result["status"][0] == "rejected"
    assert result["labels"] == [None, "b"]
    assert result["probabilities"][0] is None


def test_an_uploaded_table_trains_predicts_and_previews(client):
    files = table(classes())
    preview = ok(client.post("/preview", files=files, data={"target": "kind"}))
    model = ok(client.post("/train", files=files, data={"target": "kind", "alias": "t"}), 201)
    reply = client.post("/predict", files=files, data={"model_id": "t"}, headers=CSV)
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))

    assert preview["columns"] == model["columns"]
    assert (model["columns"]["id"], model["columns"]["last_feature"]) == ("id", "f3")
    assert [row["label"] for row in rows] == classes()["y"]
    assert (rows[0]["sample_id"], rows[0]["model_id"]) == ("s0", model["model_id"])
    tested = ok(client.post("/evaluate", files=files, data={"model_id": "t"}))
    assert tested["metrics"]["accuracy"] == 1


def test_npy_body_predicts_as_json_does(client):
    model_id, X, file = train(client)["model_id"], classes()["X"], io.BytesIO()
    np.save(file, np.array(X))
    reply = client.post(
        f"/predict?model_id={model_id}",
        content=file.getvalue(),
        headers={"Content-Type": "application/x-npy"},
    )
    assert ok(reply) == predict(client, model_id, X)


def test_accept_chooses_between_json_and_csv(client):
    train(client, alias="m")
    for path in ("/components?model_id=m", "/models/m/samples", "/models/m/features", "/audit"):
        for accept, wanted in {
            "text/csv": "text/csv",
            "Text/CSV, */*;q=0.1": "text/csv",
            "application/json;q=0.5, text/csv": "text/csv",
            "application/json, text/csv": "application/json",
            "text/csv;q=0": "application/json",
            "text/csv;q=much": "application/json",
            "text/csv; q=0.9; charset=utf-8, application/json; q=0.2": "text/csv",
            "*/*": "application/json",
        }.items():
            reply = client.get(path, headers={"Accept": accept})
            assert reply.headers["Content-Type"].startswith(wanted), (path, accept)


def test_components_of_the_training_samples_are_their_scores(client):
    model_id = train(client)["model_id"]
    own = ok(client.post("/components", json={"model_id": model_id}))
    sent = ok(client.post("/components", json={"model_id": model_id, "X": classes()["X"]}))
    np.testing.assert_allclose(own["scores"], sent["scores"], atol=1e-10)


def test_compare_uses_the_test_set_and_stores_nothing(client):
    swapped = classes(n=4, seed=1) | {"y": ["b", "a", "b", "a"]}
    body = classes() | {"candidates": [{"engine": "pls"}], "test": swapped}
    assert ok(client.post("/compare", json=body))["results"][0]["metrics"]["accuracy"] == 0
    assert ok(client.get("/models"))["items"] == []


def test_the_model_must_be_named_once(client):
    body = {"model_id": train(client)["model_id"], "X": classes()["X"]}
    refused(client.post("/predict?model_id=other", json=body), 422, "invalid_option")
    refused(client.post("/predict", json={"X": body["X"]}), 422, "missing_field")


def test_report_carries_its_policy(client):
    model_id = train(client)["model_id"]
    reply = client.get(f"/models/{model_id}/report")
    assert model_id in reply.text
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
