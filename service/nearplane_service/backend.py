"""The stores that the API and the workers share, opened from the settings."""

import socket
import sqlite3
from typing import Self

import sqlalchemy as sa
from obstore.exceptions import BaseError

from nearplane.errors import NearplaneError
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.migrate import migrate
from nearplane_service.platform.database.schema import installation, workers
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.datasets import DATASETS, Datasets
from nearplane_service.registry.files import MODELS, RECORDS
from nearplane_service.registry.fingerprints import FINGERPRINTS
from nearplane_service.registry.logs import LOGS, Logs
from nearplane_service.registry.releases import Releases
from nearplane_service.registry.review import REVIEWS


class Heartbeat:
    """Which workers are alive. DBOS leaves a dead worker's jobs pending until someone recovers them."""

    def __init__(self, database: Database, timeout: float) -> None:
        self._database = database
        self._timeout = timeout

    def beat(self, worker: str) -> None:
        seen = {"seen_at": self._database.clock}
        insert = self._database.upsert(workers).values(id=worker, host=socket.gethostname(), **seen)
        self._database.change(insert.on_conflict_do_update(index_elements=["id"], set_=seen))

    def retire(self, worker: str) -> None:
        """Count a worker as dead from now on, so that the next one needn't wait for the timeout."""
        self._database.change(workers.update().where(workers.c.id == worker).values(seen_at=0))

    def alive(self, here: bool = False) -> int:
        """Return how many workers live, in all or on this host."""
        query = sa.select(sa.func.count()).select_from(workers).where(~self._is_stale)
        return int(self._database.values(query.where(workers.c.host == socket.gethostname()) if here else query)[0])

    def dead(self) -> list[str]:
        return self._database.values(sa.select(workers.c.id).where(self._is_stale))

    def forget(self, worker: str) -> None:
        self._database.change(workers.delete().where(workers.c.id == worker, self._is_stale))

    @property
    def _is_stale(self) -> sa.ColumnElement[bool]:
        return workers.c.seen_at < self._database.clock - self._timeout


class Backend:
    """The stores must have been prepared."""

    folders = (MODELS, RECORDS, REVIEWS, FINGERPRINTS, DATASETS, LOGS)

    def __init__(self, settings: Settings, timeout: float | None = None) -> None:
        self.settings = settings
        self.database = Database(settings.database, timeout or settings.store_timeout)
        self.storage = Storage(settings.storage, timeout or settings.store_timeout)
        self.catalog = Catalog(self.database)
        self.releases = Releases(self.database, self.storage)
        self.datasets = Datasets(self.database, self.storage)
        self.logs = Logs(self.database, self.storage)
        self.heartbeat = Heartbeat(self.database, settings.worker_timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.engine.dispose()


def prepare_stores(settings: Settings) -> None:
    """Create or migrate the database, and make the storage ready. Any number of processes may do so at once."""
    try:
        if settings.database_url is None:
            settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
        database = Database(settings.database)
        migrate(database)
    except (sa.exc.SQLAlchemyError, sqlite3.Error, ImportError, ValueError, OSError) as error:
        place = "NEARPLANE_DATABASE_URL" if settings.database_url else f"in {settings.home}"
        raise NearplaneError("bad_database", f"can't open the database ({place}): {_cause(error)}") from error
    try:
        _prepare_storage(settings, database)
    finally:
        database.engine.dispose()


def _prepare_storage(settings: Settings, database: Database) -> None:
    (ours,) = database.rows(sa.select(installation))
    try:
        Storage(settings.storage, settings.background_timeout).adopt(ours["id"], is_first=not ours["has_storage"])
    except (Unavailable, ValueError, BaseError) as error:
        place = "" if settings.storage_url else f", by default {settings.storage}"
        raise NearplaneError(
            "bad_storage", f"can't open the storage (NEARPLANE_STORAGE_URL{place}): {_cause(error)}"
        ) from error
    if not ours["has_storage"]:
        database.change(installation.update().values(has_storage=True))


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
