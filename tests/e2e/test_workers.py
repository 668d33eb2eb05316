"""Two workers act as one service."""

import re
from contextlib import ExitStack

import httpx
import psutil
import pytest

from plserve.store import Actor, Store
from tests.servers import wait_for
from tests.service.api.helpers import bearer, ok, predict, refused, train

pytestmark = pytest.mark.slow


def connect_to_each_worker(server, stack):
    """Open connections until both workers hold one."""
    workers, clients = psutil.Process(server.process.pid).children(), {}

    def connect():
        http = stack.enter_context(
            httpx.Client(
                base_url=server.url,
                headers=server.http.headers,
                timeout=120,
                verify=False,
                limits=httpx.Limits(keepalive_expiry=60),
            )
        )
        address = http.get("/health").extensions["network_stream"].get_extra_info("client_addr")
        for worker in workers:
            if any(each.raddr == address for each in worker.net_connections()):
                clients[worker.pid] = http
        return len(clients) == 2

    wait_for(connect)
    return list(clients.values())


def test_changes_hold_on_the_next_request_and_metrics_add_up(make_server):
    server = make_server(workers=2, api_key="secret")
    with ExitStack() as stack, Store.open(server.data_dir) as store:
        one, other = both = connect_to_each_worker(server, stack)
        models = [train(one)["model_id"], train(other)["model_id"]]
        for turn in range(6):
            move = {"model_id": models[turn % 2], "reason": "Next."}
            ok(both[turn % 2].put("/aliases/live", json=move))
            assert [predict(http, "live")["model_id"] for http in both] == [move["model_id"]] * 2

        key = bearer(store, "predict", "lims")
        for http in both:
            ok(http.get("/models", headers=key))
        store.keys.revoke("lims", Actor("test"))
        for http in both:
            refused(http.get("/models", headers=key), 401, "unauthorized")

        count = r'plserve_requests_total{method="POST",route="/predict",status="200"} (.*)'
        assert [re.findall(count, http.get("/metrics").text) for http in both] == [["12.0"]] * 2
    assert server.stop() == 0
