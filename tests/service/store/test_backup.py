import errno
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from plserve.errors import Conflict, DiskFull, StoreUnavailable
from plserve.store import Store, backup
from plserve_models.errors import UnusableInput
from tests.service.store.helpers import ANA, all_pages, files_in


@pytest.fixture
def database_url():
    """Only the embedded store has this backup."""


def sound_models(folder):
    """The models of a backup, having checked that its rows, files and trail agree."""
    with Store.open(folder, create=False) as copy:
        records = all_pages(copy.models.page) + all_pages(copy.models.page, retired=True)
        ids = {copy.models.load(r["model_id"], retired_too=True).model_id for r in records}
        assert {path.stem for path in (folder / "models").iterdir()} == ids
        assert copy.audit.verify().ok
        return ids


def test_a_backup_is_a_private_working_store(store, save, tmp_path):
    model_id, secret = save(alias="oil"), store.keys.create("lims", "train", ANA)
    store.jobs.submit("train", b"body", {}, ANA, max_queued=1)
    result = store.backup(tmp_path / "copy")
    assert (result.n_models, result.damaged) == (1, [])
    assert not any(path.stat().st_mode & 0o077 for path in result.folder.rglob("*"))
    with Store.open(result.folder) as copy:
        assert copy.models.load("oil").model_id == model_id
        assert copy.keys.authenticate(secret).name == "lims"
        assert copy.jobs.read_input(copy.jobs.take(), int) == b"body"


def test_purges_and_new_models_during_the_copy_leave_it_whole(store, save, tmp_path, monkeypatch):
    doomed, copy_file, newcomers = [save(), save()], backup._copy, []

    def copy_and_interfere(*arguments):
        digest = copy_file(*arguments)
        while doomed:  # one is copied by now, the other not
            store.models.retire(doomed[-1], ANA)
            store.models.purge(doomed.pop(), ANA)
            newcomers.append(save())
        return digest

    monkeypatch.setattr(backup, "_copy", copy_and_interfere)
    assert store.backup(tmp_path / "copy").damaged == []
    assert sound_models(tmp_path / "copy") == set(newcomers)


def test_backups_beside_a_busy_worker_are_consistent(open_store, store, save, tmp_path):
    done, other = threading.Event(), open_store()

    def churn():
        while not done.wait(0.005):
            model_id = save()
            store.models.retire(model_id, ANA)
            store.models.purge(model_id, ANA)

    kept = save()
    with ThreadPoolExecutor() as pool:
        worker = pool.submit(churn)
        try:
            results = [other.backup(tmp_path / f"copy{number}") for number in range(5)]
        finally:
            done.set()
        worker.result()
    assert all(kept in sound_models(result.folder) and not result.damaged for result in results)


def test_damaged_models_are_named_and_the_rest_is_copied(store, save, data_dir, tmp_path):
    changed, missing, sound = save(), save(), save()
    (data_dir / "models" / f"{changed}.joblib").write_bytes(b"junk")
    (data_dir / "models" / f"{missing}.joblib").unlink()
    assert store.backup(tmp_path / "copy").damaged == sorted([changed, missing])
    assert f"models/{sound}.joblib" in files_in(tmp_path / "copy")


def test_a_backup_overwrites_nothing(store, data_dir):
    for folder in (data_dir, data_dir / "store-id"):
        with pytest.raises(Conflict):
            store.backup(folder)
    for folder in (data_dir / "tmp", data_dir / "jobs" / "copy"):
        with pytest.raises(Conflict, match="inside"):
            store.backup(folder)


def test_a_failed_backup_leaves_nothing_and_can_be_repeated(store, save, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model_id = save()
    with monkeypatch.context() as patch, pytest.raises(DiskFull):
        patch.setattr(backup, "_copy_database", no_room)
        store.backup(tmp_path / "copy")
    assert list((tmp_path / "copy").iterdir()) == []
    assert sound_models(store.backup(tmp_path / "copy").folder) == {model_id}


def test_postgresql_is_sent_to_pg_dump(postgresql_url, data_dir, tmp_path):
    with (
        Store.open(data_dir, postgresql_url) as store,
        pytest.raises(UnusableInput, match="pg_dump"),
    ):
        store.backup(tmp_path / "copy")


def failing_sync(monkeypatch, number, *, folders):
    sync = os.fsync

    def refuse(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode) == folders:
            raise OSError(number, os.strerror(number))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", refuse)


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP, errno.EBADF])
def test_a_share_that_cannot_sync_folders_takes_a_backup(
    store, save, tmp_path, monkeypatch, number
):
    model_id = save()
    failing_sync(monkeypatch, number, folders=True)
    assert sound_models(store.backup(tmp_path / "share").folder) == {model_id}


@pytest.mark.parametrize("folders", [True, False])
def test_a_failing_share_is_named_and_left_empty(store, save, tmp_path, monkeypatch, folders):
    model_id = save()
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable) as caught:
        failing_sync(patch, errno.EIO, folders=folders)
        store.backup(tmp_path / "share")
    assert f"{tmp_path / 'share'}: {os.strerror(errno.EIO)}" in caught.value.detail
    assert sound_models(store.backup(tmp_path / "share").folder) == {model_id}


@pytest.mark.parametrize("part", ["models", "tmp"])
def test_a_backup_reads_back_what_it_wrote(store, save, tmp_path, monkeypatch, part):
    copy_database = backup._copy_database

    def copy_and_lose_bytes(*arguments):
        copy_database(*arguments)
        for path in (tmp_path / "copy" / part).iterdir():
            path.write_bytes(path.read_bytes()[:5000].ljust(path.stat().st_size, b"\1"))

    save()
    monkeypatch.setattr(backup, "_copy_database", copy_and_lose_bytes)
    with pytest.raises(StoreUnavailable, match="did not read back"):
        store.backup(tmp_path / "copy")
    assert list((tmp_path / "copy").iterdir()) == []
