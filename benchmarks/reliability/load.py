"""A mixed load on two workers, and a store of 10,000 models."""

import itertools
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil

from plserve.store import Actor, Store
from plserve_models.options import train_options
from plserve_models.training import train as train_here
from tests import datasets
from tests.servers import Server
from tests.service.api.helpers import ASYNC, CSV, classes, job_in, ok, table, train

_ENGINES = ("pls", "auto", "perceptron", "svm", "pca")


def _production_line(http, turn):
    row = datasets.load("colon").X[turn % 62].tolist()
    body = {"model_id": "live", "X": [row], "sample_ids": [f"s{turn}"]}
    assert ok(http.post("/predict", json=body))["recorded"]
    time.sleep(0.005)


def _modeller(http, turn):
    """A model's whole life. Each gets the alias in turn, and is purged after it has lost it."""
    engine, data = _ENGINES[turn % len(_ENGINES)], datasets.as_json("colon")
    if engine == "pca":
        data = {"X": data["X"]}
    body = data | {"engine": engine, "seed": turn, "cv": {"folds": 5}}
    job = ok(http.post("/train", json=body, headers=ASYNC | {"Idempotency-Key": str(turn)}), 202)
    model_id = job_in(http, job, "succeeded")["result"]["model_id"]
    for view in ("samples", "features", "report"):
        assert http.get(f"/models/{model_id}/{view}").status_code == 200
    exported = http.get(f"/models/{model_id}/export").content
    copy = ok(http.post("/models/import", content=exported), 201)["model_id"]
    ok(http.put("/aliases/live", json={"model_id": copy, "reason": "Next.", "force": True}))
    ok(http.delete(f"/models/{model_id}"), 204)
    ok(http.delete(f"/models/{model_id}?purge=true"), 204)


def _analyst(http, turn):
    data = classes(40, 30, seed=turn)
    form = {"target": "kind", "permutations": "20"}
    model_id = ok(http.post("/train", files=table(data), data=form), 201)["model_id"]
    plate = http.post("/predict", files=table(data), data={"model_id": model_id}, headers=CSV)
    assert plate.status_code == 200
    ok(http.post("/evaluate", json=data | {"model_id": model_id}))
    ok(http.post("/compare", json=data | {"cv": {"folds": 2}, "candidates": [{}, {"keep": 5}]}))
    references = {"sample_ids": [f"s{row}" for row in range(40)], "y": data["y"]}
    assert ok(http.post("/references", json=references | {"model_id": model_id}))["matched"] == 40
    for path in ("/models", "/audit", "/jobs", "/predictions", f"/models/{model_id}/monitor"):
        ok(http.get(path))
    assert http.get("/metrics").status_code == 200


def _blunderer(http, turn):
    ok(http.post("/train", content=b'{"X": [[1, 2], [3'), 400)
    ok(http.post("/predict", json={"model_id": f"typo{turn}", "X": [[1]]}), 404)
    ok(http.post("/predict", json={"model_id": "live", "X": [[1]]}), 422)
    endless = classes() | {"permutations": 100_000, "engine": "svm"}
    job = ok(http.post("/train", json=endless, headers=ASYNC), 202)
    time.sleep(0.2)
    ok(http.delete(f"/jobs/{job['job_id']}"))
    time.sleep(1)


def _keep_going(user, url, deadline):
    statuses = Counter()
    hooks = {"response": [lambda reply: statuses.update([reply.status_code])]}
    for turn in itertools.count():
        if time.monotonic() > deadline:
            break
        # A new connection may reach the other worker.
        with httpx.Client(
            base_url=url, timeout=120, trust_env=False, verify=False, event_hooks=hooks
        ) as http:
            user(http, turn)
    return statuses


def mix(folder, seconds):
    """The replies by status, and both workers' resident MB in each tenth of the run.

    An unexpected status fails an assertion.
    """
    users = [_production_line, _modeller, _analyst, _blunderer]
    # A small cache is full early, so that its filling is not taken for a leak.
    with Server(folder, workers=2, model_cache_mb=8) as server, ThreadPoolExecutor(4) as pool:
        train(server.http, datasets.as_json("colon"), alias="live")
        workers, resident = psutil.Process(server.process.pid).children(), []
        deadline = time.monotonic() + seconds
        running = [pool.submit(_keep_going, user, server.url, deadline) for user in users]
        while time.monotonic() < deadline:
            resident.append(sum(worker.memory_info().rss for worker in workers) / 2**20)
            time.sleep(0.5)
        statuses = sum((each.result() for each in running), Counter())
        assert ok(server.http.get("/audit/verify"))["ok"]
        assert '"level":"error"' not in server.log()
    return statuses, [float(np.median(tenth)) for tenth in np.array_split(resident, 10)]


def load(folder):
    statuses, resident = mix(folder, 600)
    yield "What", "Found"
    yield "Replies", ", ".join(f"{count:,} x {code}" for code, count in sorted(statuses.items()))
    yield "Resident MB, by minute", ", ".join(f"{size:.0f}" for size in resident)


def _fill(data_dir, count):
    model = train_here(datasets.load("oliveoil"), train_options({}))
    with Store.open(data_dir) as store:
        for number in range(count):
            alias = None if number else "oldest"
            store.models.save(model, Actor("test"), data_sha256=None, alias=alias)


def _median_ms(call, count):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times):,.1f}"


def _timings(folder, count):
    server = Server(folder)
    _fill(server.data_dir, count)
    start_up = _median_ms(lambda: server.start().kill(), 3)
    with server:
        http = server.http
        server.wait_until_idle()
        row = {"model_id": "oldest", "X": datasets.load("oliveoil").X[:1].tolist()}
        calls = [
            lambda: ok(http.get("/models")),
            lambda: ok(http.get("/models?text=oldest")),
            lambda: ok(http.post("/predict", json=row)),
        ]
        return start_up, *(_median_ms(call, 100) for call in calls)


def models(folder):
    yield "Models", "Start-up, ms", "A page of 50, ms", "Search by text, ms", "One row, ms"
    for count in (50, 10_000):
        yield f"{count:,}", *_timings(folder / str(count), count)
