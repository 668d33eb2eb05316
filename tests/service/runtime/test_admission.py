"""Limits on sizes, memory and concurrent training."""

import asyncio
import gc
import json
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from plserve.api import receiving
from plserve.errors import Busy
from plserve.runtime.admission import MemoryBudget, Reservation, machine_memory
from plserve.settings import MEGABYTE, Settings
from plserve_models import training
from tests.servers import wait_for
from tests.service.api.helpers import ASYNC, classes, model_ids, ok, predict, refused, train

LONG = {"engine": "perceptron", "permutations": 100_000}


def test_the_body_limit_holds_for_declared_and_streamed_sizes(make_client):
    client = make_client(max_body_mb=0.01)
    declared = client.post("/train", content=b"{}", headers={"Content-Length": str(2**40)})
    refused(declared, 413, "body_too_large")
    refused(client.post("/train", content=iter([b" " * 4000] * 3)), 413, "body_too_large")
    text = json.dumps(classes()).encode()
    ok(client.post("/train", content=iter([text[:100], text[100:]])), 201)


def test_a_slow_upload_holds_only_what_it_has_sent():
    budget, held = MemoryBudget(Settings(memory_mb=400)), []
    headers = {b"content-length": b"%d" % (300 * MEGABYTE)}

    async def trickle():
        held.append(budget.reserved)
        return {"type": "http.request", "body": b"12345", "more_body": len(held) < 3}

    with Reservation(budget) as memory:
        asyncio.run(receiving.receive_body(headers, trickle, 500 * MEGABYTE, memory))
        assert held == [0, 5, 10]
        memory.claim(200 * MEGABYTE)
        with pytest.raises(Busy):
            asyncio.run(receiving.receive_body(headers, None, 500 * MEGABYTE, Reservation(budget)))


def test_a_route_without_data_takes_only_a_small_body(client):
    refused(client.put("/aliases/x", content=b" " * MEGABYTE), 413, "body_too_large")


@pytest.mark.parametrize("headers", [{}, ASYNC])
def test_limits_on_cells_and_permutations(make_client, headers):
    client = make_client(max_cells=64, max_permutations=5)
    refused(client.post("/train", json=classes(18), headers=headers), 413, "too_many_cells")
    too_many = client.post("/train", json=classes() | {"permutations": 6}, headers=headers)
    refused(too_many, 413, "too_many_permutations")
    assert train(client, classes(16), permutations=5)["permutation"]["n"] == 5


def test_a_need_that_could_never_fit_is_413(make_client):
    client = make_client(memory_mb=0.25)
    refused(client.post("/train", json=classes(100, 100)), 413, "memory_limit")
    assert client.app.state.service.memory.reserved == 0


def test_memory_held_by_others_is_503_but_small_predictions_pass(client, service):
    model_id, large = train(client)["model_id"], classes(200, 400)
    with Reservation(service.memory) as others:
        others.claim(service.memory.total)
        reply = client.post("/train", json=large)
        refused(reply, 503, "busy")
        assert int(reply.headers["Retry-After"]) > 0
        predict(client, model_id)
    train(client, large, cv=None)
    assert service.memory.reserved == 0


@pytest.mark.parametrize("headers", [{}, ASYNC])
@pytest.mark.parametrize("y", [["a", "b"] * 8, ["a"] * 16])
def test_data_are_freed_with_their_reservation(client, monkeypatch, headers, y):
    """A cycle, as through a traceback, would keep them until some later garbage collection."""
    matrices, real_train = [], training.train

    def watched(data, *rest):
        matrices.append(weakref.ref(data.X))
        return real_train(data, *rest)

    monkeypatch.setattr(training, "train", watched)
    gc.disable()
    try:
        client.post("/train", json=classes() | {"y": y}, headers=headers)
        wait_for(lambda: matrices and matrices[0]() is None, seconds=10)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 1000}),
        ("0::/system.slice/a.service", {"system.slice/a.service/memory.max": 1000}),
        ("0::/a/b", {"a/memory.high": 1000, "a/b/memory.max": "max", "c/memory.max": 5}),
        ("5:cpu:/\n4:memory:/slurm/job/step", {"memory/slurm/job/memory.limit_in_bytes": 1000}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 1000}),
    ],
)
def test_the_budget_respects_the_limits_of_control_groups(tmp_path, membership, limits):
    assert machine_memory(tmp_path) > 1000
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert machine_memory(tmp_path) == 1000


def test_the_port_that_kubernetes_sets_for_a_service_is_ignored(monkeypatch):
    monkeypatch.setenv("PLSERVE_PORT", "tcp://10.96.0.12:80")
    assert Settings().port == 8000


def test_the_budget_is_shared_between_workers():
    assert MemoryBudget(Settings(memory_mb=100, workers=4)).total == 25 * MEGABYTE


def test_one_trains_one_waits_and_the_third_is_turned_away(make_client, gate):
    client = make_client(max_training=1, max_queue=1)
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(client.post, "/train", json=classes()) for _ in range(3)]
        first_done = wait_for(lambda: next((each for each in calls if each.done()), None))
        wait_for(lambda: gate.entered)
        bad_option = client.post("/train", json=classes() | {"scale": "x"})
        entered = gate.entered
        gate.opened.set()
    refused(first_done.result(), 503, "busy")
    refused(bad_option, 422, "invalid_option")
    assert entered == 1
    assert sorted(each.result().status_code for each in calls) == [201, 201, 503]


@pytest.mark.parametrize("headers", [{}, ASYNC])
def test_days_of_work_are_refused_with_the_estimate_and_the_setting(client, headers):
    X = np.random.default_rng(0).normal(size=(200, 500))
    data, cv = {"X": X.tolist(), "y": X[:, 0].tolist()}, {"folds": 10, "repeats": 100}
    sparse = {"keep": "auto", "cv": cv}
    for route, options in [
        ("/train", sparse | {"nested": True, "permutations": 100_000}),
        ("/compare", {"cv": cv, "candidates": [sparse] * 50}),
    ]:
        reply = client.post(route, json=data | options, headers=headers)
        refused(reply, 413, "too_much_work")
        assert re.search(r"about [\d,.]+ hours.*PLSERVE_MAX_WORK_HOURS", reply.json()["detail"])
    assert ok(client.get("/jobs"))["items"] == []


def test_the_limit_on_work_is_a_setting(make_client):
    client = make_client(max_work_hours=1 / 3600)
    train(client)
    refused(client.post("/train", json=classes() | LONG), 413, "too_much_work")


@pytest.mark.parametrize("headers", [{}, ASYNC])
def test_short_work_passes_long_work_which_keeps_its_order(make_client, monkeypatch, headers):
    client, started, released = make_client(max_training=1), [], Event()
    real_train = training.train

    def held_if_long(data, options, work):
        started.append(options.seed)
        if options.permutations:
            released.wait(60)
        return real_train(data, options.model_copy(update={"permutations": 0}), work)

    def send(**options):
        return pool.submit(client.post, "/train", json=classes() | options, headers=headers)

    monkeypatch.setattr(training, "train", held_if_long)
    with ThreadPoolExecutor(3) as pool:
        try:
            send(seed=1, **LONG)
            wait_for(lambda: started)
            send(seed=2, **LONG)
            send(seed=3)
            wait_for(lambda: model_ids(client))
            assert started == [1, 3]
        finally:
            released.set()
    wait_for(lambda: len(model_ids(client)) == 3)


def test_the_defaults_take_twenty_calls_at_once(client):
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda _: train(client)["model_id"], range(20)))
    assert sorted(made) == sorted(model_ids(client))
