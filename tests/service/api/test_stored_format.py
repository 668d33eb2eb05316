"""What an earlier version stored or exported still opens, and predicts what it did then."""

import json
import shutil

import pytest

from plserve_models.options import ENGINE_OPTIONS
from plserve_models.stored.upgrades import FORMAT
from tests.datasets import DATA
from tests.service.api.helpers import assert_same, ok, predict

pytestmark = pytest.mark.parametrize("number", range(1, FORMAT))


def check_predictions(client, folder):
    expected = json.loads((folder / "expected.json").read_text())
    for alias, then in expected["predictions"].items():
        now = predict(client, alias, expected["X"]) | {"model_id": then["model_id"]}
        for name in then.keys() - {"warnings"}:
            assert_same(now[name], then[name])
        for view in ("samples", "features", "report"):
            assert client.get(f"/models/{alias}/{view}").status_code == 200
    assert {item["engine"] for item in ok(client.get("/models"))["items"]} == set(ENGINE_OPTIONS)


def test_a_store_opens(number, tmp_path, make_client):
    folder = DATA / f"format{number}"
    client = make_client(data_dir=shutil.copytree(folder / "store", tmp_path / "old"))
    check_predictions(client, folder)
    assert ok(client.get("/audit/verify"))["ok"]
    assert {job["state"] for job in ok(client.get("/jobs"))["items"]} == {"succeeded"}


def test_exports_import(number, client):
    folder = DATA / f"format{number}"
    for path in folder.glob("*.export.json"):
        alias = path.name.removesuffix(".export.json")
        ok(client.post(f"/models/import?alias={alias}", content=path.read_bytes()), 201)
    check_predictions(client, folder)
