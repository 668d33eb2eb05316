"""The service goes on when its log cannot be written."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from plserve.runtime import logs
from tests.servers import SERVE, wait_for


@contextmanager
def serving(folder, output):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*SERVE, "--port", str(port), "--data-dir", folder]
    with (
        subprocess.Popen(command, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as http,
    ):

        def answers():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return http.get("/health")

        try:
            wait_for(answers)
            yield http
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.slow
def test_a_pipe_that_nobody_reads_stops_neither_requests_nor_the_exit(tmp_path):
    with serving(tmp_path, subprocess.PIPE) as http:
        assert all(http.get("/health").is_success for _ in range(1000))


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_the_service_starts_with_its_log_on_a_full_disk(tmp_path):
    with Path("/dev/full").open("wb") as full, serving(tmp_path, full) as http:
        assert http.get("/ready").is_success


def test_every_line_is_written_or_counted_as_lost(monkeypatch):
    monkeypatch.setattr(logs, "_MOST_WAITING_LINES", 10)
    reading, writing = os.pipe()
    with os.fdopen(reading) as source, os.fdopen(writing, "w") as sink:
        writer = logs._Writer(sink)
        for _ in range(5000):
            writer.add(b'{"event": "request"}\n')
        counts = []
        while sum(counts) < 5000:
            counts.append(json.loads(source.readline()).get("lines", 1))
        writer.flush()
    assert sum(counts) == 5000 > len(counts)
