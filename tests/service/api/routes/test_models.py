"""The life of a model, and its trace in the audit trail."""

import pytest

from plserve.store import Actor
from tests.service.api.helpers import (
    CSV,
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


@pytest.mark.parametrize(
    "other",
    [
        quantities(),
        classes() | {"y": ["a", "c"] * 8},
        classes() | {"target_names": ["variety"]},
        {"X": classes()["X"], "engine": "pca"},
    ],
)
def test_an_alias_moves_to_other_outputs_only_by_force(client, other):
    old, new = train(client, alias="live")["model_id"], train(client, other)["model_id"]
    assert "'a'" in refused(move(client, new), 409, "incompatible_model")["detail"]
    assert predict(client, "live")["model_id"] == old
    assert ok(move(client, new, force=True)) == ok(move(client, new))
    assert predict(client, "live")["model_id"] == new


def test_an_alias_moves_to_a_useless_model_only_by_force(client):
    noise = train(client, y=list("aabb") * 4)
    assert noise["verdict"]["level"] == "useless"
    refused(move(client, noise["model_id"]), 409, "weak_model")
    ok(move(client, train(client)["model_id"]))
    refused(move(client, noise["model_id"]), 409, "weak_model")
    ok(move(client, noise["model_id"], force=True))


def test_an_alias_can_leave_a_lost_file_but_never_move_to_one(client, service):
    lost, sound = train(client, alias="live")["model_id"], train(client)["model_id"]
    (service.settings.data_dir / "models" / f"{lost}.joblib").unlink()
    ok(move(client, sound))
    refused(move(client, lost, force=True), 500, "model_corrupt")
    assert predict(client, "live")["model_id"] == sound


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
        service.store.evaluations.keep(Actor("test"), "m", {}, noted=None)
    assert len(client.get("/audit", headers=CSV).text.splitlines()) == 61
    assert len(client.get("/audit?limit=5", headers=CSV).text.splitlines()) == 6


def test_spellings_of_missing_hold_for_the_models_later_tables(client):
    data = classes()
    form = {"target": "kind", "missing_values": "-999"}
    model_id = ok(client.post("/train", data=form, files=table(data)), 201)["model_id"]
    data["X"][0][1] = -999
    found = ok(client.post("/predict", data={"model_id": model_id}, files=table(data)))
    data["X"][0][1] = None
    assert found["values"] == predict(client, model_id, data["X"])["values"]
    assert "missing" in found["flags"][0]


def test_a_page_size_or_a_search_out_of_range_is_refused(client):
    for path in ("/models", "/jobs", "/audit", "/predictions"):
        for limit in (0, -1, 1001, 10**30):
            reply = client.get(path, params={"limit": limit})
            assert refused(reply, 422, "invalid_option")["field"] == "limit"
    reply = client.get("/models", params={"text": "a" * 2001})
    assert refused(reply, 422, "invalid_option")["field"] == "text"
