"""The data folder: its layout, and files that are private and either whole or absent."""

import errno
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from plserve.errors import StoreUnavailable
from plserve.store.faults import translated

if sys.platform != "win32":
    import fcntl

Bytes: TypeAlias = bytes | bytearray | memoryview

ABANDONED_SECONDS = 300
RESERVE_BYTES = 4 * 2**20
# How file systems, above all network shares, say that they do not offer an operation.
_NOT_OFFERED = {
    getattr(errno, name)
    for name in ("EACCES", "EBADF", "EINVAL", "ENOSYS", "ENOTSUP", "ENOTTY", "EOPNOTSUPP", "EPERM")
}


def new_id(prefix: str) -> str:
    """A random ID. The prefix keeps spreadsheets from reading it as a number."""
    return f"{prefix}-{secrets.token_hex(10)}"


class Volume:
    """Where each file lives. Only IDs that the server made become part of a path."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.database = self.root / "plserve.db"
        self.marker = self.root / "store-id"
        self.reserve = self.root / "reserve"
        self.models = self.root / "models"
        self.jobs = self.root / "jobs"
        self.scratch = self.root / "tmp"
        self.folders = (self.models, self.jobs, self.scratch)

    def model_file(self, model_id: str) -> Path:
        return self.models / f"{model_id}.joblib"

    def job_file(self, job_id: str) -> Path:
        return self.jobs / f"{job_id}.input"

    def create(self) -> None:
        """Make the folders, and close them to other users."""
        for folder in (self.root, *self.folders):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        own = tuple(path.name for path in (self.database, self.marker, self.reserve, *self.folders))
        # A folder that also holds other things, such as a home folder, is not ours to close.
        dedicated = all(path.name.startswith(own) for path in self.root.iterdir())
        for folder in (self.root, *self.folders) if dedicated else self.folders:
            with _if_offered():  # a mounted volume may belong to another user
                folder.chmod(0o700)
        sync_folder(self.root)

    def create_database(self) -> None:
        """Create the database as a private file. SQLite would make it readable by all."""
        with suppress(FileExistsError):
            self.database.touch(mode=0o600, exist_ok=False)
        for path in self.root.glob(f"{self.database.name}*"):
            with suppress(PermissionError, FileNotFoundError):
                path.chmod(0o600)

    def store_id(self) -> str | None:
        try:
            return self.marker.read_text("ascii", errors="replace").strip()
        except FileNotFoundError:
            return None

    def require_mounted(self) -> None:
        """Raise if the whole folder is gone, so that this is not reported as one lost file."""
        with translated():
            if self.store_id() is None:
                raise StoreUnavailable("The data folder is not there. Check that it is mounted.")

    def require_folders(self) -> None:
        """Clean-up scripts delete empty folders, so make those again that usually are."""
        self.require_mounted()
        with translated():
            if not self.models.is_dir():
                raise StoreUnavailable("The data folder has lost `models`. Put that folder back.")
            for folder in (self.jobs, self.scratch):
                folder.mkdir(mode=0o700, exist_ok=True)

    def write(self, path: Path, content: Bytes) -> None:
        """Write a file atomically, and return only once it would survive a power cut."""
        descriptor, name = tempfile.mkstemp(dir=self.scratch)
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                _sync(descriptor)
            draft = draft.replace(path)
            sync_folder(path.parent)
        except BaseException:
            discard(draft)
            raise

    def keep_reserve(self) -> None:
        """Create the file that keeps room for removals and roll-backs. Fails on a full disk."""
        if self.reserve.exists():
            return
        if shutil.disk_usage(self.root).free < 2 * RESERVE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        # Zeros would take no room on a file system that compresses.
        self.write(self.reserve, os.urandom(RESERVE_BYTES // 16) * 16)

    def sweep(self) -> None:
        """Remove the temporary files that killed processes left behind."""
        for path in self.scratch.iterdir():
            if abandoned(path):
                discard(path)


def abandoned(path: Path) -> bool:
    """Whether the file is so old that no running process can still be about to commit it."""
    try:
        return time.time() - path.stat().st_mtime > ABANDONED_SECONDS
    except FileNotFoundError:
        return False


def discard(path: Path) -> None:
    """Remove a file that is no longer needed. A failure is ignored: it changes no answer."""
    with suppress(OSError):
        path.unlink()


def sync_folder(folder: Path) -> None:
    """Make the folder's list of files durable. Windows and some shares have no call for that."""
    with _if_offered():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    """Flush a file to the disk. On macOS, `fsync` alone leaves it in the drive's cache."""
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        with _if_offered():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def _if_offered() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_OFFERED:
            raise
