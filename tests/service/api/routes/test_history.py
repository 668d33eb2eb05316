"""The record of predictions: what each route puts into it, and how it is read and erased."""

import csv
import hashlib
import io
import json
import struct
from datetime import UTC, datetime

import numpy as np
import pytest

from plserve.operations import recording
from tests.databases import database_url  # noqa: F401
from tests.service.api.helpers import CSV, classes, ok, predict, quantities, refused, table, train

X = quantities()["X"][:2]
IDS = ["A1", "007"]


@pytest.fixture
def client(make_client, database_url):  # noqa: F811
    client = make_client(database_url=database_url)
    train(client, quantities(), alias="m")
    return client


def records(client, **query):
    return ok(client.get("/predictions", params={"limit": 1000} | query))["items"]


def ids(client, **query):
    return [item["sample_id"] for item in records(client, **query)]


def test_a_record_holds_the_answer_and_a_hash_of_the_input(client):
    body = {"model_id": "m", "X": [X[0], ["<LOD", 1, 2, 3]], "sample_ids": IDS, "instrument": " N1"}
    reply = ok(client.post("/predict", json=body, headers={"X-Request-ID": "plate-1"}))
    rejected, first = records(client)
    assert reply["recorded"]
    for name in ("values", "lower", "upper", "t2", "q", "status", "flags"):
        assert (first[name], rejected[name]) == tuple(reply[name])
    assert first["input_sha256"] == hashlib.sha256(struct.pack("<4d", *X[0])).hexdigest()
    named = [first[name] for name in ("model_id", "alias", "instrument", "caller", "request_id")]
    assert named == [reply["model_id"], "m", "N1", "local", "plate-1"]
    assert abs(datetime.fromisoformat(first["at"]) - datetime.now(UTC)).total_seconds() < 600

    train(client, alias="c")
    labelled = predict(client, "c", X, sample_ids=IDS)
    assert [item["label"] for item in records(client, alias="c")] == labelled["labels"][::-1]


def test_every_route_records(client):
    tensor = {"name": "X", "datatype": "FP64", "shape": [2, 4], "data": X}
    names = {"name": "sample_ids", "datatype": "BYTES", "shape": [2]}
    blob = b"".join(struct.pack("<I", len(name)) + name.encode() for name in IDS)
    head = json.dumps({"inputs": [names | {"parameters": {"binary_data_size": len(blob)}}, tensor]})
    text = "id,a,b,c,d\n" + "".join(f"{i},{str(x)[1:-1]}\n" for i, x in zip(IDS, X, strict=True))
    binary = {"Inference-Header-Content-Length": str(len(head))}
    calls = [
        ("/predict", {"data": {"model_id": "m"}, "files": {"file": text}}),
        ("/v2/models/m/infer", {"json": {"inputs": [tensor, names | {"data": IDS}]}}),
        ("/v2/models/m/infer", {"content": head.encode() + blob, "headers": binary}),
        ("/models/m/invocations", {"json": {"dataframe_split": {"data": X, "index": IDS}}}),
        ("/models/m/invocations", {"content": text, "headers": {"Content-Type": "text/csv"}}),
    ]
    for number, (path, body) in enumerate(calls):
        reply = ok(client.post(path, params={"instrument": number}, **body))
        assert reply.get("parameters", reply)["recorded"]
        assert ids(client, instrument=number) == IDS[::-1]
        reply = ok(client.post(path, params={"record": False}, **body))
        assert not reply.get("parameters", reply)["recorded"]
    ok(client.post(calls[1][0], **calls[1][1]))  # on the event loop
    found = records(client)
    assert len(found) == 12 and len({item["input_sha256"] for item in found}) == 2


def test_row_numbers_are_no_ids(make_client):
    client = make_client()
    train(client, alias="m")
    assert not predict(client, "m")["recorded"]
    numbered = {"dataframe_split": {"data": X, "index": [0, 1]}}
    assert not ok(client.post("/models/m/invocations", json=numbered))["recorded"]
    files = {"file": table(classes())["file"][1].replace("s3,", ",")}
    reply = client.post("/predict", data={"model_id": "m"}, files=files, headers=CSV)
    assert {row["recorded"] for row in csv.DictReader(io.StringIO(reply.text))} == {"true"}
    assert set(ids(client)) == {f"s{row}" for row in range(16)} - {"s3"}

    assert not predict(make_client(record=False), "m", X, sample_ids=IDS)["recorded"]
    assert len(records(client)) == 15


