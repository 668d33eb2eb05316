"""One-row predictions beside heavy work, and how soon a cancelled job lets go."""

import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import orjson

from benchmarks.data import latent
from tests import datasets
from tests.servers import Server, wait_for
from tests.service.api.helpers import ASYNC, job_in, ok, train

_SECONDS = 3
_PAUSE = 0.02
_JOBS = {
    "PLS permutations, 200 x 20,000": (200, 20_000, {"permutations": "100000"}),
    "Nested PLS, 200 x 20,000": (200, 20_000, {"nested": "true"}),
    "`auto`, 2,000 x 1,000": (2000, 1000, {"engine": "auto"}),
    "RBF SVM permutations, 4,000 x 200": (
        4000,
        200,
        {"engine": "svm", "kernel": "rbf", "permutations": "1000"},
    ),
    "Perceptron, 100,000 x 50": (100_000, 50, {"engine": "perceptron", "max_epochs": "1000000"}),
}


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return {"file": ("data.npz", file.getvalue())}


def _probe(http, is_over):
    """Predict every 20 ms. Each counts from when it was due, so that a stall is not hidden."""
    X = datasets.load("colon").X[:1].tolist()
    row = orjson.dumps({"model_id": "live", "X": X, "sample_ids": ["s1"]})
    predictions, health = [], []
    due = time.perf_counter()
    while not is_over():
        time.sleep(max(0, due - time.perf_counter()))
        assert ok(http.post("/predict", content=row))["recorded"]
        answered = time.perf_counter()
        predictions.append(answered - due)
        if len(predictions) % 10 == 1:
            assert http.get("/health").is_success
            health.append(time.perf_counter() - answered)
        due += _PAUSE
    figures = [*np.percentile(predictions, [50, 95, 100]), max(health)]
    return [f"{1000 * figure:.0f}" for figure in figures]


def _for_a_while():
    deadline = time.monotonic() + _SECONDS
    return lambda: time.monotonic() > deadline


def _beside_job(server, n, p, form):
    X, Y = latent(n, p)
    files = npz(X=X, y=Y[:, 0] > 0)
    http, ended = server.http, len(server.events("job"))
    job = ok(http.post("/train", files=files, data=form, headers=ASYNC), 202)
    job_in(http, job, "running")
    figures = _probe(http, _for_a_while())
    asked = time.perf_counter()
    assert ok(http.delete(f"/jobs/{job['job_id']}"))["state"] == "cancelled"
    wait_for(lambda: len(server.events("job")) > ended)
    return *figures, f"{time.perf_counter() - asked:.2f}"


def _beside_call(server, method, path, body=None):
    """Repeat a large call for the whole time of the probe."""
    over = threading.Event()

    def repeat():
        is_over = _for_a_while()
        try:
            with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http:
                while not is_over():
                    # In pieces both ways, so that this process is not what holds the probe up.
                    pieces = body and (body[at : at + 2**18] for at in range(0, len(body), 2**18))
                    with http.stream(method, path, content=pieces) as reply:
                        assert reply.is_success, reply.read()
                        for _ in reply.iter_raw():
                            pass
        finally:
            over.set()

    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(repeat)
        figures = _probe(server.http, over.is_set)
    calling.result()
    return *figures, ""


def _large_calls(http):
    X, Y = latent(5200, 2000)
    body = orjson.dumps({"model_id": "live", "X": X}, option=orjson.OPT_SERIALIZE_NUMPY)
    yield f"A JSON matrix of {len(body) / 1e6:.0f} MB", "POST", "/predict", body
    X, Y = latent(200_000, 20)
    ok(http.post("/train", files=npz(X=X, y=Y), data={"alias": "tall", "n_components": "8"}), 201)
    body = http.get("/models/tall/export").content
    yield f"An export of {len(body) / 1e6:.0f} MB", "GET", "/models/tall/export"
    yield "Its import", "POST", "/models/import", body


def latency(folder):
    yield "Beside", "Median, ms", "95%, ms", "Worst, ms", "/health worst, ms", "Cancelled in, s"
    with Server(folder, max_work_hours=1000) as server:  # Its long jobs are cancelled.
        train(server.http, datasets.as_json("colon"), alias="live")
        server.wait_until_idle()
        yield "Nothing", *_probe(server.http, _for_a_while()), ""
        for name, job in _JOBS.items():
            yield name, *_beside_job(server, *job)
        for name, *call in _large_calls(server.http):
            yield name, *_beside_call(server, *call)
