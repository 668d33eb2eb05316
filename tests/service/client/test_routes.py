"""The client's other calls, against a real server."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from plserve import ServiceError, as_json


def test_the_life_of_a_model(lab, study, name, monkeypatch):
    monkeypatch.setattr("plserve.client.registry.ITEMS_PER_CALL", 1)
    first = lab.train(study.X, study.amount, alias=name, description=name)
    second = lab.import_model(lab.export_model(name))
    assert_allclose(lab.predict(second, study.X).values, lab.predict(name, study.X).values)
    assert [m.model_id for m in lab.models(text=name)] == [second.model_id, first.model_id]
    assert len(lab.models(text=name, limit=1)) == 1

    moved = lab.set_alias(name, second, reason="Newer", expected=first)
    assert moved.previous_model_id == first.model_id
    assert moved in lab.aliases()
    lab.retire(first, reason="Replaced")
    with pytest.raises(ServiceError) as refusal:
        lab.predict(first, study.X)
    assert (refusal.value.status, refusal.value.code) == (410, "model_retired")
    assert lab.restore(first).retired_at is None
    lab.retire(first)
    lab.purge(first)
    lab.delete_alias(name, reason="Done")
    assert [entry.reason for entry in lab.audit(subject=name)] == ["Done", "Newer", None]
    assert lab.verify_audit(lab.verify_audit().head_hash).ok


def test_looking_into_a_model(lab, study, table):
    assert lab.preview(table, target="state").columns.first_feature == "a"
    model = lab.train(table, target="state")
    own, new = lab.components(model), lab.components(model, study.X)
    assert_allclose(new.scores, own.scores, atol=1e-9)
    assert_allclose(
        study.X @ own.coefficients + own.intercept, lab.samples(model).fitted, atol=1e-9
    )
    assert lab.features(model).feature_names[0] == "a"
    assert model.model_id in lab.report(model)
    scored = lab.request("post", f"models/{model.model_id}/invocations", {"inputs": study.X[:2]})
    assert scored.json()["predictions"] == study.labels[:2]
    assert lab.ready()
    assert "plserve_requests_total" in lab.metrics()


@pytest.mark.parametrize("n_rows", [1, 5])
def test_matrices_hold_exactly_the_numbers_that_were_sent(lab, study, n_rows):
    model = lab.train(study.X, np.c_[-1e-9 * study.amount, study.amount], n_components=3)
    for reply, names in [
        (lab.predict(model, study.X[:n_rows]), ["values", "lower", "upper", "scores"]),
        (lab.components(model, study.X[:n_rows]), ["scores", "coefficients"]),
    ]:
        for name in names:
            assert getattr(reply, name).tolist() == as_json(reply)[name]
        assert reply.scores.shape == (n_rows, 3)


def test_samples_can_be_thinned(lab, plserve):
    X = np.random.default_rng(0).normal(size=(900, 3))
    model = lab.train(X, X.sum(axis=1), cv={"folds": 3}).model_id
    thin = lab.samples(model, thin_to=100).sample_ids
    assert 20 < len(thin) <= 100 < len(lab.samples(model).sample_ids)
    printed = plserve("models", "samples", model, "--thin-to", "100", "--json").out
    assert json.loads(printed)["sample_ids"] == thin


def test_a_job_gives_what_the_plain_call_gives(lab, study):
    fractions = []
    model = lab.train(study.X, study.amount, progress=fractions.append)
    assert fractions[-1] == 1
    assert_allclose(model.validation.press, lab.train(study.X, study.amount).validation.press)


def test_a_failed_job_raises_its_error(lab, study):
    job = lab.start_train(study.X, ["same"] * 24)
    with pytest.raises(ServiceError, match="same") as refusal:
        lab.wait(job.job_id)
    assert refusal.value.status == 422


def test_ctrl_c_cancels_the_job(lab, study):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lab.train(study.X, study.labels, engine="svm", permutations=50_000, progress=interrupt)
    assert lab.jobs(limit=1)[0].state == "cancelled"


def test_one_idempotency_key_makes_one_model(lab, study, name, monkeypatch):
    monkeypatch.setattr("plserve.client.bodies.MOST_JSON_CELLS", 0)
    first = lab.train(study.X, study.amount, idempotency_key=name)
    monkeypatch.setattr("time.time", lambda: 2e9)  # An archive must not hold the time of day.
    again = lab.train(study.X, study.amount, idempotency_key=name, progress=print)
    assert again.model_id == first.model_id
