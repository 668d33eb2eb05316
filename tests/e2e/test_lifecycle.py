"""Starting, stopping and killing a real server."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import psutil
import pytest

from tests.servers import Server, wait_for
from tests.service.api.helpers import (
    ASYNC,
    classes,
    job_in,
    model_ids,
    ok,
    predict,
    refused,
    train,
)

# Random labels never separate, so a perceptron runs all its epochs in every permutation.
NOISE = classes(200) | {"y": np.random.default_rng(0).choice(["a", "b"], 200).tolist()}
ENDLESS = NOISE | {"engine": "perceptron", "permutations": 10_000}
LONG = NOISE | {"engine": "perceptron", "permutations": 100, "cv": {"folds": 5}}


def test_kill_9_loses_no_acknowledged_model_and_a_changed_file_is_refused(make_server):
    server = make_server()
    answers = {}

    def stream(first_seed):
        with httpx.Client(base_url=server.url, timeout=120) as http, suppress(httpx.TransportError):
            for seed in range(first_seed, first_seed + 10_000):
                model_id = train(http, classes(seed=seed))["model_id"]
                answers[model_id] = seed

    with ThreadPoolExecutor(3) as pool:
        streams = [pool.submit(stream, 10_000 * i) for i in range(3)]
        try:
            wait_for(lambda: len(answers) >= 12 or any(each.done() for each in streams))
        finally:
            server.kill()
    assert [each.result() for each in streams] == [None] * 3

    damaged, _ = answers.popitem()
    file = server.data_dir / "models" / f"{damaged}.joblib"
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)

    http = server.start().http
    asked = http.post("/predict", json={"model_id": damaged, "X": classes()["X"]})
    refused(asked, 500, "model_corrupt")
    for model_id, seed in answers.items():
        again = train(http, classes(seed=seed))["model_id"]
        np.testing.assert_allclose(
            predict(http, model_id)["values"], predict(http, again)["values"], atol=1e-10
        )
    assert ok(http.get("/audit/verify"))["ok"]
    assert server.stop() == 0


def test_a_call_whose_client_has_gone_stops_and_stores_nothing(server):
    before = model_ids(server.http)
    with pytest.raises(httpx.ReadTimeout):
        server.http.post("/train", json=ENDLESS, headers={"X-Request-ID": "gone"}, timeout=0.5)
    [line] = wait_for(lambda: [e for e in server.events("request") if e["request_id"] == "gone"])
    assert line["code"] == "cancelled"
    assert model_ids(server.http) == before


def test_a_port_in_use_is_named_and_no_store_is_made(server, tmp_path):
    with pytest.raises(AssertionError, match="Choose another --host or --port"):
        Server(tmp_path, port=server.settings["port"]).start()
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_sigterm_answers_a_long_call_and_hands_a_job_back(make_server):
    server = make_server(shutdown_seconds=1)
    with ThreadPoolExecutor(1) as pool, httpx.Client(base_url=server.url, timeout=60) as http:
        plain = pool.submit(http.post, "/train", json=ENDLESS)
        job = ok(server.http.post("/train", json=ENDLESS, headers=ASYNC), 202)
        wait_for(lambda: job_in(server.http, job, "running")["progress"])
        assert server.stop() == 0
        refused(plain.result(), 503, "stopping")
    assert [line["outcome"] for line in server.events("job")] == ["stopped"]

    http = server.start().http
    wait_for(lambda: job_in(http, job, "running")["attempt"] == 2)
    ok(http.delete(f"/jobs/{job['job_id']}"))
    wait_for(lambda: server.events("job"))
    assert model_ids(http) == []


@pytest.mark.slow
def test_a_job_killed_midway_ends_with_the_same_result_and_one_model(make_server):
    server = make_server()
    job = ok(server.http.post("/train", json=LONG, headers=ASYNC), 202)
    job_in(server.http, job, "running")
    server.kill()

    http = server.start().http
    job = job_in(http, job, "succeeded")
    assert job["attempt"] == 2
    assert model_ids(http) == [job["result"]["model_id"]]
    assert job["result"]["permutation"] == train(http, LONG)["permutation"]


@pytest.mark.slow
def test_a_service_that_others_can_reach_shows_its_first_key_once(make_server):
    server = make_server(public_url="https://lab.example.org")
    [key] = re.findall(r"pls_\w+", server.log())
    server.stop()
    http = server.start().http
    assert "pls_" not in server.log()
    refused(http.get("/audit"), 401, "unauthorized")
    ok(http.get("/audit", headers={"Authorization": f"Bearer {key}"}))


@pytest.mark.slow
def test_workers_end_with_their_parent(make_server):
    server = make_server(workers=2)
    children = psutil.Process(server.process.pid).children()
    server.process.kill()

    def ended(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    try:
        wait_for(lambda: all(map(ended, children)))
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
