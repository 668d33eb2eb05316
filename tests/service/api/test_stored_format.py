"""What an earlier version stored or exported still opens, and predicts what it did then."""

import json
import shutil

import pytest

from plserve.schemas.replies import ModelRecord
from plserve.store import Actor, Store
from plserve.writers import to_builtin
from plserve_models.model.stored.upgrades import FORMAT
from plserve_models.options import ENGINE_OPTIONS
from tests.datasets import DATA
from tests.service.api.helpers import assert_same, ok, predict
from tests.stored_format import layout

every_format = pytest.mark.parametrize("number", range(1, FORMAT + 1))
older_formats = pytest.mark.parametrize("number", range(1, FORMAT))


def check_predictions(client, folder):
    expected = json.loads((folder / "expected.json").read_text())
    for alias, then in expected["predictions"].items():
        now = predict(client, alias, expected["X"]) | {"model_id": then["model_id"]}
        if (folder.name, alias) == ("format1", "perceptron"):  # It is no better than chance.
            then |= {"flags": [["weak_model"]] * 4, "status": ["review"] * 4}
        for name in then.keys() - {"warnings"}:
            assert_same(now[name], then[name])
        for view in ("samples", "features", "report"):
            assert client.get(f"/models/{alias}/{view}").status_code == 200
    engines = {item["engine"] for item in ok(client.get("/models"))["items"]}
    assert engines == ENGINE_OPTIONS.keys() - ({"auto"} if folder.name == "format1" else set())


def test_no_stored_field_changes_unnoticed():
    assert layout() == (DATA / "layout.txt").read_text(), "See docs/storage.md, on the format."


@every_format
def test_a_store_opens(number, tmp_path, make_client):
    folder = DATA / f"format{number}"
    client = make_client(data_dir=shutil.copytree(folder / "store", tmp_path / "old"))
    check_predictions(client, folder)
    assert ok(client.get("/audit/verify"))["ok"]
    assert {job["state"] for job in ok(client.get("/jobs"))["items"]} == {"succeeded"}
    records = ok(client.get("/predictions"))["items"]
    assert [record["sample_id"] for record in records] == list("DCBA" if number > 1 else "")


@older_formats
def test_stored_summaries_come_back_as_their_models_have_them_now(number, tmp_path, make_client):
    data_dir = shutil.copytree(DATA / f"format{number}" / "store", tmp_path / "old")
    away = next((data_dir / "models").iterdir())
    away.rename(tmp_path / away.name)
    client = make_client(data_dir=data_dir)
    assert ok(client.get(f"/models/{away.stem}")).keys() == ModelRecord.__dataclass_fields__.keys()
    (tmp_path / away.name).rename(away)
    store = client.app.state.service.store
    store.sweep()

    results = {job["result"]["model_id"]: job["result"] for job in ok(client.get("/jobs"))["items"]}
    for record in ok(client.get("/models"))["items"]:
        summary = to_builtin(store.models.load(record["model_id"]).model.summary)
        assert record["verdict"]["headline"] and record == record | summary
        assert record == ok(client.get(f"/models/{record['model_id']}"))
        assert record == results[record["model_id"]]


@older_formats
def test_a_start_does_not_wait_for_every_summary(number, tmp_path, monkeypatch):
    monkeypatch.setattr("plserve.store.record_upgrades._SECONDS_AT_A_TIME", -1)
    monkeypatch.setattr("plserve.store.store.RENEW_SECONDS", 60)
    with Store.open(shutil.copytree(DATA / f"format{number}" / "store", tmp_path / "old")) as store:

        def upgraded():
            return sum("verdict" in job.result for job in store.jobs.page().items)

        store.models.upgrades.begin()
        assert upgraded() == 1
        store.models.upgrades.take_turn()
        assert upgraded() == 2
        assert store.models.record("pls")["verdict"]
        assert all(record["verdict"] for record in store.models.page().items)
        assert upgraded() == 6


@older_formats
def test_a_restored_model_is_answered_with_its_upgraded_summary(number, tmp_path, monkeypatch):
    monkeypatch.setattr("plserve.store.store.RENEW_SECONDS", 60)
    with Store.open(shutil.copytree(DATA / f"format{number}" / "store", tmp_path / "old")) as store:
        model_id, admin = store.aliases.all()[0].model_id, Actor("admin")
        store.aliases.delete(store.aliases.all()[0].name, admin)
        store.models.retire(model_id, admin)
        assert store.models.restore(model_id, admin)["verdict"]["headline"]


@every_format
def test_exports_import(number, client):
    folder = DATA / f"format{number}"
    for path in folder.glob("*.export.json"):
        alias = path.name.removesuffix(".export.json")
        ok(client.post(f"/models/import?alias={alias}", content=path.read_bytes()), 201)
    check_predictions(client, folder)
