import json

import numpy as np
import pytest

from tests.service.api.helpers import ok, predict, quantities, train


@pytest.mark.parametrize("indent", [None, 1])
def test_an_export_with_long_arrays_comes_back_the_same(client, indent):
    data = quantities(5000, 3)
    data["y"][7] = None
    # Long lists that are no arrays, and text that looks like one.
    folds = [0.5, 1, 2.5] * 1666 + [0.5, 1]
    data["sample_ids"] = ['x":[[1.5', *map(str, range(4998)), "]]"]
    model_id = train(client, data, cv={"folds": folds})["model_id"]
    exported = ok(client.get(f"/models/{model_id}/export"))
    copy = ok(client.post("/models/import", content=json.dumps(exported, indent=indent)), 201)

    again = ok(client.get(f"/models/{copy['model_id']}/export"))
    assert json.dumps(again["model"]) == json.dumps(exported["model"])
    X = np.eye(3).tolist()
    assert predict(client, copy["model_id"], X)["values"] == predict(client, model_id, X)["values"]

    for name, fault in [("t2", True), ("t2", [1.5]), ("scores", [1.5]), ("scores", None)]:
        broken = json.loads(json.dumps(exported))
        broken["model"]["fitted"][name][-1] = fault
        assert client.post("/models/import", json=broken).status_code in (400, 422)
