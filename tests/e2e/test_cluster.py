"""Work on a Dask cluster gives what local threads give, whatever happens to the cluster."""

import os
import time
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest

from plserve.runtime.cluster import Cluster
from plserve.writers import to_builtin
from plserve_models import training
from plserve_models.errors import Cancelled
from plserve_models.numerics.work import Work
from plserve_models.options import CompareOptions, parse, train_options
from plserve_models.training import comparison
from tests import datasets
from tests.e2e.test_lifecycle import LONG
from tests.servers import wait_for
from tests.service.api.helpers import ASYNC, assert_same, job_in, ok, train

if os.environ.get("CI") == "true":
    import distributed
else:
    distributed = pytest.importorskip("distributed", reason="Dask comes with the `cluster` extra")
pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    ) as running:
        yield running


@pytest.fixture
def on_cluster(cluster):
    connected = Cluster(cluster.scheduler_address)
    yield connected.run
    connected.close()


def test_results_are_the_same_on_one_thread_two_and_dask(cluster, on_cluster, monkeypatch):
    colon = datasets.load("colon")
    data = replace(colon, X=np.log(colon.X[:, :100]), feature_names=None)
    engines = [{}, {"keep": "auto"}, {"engine": "perceptron"}, {"engine": "svm", "kernel": "rbf"}]
    thorough = {"cv": {"folds": 4}, "nested": True, "permutations": 40}

    def trained(fields, work):
        model = training.train(data, train_options(fields | thorough), work)
        return [model.summary, model.permutation_draws, model.held_out.values]

    candidates = parse(CompareOptions, {"candidates": engines})
    computations = [partial(trained, fields) for fields in engines]
    computations.append(partial(comparison.compare, data, candidates, None))
    monkeypatch.setattr("plserve_models.numerics.work.cores", lambda: 2)
    monkeypatch.setattr("plserve_models.training.fitting._CELLS_WORTH_FANNING_OUT", 0)
    for compute in computations:
        expected = to_builtin(compute(Work(fan_out=None)))
        assert_same(to_builtin(compute(Work())), expected)

        def never_here(work, compute=compute):
            assert work.fan_out is not Work().fan_out, "the cluster failed"
            return compute(work)

        assert_same(to_builtin(on_cluster(never_here, Work())), expected)


def test_a_task_that_dask_gives_up_on_is_done_here(cluster, on_cluster):
    cluster.scheduler.allowed_failures = 0
    here = os.getpid()

    def fatal_elsewhere(block, _work):
        if block == 0 and os.getpid() != here:
            os._exit(1)
        return -block

    deadline = time.monotonic() + 60
    work = Work(cancelled=lambda: time.monotonic() > deadline)
    assert on_cluster(lambda work: list(work.map(fatal_elsewhere, range(3))), work) == [0, -1, -2]


def test_cancelling_frees_the_workers(on_cluster, tmp_path):
    def endless(block, work):
        running = tmp_path / f"{block}.running"
        running.touch()
        try:
            while True:
                work.check()
                time.sleep(0.01)
        finally:
            running.unlink()

    def any_running():
        return any(tmp_path.glob("*.running"))

    with pytest.raises(Cancelled):
        on_cluster(lambda work: list(work.map(endless, range(9))), Work(cancelled=any_running))
    wait_for(lambda: not any_running())
    assert on_cluster(lambda work: list(work.map(lambda b, _: -b, [1, 2])), Work()) == [-1, -2]


def test_losing_a_worker_or_all_of_them_leaves_the_result_unchanged(cluster, make_server, server):
    expected = train(server.http, LONG)["permutation"]
    served = make_server(dask_scheduler=cluster.scheduler_address)

    def busy_worker():
        workers = list(cluster.scheduler.workers.values())
        return next((worker for worker in workers if worker.processing), None)

    def kill_a_busy_worker():
        job = ok(served.http.post("/train", json=LONG, headers=ASYNC), 202)
        psutil.Process(cluster.workers[wait_for(busy_worker).name].pid).kill()
        return job_in(served.http, job, "succeeded")["result"]["permutation"]

    assert kill_a_busy_worker() == expected
    assert not served.events("cluster_failed")

    cluster.scale(1)
    wait_for(lambda: len(cluster.workers) == len(cluster.scheduler.workers) == 1)
    assert kill_a_busy_worker() == expected
    wait_for(lambda: cluster.scheduler.workers)  # its nanny starts it again

    job = ok(served.http.post("/train", json=LONG, headers=ASYNC), 202)
    wait_for(busy_worker)
    cluster.scale(0)
    assert job_in(served.http, job, "succeeded")["result"]["permutation"] == expected
    assert served.events("cluster_failed")

    cluster.close()
    assert train(served.http, LONG)["permutation"] == expected
    assert served.stop() == 0
