"""/adjust takes its standards in every form, and evaluations reach the report."""

import numpy as np
import pandas as pd
import pytest

from tests.models.helpers import latent
from tests.service.api.helpers import classes, ok

NAMES = [f"f{column}" for column in range(12)]
X, Y = latent(90, 12)
FIRST = pd.DataFrame(X, columns=NAMES, index=pd.Index([f"s{n}" for n in range(90)], name="id"))
SECOND = 1.1 * FIRST + 2
Y = pd.Series(Y[:, 0], FIRST.index, name="protein")
STANDARDS = slice(60, 72)


def csv(frame):
    return ("table.csv", frame.to_csv().encode())


@pytest.fixture
def parent(client):
    files, data = {"file": csv(FIRST[:60].join(Y))}, {"target": "protein", "alias": "nir"}
    return ok(client.post("/train", files=files, data=data), 201)


def adjust(client, status=201, **request):
    return ok(client.post("/models/nir/adjust", **request), status)


@pytest.mark.parametrize("with_y", [True, False])
def test_every_form_gives_the_same_model(client, parent, with_y):
    new, old = SECOND[STANDARDS], FIRST[STANDARDS]
    y = {"y": Y[STANDARDS].tolist()} if with_y else {}
    body, shuffled = {"X": new.to_numpy().tolist()} | y, old.iloc[::-1, ::-1]
    table = new.join(Y) if with_y else new
    boxed = {"X": shuffled.to_numpy().tolist(), "sample_ids": list(shuffled.index)}
    boxed["feature_names"] = list(shuffled)
    records = [frame.reset_index().to_dict("records") for frame in (table, shuffled)]
    found = [
        adjust(client, json=body | {"primary": old.to_numpy().tolist()}),
        adjust(client, json=body | {"sample_ids": list(new.index), "primary": boxed}),
        adjust(client, json={"X": records[0], "primary": records[1]}),
        adjust(client, files={"file": csv(table), "primary": csv(shuffled)}),
    ]
    for record in found:
        assert record["parent_id"] == parent["model_id"]
        assert record["adjustment"]["against"] == ("y" if with_y else "primary")
        for method, errors in record["adjustment"]["rmse"].items():
            assert errors == pytest.approx(found[0]["adjustment"]["rmse"][method])


def test_an_adjusted_model_is_audited_reported_exported_and_made_once(client, parent):
    request = {"files": {"file": csv(SECOND[STANDARDS].join(Y))}, "data": {"alias": "second"}}
    record = adjust(client, **request, headers={"Idempotency-Key": "once"})
    assert adjust(client, **request, headers={"Idempotency-Key": "once"}) == record
    assert adjust(client, 409, **request)["field"] == "alias"
    (entry,) = ok(client.get("/audit", params={"action": "model.adjust"}))["items"]
    assert entry["new"]["parent_id"] == parent["model_id"]
    report = client.get("/models/second/report").text
    assert "Error of each correction" in report
    assert parent["model_id"] in report

    copy = ok(
        client.post(
            "/models/import",
            content=client.get("/models/second/export").content,
            headers={"Content-Type": "application/json"},
        ),
        201,
    )
    rows = SECOND[72:].to_numpy()
    own, copied = (
        ok(client.post("/predict", json={"model_id": each["model_id"], "X": rows.tolist()}))
        for each in (record, copy)
    )
    assert own["upper"] == copied["upper"]
    line = ok(client.get("/components", params={"model_id": "second"}))
    np.testing.assert_allclose(rows @ line["coefficients"] + line["intercept"], own["values"])


def test_refusals_name_their_field(client, parent):
    body = {"X": SECOND[STANDARDS].to_numpy().tolist()}
    for extra, field in [
        ({}, "y"),
        ({"primary": body["X"][:5]}, "primary"),
        ({"primary": [[1, 2]] * 12}, "primary"),
        ({"primary": "first"}, "primary"),
        ({"primary": body | {"colour": 1}}, "primary"),
        ({"primary": {}}, "primary"),
        ({"primary": body["X"], "method": "pds"}, "method"),
    ]:
        assert adjust(client, 422, json=body | extra)["field"] == field
    refused = adjust(client, 422, files={"file": csv(SECOND)})
    assert refused["field"] == "target" and "as `primary`" in refused["detail"]
    for path, fields in [("/predict", {"model_id": "nir"}), ("/train", {}), ("/compare", {})]:
        refused = ok(client.post(path, json=body | fields | {"primary": body["X"]}), 422)
        assert refused["field"] == "primary"


def test_the_report_shows_kept_evaluations(client, parent):
    assert "Test-set validation" not in client.get("/models/nir/report").text
    for table, passed in [(FIRST[60:], True), (SECOND[60:], False)]:
        reply = client.post("/evaluate?model_id=nir", files={"file": csv(table.join(Y))})
        assert ok(reply)["checks"][0]["bias"]["passed"] is passed
    report = client.get("/models/nir/report").text
    assert "the ISO 12099 checks gave: fail (Bias" in report
    assert "Test set: residuals" in report


@pytest.mark.parametrize("engine", ["pls", "svm"])
def test_a_classifiers_report_shows_the_roc_of_its_test_set(client, engine):
    model_id = ok(client.post("/train", json=classes() | {"engine": engine}), 201)["model_id"]
    found = ok(client.post("/evaluate", json=classes(seed=1) | {"model_id": model_id}))
    assert found["checks"] is None
    page = client.get(f"/models/{model_id}/report").text
    assert "Test set ROC curve" in page
    assert f"({found['metrics']['intervals']['sensitivity'][0]:.1%} to" in page
