"""Every refusal is a small problem that names its cause, and stores nothing."""

import re

import pytest

from plserve import errors
from plserve.api.problems import problem, problem_response
from plserve_models import training
from tests.service.api.helpers import classes, model_ids, ok, refused, routes, train


def test_unknown_routes_and_methods(client):
    refused(client.get("/nowhere"), 404, "no_such_route")
    reply = client.patch("/models/x")
    refused(reply, 405, "method_not_allowed")
    assert reply.headers["Allow"] == "DELETE, GET"
    assert set(ok(client.get("/v2/nowhere"), 404)) == {"error"}


def test_every_route_refuses_an_unknown_query_parameter(client):
    for method, pattern in routes(client):
        path = re.sub(r"{\w+}", "x", pattern)
        reply = client.request(method, f"{path}?colour=red")
        assert reply.status_code == 422 and "colour" in reply.text, pattern


def test_every_route_refuses_an_unknown_field(client):
    model_id = train(client)["model_id"]
    samples = {"model_id": model_id, "X": classes()["X"]}
    for method, path, body, name in [
        ("POST", "/train", classes(), "colour"),
        ("POST", "/train", classes(), "kernel"),
        ("POST", "/compare", classes(), "alias"),
        ("POST", "/predict", samples, "colour"),
        ("POST", "/components", samples, "colour"),
        ("POST", "/evaluate", samples | classes(), "colour"),
        ("PUT", "/aliases/x", {"model_id": model_id, "reason": "r"}, "colour"),
        ("DELETE", "/aliases/x", {}, "colour"),
        ("DELETE", "/jobs/x", {}, "colour"),
        ("DELETE", f"/models/{model_id}", {}, "colour"),
        ("POST", f"/models/{model_id}/restore", {}, "colour"),
        ("POST", "/models/import", ok(client.get(f"/models/{model_id}/export")), "colour"),
    ]:
        reply = client.request(method, path, json=body | {name: "red"})
        assert refused(reply, 422, "unknown_option")["field"] == name, path
    for path, body, name in [
        ("/predict", samples | {"exclude_samples": ["1"]}, "exclude_samples"),
        ("/evaluate", samples | classes() | {"sample_weight": [1] * 16}, "sample_weight"),
        ("/train", classes() | {"test": classes()}, "test"),
    ]:
        assert refused(client.post(path, json=body), 422, "unknown_option")["field"] == name
    assert model_ids(client) == [model_id]


def test_bodies_that_cannot_be_read(client):
    for method, path in [("POST", "/train"), ("PUT", "/aliases/x"), ("POST", "/models/import")]:
        for body in (b"{", b"[1]", b"\xff\xfe"):
            refused(client.request(method, path, content=body), 400, "malformed")
    packed = client.post("/train", content=b"{}", headers={"Content-Encoding": "gzip"})
    refused(packed, 415, "unsupported_format")
    assert refused(client.post("/train", json={}), 422, "missing_field")["field"] == "X"


def test_a_plain_curl_post_is_read_as_json(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    ok(client.post("/train", json=classes(), headers=form), 201)


def test_errors_do_not_echo_the_input(client):
    long = "secret" * 5000
    for fields in ({"scale": long}, {"alias": long}, {"y": long}, {"preprocess": [{"step": long}]}):
        reply = client.post("/train", json=classes() | fields)
        assert reply.status_code == 422 and "secret" * 20 not in reply.text


@pytest.mark.parametrize("letter", ["x", "\x01", "\N{MICROSCOPE}", "\ud800"])
def test_a_problem_stays_small_whatever_its_text(letter):
    found = problem(errors.Malformed(letter * 10_000, field=letter * 10_000))
    assert len(problem_response(found, "/train").body) < 4000


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (errors.DiskFull("Full."), 507, "disk_full"),
        (errors.StoreUnavailable("Away."), 503, "store_unavailable"),
        (MemoryError(), 503, "busy"),
        (ValueError("patient 7"), 500, "internal_error"),
    ],
)
def test_faults_store_nothing_and_release_everything(
    client, service, monkeypatch, error, status, code
):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(training, "train", fail)
        reply = client.post("/train", json=classes(), headers={"Idempotency-Key": "k"})
    assert "patient" not in refused(reply, status, code)["detail"]
    assert ("Retry-After" in reply.headers) == (status == 503)
    assert (model_ids(client), service.memory.reserved) == ([], 0)
    ok(client.post("/train", json=classes(), headers={"Idempotency-Key": "k"}), 201)
