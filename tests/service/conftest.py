"""Fixtures that the tests of the service, the client and the command line share."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from plserve import Client
from plserve.cli import main
from plserve_models import training


@pytest.fixture(scope="session")
def lab(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture(scope="session")
def study():
    """24 samples of 6 features, in two classes that the first feature separates."""
    random = np.random.default_rng(0)
    labels = ["healthy", "sick"] * 12
    X = random.normal(10, 1, (24, 6))
    X[1::2, 0] += 6
    return SimpleNamespace(
        X=X,
        labels=labels,
        amount=X[:, 1] * 2 + random.normal(0, 0.1, 24),
        names=list("abcdef"),
        ids=[f"{row:03}" for row in range(24)],
    )


@pytest.fixture
def table(study, tmp_path):
    rows = [["sample", "state", *study.names]]
    rows += [[i, y, *x] for i, y, x in zip(study.ids, study.labels, study.X.tolist(), strict=True)]
    path = tmp_path / "study.csv"
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture
def name():
    """An alias that no other test uses."""
    return f"test-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def scripted(monkeypatch):
    """A server that gives `.replies` in turn and keeps `.requests`. Pauses go to `.pauses`.

    A reply is (status, JSON or bytes, headers), or None to hang up.
    """
    script = SimpleNamespace(replies=[], requests=[], pauses=[])

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            script.requests.append(
                SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body
                )
            )
            if reply := script.replies.pop(0):
                status, content, headers = (*reply, {})[:3]
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(
                    content if type(content) is bytes else json.dumps(content).encode()
                )

        do_GET = do_POST = do_PUT = do_DELETE = answer

    monkeypatch.setattr(
        "plserve.client.connection.time", SimpleNamespace(sleep=script.pauses.append)
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        script.url = f"http://127.0.0.1:{server.server_port}"
        with Client(script.url) as script.client:
            yield script
        server.shutdown()
        thread.join()


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run the command in `tmp_path`, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert status == code, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture
def plserve(command, server, monkeypatch):
    """The command, with a service to call."""
    monkeypatch.setenv("PLSERVE_URL", server.url)
    return command


@pytest.fixture
def service(client):
    return client.app.state.service


class Gate:
    """Holds each training at 40% until opened, so that a test can act in the middle of one."""

    def __init__(self):
        self.opened = Event()
        self.entered = self.left = 0
        self._train = training.train

    def train(self, data, options, work):
        self.entered += 1
        try:
            while not self.opened.wait(0.005):
                work.check(0.4)
        finally:
            self.left += 1
        return self._train(data, options, work)


@pytest.fixture
def gate(monkeypatch, make_client):
    gate = Gate()
    monkeypatch.setattr(training, "train", gate.train)
    yield gate
    gate.opened.set()
