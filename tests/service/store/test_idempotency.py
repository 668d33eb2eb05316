import pytest

from plserve.errors import Busy, Conflict
from plserve.store import Claim, Replay
from plserve_models.errors import UnusableInput
from tests.servers import wait_for
from tests.service.store.helpers import ANA, files_in, together


def claim(store, fingerprint="body", owner="ana"):
    return store.idempotency.claim(owner, "key", fingerprint)


def test_a_retry_gets_the_first_answer_even_after_a_restart(store, open_store, model):
    mine = claim(store)
    first = store.models.save(model, ANA, data_sha256="d", alias="oil", claim=mine)
    store.idempotency.release(mine)
    store.aliases.delete("oil", ANA)
    assert claim(open_store()) == Replay(first, None)
    with pytest.raises(UnusableInput, match="different request"):
        claim(store, "another body")


def test_a_running_call_blocks_only_its_own_callers_key(store, open_store):
    held, worker = claim(store), open_store()
    with pytest.raises(Conflict):
        claim(worker)
    with pytest.raises(UnusableInput):
        claim(worker, "another body")
    assert claim(worker, owner="ben").token != held.token


def test_a_failed_call_frees_the_key_for_a_corrected_request(store, save):
    save(alias="taken")
    mine = claim(store)
    with pytest.raises(Conflict):
        save(alias="taken", claim=mine)
    store.idempotency.release(mine)
    assert isinstance(claim(store, "corrected"), Claim)


def test_of_twenty_calls_one_gets_the_claim(open_store):
    results = together(*(lambda w=w: claim(w) for w in [open_store(), open_store()] * 10))
    assert sorted(type(result).__name__ for result in results) == ["Claim"] + ["Conflict"] * 19


def test_a_lapsed_claim_is_taken_over_and_its_holder_cannot_make_a_second_model(
    store, save, sql, data_dir
):
    stalled = claim(store)
    store.idempotency._held.clear()  # as in a process that stands still
    sql("UPDATE idempotency SET lease_until = 0")
    retry = claim(store)
    with pytest.raises(Conflict):
        save(claim=stalled)
    store.idempotency.release(stalled)
    model_id = save(claim=retry)
    with pytest.raises(Conflict):
        save(claim=retry)
    assert files_in(data_dir) == [f"models/{model_id}.joblib"]


def test_a_living_process_keeps_its_claim(open_store, sql, monkeypatch):
    monkeypatch.setattr("plserve.store.store.RENEW_SECONDS", 0.05)
    store = open_store()
    held = claim(store)
    sql("UPDATE idempotency SET lease_until = 0")
    wait_for(lambda: sql("SELECT lease_until FROM idempotency")[0][0], seconds=10)
    with pytest.raises(Conflict):
        claim(store)
    store.idempotency.release(held)


def test_claims_are_still_renewed_after_an_unforeseen_fault(open_store, sql, monkeypatch, caplog):
    def run_out_of_memory(_):
        raise MemoryError

    monkeypatch.setattr("plserve.store.store.RENEW_SECONDS", 0.05)
    monkeypatch.setattr("plserve.store.Store.sweep", run_out_of_memory)
    store = open_store()
    wait_for(lambda: "upkeep failed" in caplog.text, seconds=10)
    held = claim(store)
    sql("UPDATE idempotency SET lease_until = 0")
    wait_for(lambda: sql("SELECT lease_until FROM idempotency")[0][0], seconds=10)
    store.idempotency.release(held)


def test_a_retry_gets_the_same_job(store, save):
    mine = claim(store)
    with pytest.raises(Busy):
        store.jobs.submit("train", b"x", {}, ANA, max_queued=0, claim=mine)
    job = store.jobs.submit("train", b"x", {}, ANA, max_queued=1, claim=mine)
    store.idempotency.release(mine)
    assert claim(store) == Replay(None, job.job_id)
    save(lease=store.jobs.take())
    assert claim(store) == Replay(None, job.job_id)


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_job_that_made_nothing_frees_its_key(store, ending):
    job = store.jobs.submit("train", b"x", {}, ANA, max_queued=1, claim=claim(store))
    if ending == "cancelled":
        store.jobs.cancel(job.job_id)
    else:
        store.jobs.fail(store.jobs.take(), {"code": "too_few_samples", "detail": ""})
    retry = store.jobs.submit("train", b"y", {}, ANA, max_queued=1, claim=claim(store, "corrected"))
    assert claim(store, "corrected") == Replay(None, retry.job_id)
    assert store.jobs.get(job.job_id).state == ending
