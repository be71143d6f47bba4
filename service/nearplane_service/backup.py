"""`nearplane backup` and `restore`. A backup is a home folder, whatever stores it was taken from or goes back into."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa

from nearplane.errors import NearplaneError
from nearplane_service.backend import Backend, prepare_stores
from nearplane_service.jobs.janitor import find_stray, list_files
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.migrate import is_current, migrate
from nearplane_service.platform.database.schema import datasets, installation, jobs, metadata, models
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.files import NUMBERS


def back_up(settings: Settings, folder: Path) -> None:
    """Copy the database as it is at one moment, and every file that it then refers to, while the service runs."""
    if folder.exists():
        raise NearplaneError("bad_backup", f"{folder} exists already; name a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = tempfile.TemporaryDirectory(prefix=f"{folder.name}.partial-", dir=folder.parent)
    with partial as scratch, Backend(settings, settings.background_timeout) as source:
        if not is_current(source.database):
            raise NearplaneError("bad_database", "there is no database of this release; check --home, or start it once")
        prepare_stores(home := _as_home(settings, Path(scratch, "home")))
        with Backend(home) as target, source.storage.holding_files():
            target.storage.mark(_copy_rows(source.database, target.database))
            stored = list_files(source.storage)
            needed = stored.keys() - find_stray(target.database, stored)
            _copy_files(source.storage, target.storage, [*needed, *source.storage.list(NUMBERS.name)])
        home.home.rename(folder)


def restore(settings: Settings, folder: Path) -> None:
    """Fill an empty database from a backup. The storage may be new, or the one that the backup was taken from."""
    if not (folder / "nearplane.sqlite").is_file():
        raise NearplaneError("bad_backup", f"{folder} is no backup, as it has no nearplane.sqlite")
    files = Storage(str(folder / "storage"))
    prepare_stores(settings)
    with tempfile.TemporaryDirectory() as scratch, Backend(settings, settings.background_timeout) as target:
        with target.database.read() as connection:
            ours = connection.scalar(sa.select(installation.c.id))
            is_used = any(connection.scalar(sa.select(table.select().exists())) for table in (models, jobs, datasets))
        if is_used or target.storage.installation() not in (ours, files.installation()):
            remedy = "restore into a new --home, or an empty database and storage"
            raise NearplaneError("bad_backup", f"the stores are in use, and were left as they are; {remedy}")
        # A backup of an earlier release is migrated, and must itself stay as it is.
        for file in folder.glob("nearplane.sqlite*"):
            shutil.copyfile(file, Path(scratch, file.name))
        with Backend(_as_home(settings, Path(scratch))) as source:
            migrate(source.database)
            _copy_files(files, target.storage, _list_all(files) - _list_all(target.storage))
            target.storage.mark(files.installation())
            _copy_rows(source.database, target.database)


def _as_home(settings: Settings, folder: Path) -> Settings:
    return settings.model_copy(update={"home": folder.resolve(), "database_url": None, "storage_url": None})


def _list_all(storage: Storage) -> set[str]:
    return {*list_files(storage), *storage.list(NUMBERS.name)}


def _copy_rows(source: Database, target: Database) -> str:
    """Copy every table in one transaction, and return the installation's id. Workers queue the open jobs again."""
    with source.snapshot() as reading, target.write() as writing:
        for table in (table for table in metadata.sorted_tables if table is not installation):
            writing.execute(table.delete())
            for rows in reading.execute(sa.select(table).execution_options(yield_per=200)).mappings().partitions():
                writing.execute(table.insert(), list(map(dict, rows)))
            if not target.is_sqlite and (counter := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, counter.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(counter))))
        identifier: str = reading.execute(sa.select(installation.c.id)).scalar_one()
        writing.execute(installation.update().values(id=identifier))
    return identifier


def _copy_files(source: Storage, target: Storage, keys: Iterable[str]) -> None:
    # A local file has a # in its name until it is whole.
    for key in (key for key in keys if "#" not in key):
        with tempfile.TemporaryFile() as file:
            source.copy_to(key, file)
            target.write(key, file)
