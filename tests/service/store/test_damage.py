"""A database that is damaged, deleted or replaced is reported, and takes no model."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from plserve.client.errors import is_transient
from plserve.errors import StoreCorrupt, StoreUnavailable
from plserve.store import Store
from tests.service.api.helpers import classes, ok, refused, train
from tests.service.store.helpers import ANA, files_in


def zero_page(data_dir, name):
    """Wipe the first page of a table or index, and return the file as it was."""
    path = data_dir / "plserve.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(size,)] = connection.execute("PRAGMA page_size")
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name])
    before = path.read_bytes()
    path.write_bytes(before[: size * (page - 1)] + bytes(size) + before[size * page :])
    return before


@pytest.mark.parametrize("name", ["aliases", "records", "api_keys", "ix_aliases_model_id"])
def test_every_check_finds_a_wiped_page(data_dir, tmp_path, model, name):
    with Store.open(data_dir) as store:
        store.models.save(model, ANA, data_sha256="d", alias="oil")
        store.check()
        before = zero_page(data_dir, name)
        for call in (
            store.check,
            lambda: store.backup(tmp_path / "copy"),
            lambda: store.models.save(model, ANA, data_sha256="d"),
        ):
            with pytest.raises(StoreUnavailable, match=r"damaged.*backup") as caught:
                call()
            assert caught.value.code == "store_corrupt" and not is_transient(caught.value)
        found = store.audit.verify()
        assert not found.ok and "damaged" in found.problem
        assert not (tmp_path / "copy").exists()
        (data_dir / "plserve.db").write_bytes(before)
        store.check()


def test_callers_are_not_told_to_try_a_damaged_database_again(make_client, data_dir, model):
    with Store.open(data_dir) as store:
        store.models.save(model, ANA, data_sha256="d", alias="oil")
    zero_page(data_dir, "aliases")
    client = make_client(data_dir=data_dir)
    for path in ("/aliases", "/ready"):
        reply = client.get(path)
        assert "again" not in refused(reply, 503, "store_corrupt")["detail"]
        assert "Retry-After" not in reply.headers
    ok(client.get("/health"))


@pytest.mark.parametrize("name", ["plserve.db", "plserve.db-wal"])
@pytest.mark.parametrize("replaced", [False, True])
def test_no_model_goes_into_a_file_that_is_gone(make_client, data_dir, tmp_path, name, replaced):
    client = make_client(data_dir=data_dir)
    train(client)
    (data_dir / name).rename(tmp_path / name)
    if replaced:
        shutil.copy(tmp_path / name, data_dir / name)
    for reply in (client.post("/train", json=classes()), client.get("/ready")):
        assert name in refused(reply, 503, "store_unavailable")["detail"]
    assert len(files_in(data_dir)) == 1
    assert (data_dir / name).exists() == replaced
    (tmp_path / name).replace(data_dir / name)
    train(client)


@pytest.mark.parametrize("spoil", [lambda old: bytes(100) + old[100:], lambda old: old[:8192]])
def test_a_database_too_damaged_to_open_says_so(data_dir, spoil):
    Store.open(data_dir).close()
    path = data_dir / "plserve.db"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(StoreCorrupt, match="backup"):
        Store.open(data_dir)


@pytest.mark.parametrize("condition", ["data_corrupted", "index_corrupted"])
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_damage_that_postgresql_reports_is_found_and_named(store, sql, condition):
    def spoil(table):
        sql(f"DROP TABLE {table}; CREATE VIEW {table} AS SELECT fail() AS ctid")

    sql(f"CREATE FUNCTION fail() RETURNS int AS 'BEGIN RAISE {condition}; END' LANGUAGE plpgsql")
    assert store.audit.verify().ok
    spoil("records")
    assert "damaged" in store.audit.verify().problem
    spoil("aliases")
    with pytest.raises(StoreCorrupt):
        store.check()


def test_empty_folders_that_were_cleaned_away_come_back(store, data_dir, save):
    for name in ("jobs", "tmp"):
        (data_dir / name).rmdir()
    assert store.models.load(save())
    (data_dir / "tmp").rmdir()
    store.sweep()


def test_a_store_without_its_models_is_not_ready(store, data_dir, save):
    save()
    (data_dir / "models").rename(data_dir / "moved")
    for call in (store.check, save):
        with pytest.raises(StoreUnavailable, match="Put that folder back"):
            call()
