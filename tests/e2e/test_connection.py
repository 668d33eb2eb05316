"""Requests as real clients send them, on a raw socket."""

import json
import socket
from http.client import HTTPResponse

import httpx
import pytest

from tests.service.api.helpers import classes, model_ids, ok, predict, train

OFFER = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"]


@pytest.fixture
def line(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60) as opened:
        yield opened


def head(request_line, *headers):
    return "\r\n".join([f"{request_line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def until_closed(line):
    return b"".join(iter(lambda: line.recv(2**16), b""))


def test_pipelined_replies_keep_their_order_and_precede_the_close(line):
    line.sendall(
        head("GET /health", "X-Request-ID: first")
        + head("HEAD /ready", "X-Request-ID: second")
        + head("GET /static/plotly.min.js", "X-Request-ID: third", "Connection: close")
    )
    first, second, third = until_closed(line).split(b"HTTP/1.1 200 OK\r\n")[1:]
    assert b"id: first" in first and first.endswith(b'{"status":"ok"}')
    assert b"id: second" in second and second.endswith(b"\r\n\r\n")
    headers, _, script = third.partition(b"\r\n\r\n")
    assert b"id: third" in headers and b"content-length: %d\r\n" % len(script) in headers


def test_a_client_that_waits_for_continue_gets_it(server, line):
    model_id, X = train(server.http)["model_id"], classes()["X"]
    body = json.dumps({"model_id": model_id, "X": X}).encode()
    line.sendall(head("POST /predict", "Expect: 100-continue", f"Content-Length: {len(body)}"))
    assert line.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    line.sendall(body)
    with HTTPResponse(line) as reply:
        reply.begin()
        assert json.load(reply) == predict(server.http, model_id, X)


@pytest.mark.parametrize("offers_http2", [False, True])
def test_a_client_may_offer_http2_and_stop_sending(server, line, offers_http2):
    model_id, X = train(server.http)["model_id"], classes()["X"][:1]
    expected = predict(server.http, model_id, X)
    body = json.dumps({"model_id": model_id, "X": X}).encode()
    line.sendall(
        head("POST /predict", *OFFER * offers_http2, f"Content-Length: {len(body)}") + body
    )
    line.shutdown(socket.SHUT_WR)
    assert json.loads(until_closed(line).partition(b"\r\n\r\n")[2]) == expected


def test_a_training_call_is_abandoned_as_soon_as_its_client_stops_sending(server, line):
    train(server.http)  # Once warm, a second one would be over within milliseconds.
    before, body = model_ids(server.http), json.dumps(classes() | {"permutations": 50_000}).encode()
    line.sendall(head("POST /train", f"Content-Length: {len(body)}") + body)
    line.shutdown(socket.SHUT_WR)
    assert until_closed(line).startswith(b"HTTP/1.1 499 ")
    server.wait_until_idle()
    assert model_ids(server.http) == before


@pytest.mark.parametrize("cut", [0, 2, 30])
def test_an_offer_after_an_early_refusal_keeps_its_body(server, line, cut):
    """The cut falls within the refused body, at its end, or within the next head."""
    model_id, X = train(server.http)["model_id"], classes()["X"][:1]
    body = json.dumps({"model_id": model_id, "X": X}).encode()
    line.sendall(head("POST /predict?mistake=1", *OFFER, "Content-Length: 2"))
    with HTTPResponse(line) as refusal:
        refusal.begin()
        assert json.load(refusal)["code"] == "unknown_option"
    rest = b"{}" + head("POST /predict", *OFFER, f"Content-Length: {len(body)}") + body
    line.sendall(rest[:cut])
    expected = predict(server.http, model_id, X)  # meanwhile the server reads the first part
    line.sendall(rest[cut:])
    with HTTPResponse(line) as reply:
        reply.begin()
        assert json.load(reply) == expected


def test_a_write_is_answered_though_its_client_has_stopped_sending(server, line):
    model_id = train(server.http)["model_id"]
    body = json.dumps({"model_id": model_id, "reason": "First use."}).encode()
    line.sendall(head("PUT /aliases/half-closed", f"Content-Length: {len(body)}") + body)
    line.shutdown(socket.SHUT_WR)
    assert json.loads(until_closed(line).partition(b"\r\n\r\n")[2])["model_id"] == model_id
    assert predict(server.http, "half-closed")["model_id"] == model_id


def test_what_is_not_http_is_told_so_before_the_close(server, line):
    line.sendall(b"good morning\r\n\r\n")
    assert until_closed(line).startswith(b"HTTP/1.1 400 ")
    ok(server.http.get("/health"))


@pytest.mark.parametrize(("kilobytes", "status"), [(60, b"200"), (65, b"400")])
def test_a_head_has_a_limit(line, kilobytes, status):
    line.sendall(head("GET /health", "Connection: close", f"Cookie: {'x' * kilobytes * 1024}"))
    assert line.recv(100).split()[1] == status


def test_a_head_that_never_ends_is_cut_off(line):
    with pytest.raises(ConnectionError):
        line.sendall(b"GET /health HTTP/1.1\r\nCookie: " + b"x" * 2**25)
