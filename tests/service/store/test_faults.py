import errno
import os
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from plserve.errors import DiskFull, NotFound, StoreUnavailable
from plserve.schemas.requests import LONGEST_TEXT
from plserve.store import Actor, Store
from plserve_models.errors import UnusableInput
from tests.databases import Relay
from tests.service.store.helpers import ANA, files_in

ODD_TEXTS = ["", "a\x00b", "\ud800", "../../etc", "x" * 100_000, "9" * 30, "-1", "²", "%s :x ?"]


@pytest.mark.parametrize("failing_sync", [0, 1], ids=["file", "folder"])
def test_a_full_volume_stores_nothing_and_passes(store, save, data_dir, monkeypatch, failing_sync):
    for write in (save, lambda: store.jobs.submit("train", b"x", {}, ANA, max_queued=1)):
        before, outcomes = files_in(data_dir), iter(range(2))

        def sync(_descriptor, outcomes=outcomes):
            if next(outcomes) == failing_sync:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(DiskFull):
            patch.setattr(os, "fsync", sync)
            write()
        assert files_in(data_dir) == before
        write()
    assert len(files_in(data_dir)) == 2


@contextmanager
def full_database(store, sql):
    engine = store._database.engine
    if engine.dialect.name == "sqlite":

        def cap(connection, *_):
            connection.execute("PRAGMA max_page_count = 1")  # no more than it has now

        sa.event.listen(engine, "checkout", cap)
        yield
        sa.event.remove(engine, "checkout", cap)
        engine.dispose()
    else:
        sql(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE disk_full; END'"
        )
        sql("CREATE TRIGGER no_room BEFORE INSERT ON audit EXECUTE FUNCTION no_room()")
        yield
        sql("DROP TRIGGER no_room ON audit")


def test_a_full_database_stores_nothing_and_passes(store, save, sql, data_dir):
    first = save()
    with full_database(store, sql):
        with pytest.raises(DiskFull):
            save(alias="oil", description="x" * 10_000)
        assert store.models.load(first).model_id == first
    assert files_in(data_dir) == [f"models/{first}.joblib"]
    save(alias="oil", description="x" * 10_000)
    assert (store.audit.verify().ok, store.audit.verify().entries) == (True, 3)


def test_a_roll_back_spends_the_reserve(store, save, data_dir, monkeypatch):
    old, new = save(), save(alias="oil")
    store.models.retire(old, ANA)
    dialect = store._database.engine.dialect
    commit = dialect.do_commit

    def commit_if_room(connection):
        if (data_dir / "reserve").exists():
            connection.rollback()
            raise OSError(errno.ENOSPC, "No space left on device")
        commit(connection)

    monkeypatch.setattr(dialect, "do_commit", commit_if_room)
    store.models.restore(old, ANA)
    (data_dir / "reserve").touch()
    assert store.aliases.set("oil", old, ANA, reason="back", expected=new).model_id == old


def test_macos_is_asked_to_empty_the_drives_cache(store, save, sql, monkeypatch):
    fcntl, asked = pytest.importorskip("fcntl"), []
    save()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    save()
    assert asked == [51, 51]  # the file, and its folder
    if store._database.embedded:
        assert sql("PRAGMA fullfsync") == [(1,)]


def test_a_database_outage_is_reported_and_passes(postgresql_url, data_dir, model):
    with Relay(postgresql_url) as relay, Store.open(data_dir, relay.url) as store:
        secret = store.keys.create("lims", "train", ANA)
        claim = store.idempotency.claim("lims", "key", "body")
        calls = [
            lambda: store.models.save(model, ANA, data_sha256="d"),
            lambda: store.keys.authenticate(secret),
            store.models.page,
            store.jobs.take,
            store.check,
        ]
        for call in calls:
            call()
        with relay.outage():
            for call in calls:
                with pytest.raises(StoreUnavailable):
                    call()
            store.idempotency.release(claim)
            assert store.keys.cached_authenticate(secret) is None
        for call in calls:
            call()
        with relay.outage():
            pass
        assert len(store.models.page().items) == len(files_in(data_dir)) == 2
        assert store.audit.verify().ok


