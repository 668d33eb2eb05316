"""Start-up: connect, migrate under a lock, and check that database and folder belong together."""

from pathlib import Path

import sqlalchemy as sa

from plserve.errors import StoreMismatch
from plserve.store.database.dialects import MIGRATION_LOCK, postgresql_engine, sqlite_engine
from plserve.store.database.schema import REVISION, head
from plserve.store.database.transactions import Database
from plserve.store.faults import translated
from plserve.store.files.volume import Volume, new_id

MIGRATIONS = Path(__file__).parent / "migrations"


def open_database(volume: Volume, database_url: str | None) -> Database:
    engine = postgresql_engine(database_url) if database_url else sqlite_engine(volume.database)
    database = Database(engine, volume)
    try:
        database.despite_full_disk(lambda: _prepare(database, volume))
    except BaseException:
        database.close()
        raise
    return database


def new_store_notice(data_dir: Path) -> str:
    return (
        f"Made a new store in {data_dir.resolve()}, with no models and no keys. If you expected "
        "an existing one, check --data-dir, and that its disk is mounted."
    )


def _prepare(database: Database, volume: Volume) -> None:
    with translated():
        volume.create()
        if database.embedded:
            if volume.store_id() and not volume.database.exists():
                raise _mismatch(volume, f"its {volume.database.name} is missing")
            volume.create_database()
        _migrate(database.engine, volume)
        _pair(database, volume)
        database.watch_files()


def _migrate(engine: sa.Engine, volume: Volume) -> None:
    with engine.begin() as connection:
        connection.exec_driver_sql(MIGRATION_LOCK[engine.dialect.name])
        revision = _revision(connection)
        if revision is None and volume.store_id():
            raise _mismatch(volume, "the database is empty")
        if revision != REVISION:
            _upgrade(connection)
        if revision is None:
            store_id = new_id("store")
            first = {"store_id": store_id, "audit_hash": store_id, "audit_seq": 0, "version": 0}
            connection.execute(head.insert().values(paired=False, **first))


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command, config, util  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise StoreMismatch(
            "The database was set up by a newer plserve or by another program. "
            "Upgrade plserve, or give it a database of its own."
        ) from error


def _pair(database: Database, volume: Volume) -> None:
    """Copy the database's store ID to the folder, or check it. A killed start can repeat this."""
    with database.write() as transaction:
        store_id, paired = transaction.rows(sa.select(head.c.store_id, head.c.paired))[0]
        if not paired and volume.store_id() is None:
            volume.write(volume.marker, f"{store_id}\n".encode())
        if volume.store_id() != store_id:
            raise _mismatch(volume, f"the database belongs to {store_id}")
        if not paired:
            transaction.update(head, paired=True)
            database.is_new = True


def _mismatch(volume: Volume, but: str) -> StoreMismatch:
    return StoreMismatch(
        f"The data folder {volume.root} holds {volume.store_id() or 'no store'}, but {but}. "
        "Check PLSERVE_DATA_DIR and PLSERVE_DATABASE_URL, or restore both from one backup."
    )
