import numpy as np
import pytest

from plserve.errors import Busy, NotFound
from plserve.schemas.registry import Job
from plserve.store import Actor
from plserve_models.errors import Cancelled
from tests.service.store.helpers import ANA, all_pages, files_in, together

LAPSE = "UPDATE jobs SET lease_until = 1"


def submit(store, actor=ANA, max_queued=20):
    request = {"content_type": "application/json"}
    return store.jobs.submit("train", b"{}", request, actor, max_queued=max_queued)


def test_a_job_runs_from_queue_to_model(store, open_store, save, data_dir):
    job, worker = submit(store, Actor("lims", "r1")), open_store()
    assert (job.state, job.progress, job.result, job.owner) == ("queued", 0, None, "lims")
    lease = worker.jobs.take()
    assert (lease.job_id, lease.kind, lease.actor) == (job.job_id, "train", Actor("lims", "r1"))
    assert lease.request == {"content_type": "application/json"}
    reserved = []
    assert (worker.jobs.read_input(lease, reserved.append), reserved) == (b"{}", [2])
    assert store.jobs.take() is None
    for reported, shown in ((0.25, 0.25), (7, 1), (float("nan"), 0)):
        assert worker.jobs.heartbeat(lease, reported)
        assert store.jobs.get(job.job_id).progress == shown
    model_id = save(lease=lease)
    done = store.jobs.cancel(job.job_id)
    assert (done.state, done.progress) == ("succeeded", 1)
    assert done.result == store.models.record(model_id)
    assert files_in(data_dir) == [f"models/{model_id}.joblib"]


def test_results_and_errors_are_kept_and_inputs_erased(store, data_dir):
    good, bad = submit(store), submit(store)
    store.jobs.succeed(store.jobs.take(), {"auc": np.array([0.5, np.nan]), "id": "\x00"})
    store.jobs.fail(store.jobs.take(), {"code": "invalid_data", "detail": "No."})
    good, bad = store.jobs.get(good.job_id), store.jobs.get(bad.job_id)
    assert (good.state, good.result) == ("succeeded", {"auc": [0.5, None], "id": "\x00"})
    assert (bad.state, bad.error["code"]) == ("failed", "invalid_data")
    assert files_in(data_dir) == []


def test_after_a_crash_only_the_new_attempt_can_write(store, save, sql, data_dir):
    job, first = submit(store), store.jobs.take()
    sql(LAPSE)
    second = store.jobs.take()
    assert (second.job_id, second.attempt) == (job.job_id, 2)
    assert not store.jobs.heartbeat(first, 0.5)
    store.jobs.fail(first, {"code": "late"})
    store.jobs.hand_back(first)
    for late in (lambda: save(lease=first), lambda: store.jobs.succeed(first, {})):
        with pytest.raises(Cancelled):
            late()
    assert store.jobs.read_input(second, int) == b"{}"
    model_id = save(lease=second)
    assert files_in(data_dir) == [f"models/{model_id}.joblib"]


def test_a_heartbeat_renews_the_lease(store, sql):
    submit(store)
    lease = store.jobs.take()
    sql(LAPSE)
    assert store.jobs.heartbeat(lease, 0)
    assert store.jobs.take() is None


def test_three_crashes_fail_a_job_and_handing_back_is_none(store, sql, data_dir):
    job, behind = submit(store), submit(store)
    for _ in range(4):
        store.jobs.hand_back(store.jobs.take())
    for _ in range(3):
        assert store.jobs.take().job_id == job.job_id
        sql(LAPSE)
    assert store.jobs.take().job_id == behind.job_id
    failed = store.jobs.get(job.job_id)
    assert (failed.state, failed.error["code"], failed.attempt) == ("failed", "job_crashed", 7)
    assert files_in(data_dir) == [f"jobs/{behind.job_id}.input"]


def test_a_cancelled_job_stops_and_stores_nothing(store, save, data_dir):
    running, waiting, lease = submit(store), submit(store), store.jobs.take()
    for job in (running, waiting):
        assert store.jobs.cancel(job.job_id).state == "cancelled"
    assert not store.jobs.heartbeat(lease, 0.5)
    with pytest.raises(NotFound):
        store.jobs.read_input(lease, int)
    with pytest.raises(Cancelled):
        save(lease=lease)
    assert (store.jobs.take(), store.models.page().items, files_in(data_dir)) == (None, [], [])


def test_racing_workers_keep_the_bound_and_take_each_job_once(open_store, data_dir):
    workers = [open_store(), open_store()] * 4
    results = together(*(lambda w=w: submit(w, max_queued=5) for w in workers))
    queued = [result.job_id for result in results if isinstance(result, Job)]
    assert sum(isinstance(result, Busy) for result in results) == 3
    assert len(files_in(data_dir)) == len(workers[0].jobs.page(state="queued").items) == 5
    leases = filter(None, together(*(worker.jobs.take for worker in workers)))
    assert sorted(lease.job_id for lease in leases) == sorted(queued)


def test_an_owner_sees_only_its_own_jobs(store):
    first, other, last = submit(store), submit(store, Actor("ben")), submit(store)
    assert all_pages(store.jobs.page, limit=1) == [last, other, first]
    assert store.jobs.page(owner="ana").items == [last, first]
    for call in (store.jobs.get, store.jobs.cancel):
        with pytest.raises(NotFound):
            call(other.job_id, owner="ana")
    store.jobs.take()
    assert store.jobs.page(state="queued").items == [last, other]


def test_jobs_fail_as_soon_as_their_alias_is_taken(store, save):
    winner, running, waiting, other = (
        store.jobs.submit("train", b"x", {"alias": alias}, ANA, max_queued=4).job_id
        for alias in ("oil", "oil", "oil", "wheat")
    )
    first, second = store.jobs.take(), store.jobs.take()
    model_id = save(alias="oil", lease=first)
    jobs = [store.jobs.get(job_id) for job_id in (winner, running, waiting, other)]
    assert [job.state for job in jobs] == ["succeeded", "failed", "failed", "queued"]
    assert (jobs[2].error["code"], jobs[2].error["status"]) == ("alias_taken", 409)
    assert not store.jobs.heartbeat(second, 0.5)
    store.aliases.set("wheat", model_id, ANA, reason="by hand")
    assert store.jobs.get(other).state == "failed"
