"""The writer of predictions under load and faults, and how long records are kept."""

import shutil
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from plserve.errors import DiskFull, StoreCorrupt
from plserve.store import Actor, Store, backup
from plserve.store.database import sqlite_files
from plserve.store.history import Batch, NewRecord, history
from tests.service.store.helpers import ANA
from tests.service.store.test_damage import zero_page

DAY = 86_400_000


def submit(store, *sample_ids, request_id=None):
    records = [NewRecord(name, b"hash", "ok", '{"flags":[]}') for name in sample_ids]
    actor = Actor("ana", request_id)
    batch = Batch(actor=actor, model_id="m", alias=None, instrument="", part=0, records=records)
    return store.recorder.submit(batch)


def ids(store):
    return sorted(item.sample_id for item in store.history.page(limit=1000).items)


def test_waiting_calls_share_commits_and_two_workers_record_a_retry_once(open_store):
    workers, commits = [open_store(), open_store()], []
    for worker in workers:
        sa.event.listen(worker._database.engine, "commit", commits.append)
    names = [f"{number:03}" for number in range(200)]
    for written in [submit(each, name, request_id=name) for name in names for each in workers]:
        written.result(60)
    assert ids(workers[0]) == names
    assert len(commits) < 100


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_the_writer_does_not_wait_for_the_audit_trail(store):
    with store._database.write():
        submit(store, "A1").result(5)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("filters", "index"),
    [
        ({"alias": "a"}, "alias"),
        ({"alias": "a", "status": "ok"}, "alias"),
        ({"instrument": "i", "alias": "a"}, "instrument"),
        ({"instrument": "i", "model_id": "m", "since": "2020-01-01T00:00:00Z"}, "stream"),
        ({"status": "rejected", "alias": "a", "model_id": "m"}, "status"),
        ({"sample_id": "s", "status": "review", "instrument": "i", "model_id": "m"}, "sample"),
    ],
)
def test_a_search_reads_one_index_and_sorts_nothing(store, filters, index):
    engine, sent = store._database.engine, []
    sa.event.listen(engine, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
    store.history.page(**filters)
    query, values = next(each for each in sent if "FROM predictions" in each[0])
    with engine.connect() as connection:
        [step] = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}", values)
    assert step.detail.startswith(f"SEARCH predictions USING INDEX ix_predictions_{index} ")


def test_old_records_expire_in_portions(open_store, sql, monkeypatch):
    store = open_store()
    submit(store, "new", "edge", "old1", "old2", "old3").result()
    store.reference_values.add("m", None, {"late": [1.0]}, ANA)
    sql(f"UPDATE predictions SET at = at - {30 * DAY - 60_000} WHERE sample_id <> 'new'")
    sql(f"UPDATE predictions SET at = at - {2 * DAY} WHERE sample_id > 'o'")
    sql(f"UPDATE waiting_references SET at = at - {32 * DAY}")
    store.sweep()
    assert len(ids(store)) == 5
    monkeypatch.setattr(history, "_ERASED_AT_ONCE", 2)
    limited = open_store(record_days=30)
    for _ in range(3):
        limited.sweep()
    assert ids(store) == ["edge", "new"] and not sql("SELECT * FROM waiting_references")
    assert [entry.new["erased"] for entry in store.audit.page(subject="predictions").items] == [
        1,
        2,
    ]

    submit(store, "A1", "A1", "A1").result()
    assert store.history.erase(ANA, sample_id="A1", until=None, reason="why") == 3


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_records_leave_the_reserve_of_a_full_disk_alone(store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(DiskFull):
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4 * 2**20))
        submit(store, "lost").result()
    submit(store, "A1").result()
    assert ids(store) == ["A1"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_backup_holds_the_record_and_does_not_hold_up_the_writer(store, tmp_path, monkeypatch):
    def copy_after_a_prediction(*arguments):
        submit(store, "during").result(5)
        copy_database(*arguments)

    copy_database = backup._copy_database
    monkeypatch.setattr(backup, "_copy_database", copy_after_a_prediction)
    submit(store, "before").result()
    with Store.open(store.backup(tmp_path / "copy").folder) as copy:
        assert ids(copy) == ["before"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_of_a_large_record_only_a_backup_checks_every_page(store, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_files, "_MOST_BYTES_CHECKED_WHOLE", 0)
    submit(store, "A1").result()
    zero_page(data_dir, "ix_predictions_at")
    store.check()
    with pytest.raises(StoreCorrupt):
        store.backup(tmp_path / "copy")
    zero_page(data_dir, "aliases")
    assert not store.audit.verify().ok
