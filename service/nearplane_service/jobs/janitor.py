"""Removing old jobs, and the files that nothing refers to any more.

Only a file whose origin the database has noted is ever removed. Any other was stored under a database that has since
been replaced by an older copy, and stays for `nearplane recover`.
"""

import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta
from itertools import islice

import sqlalchemy as sa

from nearplane_service.backend import Backend, prepare_stores
from nearplane_service.jobs.store import ACTIVE, ACTIVE_JOBS, RESULTS, UPLOADS
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import installation, jobs, now, origins
from nearplane_service.platform.errors import DiskFull, enumerate_some
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage, origin_of

logger = logging.getLogger(__name__)

_FOLDERS = (*Backend.folders, UPLOADS, RESULTS)


def open_stores(settings: Settings) -> None:
    """Prepare the stores, and say so if the database is older than the storage."""
    prepare_stores(settings)
    with Backend(settings, settings.background_timeout) as backend:
        _report_unknown(backend, stored := list_files(backend.storage))
        with suppress(DiskFull):
            backend.releases.save_missing_records(stored)


def prune_jobs(backend: Backend, days: float) -> None:
    """Delete the jobs that ended over `days` ago, a few at a time so that no other write is held up."""
    is_old = jobs.c.status.not_in(ACTIVE) & (jobs.c.finished_at < now() - timedelta(days=days))
    delete = jobs.delete().where(jobs.c.number.in_(sa.select(jobs.c.number).where(is_old).limit(500)))
    while removed := backend.database.change(delete):
        logger.info("removed %d jobs that ended more than %g days ago", removed, days)


def sweep(backend: Backend, age: float) -> None:
    """Remove the files that no row refers to. A file comes before its row, so it must be `age` seconds old."""
    moment, stored = time.time() - age, list_files(backend.storage)
    noted = set(backend.database.values(sa.select(origins.c.id).where(origins.c.noted_at < moment)))
    if backend.storage.installation() not in backend.database.values(sa.select(installation.c.id)):
        logger.warning("the storage belongs to another database, so no file in it is cleaned up")
        return
    stray = find_stray(backend.database, (key for key, written in stored.items() if written < moment))
    if removed := backend.storage.discard(*stray - _report_unknown(backend, stored)):
        logger.info("removed %d files that nothing refers to", removed)
    spent = iter(noted - set(map(origin_of, stored)))
    while some := list(islice(spent, 500)):
        backend.database.change(origins.delete().where(origins.c.id.in_(some)))


def list_files(storage: Storage) -> dict[str, float]:
    """Return the time at which each file was written."""
    return {key: written for folder in _FOLDERS for key, written in storage.list(folder.name).items()}


def find_stray(database: Database, keys: Iterable[str]) -> set[str]:
    """Return the files that no row refers to, and that are not of a job under way."""
    # Before the results: a job that ends in between is then seen as one or as the other.
    active = set(database.values(ACTIVE_JOBS))
    wanted = {key for folder in _FOLDERS if folder.in_use is not None for key in database.values(folder.in_use)}
    return {key for key in keys if key not in wanted and origin_of(key) not in active}


def find_unknown(backend: Backend, keys: Collection[str]) -> set[str]:
    """Return the files that the database has never heard of."""
    known = set(backend.database.values(sa.select(origins.c.id)))
    # The database may know a job as under way, and not the version that came of it.
    records = backend.releases.read_records(key for key in keys if origin_of(key) not in known)
    known -= {origin_of(row["file"]) for row in records}
    return {key for key in find_stray(backend.database, keys) if origin_of(key) not in known}


def _report_unknown(backend: Backend, keys: Collection[str]) -> set[str]:
    """Return the same, and log what they are."""
    if unknown := find_unknown(backend, keys):
        rows = backend.releases.read_records(unknown)
        versions = sorted(f"{row['model']} version {row['version']}" for row in rows)
        logger.warning(
            "the storage has %d files that the database has never heard of, as after restoring an older one, in %s%s. "
            "They stay until `nearplane recover` takes them back in, or `nearplane recover --discard` removes them",
            len(unknown),
            ", ".join(sorted({key.partition("/")[0] for key in unknown})),
            f"; among them are {enumerate_some(versions)}" if versions else "",
        )
    return unknown
