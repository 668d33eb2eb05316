"""Jobs and idempotency keys."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from plserve.runtime.admission import Reservation
from tests.servers import wait_for
from tests.service.api.helpers import (
    ASYNC,
    bearer,
    classes,
    job_in,
    model_ids,
    ok,
    refused,
    table,
)

KEY = {"Idempotency-Key": "plate-7"}


def submit(client, body=None, path="/train", headers=None):
    return ok(client.post(path, json=body or classes(), headers=ASYNC | (headers or {})), 202)


def test_a_job_reports_progress_and_ends_with_the_plain_result(client, gate):
    reply = client.post("/train", json=classes(), headers={"Prefer": "wait=5, Respond-Async"})
    wait_for(lambda: ok(client.get(reply.headers["Location"]))["progress"] == 0.4)
    gate.opened.set()
    job = job_in(client, ok(reply, 202), "succeeded")
    assert (job["progress"], job["error"]) == (1, None)
    assert job["result"] == ok(client.get(f"/models/{job['result']['model_id']}"))


def test_a_comparison_as_a_job_equals_the_plain_call(client):
    body = classes() | {"candidates": [{"engine": "perceptron"}], "cv": {"folds": 2}}
    job = job_in(client, submit(client, body, "/compare"), "succeeded")
    assert job["result"] == ok(client.post("/compare", json=body))


def test_bad_options_are_refused_at_once_and_bad_data_fail_the_job(client):
    for path, fields in [
        ("/train", {"scale": "x"}),
        ("/train", {"alias": "a b"}),
        ("/train", {"cv": None, "nested": True}),
        ("/train", {"cv": None, "permutations": 9}),
        ("/train", {"X": None, "y": None}),
        ("/compare", {"candidates": [{"engine": "svm", "kernel": "x"}]}),
    ]:
        ok(client.post(path, json=classes() | fields, headers=ASYNC), 422)
    ok(client.post("/train", files=table(classes()), data={"target": "typo"}, headers=ASYNC), 422)
    assert ok(client.get("/jobs"))["items"] == []

    one_class = classes() | {"y": ["a"] * 16}
    job = job_in(client, submit(client, one_class), "failed")
    assert job["error"] == ok(client.post("/train", json=one_class), 422)


def test_cancelling_stops_the_work_and_stores_nothing(client, service, gate):
    job = submit(client)
    wait_for(lambda: gate.entered)
    assert ok(client.delete(f"/jobs/{job['job_id']}"))["state"] == "cancelled"
    wait_for(lambda: gate.left and not service.memory.reserved)
    assert model_ids(client) == []


def test_the_queue_of_jobs_is_bounded(make_client, gate):
    client = make_client(max_training=1, max_queue=1)
    job_in(client, submit(client), "running")
    waiting = submit(client)
    refused(client.post("/train", json=classes(), headers=ASYNC), 503, "busy")
    assert ok(client.get("/jobs?state=queued"))["items"] == [waiting]
    gate.opened.set()
    job_in(client, waiting, "succeeded")


def test_a_job_waits_for_memory(client, service, monkeypatch):
    checks, check = [], service.store.check
    monkeypatch.setattr(service.store, "check", lambda: checks.append(check()))
    with Reservation(service.memory) as others:
        others.claim(service.memory.total)
        monkeypatch.setattr("plserve_models.training.resources.memory_needed", lambda *_: 10**7)
        job = submit(client)
        wait_for(lambda: len(checks) == 2)
        assert model_ids(client) == []
    assert job_in(client, job, "succeeded")["attempt"] == 1


def test_a_key_sees_only_its_own_jobs(client, service):
    own, other = (bearer(service.store, "train", name) for name in ("own", "other"))
    admin = bearer(service.store, "admin")
    path = f"/jobs/{submit(client, headers=own)['job_id']}"
    refused(client.get(path, headers=other), 404, "not_found")
    refused(client.delete(path, headers=other), 404, "not_found")
    seen = [len(ok(client.get("/jobs", headers=key))["items"]) for key in (own, other, admin)]
    assert seen == [1, 0, 1]


@pytest.mark.parametrize(("headers", "status"), [(KEY, 201), (KEY | ASYNC, 202)])
def test_twenty_concurrent_calls_with_one_key_make_one_model(client, headers, status):
    def call(_=None):
        return client.post("/train", json=classes() | {"alias": "once"}, headers=headers)

    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(call, range(20)))
    retry = call()
    assert retry.headers["Idempotency-Replayed"] == "true"
    for reply in replies:
        if reply.status_code == status:
            assert reply.headers["Location"] == retry.headers["Location"]
        else:
            refused(reply, 409, "idempotency_in_progress")
    if status == 202:
        job_in(client, retry.json(), "succeeded")
    assert len(model_ids(client)) == 1


def test_a_key_is_409_while_it_runs_and_422_for_another_body(client, gate):
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/train", json=classes(), headers=KEY)
        wait_for(lambda: gate.entered)
        during = client.post("/train", json=classes(), headers=KEY)
        gate.opened.set()
    refused(during, 409, "idempotency_in_progress")
    assert ok(client.post("/train", json=classes(), headers=KEY), 201) == ok(first.result(), 201)
    refused(client.post("/train", json=classes(seed=1), headers=KEY), 422, "idempotency_mismatch")


def test_a_retried_upload_replays_in_another_process_whatever_its_boundary(make_client):
    form = {"files": table(classes()), "data": {"target": "kind"}, "headers": KEY}
    first, second = (make_client().post("/train", **form) for _ in range(2))
    assert first.request.headers["Content-Type"] != second.request.headers["Content-Type"]
    assert ok(first, 201) == ok(second, 201)
