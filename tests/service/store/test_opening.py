import os
import shutil
import socket
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from plserve.errors import NotFound, StoreMismatch, StoreUnavailable
from plserve.server.preparing import prepare_store
from plserve.settings import Settings
from plserve.store import Store
from plserve.store.database import schema
from plserve.store.database.opening import MIGRATIONS
from plserve.store.files.volume import Volume
from plserve_models.errors import UnusableInput
from tests.datasets import DATA
from tests.service.store.helpers import ANA, together

RELEASED = DATA / "format1" / "store"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.usefixtures("store")
def test_the_migrations_give_the_declared_tables(sql):
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [schema.REVISION]
    with sql.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        for name, table in schema.metadata.tables.items():
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_concurrent_first_starts_make_one_store(open_store, sql, data_dir):
    assert sorted(store.is_new for store in together(*[open_store] * 6)) == [False] * 5 + [True]
    assert sql("SELECT store_id FROM head") == [((data_dir / "store-id").read_text().strip(),)]


def test_a_first_start_killed_before_the_marker_can_be_repeated(store, open_store, sql, data_dir):
    store.close()
    sql("UPDATE head SET paired = false")
    (data_dir / "store-id").unlink()
    open_store().check()


@pytest.mark.parametrize("marker", [None, b"store-other\n", b"\xff"])
def test_a_database_refuses_another_folder(store, open_store, data_dir, marker):
    store.close()
    (data_dir / "store-id").unlink()
    if marker:
        (data_dir / "store-id").write_bytes(marker)
    with pytest.raises(StoreMismatch, match="the database belongs to"):
        open_store()


def test_a_folder_refuses_a_new_database_and_loses_nothing(tmp_path, database_url):
    with Store.open(tmp_path / "old") as old:
        old.jobs.submit("train", b"x", {}, ANA, max_queued=1)
    shutil.copytree(tmp_path / "old", tmp_path / "copy", ignore=shutil.ignore_patterns("*.db*"))
    with pytest.raises(StoreMismatch):
        Store.open(tmp_path / "copy", database_url)
    assert len(list((tmp_path / "copy" / "jobs").iterdir())) == 1
    Store.open(tmp_path / "new", database_url).close()


def test_a_newer_database_is_refused(store, open_store, sql):
    store.close()
    sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreMismatch, match="newer"):
        open_store()


def test_everything_is_private_whatever_the_umask(open_store, data_dir, model):
    before = os.umask(0)
    try:
        data_dir.mkdir()
        store = open_store()
        store.models.save(model, ANA, data_sha256="d")
        store.jobs.submit("train", b"x", {}, ANA, max_queued=1)
    finally:
        os.umask(before)
    for path in (data_dir, *data_dir.rglob("*")):
        assert mode(path) == (0o700 if path.is_dir() else 0o600), path


def test_a_folder_with_other_uses_keeps_its_mode(tmp_path):
    (tmp_path / "thesis.txt").touch()
    tmp_path.chmod(0o755)
    Store.open(tmp_path).close()
    modes = [mode(tmp_path / name) for name in (".", "models", "plserve.db")]
    assert modes == [0o755, 0o700, 0o600]


def test_any_folder_name_works(tmp_path):
    folder = tmp_path / "lab data" / "100% é?mode=ro#1"
    with Store.open(folder) as store:
        assert store.keys.authenticate(store.keys.create("lims", "train", ANA)).name == "lims"
    assert (folder / "plserve.db").stat().st_size


def test_a_missing_store_need_not_be_created(data_dir):
    with pytest.raises(NotFound):
        Store.open(data_dir, create=False)
    assert not data_dir.exists()


def test_a_start_that_fails_names_the_cause(tmp_path):
    (tmp_path / "plserve.db").write_text("not a database" * 100)
    with pytest.raises(StoreUnavailable, match="not a database"):
        Store.open(tmp_path)
    with pytest.raises(StoreUnavailable, match="exists"):
        Store.open(tmp_path / "plserve.db")


@pytest.mark.parametrize(
    "url", ["hunter2", "mysql://u:hunter2@h/d", "postgresql://u:hunter2@h:x/d"]
)
def test_a_bad_url_is_refused_without_its_password(data_dir, url):
    with pytest.raises(UnusableInput) as caught:
        Store.open(data_dir, url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
def test_a_server_that_never_answers_does_not_hang_the_start(data_dir):
    pytest.importorskip("psycopg")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://u:hunter2@127.0.0.1:{silent.getsockname()[1]}/d"
        with pytest.raises(StoreUnavailable, match="timeout") as caught:
            Store.open(data_dir, url)
    assert "hunter2" not in str(caught.value)


def test_only_the_start_that_makes_a_store_says_so(data_dir, database_url):
    settings = Settings(data_dir=data_dir, database_url=database_url)
    [line] = prepare_store(settings)
    assert line.startswith(f"Made a new store in {data_dir}")
    assert list(prepare_store(settings)) == []


def test_a_database_of_the_first_release_keeps_its_rows(open_store, sql, data_dir):
    Volume(data_dir).create()
    with sql.engine.begin() as connection:
        settings = Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(settings, "0001")
        with closing(sqlite3.connect(shutil.copy(RELEASED / "plserve.db", data_dir.parent))) as old:
            old.row_factory = sqlite3.Row
            for name in ("head", "models", "records", "aliases", "audit", "jobs", "idempotency"):
                rows = [dict(row) for row in old.execute(f"SELECT * FROM {name}")]
                connection.execute(schema.metadata.tables[name].insert(), rows)
    shutil.copytree(RELEASED, data_dir, ignore=shutil.ignore_patterns("*.db"), dirs_exist_ok=True)
    store = open_store()
    store.models.upgrades.begin()
    assert store.models.record("pls")["verdict"] == vars(
        store.models.load("pls").model.summary.verdict
    )
    assert len(store.models.page().items) == len(store.jobs.page().items) == 6
    assert store.audit.verify().ok and not store.is_new
    # The upgrade fills the new columns, by which a narrower model finds one of its study.
    wide = store.models.load("pls").model
    narrow = replace(wide, summary=replace(wide.summary, n_features=wide.summary.n_features // 2))
    found = [earlier.model_id for earlier in store.models.wider_than(narrow)]
    assert store.models.record("pls")["model_id"] in found
    assert not list(store.models.wider_than(wide))
