"""The stores that the API and the workers share, opened from the settings."""

import sqlite3

import sqlalchemy as sa
from obstore.exceptions import BaseError

from nearplane.errors import NearplaneError
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.migrate import migrate
from nearplane_service.platform.database.schema import installation
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.heartbeat import Heartbeat
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.datasets import DATASETS, Datasets
from nearplane_service.registry.files import MODELS
from nearplane_service.registry.logs import LOGS, Logs
from nearplane_service.registry.releases import Releases
from nearplane_service.registry.review import REVIEWS


class Backend:
    """The stores must have been prepared."""

    folders = (MODELS, REVIEWS, DATASETS, LOGS)

    def __init__(self, settings: Settings, timeout: float | None = None) -> None:
        self.database = Database(settings.database, timeout or settings.store_timeout)
        self.storage = Storage(settings.storage, timeout or settings.store_timeout)
        self.catalog = Catalog(self.database)
        self.releases = Releases(self.database, self.storage)
        self.datasets = Datasets(self.database, self.storage)
        self.logs = Logs(self.database, self.storage)
        self.heartbeat = Heartbeat(self.database, settings.worker_timeout)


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
    with database.read() as connection:
        identifier, has_storage = connection.execute(sa.select(installation.c.id, installation.c.has_storage)).one()
    try:
        Storage(settings.storage, settings.background_timeout).adopt(identifier, is_first=not has_storage)
    except (Unavailable, ValueError, BaseError) as error:
        place = "" if settings.storage_url else f", by default {settings.storage}"
        raise NearplaneError(
            "bad_storage", f"can't open the storage (NEARPLANE_STORAGE_URL{place}): {_cause(error)}"
        ) from error
    if not has_storage:
        with database.write() as connection:
            connection.execute(installation.update().values(has_storage=True))


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
