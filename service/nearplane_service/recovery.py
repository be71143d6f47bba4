"""`nearplane recover`: bringing a database that is older than its storage into line with it."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearplane.errors import NearplaneError
from nearplane_service.backend import Backend, prepare_stores
from nearplane_service.jobs.janitor import find_unknown, list_files
from nearplane_service.monitoring.files import read_file, read_period, write_file
from nearplane_service.platform.database.schema import log_files
from nearplane_service.platform.errors import NotFound, count, enumerate_some
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import origin_of
from nearplane_service.registry.datasets import DATASETS, list_dataset
from nearplane_service.registry.files import Damaged
from nearplane_service.registry.logs import LOGS, Period
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.files import open_table
from nearplane_service.tables.profile import profile_table


def recover(settings: Settings, discard: bool) -> Iterator[str]:
    """Take back or discard the files that the database has never heard of, and yield a line on each step."""
    prepare_stores(settings)
    with Backend(settings, settings.background_timeout) as backend:
        yield from _recover(backend, settings, discard)


def _recover(backend: Backend, settings: Settings, discard: bool) -> Iterator[str]:
    if lost := _drop_lost_log_files(backend):
        yield f"Dropped the entries of log files that are missing or damaged, with {count(lost, 'row')}."
    unknown = sorted(find_unknown(backend, stored := list_files(backend.storage)))
    if discard:
        yield f"Removed {count(backend.storage.discard(*unknown), 'file')}."
        return
    records = backend.releases.read_records(unknown)
    for key in (key for key in unknown if key.startswith(DATASETS.key("")) and "#" not in key):
        with suppress(NearplaneError):
            yield f"Took back the data set {_take_back_dataset(backend, key, records, settings)}."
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
    with backend.database.read() as connection:
        listed = connection.scalars(sa.select(log_files.c.key)).all()
    rows = 0
    for key in listed:
        try:
            read_file(backend, key)
        except Damaged:
            with backend.database.write() as connection:
                delete = log_files.delete().where(log_files.c.key == key)
                rows += connection.scalar(delete.returning(log_files.c.rows)) or 0
    return rows


def _take_back_dataset(backend: Backend, key: str, records: list[dict[str, Any]], settings: Settings) -> str:
    """List a data set again, and return its id. If it has the kept rows of a recorded version, it is that model's."""
    with tempfile.TemporaryFile() as file:
        backend.storage.copy_to(key, file)
        with open_table(file, ReadOptions(), settings) as table:
            profile = profile_table(table, (), lenient=True)
    with backend.database.write() as connection:
        backend.database.note_origin(connection, dataset := origin_of(key))
        model = next((row["model"] for row in records if row["job"] == dataset), None)
        list_dataset(connection, dataset, ReadOptions(), profile | {"filename": None}, model)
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
