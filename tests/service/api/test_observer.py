"""Request IDs, logs and metrics."""

import json
import logging
import subprocess
import sys

from plserve_models.model import prediction
from tests.service.api.helpers import bearer, classes, predict, train


def test_a_callers_request_id_is_kept_if_it_is_plain(client):
    def given(sent):
        return client.get("/nowhere", headers={"X-Request-ID": sent}).headers["X-Request-ID"]

    assert given("lims-7") == "lims-7"
    assert len({"a b", given("a b"), given("a b")}) == 3


def test_logs_name_caller_and_model_but_hold_no_data_or_key(
    client, service, caplog, capsys, monkeypatch
):
    caplog.set_level(logging.INFO, "plserve")
    key = bearer(service.store, "train", "lims")
    client.headers.update(key)
    model_id = train(client, sample_ids=[f"patient{i}" for i in range(16)])["model_id"]
    client.get("/models/patient1?text=patient2")
    monkeypatch.setattr(prediction, "predict", lambda *_, **__: int("patient3"))
    failed = client.post("/predict", json={"model_id": model_id, "X": classes()["X"]})

    text = capsys.readouterr().err
    trained, refused, broken = map(json.loads, text.splitlines())
    assert (trained["caller"], trained["model_id"], trained["status"]) == ("lims", model_id, 201)
    assert (refused["route"], refused["code"]) == ("/models/{ref}", "unknown_option")
    assert (broken["exception"], broken["level"]) == ("ValueError", "error")
    assert broken["request_id"] == failed.headers["X-Request-ID"]
    assert "patient" not in text and key["Authorization"][7:] not in text


def test_metrics_count_by_route_and_never_by_what_was_sent(client):
    predict(client, train(client)["model_id"], [[None] * 4] * 3)
    client.get("/models/odd1")
    client.get("/models/odd2")
    client.request("ODD", "/odd3")
    text = client.get("/metrics").text
    assert 'plserve_requests_total{method="GET",route="/models/{ref}",status="404"} 2.0' in text
    assert 'plserve_samples_total{status="rejected"} 3.0' in text
    assert "odd" not in text.lower()


def test_settings_and_fields_load_without_numpy():
    code = (
        "import sys, plserve.settings, plserve.schemas.requests; sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
