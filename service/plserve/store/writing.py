"""Store a file and the rows that refer to it together, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plserve.errors import DiskFull
from plserve.store.database.transactions import Database, Transaction
from plserve.store.faults import translated
from plserve.store.files.volume import Bytes, Volume, discard


@contextmanager
def write_with_file(
    database: Database, volume: Volume, path: Path, content: Bytes
) -> Iterator[Transaction]:
    """Make the file durable, then commit the block. If that surely failed, remove the file."""
    database.require_sound()
    volume.require_folders()
    with translated():
        volume.keep_reserve()
        volume.write(path, content)
    committing = False
    try:
        with database.write() as transaction:
            yield transaction
            committing = True
    except BaseException as error:
        # A commit whose reply was lost may have happened, and then its file must stay.
        if not committing or (database.embedded and isinstance(error, DiskFull)):
            discard(path)
        raise
