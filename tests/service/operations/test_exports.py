"""Exports and imports."""

import copy
import json

import pytest

from tests.datasets import DATA
from tests.service.api.helpers import (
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


def test_only_those_who_may_train_can_export_training_samples(client):
    paths = [
        f"/models/{train(client, engine='svm', kernel=kernel)['model_id']}/export"
        for kernel in ("linear", "rbf")
    ]
    store = client.app.state.service.store
    reader, trainer = bearer(store, "read"), bearer(store, "train")
    ok(client.get(paths[0], headers=reader))
    refused(client.get(paths[1], headers=reader), 403, "role_too_low")
    ok(client.get(paths[1], headers=trainer))


def exported(client, *arguments, **fields):
    model_id = train(client, *arguments, **fields)["model_id"]
    return ok(client.get(f"/models/{model_id}/export"))


def cited(client, **body):
    record = ok(client.post("/models/import", **body), 201)
    return record["provenance"]["imported_from"]["model_sha256"]


def test_an_export_that_another_tool_rewrote_is_still_the_original(client):
    def as_javascript(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    data = classes(p=4000) | {"sample_ids": [f"00{i}" for i in range(16)]}
    data["y"][0] = data["X"][1][1] = None
    export = exported(client, data) | {"description": "Renamed"}
    rewritten = json.loads(json.dumps(export), parse_float=as_javascript)
    content = json.dumps(rewritten, sort_keys=True, indent=1)
    assert cited(client, content=content) == export["provenance"]["model_sha256"]


@pytest.mark.parametrize(
    "path",
    [
        ("model", "predictor", "scaling", "center", 0),
        ("model", "summary", "validation", "metrics", "rmse", 0),
        ("model", "summary", "target_names", 0),
        ("model", "observations", "sample_ids", 0),
        ("provenance", "created_by"),
    ],
)
def test_an_edited_export_never_passes_for_the_original(client, path):
    export = part = exported(client, quantities(), sample_ids=[f"0{i}" for i in range(16)])
    for name in path[:-1]:
        part = part[name]
    old = part[path[-1]]
    part[path[-1]] = f"0{old}" if isinstance(old, str) else old * (1 + 1e-15)
    problem = refused(client.post("/models/import", json=export), 422, "invalid_model")
    assert problem["field"] == "checksum"
    del export["checksum"]
    assert cited(client, json=export) is None


def test_an_export_of_format_1_cannot_be_verified_and_is_not_cited_even_later(client):
    assert cited(client, content=(DATA / "format1" / "pls.export.json").read_bytes()) is None
    assert cited(client, json=ok(client.get(f"/models/{model_ids(client)[0]}/export"))) is None
