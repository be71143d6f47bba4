"""`nearplane backup`, `restore` and `recover`.

A backup is a home folder, whatever stores it was taken from or goes back into. To recover is to bring a database that
is older than its storage into line with it.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearplane.errors import NearplaneError
from nearplane_service.backend import Backend, prepare_stores
from nearplane_service.jobs.janitor import find_stray, find_unknown, list_files
from nearplane_service.monitoring.files import read_file, read_period, write_file
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.migrate import is_current, migrate
from nearplane_service.platform.database.schema import datasets, installation, jobs, log_files, metadata, models
from nearplane_service.platform.errors import NotFound, count, enumerate_some
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage, origin_of
from nearplane_service.registry.datasets import DATASETS, list_dataset, profile_upload
from nearplane_service.registry.files import NUMBERS, Damaged
from nearplane_service.registry.logs import LOGS, Period
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload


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
        (ours,) = target.database.values(sa.select(installation.c.id))
        is_used = any(target.database.rows(table.select().limit(1)) for table in (models, jobs, datasets))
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


def recover(settings: Settings, discard: bool) -> Iterator[str]:
    """Take back or discard the files that the database has never heard of, and yield a line on each step."""
    prepare_stores(settings)
    with Backend(settings, settings.background_timeout) as backend:
        if lost := _drop_lost_log_files(backend):
            yield f"Dropped the entries of log files that are missing or damaged, with {count(lost, 'row')}."
        unknown = sorted(find_unknown(backend, stored := list_files(backend.storage)))
        if discard:
            yield f"Removed {count(backend.storage.discard(*unknown), 'file')}."
            return
        records = backend.releases.read_records(unknown)
        for key in (key for key in unknown if key.startswith(DATASETS.key("")) and "#" not in key):
            with suppress(NearplaneError):
                yield f"Took back the data set {_take_back_dataset(backend, key, records)}."
        for row in records:
            if row["file"] in stored and backend.releases.take_back(row):
                yield f"Took back version {row['version']} of model {row['model']}."
        if rows := sum(_take_back_lines(backend, key) for key in unknown if key.startswith(LOGS.key(""))):
            yield f"Took back {count(rows, 'logged row')}."
        if left := sorted(find_unknown(backend, list_files(backend.storage))):
            yield f"These files can't be taken back, and --discard removes them: {enumerate_some(left)}."
        else:
            yield "The database knows every file in the storage."


def _drop_lost_log_files(backend: Backend) -> int:
    """Return how many rows they had. An older database lists files that have since been merged into others."""
    rows = 0
    for file in backend.database.rows(sa.select(log_files.c.key, log_files.c.rows)):
        try:
            read_file(backend, file["key"])
        except Damaged:
            rows += file["rows"] * backend.database.change(log_files.delete().where(log_files.c.key == file["key"]))
    return rows


def _take_back_dataset(backend: Backend, key: str, records: list[dict[str, Any]]) -> str:
    """List a data set again, and return its id. If it has the kept rows of a recorded version, it is that model's."""
    with tempfile.TemporaryFile() as file:
        backend.storage.copy_to(key, file)
        profile = profile_upload(True, backend.settings, Upload(file, ReadOptions(), None))
    with backend.database.write() as connection:
        backend.database.note_origin(connection, origin_of(key))
        model = next((row["model"] for row in records if row["job"] == origin_of(key)), None)
        list_dataset(connection, dataset := key.partition("/")[2], ReadOptions(), profile | {"filename": None}, model)
    return dataset


def _take_back_lines(backend: Backend, key: str) -> int:
    """Add the lines of a file that the log lacks, and count them. A merged file repeats those of its parts."""
    with suppress(Damaged, NotFound):
        lines = read_file(backend, key)
        if (about := lines.about).monitoring is None:
            return 0
        salt, seconds = backend.logs.resume(about.model, about.monitoring), lines.milliseconds / 1000
        period = Period(about.model, seconds.min(), seconds.max() + 1, about.version)
        listed = read_period(backend, period, lambda parts: {given for part in parts for given in part.ids})
        lines = lines.take(np.array([given not in listed for given in lines.ids]))
        if len(lines.ids):
            backend.logs.add(*write_file(backend.database.new_origin(), lines), salt)
        with backend.database.write() as connection:
            backend.database.note_origin(connection, origin_of(key))
        backend.storage.discard(key)
        return len(lines.ids)
    return 0
