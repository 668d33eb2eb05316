"""What the client sends, and sends again, as a scripted server sees it."""

import socket

import numpy as np
import pytest

from plserve import Client, PlserveError, ServiceError, Unreachable

X, Y = [[1.0, 2.0], [3.0, 4.0]], ["a", "b"]
MODEL = (201, {"model_id": "m-1"})
HANG_UP = None


def problem(status, code, **headers):
    return status, {"code": code, "detail": f"It is {code}.", "field": "X"}, headers


def job(state, **fields):
    return 200, {"job_id": "j-1", "state": state, "progress": 0.5, "error": None} | fields


def distinct(script, header):
    return {request.headers[header] for request in script.requests}


def test_training_is_retried_with_one_key_and_the_whole_file(scripted, table):
    running = [problem(409, "idempotency_in_progress")] * 5
    scripted.replies += [HANG_UP, (502, b"<html>"), *running, MODEL]
    assert scripted.client.train(table, target="state").model_id == "m-1"
    assert len(distinct(scripted, "Idempotency-Key") - {None}) == 1
    assert [table.read_bytes() in request.body for request in scripted.requests] == [True] * 8


def test_each_training_has_its_own_key(scripted):
    scripted.replies += [MODEL, MODEL]
    scripted.client.train(X, Y)
    scripted.client.train(X, Y)
    assert len(distinct(scripted, "Idempotency-Key")) == 2


def test_an_alias_move_keeps_its_request_id(scripted):
    scripted.replies += [HANG_UP, (200, {"name": "live"})]
    scripted.client.set_alias("live", "m-1", reason="Better")
    assert len(scripted.requests) == 2
    assert len(distinct(scripted, "X-Request-ID") - {None}) == 1


@pytest.mark.parametrize("fault", [HANG_UP, (504, b""), problem(503, "store_unavailable")])
@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.evaluate("m", X, Y),
        lambda client: client.import_model({"model": {}}),
        lambda client: client.retire("m"),
        lambda client: client.restore("m"),
        lambda client: client.purge("m"),
        lambda client: client.delete_alias("m"),
    ],
)
def test_what_may_have_taken_effect_is_not_repeated(scripted, call, fault):
    scripted.replies += [fault, MODEL]
    with pytest.raises(PlserveError):
        call(scripted.client)
    assert len(scripted.requests) == 1


def test_a_busy_service_is_asked_again_when_it_says(scripted):
    scripted.replies += [problem(503, "busy", **{"Retry-After": "7"}), (204, b"")]
    scripted.client.retire("m")
    assert scripted.pauses == [7]


def test_retries_end_with_the_services_message(scripted):
    scripted.replies += [problem(503, "busy", **{"X-Request-ID": "r1"})] * 4
    with pytest.raises(ServiceError, match=r"^It is busy\.$") as caught:
        scripted.client.predict("m", X)
    error = caught.value
    assert (error.status, error.code, error.field, error.request_id) == (503, "busy", "X", "r1")
    assert not scripted.replies


@pytest.mark.parametrize("reply", [(200, b"<html>Log in</html>"), (404, b"No"), (404, [1])])
def test_another_program_at_the_address_is_named(scripted, reply):
    scripted.replies.append(reply)
    with pytest.raises(ServiceError, match="not as plserve does"):
        scripted.client.model("m")


def test_a_closed_port_says_how_to_start_the_service(scripted):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{closed.getsockname()[1]}") as client:
            assert not client.health()
            with pytest.raises(Unreachable, match="plserve serve"):
                client.retire("m")


def test_a_job_is_followed_through_an_outage(scripted):
    done = job("succeeded", progress=1.0, result={"model_id": "m-1"})
    scripted.replies += [job("queued"), job("running"), *[HANG_UP] * 5, done]
    fractions = []
    assert scripted.client.train(X, Y, progress=fractions.append).model_id == "m-1"
    assert fractions == [0.5, 1.0]
    assert scripted.requests[0].headers["Prefer"] == "respond-async"


def test_proxy_variables_do_not_divert_loopback(scripted, monkeypatch):
    for variable in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(variable, scripted.url)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    scripted.replies.append((200, {}))
    with Client(scripted.url) as client:
        assert client.health()
    assert scripted.requests[0].path == "/health"  # A proxy would get the whole URL.


def test_the_environment_gives_the_address_and_key(scripted, monkeypatch):
    monkeypatch.setenv("PLSERVE_URL", f"{scripted.url}/lab/pls/")
    monkeypatch.setenv("PLSERVE_API_KEY", "secret\r\n")
    scripted.replies.append((200, {}))
    with Client() as client:
        client.ready()
    assert scripted.requests[0].path == "/lab/pls/ready"
    assert scripted.requests[0].headers["Authorization"] == "Bearer secret"


def test_users_text_stays_text_in_paths_and_headers(scripted):
    scripted.replies += [(204, b""), MODEL]
    scripted.client.retire("m?purge=true#", reason="a&purge=true")
    scripted.client.train(X, Y, idempotency_key="run 7\r\nX-Other: é")
    retirement, training = scripted.requests
    assert retirement.path == "/models/m%3Fpurge%3Dtrue%23?reason=a%26purge%3Dtrue"
    assert training.headers["Idempotency-Key"] == "run%207%0D%0AX-Other:%20%C3%A9"


@pytest.mark.parametrize("name", ["", "..", "../aliases/live", "m/export"])
def test_a_name_cannot_lead_to_another_route(scripted, name):
    with pytest.raises(PlserveError, match="can be named"):
        scripted.client.retire(name)
    assert not scripted.requests


@pytest.mark.parametrize(
    "arguments", [("ftp://localhost",), ("http://me:hidden@localhost",), (None, "hidden key")]
)
def test_a_bad_address_or_key_is_refused_without_echo(arguments):
    with pytest.raises(PlserveError) as caught:
        Client(*arguments)
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "names", "content_type"),
    [(500, False, "application/x-npy"), (1, True, "application/json"), (500, True, "multipart/")],
)
def test_large_arrays_do_not_travel_as_text(scripted, rows, names, content_type):
    scripted.replies.append(MODEL)
    scripted.client.predict("m", np.ones((rows, 100)), feature_names=range(100) if names else None)
    assert scripted.requests[0].headers["Content-Type"].startswith(content_type)