@pytest.mark.slow
def test_a_paused_database_is_an_outage_too(postgresql_url, data_dir, monkeypatch):
    with Relay(postgresql_url) as relay, Store.open(data_dir, relay.url) as store:
        with relay.stall(), monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
            patch.setattr("plserve.store.database.postgres.ANSWER_SECONDS", 0.2)
            store.check()
        assert store.keys.authenticate(store.keys.create("lims", "train", ANA)).name == "lims"


def test_a_commit_whose_reply_is_lost_keeps_its_file(store, save, monkeypatch):
    dialect = store._database.engine.dialect
    commit = dialect.do_commit

    def commit_unheard(connection):
        commit(connection)
        raise dialect.loaded_dbapi.OperationalError("connection lost")

    claim = store.idempotency.claim("ana", "key", "body")
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(dialect, "do_commit", commit_unheard)
        save(claim=claim)
    store.idempotency.release(claim)
    model_id = store.idempotency.claim("ana", "key", "body").record["model_id"]
    assert store.models.load(model_id).model_id == model_id


def test_an_absent_volume_is_an_outage_and_not_damage(store, save, data_dir, tmp_path):
    model_id = save()
    store.jobs.submit("train", b"x", {}, ANA, max_queued=1)
    lease = store.jobs.take()
    calls = [
        store.check,
        save,
        lambda: store.models.load(model_id),
        lambda: store.jobs.read_input(lease, int),
    ]
    parts = ("store-id", "models", "jobs", "tmp")
    for name in parts:
        (data_dir / name).rename(tmp_path / name)
    for call in calls:
        with pytest.raises(StoreUnavailable):
            call()
    for name in parts:
        (tmp_path / name).rename(data_dir / name)
    for call in calls:
        call()


def test_the_sweep_removes_leftovers_but_no_unknown_model(store, save, data_dir):
    purged = save()
    store.models.retire(purged, ANA)
    store.models.purge(purged, ANA)
    waiting, ended = (store.jobs.submit("train", b"", {}, ANA, max_queued=2).job_id for _ in "ab")
    store.jobs.cancel(ended)
    old_kept = [f"jobs/{waiting}.input", f"models/m-{'0' * 20}.joblib"]
    old = [*old_kept, "jobs/j-lost.input", "tmp/lost"]
    new_kept = ["jobs/j-new.input", "tmp/new"]
    for name in (*old, *new_kept, f"jobs/{ended}.input", f"models/{purged}.joblib"):
        (data_dir / name).touch()
    for name in old:
        os.utime(data_dir / name, (0, 0))
    store.sweep()
    assert files_in(data_dir) == sorted(old_kept + new_kept)


def test_odd_text_works_or_is_refused_but_never_faults(store, save):
    model_id = save()
    calls = [
        store.models.load,
        store.models.record,
        store.jobs.get,
        store.jobs.cancel,
        store.audit.verify,
        lambda text: store.models.retire(text, ANA),
        lambda text: store.models.restore(text, ANA),
        lambda text: store.models.purge(text, ANA),
        lambda text: store.models.page(text=text[:LONGEST_TEXT]),
        lambda text: store.models.page(engine=text, task=text),
        lambda text: store.models.page(cursor=text),
        lambda text: store.audit.page(action=text, subject=text),
        lambda text: store.evaluations.keep(Actor(text, text), "m", {}, noted=text),
        lambda text: store.aliases.set("a", text, ANA, reason="r"),
        lambda text: store.aliases.set("a", model_id, ANA, reason=text, expected=text),
        lambda text: store.aliases.delete(text, ANA, reason=text),
        lambda text: store.keys.create(text, "train", ANA),
        lambda text: store.keys.revoke(text, ANA),
        lambda text: store.idempotency.claim("ana", text, text),
        lambda text: store.jobs.submit("train", b"", {"type": text}, ANA, max_queued=99),
        lambda text: store.jobs.page(owner=text, state=text),
        lambda text: save(columns={"id": text}, description=text),
    ]
    for text in ODD_TEXTS:
        for call in calls:
            try:
                call(text)
            except (UnusableInput, NotFound) as error:
                assert len(error.detail.encode()) < 500
    assert store.audit.verify().ok
