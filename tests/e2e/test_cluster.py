"""Work on a Dask cluster gives what local threads give, whatever happens to the cluster."""

import pytest

from tests.e2e.test_lifecycle import LONG
from tests.servers import wait_for
from tests.service.api.helpers import ASYNC, job_in, ok, train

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


def test_losing_a_worker_or_the_cluster_leaves_the_result_unchanged(cluster, make_server, server):
    expected = train(server.http, LONG)["permutation"]
    served = make_server(dask_scheduler=cluster.scheduler_address)
    job = ok(served.http.post("/train", json=LONG, headers=ASYNC), 202)

    def busy_worker():
        workers = list(cluster.scheduler.workers.values())
        return next((worker for worker in workers if worker.processing), None)

    cluster.workers[wait_for(busy_worker).name].process.process._process.kill()
    assert job_in(served.http, job, "succeeded")["result"]["permutation"] == expected

    cluster.close()
    assert train(served.http, LONG)["permutation"] == expected
