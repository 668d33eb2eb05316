"""Clients that fall silent, on uvloop and on the selector loop that Windows uses."""

import asyncio
import socket
from contextlib import ExitStack, suppress
from threading import Thread

import pytest
import uvicorn

from plserve.errors import Malformed
from plserve.server import connection
from tests.e2e.test_connection import head, until_closed
from tests.servers import wait_for

STALL = 0.3


async def app(scope, receive, send):
    status, size = 200, 2**25 if scope["path"] == "/large" else 0
    try:
        while scope["path"] != "/refused" and (await receive()).get("more_body"):
            pass
    except Malformed:
        status = 400
    if scope["path"] == "/slow":
        await asyncio.sleep(2 * STALL)
    headers = [(b"content-length", b"%d" % size)]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": bytes(size)})


@pytest.fixture(params=["auto", "asyncio:SelectorEventLoop"])
def served(request, monkeypatch):
    """A function that connects and sends, and the server's set of connections."""
    monkeypatch.setattr(connection, "_STALL_SECONDS", STALL)
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_keep_alive": 75}
    config = uvicorn.Config(app, http=connection.ServerConnection, loop=request.param, **options)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as lines:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()

        def connect(sent=b""):
            line = lines.enter_context(socket.create_connection(listener.getsockname(), 30))
            line.sendall(sent)
            return line

        yield connect, server.server_state.connections
        lines.close()
        server.should_exit = True
        thread.join()


def test_each_kind_of_stall_ends_but_slow_work_and_kept_connections_do_not(served):
    connect, connections = served
    kept, slow = connect(head("GET /")), connect(head("GET /slow", "Connection: close"))
    silent, half_head = connect(), connect(b"GET / HT")
    half_body = connect(head("POST /", "Content-Length: 9") + b"1")
    refused = connect(head("POST /refused", "Content-Length: 9"))
    connect(head("GET /large"))  # and never reads
    assert refused.recv(1000).startswith(b"HTTP/1.1 200 ")
    refused.sendall(b"1")

    assert until_closed(silent) == until_closed(half_head) == until_closed(refused) == b""
    assert until_closed(half_body).startswith(b"HTTP/1.1 400 ")
    assert until_closed(slow).startswith(b"HTTP/1.1 200 ")
    wait_for(lambda: len(connections) == 1)
    kept.sendall(head("GET /", "Connection: close"))
    assert until_closed(kept).count(b"HTTP/1.1 200 ") == 2


def test_a_trickle_counts_as_a_stall(served):
    connect, connections = served
    line = connect(head("POST /", "Content-Length: 300000000"))
    wait_for(lambda: connections)
    with suppress(ConnectionError):
        wait_for(lambda: line.send(b"1") and not connections)


def test_the_longest_silent_connection_makes_room_for_a_new_one(served, monkeypatch):
    connect, connections = served
    monkeypatch.setattr(connection, "_STALL_SECONDS", 600)
    monkeypatch.setattr(connection, "most_connections", lambda: 3)
    oldest = connect()
    wait_for(lambda: connections)
    for line in [connect(head("GET /")) for _ in range(2)]:
        assert line.recv(1000).startswith(b"HTTP/1.1 200 ")
    assert connect(head("GET /")).recv(1000).startswith(b"HTTP/1.1 200 ")
    assert until_closed(oldest) == b""
