"""Small requests, and short ways to send them with a TestClient or an httpx client."""

import numpy as np
import pytest
from fastapi.routing import APIRoute, iter_route_contexts

from plserve.store import Actor
from tests.servers import wait_for

ASYNC = {"Prefer": "respond-async"}
CSV = {"Accept": "text/csv"}


def classes(n=16, p=4, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, p))
    X[1::2, 0] += 5
    return {"X": X.tolist(), "y": ["a", "b"] * (n // 2)}


def quantities(n=16, p=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, p))
    return {"X": X.tolist(), "y": (X[:, 0] + 0.1 * random.normal(size=n)).tolist()}


def table(data):
    """The data as the `files` of a form, with the columns id, kind, f0, f1..."""
    header = ["id", "kind", *(f"f{j}" for j in range(len(data["X"][0])))]
    rows = [[f"s{i}", y, *x] for i, (x, y) in enumerate(zip(data["X"], data["y"], strict=True))]
    return {"file": ("table.csv", "\n".join(",".join(map(str, row)) for row in [header, *rows]))}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code):
    """Check that a reply is a well-formed problem, and return it."""
    problem = ok(response, status)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code), problem
    assert problem["detail"] and len(response.content) < 4000
    return problem


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-10) if type(found) is float else expected)


def train(client, data=None, **fields):
    return ok(client.post("/train", json=(data or classes()) | fields), 201)


def predict(client, model_id, X=None, **fields):
    body = {"model_id": model_id, "X": X or classes(seed=1)["X"]} | fields
    return ok(client.post("/predict", json=body))


def model_ids(client, **query):
    items = ok(client.get("/models", params={"limit": 1000} | query))["items"]
    return [item["model_id"] for item in items]


def job_in(client, job, *states):
    """Wait until a job is in one of the states, and return it."""

    def arrived():
        now = ok(client.get(f"/jobs/{job['job_id']}"))
        assert now["state"] in ("queued", "running", *states), now
        return now["state"] in states and now

    return wait_for(arrived)


def routes(client):
    """The method and path of each route of the API."""
    found = iter_route_contexts(client.app.routes)
    return [
        (min(each.methods), each.path)
        for each in found
        if isinstance(each.original_route, APIRoute)
    ]


def bearer(store, role, name=None):
    """Make a key, and return the header that presents it."""
    return {"Authorization": f"Bearer {store.keys.create(name or role, role, Actor('test'))}"}