def test_a_retry_is_recorded_once_but_another_answer_again(client, monkeypatch):
    def send(**changes):
        body = {"model_id": "m", "X": X * 2, "sample_ids": IDS * 2} | changes
        assert ok(client.post("/predict", json=body, headers={"X-Request-ID": "r"}))["recorded"]
        return len(records(client))

    monkeypatch.setattr(recording, "MOST_AT_ONCE", 2)  # The call has two parts, which are alike.
    assert [send(), send(), send(X=X[::-1] * 2), send(instrument="other")] == [4, 4, 8, 12]
    newer = train(client, quantities())["model_id"]
    ok(client.put("/aliases/m", json={"model_id": newer, "reason": "newer"}))
    assert [send(), send()] == [16, 16]


def test_any_id_can_be_recorded_and_found(client):
    odd = ["a\0b", "=1+1", "%_'", np.random.default_rng(0).bytes(900).hex() + "µ"]
    assert predict(client, "m", X * 2, sample_ids=odd)["recorded"]
    assert ids(client, sample_id=odd[2]) == [odd[2]]
    assert ids(client, sample_id=odd[3]) == [odd[3][:500]]
    rows = list(csv.DictReader(io.StringIO(client.get("/predictions", headers=CSV).text)))
    assert [row["sample_id"] for row in rows[2:]] == ["'=1+1", "a\ufffdb"]
    assert [float(row["values"]) for row in rows] == [item["values"][0] for item in records(client)]


def test_filters_and_pages(client):
    model_id = predict(client, "m", X, sample_ids=IDS, instrument="N1")["model_id"]
    predict(client, model_id, [[None] * 4] * 70, sample_ids=["A1"] * 70)
    everything = records(client)
    first, last = everything[-1]["at"], everything[0]["at"]
    for query, count in [
        ({"sample_id": "A1"}, 71),
        ({"sample_id": "A1", "instrument": "N1", "model_id": "m"}, 1),
        ({"instrument": ""}, 70),
        ({"alias": "m"}, 2),
        ({"model_id": "m-" + "0" * 20}, 0),
        ({"status": "rejected"}, 70),
        ({"since": last}, 70),
        ({"until": first.replace("Z", " 00:00")}, 2),
        ({"since": first[:10], "until": last[:10]}, 72),
        ({"since": first.replace("Z", "-01:00")}, 0),
    ]:
        assert len(records(client, **query)) == count, query
    page = ok(client.get("/predictions"))
    assert page["items"] + records(client, cursor=page["next"]) == everything
    assert client.get("/predictions", headers=CSV).text.count("\n") == 73
    assert client.get("/predictions?sample_id=none", headers=CSV).text.startswith("seq,at,")
    refused(client.get("/predictions?since=31.3.2027"), 422, "invalid_option")
    assert client.get("/predictions?cursor=1").status_code == 422

    [trained, aliased] = ok(client.get("/audit", params={"until": first[:10]}))["items"]
    assert ok(client.get("/audit", params={"since": last}))["items"] == []
    assert ok(client.get("/audit", params={"since": trained["at"]}))["items"] == [trained, aliased]


def test_erasing_needs_a_filter_and_a_reason_and_leaves_no_trace(client, service):
    predict(client, "m", X * 2, sample_ids=["patient-17", "B", "patient-17", "C"])
    waiting = {"model_id": "m", "sample_ids": ["patient-17"], "y": [1], "instrument": "other"}
    ok(client.post("/references", json=waiting))
    for query in ({"reason": "why"}, {"sample_id": "B"}, {"sample_id": "", "reason": "why"}):
        assert client.delete("/predictions", params=query).status_code == 422
    query = {"sample_id": "patient-17", "reason": "Consent withdrawn."}
    assert ok(client.delete("/predictions", params=query)) == {"erased": 2}
    assert ids(client) == ["C", "B"]
    [entry] = ok(client.get("/audit?action=predictions.erase"))["items"]
    assert (entry["new"]["erased"], entry["new"]["waiting_references"]) == (2, 1)
    for path in service.settings.data_dir.glob("plserve.db*"):
        assert b"patient-17" not in path.read_bytes()
    for until, count in [("2001-01-01", 0), ("2999-01-01", 2)]:
        erased = client.request("DELETE", "/predictions", json={"until": until, "reason": "old"})
        assert ok(erased) == {"erased": count}
    assert ok(client.get("/audit/verify"))["ok"]


def test_a_switch_may_be_in_both_the_query_and_the_body_if_they_agree(client):
    body = {"model_id": train(client)["model_id"], "X": classes()["X"][:1], "sample_ids": ["A1"]}
    assert not ok(client.post("/predict?record=false", json=body | {"record": False}))["recorded"]
    refused(
        client.post("/predict?record=true", json=body | {"record": False}), 422, "invalid_option"
    )
