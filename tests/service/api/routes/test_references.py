"""Reference values join the right records, and the monitor judges each instrument by them."""

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from plserve.operations import monitoring
from tests.databases import database_url  # noqa: F401
from tests.service.api.helpers import classes, ok, predict, quantities, refused, train

ROW = quantities()["X"][:1]


def send(client, values, model_id="m", **fields):
    body = {"model_id": model_id, "sample_ids": list(values), "y": list(values.values())}
    return client.post("/references", json=body | fields)


def stored(client, **query):
    """The reference of each record, oldest first."""
    items = ok(client.get("/predictions", params=query))["items"]
    return [item["reference"] for item in reversed(items)]


def test_a_reference_joins_the_latest_record_or_the_next(make_client, database_url):  # noqa: F811
    client = make_client(database_url=database_url)
    for alias in ("m", "other"):
        train(client, quantities(), alias=alias)
    for model, instrument in [("m", "N1"), ("m", "N1"), ("m", "N2"), ("other", "N1")]:
        predict(client, model, ROW, sample_ids=["A1"], instrument=instrument)
    receipt = ok(send(client, {"A1": 1, "B1": 2, "C1": None}))
    assert (receipt["matched"], receipt["unmatched"]) == (1, ["B1"])
    ok(send(client, {"A1": 3, "D1": 4}, instrument="N1"))
    assert stored(client) == [None, [3], [1], None]

    predict(client, "other", ROW, sample_ids=["B1"])
    for instrument in ("N2", "N1", "N1"):
        predict(client, "m", ROW * 2, sample_ids=["B1", "D1"], instrument=instrument)
    assert stored(client, sample_id="B1") == [None, [2], None, None]
    assert stored(client, sample_id="D1") == [None, [4], None]

    for value in (1, 5, 5):
        ok(send(client, {"A1": value}))
    assert stored(client, sample_id="A1") == [None, [3], [5], None]
    [entry] = ok(client.get("/audit?action=references.replace"))["items"]
    assert (entry["old"], entry["new"]) == ({"record 3": [1]}, {"record 3": [5]})


def test_a_late_retry_does_not_join_the_next_plate(make_client, database_url):  # noqa: F811
    client = make_client(database_url=database_url)
    train(client, quantities(), alias="m")
    client.headers["X-Request-ID"] = "lims-1"
    receipts = []
    for plate in range(3):
        predict(client, "m", [[plate] * len(ROW[0])], sample_ids=["A1"])
        receipts.append(ok(send(client, {"A1": 1, "B1": 2})))
    assert receipts[0] == receipts[1] == receipts[2]
    assert stored(client) == [[1], None, None]
    ok(send(client, {"A1": 3}))
    assert stored(client) == [[1], None, [3]]


@pytest.mark.parametrize(
    "text",
    [
        "sample,protein,fat\n007,1.5,2\n8,3,\n",
        "Fat;Lab no;Protein;Analyst\n2;007;1,5;JK\n;8;3;JK\n;;;\n",
        "\ufeffprotein\tfat\ttube\n1.5\t2\t007\n3\tNA\t8\n",
        "sample,007,8\nprotein,1.5,3\nfat,2,\n",
    ],
)
def test_tables_as_labs_save_them(client, text):
    data = quantities()
    data |= {"y": [[y, -y] for y in data["y"]], "target_names": ["protein", "fat"]}
    train(client, data, alias="m")
    predict(client, "m", ROW * 2, sample_ids=["007", "8"])
    assert ok(client.post("/references?model_id=m", files={"file": text}))["matched"] == 2
    assert stored(client) == [[1.5, 2], [3, None]]
    ok(client.post("/references?model_id=m", files={"file": "id,fat\n8,4\n"}))
    assert stored(client) == [[1.5, 2], [3, 4]]
    assert ok(client.get("/audit?action=references.replace"))["items"] == []


