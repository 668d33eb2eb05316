"""Real processes, started together and killed at random moments."""

import multiprocessing
import random
import time
from itertools import count

import pytest

from plserve.errors import Conflict
from plserve.store import Claim, Store
from tests.servers import wait_for
from tests.service.store.helpers import ANA, all_pages

pytestmark = pytest.mark.slow


def train_once(store, model, key):
    """What a client that retries would get, or None while the key is claimed."""
    try:
        claim = store.idempotency.claim("ana", key, "body")
    except Conflict:
        return None
    if not isinstance(claim, Claim):
        return claim.record["model_id"]
    return store.models.save(model, ANA, data_sha256="d", description=key, claim=claim)["model_id"]


def write_until_killed(data_dir, database_url, model, name, acknowledgements):
    store = Store.open(data_dir, database_url)
    for number in count():
        model_id = train_once(store, model, f"{name}-{number}")
        store.aliases.set("latest", model_id, ANA, reason="newer")
        acknowledgements.send(model_id)


def run_and_kill(context, names, delay, *arguments):
    """Give each writer's acknowledged models."""
    pipes = {name: context.Pipe(duplex=False) for name in names}
    writers = [
        context.Process(target=write_until_killed, args=(*arguments, name, sender))
        for name, (_, sender) in pipes.items()
    ]
    for writer in writers:
        writer.start()
    try:
        assert all(receiver.poll(60) for receiver, _ in pipes.values())
        time.sleep(delay)
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    return {name: list(received(receiver)) for name, (receiver, _) in pipes.items()}


def received(receiver):
    while receiver.poll():
        yield receiver.recv()


def test_killed_writers_lose_and_double_nothing(data_dir, database_url, open_store, model):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["plserve.store", "plserve_models.model.model", "tests.servers", "pytest"]
    )
    moments, acknowledged = random.Random(0), {}
    for turn in range(10):
        names, delay = [f"a{turn}", f"b{turn}"], moments.uniform(0, 0.1)
        acknowledged |= run_and_kill(context, names, delay, data_dir, database_url, model)
    store, expected = open_store(), []
    for name, ids in acknowledged.items():
        assert [train_once(store, model, f"{name}-{n}") for n in range(len(ids))] == ids
        interrupted = f"{name}-{len(ids)}"
        expected += [*ids, wait_for(lambda key=interrupted: train_once(store, model, key), 20)]
    stored = [record["model_id"] for record in all_pages(store.models.page)]
    assert sorted(stored) == sorted(expected)
    assert all(store.models.load(model_id).model_id == model_id for model_id in stored)
    assert store.audit.verify().ok


def test_an_abandoned_job_starts_again_by_itself(store, open_store):
    job = store.jobs.submit("train", b"x", {}, ANA, max_queued=1)
    store.jobs.take()
    store.close()
    lease = wait_for(open_store().jobs.take, seconds=20)
    assert (lease.job_id, lease.attempt) == (job.job_id, 2)
