"""A consistent copy of the embedded store, taken while it is in use."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from plserve.errors import Conflict, DiskFull, StoreUnavailable
from plserve.store.database.schema import jobs, models
from plserve.store.database.sqlite_files import is_damaged
from plserve.store.database.transactions import Database, Reader
from plserve.store.faults import corrupt, service_error, translated
from plserve.store.files.volume import Volume, discard, sync_folder
from plserve_models.errors import UnusableInput


@dataclass(frozen=True)
class Backup:
    """What was copied. The folder serves as a data folder as it is."""

    folder: Path
    n_models: int
    damaged: list[str]
    """Models whose file was already missing or changed."""


def back_up(database: Database, source: Volume, folder: Path) -> Backup:
    if not database.embedded:
        raise UnusableInput(
            "This store is on PostgreSQL. Run pg_dump, and then copy the data folder."
        )
    database.check(now=True)
    target = Volume(folder)
    with _writing_to(target):
        if any(folder.resolve().is_relative_to(part.resolve()) for part in source.folders):
            raise Conflict(f"{folder} is inside the store. Name a folder outside it.")
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise Conflict(f"{folder} is not an empty folder. Name a new one for the backup.")
        try:
            target.create()
            return _copy_store(database, source, target)
        except BaseException:
            for part in target.folders:
                shutil.rmtree(part, ignore_errors=True)
            discard(target.database)
            discard(target.marker)
            raise


@contextmanager
def _writing_to(target: Volume) -> Iterator[None]:
    """Report a failed write as a fault of the backup's folder, and not of the store."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        kind = DiskFull if isinstance(service_error(error), DiskFull) else StoreUnavailable
        raise kind(f"Cannot write the backup to {target.root}: {cause}.") from error


def _copy_store(database: Database, source: Volume, target: Volume) -> Backup:
    """Copy the files while writes go on; then pause writes for a snapshot and the newest files.

    A file is erased only after the commit that drops its row, so during the pause every row has
    its file. The marker comes first and the database last: an interrupted copy will not open.
    """
    _copy(source, target, Path(source.marker.name))
    copies = {name: _copy(source, target, name) for name in _files(database, source)}
    draft = target.scratch / target.database.name
    with closing(sqlite3.connect(source.database)) as snapshot:
        with database.write() as transaction, _writing_to(target):
            wanted = _files(transaction, source)
            copies |= {name: _copy(source, target, name) for name in wanted if name not in copies}
            snapshot.executescript("BEGIN; SELECT version FROM head")
        _copy_database(snapshot, draft)
    for name in copies.keys() - wanted.keys():
        (target.root / name).unlink(missing_ok=True)
    hashes = {name: sha256 for name, sha256 in wanted.items() if sha256}
    changed = (name for name in wanted if copies[name] not in (None, _sha256(target.root / name)))
    if is_damaged(draft) or any(changed):
        if is_damaged(source.database):
            raise corrupt()
        raise StoreUnavailable(
            f"The backup in {target.root} did not read back as it was written. Check that disk."
        )
    draft.replace(target.database)
    sync_folder(target.root)
    damaged = [name.stem for name, sha256 in hashes.items() if copies[name] != sha256]
    return Backup(target.root, len(hashes), sorted(damaged))


def _files(reader: Reader, volume: Volume) -> dict[Path, str | None]:
    """Each file that a row refers to, with its SHA-256 if it is a model's."""
    stored = reader.rows(sa.select(models.c.model_id, models.c.sha256))
    unfinished = reader.rows(sa.select(jobs.c.job_id).where(jobs.c.finished_at.is_(None)))
    files = {volume.model_file(row.model_id): row.sha256 for row in stored}
    files |= {volume.job_file(row.job_id): None for row in unfinished}
    return {path.relative_to(volume.root): sha256 for path, sha256 in files.items()}


def _copy(source: Volume, target: Volume, name: Path) -> str | None:
    """Copy one file and return its SHA-256, or None if it is gone."""
    with translated():
        try:
            content = (source.root / name).read_bytes()
        except FileNotFoundError:
            source.require_mounted()
            return None
    target.write(target.root / name, content)
    return hashlib.sha256(content).hexdigest()


def _sha256(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def _copy_database(snapshot: sqlite3.Connection, target: Path) -> None:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA fullfsync = ON")
        snapshot.backup(copy)
