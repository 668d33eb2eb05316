"""The life of a model, and its trace in the audit trail."""

import copy

import pytest

from plserve.store import Actor
from tests.service.api.helpers import (
    CSV,
    bearer,
    classes,
    model_ids,
    ok,
    predict,
    quantities,
    refused,
    table,
    train,
)


def move(client, model_id, **fields):
    return client.put("/aliases/live", json={"model_id": model_id, "reason": "why"} | fields)


def test_a_model_can_be_found_where_its_reply_says(client):
    reply = client.post("/train", json=classes())
    assert ok(client.get(reply.headers["Location"])) == ok(reply, 201)


def test_listing_is_filtered_and_paged(client):
    first = train(client, description="Wheat protein")["model_id"]
    second = train(client, quantities())["model_id"]
    third = train(client, engine="perceptron")["model_id"]
    page = ok(client.get("/models?limit=2"))

    assert [item["model_id"] for item in page["items"]] == [third, second]
    assert model_ids(client, cursor=page["next"]) == [first]
    assert model_ids(client, text="wheat") == [first]
    assert model_ids(client, task="regression") == [second]
    assert model_ids(client, engine="perceptron") == [third]
    refused(client.get("/models?engine=forest"), 422, "invalid_option")


def test_an_alias_moves_at_once_and_refuses_a_late_move(client):
    old = train(client, alias="live")["model_id"]
    new, other = train(client)["model_id"], train(client)["model_id"]
    refused(client.post("/train", json=classes() | {"alias": "live"}), 409, "alias_taken")
    assert predict(client, "live")["model_id"] == old

    refused(move(client, new, reason=" "), 422, "invalid_option")
    assert ok(move(client, new, expected_model_id=old))["previous_model_id"] == old
    assert predict(client, "live")["model_id"] == new
    refused(move(client, other, expected_model_id=old), 409, "alias_moved")
    assert [alias["model_id"] for alias in ok(client.get("/aliases"))["items"]] == [new]


def test_retire_restore_and_purge(client):
    model_id = train(client, alias="live")["model_id"]
    path, before = f"/models/{model_id}", predict(client, model_id)
    refused(client.delete(path), 409, "model_in_use")
    ok(client.request("DELETE", "/aliases/live", json={"reason": "done"}), 204)
    refused(client.delete(f"{path}?purge=true"), 409, "model_not_retired")

    ok(client.delete(f"{path}?reason=drift"), 204)
    asked = client.post("/predict", json={"model_id": model_id, "X": classes()["X"]})
    refused(asked, 410, "model_retired")
    assert (model_ids(client), model_ids(client, retired=True)) == ([], [model_id])
    ok(client.get(f"{path}/samples"))

    assert ok(client.post(f"{path}/restore"))["retired_at"] is None
    assert predict(client, model_id) == before
    ok(client.delete(path), 204)
    ok(client.delete(f"{path}?purge=true"), 204)
    refused(client.get(path), 404, "not_found")

    trail = ok(client.get("/audit"))["items"][::-1]
    assert [(entry["action"], entry["reason"]) for entry in trail[2:]] == [
        ("alias.delete", "done"),
        ("model.retire", "drift"),
        ("model.restore", None),
        ("model.retire", None),
        ("model.purge", None),
    ]
    assert ok(client.get("/audit/verify"))["head_hash"] == trail[-1]["hash"]
    assert not ok(client.get("/audit/verify?known_hash=other"))["ok"]


def test_an_evaluation_is_audited_without_its_samples(client):
    model_id = train(client)["model_id"]
    body = classes(4) | {"model_id": model_id, "sample_ids": [f"patient{i}" for i in range(4)]}
    ok(client.post("/evaluate", json=body, headers={"X-Request-ID": "lims-7"}))
    reply = client.get("/audit?action=model.evaluate")
    [entry] = ok(reply)["items"]
    assert (entry["subject"], entry["actor"], entry["request_id"]) == (model_id, "local", "lims-7")
    assert entry["new"]["metrics"]["accuracy"] == 1
    assert "patient" not in reply.text


def test_the_trail_as_csv_is_whole(client, service):
    for _ in range(60):
        service.store.audit.record(Actor("test"), "model.evaluate", "m")
    assert len(client.get("/audit", headers=CSV).text.splitlines()) == 61
    assert len(client.get("/audit?limit=5", headers=CSV).text.splitlines()) == 6


@pytest.mark.parametrize(
    "request_",
    [
        classes() | {"preprocess": [{"step": "impute"}, {"step": "log", "offset": 10}]},
        quantities() | {"algorithm": "simpls"},
        classes() | {"engine": "perceptron", "algorithm": "dual"},
        classes() | {"engine": "svm", "kernel": "rbf", "C": 1, "gamma": 0.1},
        {"X": classes()["X"], "engine": "pca"},
    ],
)
def test_an_import_elsewhere_gives_the_same_answers(client, make_client, tmp_path, request_):
    elsewhere = make_client(data_dir=tmp_path / "elsewhere")
    trained = train(client, request_, description="Batch 7")
    export = client.get(f"/models/{trained['model_id']}/export").content
    imported = ok(elsewhere.post("/models/import?alias=copy", content=export), 201)

    same_id = {"model_id": trained["model_id"]}
    assert imported["model_id"] != trained["model_id"]
    assert predict(elsewhere, "copy") | same_id == predict(client, trained["model_id"])
    own = {"model_id", "created_at", "aliases", "provenance"}
    assert all(imported[name] == trained[name] for name in trained.keys() - own)


def test_a_model_keeps_its_origin_however_often_it_moves(client):
    trained = moved = ok(
        client.post("/train", files=table(classes()), data={"target": "kind"}), 201
    )
    for _ in range(2):
        export = ok(client.get(f"/models/{moved['model_id']}/export"))
        moved = ok(client.post("/models/import", json=export), 201)
    assert moved["provenance"]["imported_from"]["model_id"] == trained["model_id"]
    assert moved["provenance"]["data_sha256"] == trained["provenance"]["data_sha256"]
    assert moved["columns"] == trained["columns"]


def test_a_damaged_export_is_refused(client):
    model_id = train(client)["model_id"]
    export = ok(client.get(f"/models/{model_id}/export"))
    for part in ("model", "provenance"):
        for name in export[part]:
            damaged = copy.deepcopy(export)
            damaged[part][name] = [["x"]]
            assert client.post("/models/import", json=damaged).status_code == 422, name
    export["provenance"]["data_sha256"] = "free text, which would enter the audit trail"
    assert ok(client.post("/models/import", json=export), 422)["field"] == "provenance"
    assert model_ids(client) == [model_id]


def test_spellings_of_missing_hold_for_the_models_later_tables(client):
    data = classes()
    form = {"target": "kind", "missing_values": "-999"}
    model_id = ok(client.post("/train", data=form, files=table(data)), 201)["model_id"]
    data["X"][0][1] = -999
    found = ok(client.post("/predict", data={"model_id": model_id}, files=table(data)))
    data["X"][0][1] = None
    assert found["values"] == predict(client, model_id, data["X"])["values"]
    assert "missing" in found["flags"][0]


def test_only_those_who_may_train_can_export_training_samples(client):
    paths = [
        f"/models/{train(client, engine='svm', kernel=kernel)['model_id']}/export"
        for kernel in ("linear", "rbf")
    ]
    store = client.app.state.service.store
    reader, trainer = bearer(store, "predict"), bearer(store, "train")
    ok(client.get(paths[0], headers=reader))
    refused(client.get(paths[1], headers=reader), 403, "role_too_low")
    ok(client.get(paths[1], headers=trainer))
