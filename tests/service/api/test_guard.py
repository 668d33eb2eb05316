"""Who is let in, and what they may do."""

import re

import pytest

from plserve.store import Actor
from tests.service.api.helpers import ASYNC, bearer, classes, ok, refused, routes

PUBLIC_URL = "https://lab.example.org/tools/pls"
ADMIN = {"Authorization": "Bearer secret"}
ROLES = ("predict", "read", "train", "admin")
# Written out, so that a slip in a route's declaration cannot change what is expected of it.
PUBLIC = {"/health", "/ready", "/openapi.json", "/v2/health/live", "/v2/health/ready"}
BEYOND_PREDICT = {
    "GET /models/{ref}/samples": "read",
    "GET /models/{ref}/report": "read",
    "GET /models/{ref}/export": "read",
    "GET /models/{ref}/monitor": "read",
    "GET /predictions": "read",
    "DELETE /predictions": "admin",
    "POST /train": "train",
    "POST /compare": "train",
    "POST /models/{ref}/adjust": "train",
    "DELETE /jobs/{id}": "train",
    "POST /models/import": "admin",
    "DELETE /models/{ref}": "admin",
    "POST /models/{ref}/restore": "admin",
    "PUT /aliases/{name}": "admin",
    "DELETE /aliases/{name}": "admin",
    "GET /audit": "admin",
    "GET /audit/verify": "admin",
}


def test_each_route_against_each_role(client, service):
    keys = {role: bearer(service.store, role) for role in ROLES}
    for method, pattern in routes(client):
        name, path = f"{method} {pattern}", re.sub(r"{\w+}", "x", pattern)
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            status = client.request(method, path, headers=headers).status_code
            assert status == (200 if path in PUBLIC else 401), name
        for role in ROLES:
            status = client.request(method, path, headers=keys[role]).status_code
            allowed = ROLES.index(role) >= ROLES.index(BEYOND_PREDICT.get(name, "predict"))
            assert status not in (401, 403, 500) if allowed else status == 403, (name, role)


def test_an_open_service_answers_only_local_programs(client):
    for headers, code in [
        ({"Host": "other.example"}, "foreign_host"),
        ({"Host": "localhost.other.example:8000"}, "foreign_host"),
        ({"Host": "127.0.0.1.other.example"}, "foreign_host"),
        ({"Host": "other.example@localhost"}, "foreign_host"),
        ({"Host": "[::1"}, "foreign_host"),
        ({"Origin": "http://other.example:8000"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:8888"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"X-Forwarded-For": "127.0.0.1"}, "forwarded_request"),
        ({"Forwarded": "for=127.0.0.1"}, "forwarded_request"),
    ]:
        refused(client.get("/models", headers=headers), 403, code)
    for headers in [
        {"Host": "LOCALHOST:9000"},
        {"Host": "[::1]:8000"},
        {"Origin": "http://127.0.0.1:8000"},
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
    ]:
        ok(client.get("/models", headers=headers))


def test_the_first_key_closes_the_service_for_good(client, service):
    ok(client.get("/models"))
    key = bearer(service.store, "admin")
    closed = client.get("/models")
    refused(closed, 401, "unauthorized")
    assert closed.headers["WWW-Authenticate"] == "Bearer"
    ok(client.get("/models", headers=key | {"Host": "lab.example.org", "X-Real-IP": "192.0.2.1"}))

    service.store.keys.revoke("admin", Actor("test"))
    refused(client.get("/models", headers=key), 401, "unauthorized")
    refused(client.get("/models"), 401, "unauthorized")


@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"public_url": PUBLIC_URL}, {"api_key": "secret"}]
)
def test_settings_that_turn_keys_on(make_client, settings):
    client = make_client(**settings)
    refused(client.get("/models"), 401, "unauthorized")
    refused(client.get("/models", headers={"Authorization": b"Bearer \xff"}), 401, "unauthorized")
    assert client.get("/audit", headers=ADMIN).is_success == ("api_key" in settings)
    ok(client.get("/ready"))


def test_a_stored_key_in_the_environment_keeps_its_role(service, make_client):
    secret = service.store.keys.create("lims", "predict", Actor("test"))
    headers = {"Authorization": f"Bearer {secret}"}
    restarted = make_client(api_key=secret)
    ok(restarted.get("/models", headers=headers))
    refused(restarted.get("/audit", headers=headers), 403, "role_too_low")
    refused(restarted.get("/models"), 401, "unauthorized")
    service.store.keys.revoke("lims", Actor("test"))
    refused(make_client(api_key=secret).get("/models", headers=headers), 401, "unauthorized")


@pytest.mark.parametrize("prefix", ["", "/tools/pls"])
def test_a_sub_path_works_whether_or_not_the_proxy_strips_it(make_client, prefix):
    client = make_client(public_url=f"{PUBLIC_URL}/", api_key="secret")
    job = client.post(f"{prefix}/train", json=classes(), headers=ADMIN | ASYNC)
    assert job.headers["Location"] == f"{PUBLIC_URL}/jobs/{ok(job, 202)['job_id']}"
    assert ok(client.get(f"{prefix}/openapi.json"))["servers"] == [{"url": PUBLIC_URL}]
    refused(client.get(f"{prefix}/models"), 401, "unauthorized")
    assert "error" in ok(client.get(f"{prefix}/v2/models/x", headers=ADMIN), 404)
    assert client.get(f"{prefix}/").headers["Content-Type"].startswith("text/html")


def test_the_bare_sub_path_gains_its_slash(make_client):
    reply = make_client(public_url=PUBLIC_URL).get("/tools/pls", follow_redirects=False)
    assert reply.headers["Location"] == "/tools/pls/"


def test_a_sub_path_may_be_named_like_a_route(make_client):
    client = make_client(public_url="https://lab.example.org/models", api_key="secret")
    for prefix in ("", "/models"):
        assert ok(client.get(f"{prefix}/models", headers=ADMIN))["items"] == []
        refused(client.get(f"{prefix}/models/x", headers=ADMIN), 404, "not_found")
