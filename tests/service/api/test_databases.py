"""On PostgreSQL, keys and models cannot be checked on the event loop, and the line can fail."""

from functools import partial

from plserve.store import Actor
from tests.databases import Relay, postgresql_url  # noqa: F401
from tests.servers import wait_for
from tests.service.api.helpers import (
    ASYNC,
    bearer,
    classes,
    job_in,
    model_ids,
    ok,
    predict,
    refused,
    table,
    train,
)


def test_a_job_and_predictions_outlast_an_outage(postgresql_url, make_client, gate):  # noqa: F811
    with Relay(postgresql_url) as relay:
        client = make_client(database_url=relay.url)
        client.headers.update(bearer(client.app.state.service.store, "admin"))
        job = ok(client.post("/train", json=classes() | {"alias": "m"}, headers=ASYNC), 202)
        wait_for(lambda: gate.entered)

        with relay.outage():
            gate.opened.set()
            wait_for(lambda: not client.app.state.service.memory.reserved)
            refused(client.get("/models"), 503, "store_unavailable")
            refused(client.get("/ready"), 503, "store_unavailable")
            ok(client.get("/health"))

        model_id = job_in(client, job, "succeeded")["result"]["model_id"]
        assert model_ids(client) == [model_id]
        assert (
            predict(client, "m")["labels"] == predict(client, train(client)["model_id"])["labels"]
        )


def test_predictions_go_on_unrecorded_in_an_outage(postgresql_url, make_client):  # noqa: F811
    def send(**options):
        return client.post("/predict?model_id=m", files=table(classes()), **options)

    with Relay(postgresql_url) as relay:
        client = make_client(database_url=relay.url)
        store = client.app.state.service.store
        client.headers.update(bearer(store, "admin"))
        revoked = bearer(store, "predict")
        store.keys.revoke("predict", Actor("test"))
        train(client, alias="m")
        before = predict(client, "m", classes()["X"])  # The first table comes in the outage.

        with relay.outage():
            during = ok(send())
            assert (during["labels"], during["recorded"]) == (before["labels"], False)
            assert during["warnings"][-1]["code"] == "not_recorded"
            refused(send(headers=revoked), 401, "unauthorized")
            refused(client.get("/models/m/samples"), 503, "store_unavailable")

        assert "plserve_unrecorded_calls_total 1.0" in client.get("/metrics").text
        assert ok(send())["recorded"]
        assert len(ok(client.get("/predictions"))["items"]) == 16


def test_a_replica_that_is_cut_off_soon_stops_trusting_its_keys(postgresql_url, make_client):  # noqa: F811
    with Relay(postgresql_url) as relay:
        cut_off = make_client(database_url=relay.url, outage_seconds=0.5)
        store = make_client(database_url=postgresql_url).app.state.service.store
        cut_off.headers.update(bearer(store, "admin"))
        train(cut_off, alias="m")
        send = partial(cut_off.post, "/predict", json={"model_id": "m", "X": classes()["X"]})
        ok(send())

        with relay.outage():
            store.keys.revoke("admin", Actor("test"))
            wait_for(lambda: not send().is_success, 10)
            refused(send(), 503, "store_unavailable")
        refused(send(), 401, "unauthorized")
