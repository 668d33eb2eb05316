import hashlib
import json
import os
import subprocess
from dataclasses import replace
from time import perf_counter

import numpy as np
import pytest

from plserve.errors import Conflict, ModelCorrupt, NotFound, Retired
from plserve.store import Actor
from plserve.store.files import model_files
from plserve.store.files.model_files import footprint
from plserve_models.errors import UnusableInput
from plserve_models.model.prediction import predict
from plserve_models.model.stored import to_plain
from plserve_models.options import train_options
from plserve_models.training import train
from tests import datasets
from tests.service.store.helpers import ANA, all_pages, files_in, together


def ids(records):
    return [record["model_id"] for record in records]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("colon", {"preprocess": datasets.LOG_SNV, "n_components": 3}),
        ("colon", {"n_components": 2, "keep": 20, "cv": {"folds": 3}}),
        ("colon", {"engine": "perceptron", "algorithm": "dual", "cv": {"folds": 3}}),
        ("colon", {"engine": "svm", "kernel": "rbf", "C": 1, "gamma": 1e-3, "cv": {"folds": 3}}),
        ("gasoline", {"engine": "pca", "preprocess": [{"step": "msc"}], "cv": {"folds": 3}}),
        ("oliveoil", {"algorithm": "simpls", "permutations": 5}),
    ],
)
def test_every_engine_predicts_the_same_after_a_restart(open_store, name, options):
    data = datasets.load(name)
    data = replace(data, y=None, target_names=None) if options.get("engine") == "pca" else data
    model = train(data, train_options(options))
    record = open_store().models.save(model, ANA, data_sha256=data.sha256())
    before = predict(model, data)
    after = predict(open_store().models.load(record["model_id"]).model, data)
    assert (after.labels, after.status) == (before.labels, before.status)
    for field in ("values", "scores", "t2", "q"):
        if getattr(before, field) is not None:
            np.testing.assert_allclose(getattr(after, field), getattr(before, field), rtol=1e-10)


def test_the_record_is_plain_json_with_its_provenance(store, model, data_dir):
    details = {"alias": "oil", "description": "Öl", "columns": {"id": "sample"}}
    record = store.models.save(model, Actor("lims", "r1"), data_sha256="abc", **details)
    content = (data_dir / "models" / f"{record['model_id']}.joblib").read_bytes()
    provenance = record["provenance"]
    assert json.loads(json.dumps(record, allow_nan=False)) == record == store.models.record("oil")
    assert (record["n_samples"], record["aliases"], record["description"]) == (16, ["oil"], "Öl")
    assert record["columns"] == {"id": "sample"}
    assert provenance["model_sha256"] == hashlib.sha256(content).hexdigest()
    assert (provenance["data_sha256"], provenance["created_by"]) == ("abc", "lims")
    assert provenance["software"]["numpy"] == np.__version__
    entries = [(e.action, e.actor, e.request_id, e.at) for e in store.audit.page().items]
    assert entries == [
        (action, "lims", "r1", record["created_at"]) for action in ("alias.set", "model.train")
    ]


def test_an_import_says_so(store, save):
    model_id = save(imported_from={"model_id": "elsewhere"})
    assert store.models.record(model_id)["provenance"]["imported_from"] == {"model_id": "elsewhere"}
    assert store.audit.page().items[0].action == "model.import"


def test_of_racing_calls_for_one_alias_the_losers_store_nothing(open_store, model, data_dir):
    stores = [open_store(), open_store()] * 3
    results = together(
        *(lambda s=s: s.models.save(model, ANA, data_sha256="d", alias="oil") for s in stores)
    )
    assert sum(isinstance(result, Conflict) for result in results) == 5
    assert len(stores[0].models.page().items) == len(files_in(data_dir)) == 1
    assert stores[0].audit.verify().entries == 2


def flip_a_bit_unnoticeably(path):
    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "damage", [flip_a_bit_unnoticeably, lambda path: path.write_bytes(b""), os.unlink]
)
def test_a_damaged_file_is_refused_cached_or_not_until_it_is_put_back(
    store, open_store, save, data_dir, damage
):
    damaged, sound = save(), save()
    path = data_dir / "models" / f"{damaged}.joblib"
    original = path.read_bytes()
    store.models.load(damaged)
    store.models.cached(damaged)
    restarted = open_store()
    damage(path)
    assert store.models.cached(damaged, since=perf_counter()) is None
    assert store.models.cached(damaged) is None
    for worker in (store, restarted):
        with pytest.raises(ModelCorrupt, match=damaged):
            worker.models.load(damaged)
        assert worker.models.load(sound).model_id == sound
    path.write_bytes(original)
    assert store.models.load(damaged).model_id == damaged


def test_a_foreign_file_is_refused_even_with_a_matching_checksum(store, save, data_dir, sql):
    model_id = save()
    (data_dir / "models" / f"{model_id}.joblib").write_bytes(b"junk")
    sql(f"UPDATE models SET sha256 = '{hashlib.sha256(b'junk').hexdigest()}'")
    with pytest.raises(ModelCorrupt, match="not a model"):
        store.models.load(model_id)