def test_faulty_references_are_refused_whole(client):
    train(client, alias="m")
    train(client, quantities(), alias="amount")
    train(client, {"X": classes()["X"]}, engine="pca", alias="pca")
    predict(client, "m", ROW, sample_ids=["A1"])
    for reply, words in [
        (send(client, {"A1": "a", "B1": "c"}), "classes are"),
        (send(client, {"A1": "a", "": "b"}), "no ID"),
        (send(client, {"A1": None}), "No sample has"),
        (send(client, {"A1": "a"}, y=["a", "b"]), "2 entries"),
        (send(client, {}, sample_ids=["A1", "A1"], y=["a", "b"]), "two different"),
        (send(client, {"A1": "a"}, X=ROW), "not an option"),
        (send(client, {"A1": "high"}, "amount"), "needs numbers"),
        (send(client, {"A1": [1, 2]}, "amount"), "1 target"),
        (send(client, {"A1": 1}, "pca"), "predicts nothing"),
        (client.post("/references?model_id=amount", files={"file": "id,y\nA,1\nB,<2"}), "<2"),
        (client.post("/references?model_id=m", files={"file": "id,p,q\nA1,a,b"}), "`target`"),
    ]:
        assert words in ok(reply, 422)["detail"]
    refused(send(client, {"A1": "a"}, "none"), 404, "not_found")
    assert stored(client) == [None]
    ok(client.post("/references?model_id=m", files={"file": "id,diagnosis\nA1,B\n"}))
    assert stored(client) == ["b"]
    assert ok(client.get("/models/m/monitor"))["agreement"]["references"] == ["b"]
    assert ok(client.get("/models/pca/monitor"))["state"] == "too_few"


def test_drift_on_one_instrument_shows(make_client, database_url, monkeypatch):  # noqa: F811
    def scraped():
        families = text_string_to_metric_families(client.get("/metrics").text)
        [samples] = [each.samples for each in families if each.name == "plserve_monitor_state"]
        return {each.labels["instrument"]: each.labels["state"] for each in samples if each.value}

    client, data = make_client(database_url=database_url), quantities(n=140)
    train(client, {name: rows[:100] for name, rows in data.items()}, alias="m")
    X, y, names = data["X"][100:], np.array(data["y"][100:]), [f"s{row}" for row in range(40)]
    for instrument in ('N"2', "N1"):
        values = np.ravel(
            predict(client, "m", X, sample_ids=names, instrument=instrument)["values"]
        )
    assert scraped() == {"N1": "too_few", 'N"2': "too_few"}
    for instrument, bias in [("N1", 0), ('N"2', 0.5)]:
        ok(send(client, dict(zip(names, y - bias, strict=True)), instrument=instrument))
    assert scraped() == {"N1": "ok", 'N"2': "drifting"}

    found = ok(client.get("/models/m/monitor"))
    assert (found["state"], found["instrument"]) == ("drifting", 'N"2')
    assert {each["instrument"]: each["state"] for each in found["instruments"]} == scraped()
    assert found["residuals"][0]["residuals"] == pytest.approx(values - y + 0.5)
    assert found["checks"][0]["bias"]["value"] == pytest.approx((values - y).mean() + 0.5)
    assert ok(client.get("/models/m/monitor?instrument=N1"))["state"] == "ok"
    assert ok(client.get("/models/m/monitor?since=2999-01-01"))["n_records"] == 0

    # References older than the latest records still count, and none counts twice.
    monkeypatch.setattr(monitoring, "_MOST_RECORDS", 15)
    assert ok(client.get("/models/m/monitor"))["residuals"] == found["residuals"]


def test_a_doubt_is_not_hidden_and_recorded_probabilities_count(client, monkeypatch):
    histories, judge = [], monitoring.monitor
    monkeypatch.setattr(
        monitoring, "monitor", lambda *args: histories.append(args[1]) or judge(*args)
    )
    data = classes()
    train(client, data, alias="m")
    X, names = data["X"][:12], [f"s{row}" for row in range(12)]
    for instrument, n_wrong in [("N1", 3), ("N2", 0)]:
        found = predict(client, "m", X, sample_ids=names, instrument=instrument)
        labels = found["labels"][: 12 - n_wrong]
        labels += [{"a": "b", "b": "a"}[label] for label in found["labels"][12 - n_wrong :]]
        ok(send(client, dict(zip(names, labels, strict=True)), instrument=instrument))
    reply = ok(client.get("/models/m/monitor"))
    assert (reply["instrument"], reply["state"], reply["in_doubt"]) == ("N1", "too_few", True)
    assert [each["state"] for each in reply["instruments"]] == ["ok", "too_few"]
    assert histories[0].confidence == pytest.approx(np.max(found["probabilities"], axis=1))
