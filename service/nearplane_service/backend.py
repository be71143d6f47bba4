"""The stores that the API and the workers share, opened from the settings."""

import sqlite3

import sqlalchemy as sa
from obstore.exceptions import BaseError

from nearplane.errors import NearplaneError
from nearplane_service.database.connection import Database
from nearplane_service.database.migrate import migrate
from nearplane_service.database.schema import installation
from nearplane_service.datasets import Datasets
from nearplane_service.errors import Unavailable
from nearplane_service.jobs.heartbeat import Heartbeat
from nearplane_service.jobs.ledger import Ledger
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.releases import Releases
from nearplane_service.settings import Settings
from nearplane_service.storage import Storage


class Backend:
    """The stores must have been prepared."""

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.database)
        self.storage = Storage(settings.storage)
        self.catalog = Catalog(self.database)
        self.releases = Releases(self.database, self.storage)
        self.datasets = Datasets(self.database, self.storage)
        self.ledger = Ledger(self.database, self.storage, self.releases)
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
    with database.read() as connection:
        identifier = connection.execute(sa.select(installation.c.id)).scalar_one()
    database.keep_reserve()
    database.engine.dispose()
    try:
        Storage(settings.storage).adopt(identifier)
    except (Unavailable, ValueError, BaseError) as error:
        raise NearplaneError(
            "bad_storage", f"can't open the storage (NEARPLANE_STORAGE_URL): {_cause(error)}"
        ) from error


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