def test_a_model_is_read_once_and_then_served_without_blocking(store, save, database_url):
    save(alias="oil")
    assert store.models.cached("oil") is None
    first, *others = together(*[lambda: store.models.load("oil")] * 4)
    assert all(other is first for other in others)
    assert store.models.load("oil") is first
    save(alias="another")
    assert store.models.cached("oil") is (None if database_url else first)


def test_preloading_takes_aliased_then_new_models_and_passes_over_damage(
    store, open_store, save, data_dir, monkeypatch
):
    aliased, old, damaged, new, retired = save(alias="oil"), save(), save(), save(), save()
    store.models.retire(retired, ANA)
    (data_dir / "models" / f"{damaged}.joblib").unlink()
    worker = open_store()
    worker.models.preload()
    monkeypatch.setattr(model_files, "decode", None)
    assert [worker.models.load(ref).model_id for ref in ("oil", new)] == [aliased, new]
    with pytest.raises(ModelCorrupt):
        worker.models.load(old)


def test_the_cache_drops_the_model_that_went_unused_for_longest(store, open_store, save):
    first, second, third = save(), save(), save()
    size = footprint(to_plain(store.models.load(first).model))
    models = open_store(cache_bytes=int(2.5 * size)).models
    loaded = {model_id: models.load(model_id) for model_id in (first, second, first, third)}
    kept = [models.load(model_id) is loaded[model_id] for model_id in (first, third, second)]
    assert kept == [True, True, False]


def test_a_model_larger_than_the_cache_is_served_but_not_kept(open_store, save):
    model_id, small = save(), open_store(cache_bytes=100)
    assert small.models.load(model_id) is not small.models.load(model_id)


def test_retirement_holds_at_once_in_another_worker_and_can_be_undone(store, open_store, save):
    model_id, worker = save(), open_store()
    worker.models.load(model_id)
    store.models.retire(model_id, ANA, reason="drift")
    store.models.retire(model_id, ANA)
    assert worker.models.cached(model_id) is None
    with pytest.raises(Retired):
        worker.models.load(model_id)
    assert worker.models.load(model_id, retired_too=True).model_id == model_id
    assert worker.models.record(model_id)["retired_at"]
    assert (worker.models.page().items, ids(worker.models.page(retired=True).items)) == (
        [],
        [model_id],
    )
    assert store.models.restore(model_id, ANA)["retired_at"] is None
    store.models.restore(model_id, ANA)
    assert worker.models.load(model_id).model_id == model_id
    trail = [(entry.action, entry.reason) for entry in store.audit.page().items]
    assert trail == [("model.restore", None), ("model.retire", "drift"), ("model.train", None)]


def test_a_model_in_use_can_be_neither_retired_nor_purged(store, save):
    model_id = save(alias="oil")
    with pytest.raises(Conflict, match="'oil'"):
        store.models.retire(model_id, ANA)
    with pytest.raises(Conflict, match="Retire it"):
        store.models.purge(model_id, ANA)


def test_a_purge_erases_every_copy(store, save, data_dir):
    job = store.jobs.submit("train", b"", {}, ANA, max_queued=1)
    claim = store.idempotency.claim("ana", "k", "f")
    model_id = save(description="Patient Zero", claim=claim, lease=store.jobs.take())
    store.models.retire(model_id, ANA)
    store.models.purge(model_id, ANA)
    with pytest.raises(NotFound):
        store.models.record(model_id)
    with pytest.raises(Retired, match="purged"):
        store.idempotency.claim("ana", "k", "f")
    assert store.jobs.get(job.job_id).result is None
    assert files_in(data_dir) == []
    assert store.audit.verify().ok
    assert "Patient" not in repr(store.audit.page())
    # Through another process: closing SQLite's files in this one would drop its locks.
    assert subprocess.run(["grep", "-ri", "Patient Zero", data_dir]).returncode == 1


def test_pages_run_newest_first_and_ignore_newcomers(store, save):
    saved = [save() for _ in range(4)]
    first = store.models.page(limit=2)
    save()
    second = store.models.page(limit=2, cursor=first.next)
    assert ids(first.items + second.items) == saved[::-1]
    assert second.next is None


def test_filters_take_text_as_text(store, save):
    plain = save(description="Straße 1000", alias="Line-A")
    odd = save(description="ÖL 100% a_b c/d\\e")
    found = {
        "%": [odd],
        "_": [odd],
        "/": [odd],
        "\\": [odd],
        "öl": [odd],
        "STRASSE": [plain],
        "line-a": [plain],
        "line_a": [],
        "syrup  line 1000": [plain],
        "line öl": [],
        "a " * 1000: [odd, plain],
        "' OR 1=1 --": [],
        plain[:12]: [plain],
        "syrup": [odd, plain],
    }
    assert {text: ids(all_pages(store.models.page, text=text, limit=1)) for text in found} == found
    assert ids(store.models.page(engine="pls", task="regression").items) == [odd, plain]
    assert store.models.page(engine="svm").items == []
    assert store.models.page(task="classification").items == []


def test_an_unusable_description_stores_nothing(save, data_dir):
    for text in ("a\x00b", "a\ud800b"):
        with pytest.raises(UnusableInput, match="description"):
            save(description=text)
    assert files_in(data_dir) == []
