"""Removing the files that nothing refers to, which a crash between a file and its row leaves behind."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.ledger import ACTIVE
from nearplane_service.platform.database.schema import datasets, installation, jobs, now
from nearplane_service.registry.datasets import dataset_key

logger = logging.getLogger(__name__)


def sweep(backend: Backend, age: float) -> None:
    """A file is written before its row, so only those older than `age` seconds are judged."""
    moment = now() - timedelta(seconds=age)
    old = [key for folder in ("models", "uploads", "datasets") for key in backend.storage.older_than(folder, moment)]
    with backend.database.read() as connection:
        ours = connection.scalar(sa.select(installation.c.id))
        # Before the versions: a job that ends in between is then seen as one or as the other.
        active = set(connection.scalars(sa.select(jobs.c.id).where(jobs.c.status.in_(ACTIVE))))
        wanted = set(map(dataset_key, connection.scalars(sa.select(datasets.c.id))))
    wanted |= backend.catalog.files()
    if backend.storage.installation() != ours:
        logger.warning("the storage belongs to another database, so no file in it is cleaned up")
        return
    # A job's uploads and its model file are named after it.
    stray = [key for key in old if key not in wanted and key.partition("/")[2].partition(".")[0] not in active]
    backend.storage.discard(*stray)
    if stray:
        logger.info("removed %d files that nothing refers to", len(stray))
