"""The event loop answers small predictions exactly as the ordinary routes do."""

import asyncio

import httpx
import pytest

from plserve.api import small_predictions
from plserve_models.model import prediction
from tests.service.api.helpers import CSV, classes, ok, predict, train

ROW = classes()["X"][:1]
TENSOR = {"inputs": [{"name": "X", "datatype": "FP64", "shape": [1, 4], "data": ROW[0]}]}
CALLS = [
    ("/predict", {"model_id": "m", "X": ROW}, {}),
    ("/predict?model_id=m", {"X": ROW}, CSV),
    ("/predict?model_id=other", {"model_id": "m", "X": ROW}, {}),
    ("/predict?colour=red", {"model_id": "m", "X": ROW}, {}),
    ("/predict", {"model_id": "m", "X": [[1]]}, {}),
    ("/predict", {"model_id": "m"}, {}),
    ("/predict", {"model_id": "m", "X": ROW}, {"Content-Encoding": "gzip"}),
    ("/v2/models/m/infer", TENSOR, {}),
    ("/v2/models/m/versions/1/infer", TENSOR, {}),
]


def test_replies_are_those_of_the_ordinary_routes(client, monkeypatch):
    def replies():
        sent = [client.post(url, json=body, headers=headers) for url, body, headers in CALLS]
        return [(each.status_code, each.headers["Content-Type"], each.text) for each in sent]

    train(client, alias="m")
    predict(client, "m")
    on_the_loop = replies()
    monkeypatch.setattr(small_predictions, "_ROUTES", [])
    assert replies() == on_the_loop


def test_concurrent_calls_get_the_replies_that_they_would_get_alone(client):
    own_rows = [
        ("/predict", {"model_id": "m", "X": [row], "sample_ids": [f"s{place}"]}, {})
        for place, row in enumerate(classes()["X"])
    ]
    calls = [*CALLS, *own_rows, *CALLS]

    async def at_once():
        transport = httpx.ASGITransport(client.app)
        async with httpx.AsyncClient(transport=transport, base_url=str(client.base_url)) as http:
            sending = (http.post(url, json=body, headers=headers) for url, body, headers in calls)
            return await asyncio.gather(*sending)

    train(client, alias="m")
    predict(client, "m")
    together = client.portal.call(at_once)
    recorded = [entry["sample_id"] for entry in ok(client.get("/predictions"))["items"]]
    assert sorted(recorded) == sorted(body["sample_ids"][0] for _, body, _ in own_rows)
    alone = [client.post(url, json=body, headers=headers) for url, body, headers in calls]
    assert [reply.text for reply in together] == [reply.text for reply in alone]


@pytest.mark.parametrize(("rows", "on_the_loop"), [(1, True), (5000, False)])
def test_each_prediction_is_computed_once_and_only_a_small_one_on_the_loop(
    client, monkeypatch, rows, on_the_loop
):
    places, real_predict = [], prediction.predict

    def watched(*arguments, **options):
        places.append(asyncio._get_running_loop() is not None)
        return real_predict(*arguments, **options)

    train(client, alias="m")
    predict(client, "m")
    monkeypatch.setattr(prediction, "predict", watched)
    assert len(predict(client, "m", [[1, 2, 3, 4]] * rows)["labels"]) == rows
    assert places == [on_the_loop]
