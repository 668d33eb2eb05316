"""The Open Inference Protocol and MLflow's route give what /predict gives."""

import json

import numpy as np

from tests.service.api.helpers import ok, predict, quantities, refused, train

ROWS = [[5.0, 0.0, 0.5, 0.0], [None] * 4, [0.0, 1.0, 0.0, 0.0]]
TENSOR = {"inputs": [{"name": "X", "datatype": "FP64", "shape": [3, 4], "data": ROWS}]}


def test_infer_marks_a_rejected_row(client):
    model_id = train(client, alias="m")["model_id"]
    reply = ok(client.post("/v2/models/m/infer", json=TENSOR | {"id": "7"}))
    outputs = {output["name"]: output["data"] for output in reply["outputs"]}
    plain = predict(client, "m", ROWS)

    assert (reply["id"], reply["model_name"], reply["model_version"]) == ("7", "m", model_id)
    assert outputs["status"] == plain["status"] and outputs["status"][1] == "rejected"
    assert outputs["labels"][::2] == ["b", "a"]
    np.testing.assert_allclose(outputs["t2"][::2], plain["t2"][::2])
    assert outputs.keys() == {
        tensor["name"] for tensor in ok(client.get("/v2/models/m"))["outputs"]
    }


def test_a_version_must_be_the_model_behind_the_alias(client):
    model_id, other = train(client, alias="m")["model_id"], train(client)["model_id"]
    assert ok(client.get("/v2/models/m"))["versions"] == [model_id]
    assert ok(client.get(f"/v2/models/m/versions/{model_id}/ready"))["ready"]
    reply = client.post(f"/v2/models/m/versions/{other}/infer", json=TENSOR)
    assert model_id in ok(reply, 404)["error"]


def test_invocations_give_labels_or_values(client):
    train(client, feature_names=list("abcd"), alias="classes")
    train(client, quantities(), alias="values")
    backwards = {"columns": list("dcba"), "data": [row[::-1] for row in ROWS]}
    labels = ok(client.post("/models/classes/invocations", json={"dataframe_split": backwards}))
    values = ok(client.post("/models/values/invocations", json={"inputs": ROWS}))["predictions"]

    assert labels["predictions"] == ["b", None, "a"]
    plain = predict(client, "classes", ROWS)
    assert (labels["status"], labels["flags"]) == (plain["status"], plain["flags"])
    assert values[1] is None
    np.testing.assert_allclose(
        np.ravel(values[::2]), np.ravel(predict(client, "values", ROWS)["values"][::2])
    )
    refused(client.post("/models/absent/invocations", json={"inputs": ROWS}), 404, "not_found")


def test_no_tensor_holds_null(client):
    train(client, quantities(), alias="full", n_components=4)
    rows = [ROWS[0], [1, float("inf"), 0, 0], [1, "<LOD", 0, 0]]
    body = json.dumps({"inputs": [TENSOR["inputs"][0] | {"data": rows}]})
    reply = ok(client.post("/v2/models/full/infer", content=body))
    outputs = {output["name"]: output["data"] for output in reply["outputs"]}

    assert not any(None in data for data in outputs.values())
    assert outputs["status"][1:] == ["rejected"] * 2 and outputs["values"][1:] == ["NaN"] * 2
    assert list(outputs) == [out["name"] for out in ok(client.get("/v2/models/full"))["outputs"]]
