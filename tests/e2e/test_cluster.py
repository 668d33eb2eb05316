"""Work on a Dask cluster gives what local threads give, whatever happens to the cluster."""

import psutil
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


def test_losing_a_worker_or_all_of_them_leaves_the_result_unchanged(cluster, make_server, server):
    expected = train(server.http, LONG)["permutation"]
    served = make_server(dask_scheduler=cluster.scheduler_address)

    def busy_worker():
        workers = list(cluster.scheduler.workers.values())
        return next((worker for worker in workers if worker.processing), None)

    job = ok(served.http.post("/train", json=LONG, headers=ASYNC), 202)
    psutil.Process(cluster.workers[wait_for(busy_worker).name].pid).kill()
    assert job_in(served.http, job, "succeeded")["result"]["permutation"] == expected
    assert not served.events("cluster_failed")

    job = ok(served.http.post("/train", json=LONG, headers=ASYNC), 202)
    wait_for(busy_worker)
    cluster.scale(0)
    assert job_in(served.http, job, "succeeded")["result"]["permutation"] == expected
    assert served.events("cluster_failed")

    cluster.close()
    assert train(served.http, LONG)["permutation"] == expected
    assert served.stop() == 0
