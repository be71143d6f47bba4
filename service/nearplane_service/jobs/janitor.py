"""Removing old jobs, and the files that nothing refers to, which a crash between a file and its row leaves behind."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import find_kinds
from nearplane_service.jobs.store import ACTIVE, UPLOADS
from nearplane_service.platform.database.schema import installation, jobs, now

logger = logging.getLogger(__name__)


def prune_jobs(backend: Backend, days: float) -> None:
    """Delete the jobs that ended over `days` ago, a few at a time so that no other write is held up."""
    is_old = jobs.c.status.not_in(ACTIVE) & (jobs.c.finished_at < now() - timedelta(days=days))
    delete = jobs.delete().where(jobs.c.number.in_(sa.select(jobs.c.number).where(is_old).limit(500)))
    while True:
        with backend.database.write() as connection:
            if not (removed := connection.execute(delete).rowcount):
                return
        logger.info("removed %d jobs that ended more than %g days ago", removed, days)


def sweep(backend: Backend, age: float) -> None:
    """Remove the files that no row refers to. A file comes before its row, so it must be `age` seconds old."""
    moment = now() - timedelta(seconds=age)
    folders = [*backend.folders, UPLOADS, *(folder for kind in find_kinds().values() for folder in kind.folders)]
    old = [key for folder in folders for key in backend.storage.older_than(folder.name, moment)]
    with backend.database.read() as connection:
        ours = connection.scalar(sa.select(installation.c.id))
        # Before the results: a job that ends in between is then seen as one or as the other.
        active = set(connection.scalars(sa.select(jobs.c.id).where(jobs.c.status.in_(ACTIVE))))
        wanted = {key for folder in folders if folder.in_use is not None for key in connection.scalars(folder.in_use)}
    if backend.storage.installation() != ours:
        logger.warning("the storage belongs to another database, so no file in it is cleaned up")
        return
    # A job's files are named after it.
    stray = [key for key in old if key not in wanted and key.partition("/")[2].partition(".")[0] not in active]
    if removed := backend.storage.discard(*stray):
        logger.info("removed %d files that nothing refers to", removed)
