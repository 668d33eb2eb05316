import hashlib
import json

import pytest

from plserve.store import Actor, audit
from tests.service.store.helpers import ANA, all_pages, together


def note(store, count):
    for number in range(count):
        store.evaluations.keep(Actor("ana", "r"), f"m{number % 2}", {}, noted={"n": number})


def test_entries_are_paged_and_filtered(store):
    note(store, 5)
    assert [entry.seq for entry in all_pages(store.audit.page, limit=2)] == [5, 4, 3, 2, 1]
    assert [entry.new for entry in store.audit.page(subject="m1").items] == [{"n": 3}, {"n": 1}]
    assert store.audit.page(action="key.create").items == []


def test_the_hash_can_be_recomputed_as_documented(store, data_dir):
    note(store, 1)
    (entry,) = store.audit.page().items
    store_id = (data_dir / "store-id").read_text().strip()
    fields = [store_id, 1, entry.at, "ana", "model.evaluate", "m0", None, '{"n":0}', None, "r"]
    assert entry.hash == hashlib.sha256(json.dumps(fields).encode()).hexdigest()


def test_concurrent_writers_keep_one_chain(open_store, monkeypatch):
    monkeypatch.setattr(audit, "MAX_PAGE_SIZE", 7)
    workers = [open_store() for _ in range(4)]
    assert together(*(lambda w=w: note(w, 15) for w in workers)) == [None] * 4
    result = workers[0].audit.verify()
    assert (result.ok, result.entries, result.problem) == (True, 60, None)


def test_an_edit_of_any_column_is_found(store, sql):
    note(store, 3)
    sql("CREATE TABLE saved AS SELECT * FROM audit")
    for column in (
        "at",
        "actor",
        "action",
        "subject",
        "old",
        "new",
        "reason",
        "request_id",
        "hash",
    ):
        sql(f"UPDATE audit SET \"{column}\" = 'x' WHERE seq = 2")
        result = store.audit.verify()
        assert (result.ok, result.entries, result.problem) == (False, 1, "Entry 2 was changed.")
        assert len(store.audit.page().items) == 3
        sql(
            f'UPDATE audit SET "{column}" = (SELECT "{column}" FROM saved WHERE seq = 2) '
            "WHERE seq = 2"
        )
        assert store.audit.verify().ok


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("DELETE FROM audit WHERE seq = 1", "Entry 1 was removed"),
        ("DELETE FROM audit WHERE seq = 2", "Entry 2 was removed"),
        ("DELETE FROM audit WHERE seq = 3", "ends at entry 2, but 3"),
        ("DELETE FROM audit", "ends at entry 0, but 3"),
        ("UPDATE head SET audit_seq = 2", "not the one that was written"),
        (
            "INSERT INTO audit (seq, at, actor, action, subject, hash) "
            "VALUES (9, 'a', 'b', 'c', 'd', 'e')",
            "not the one that was written",
        ),
    ],
)
def test_removed_and_added_entries_are_found(store, sql, statement, problem):
    note(store, 3)
    sql(statement)
    result = store.audit.verify()
    assert not result.ok
    assert problem in result.problem


def test_later_entries_do_not_hide_a_truncation(store, sql):
    note(store, 2)
    sql("DELETE FROM audit WHERE seq = 2")
    note(store, 1)
    assert store.audit.verify().problem == "Entry 2 was removed."


def test_a_hash_kept_elsewhere_exposes_a_consistent_rewrite(store, sql):
    note(store, 2)
    kept = store.audit.verify().head_hash
    note(store, 1)
    assert store.audit.verify(kept).ok
    sql("DELETE FROM audit WHERE seq > 1")
    sql("UPDATE head SET audit_seq = 1, audit_hash = (SELECT hash FROM audit)")
    store.evaluations.keep(ANA, "other", {}, noted=None)
    assert store.audit.verify().ok
    assert not store.audit.verify(kept).ok
