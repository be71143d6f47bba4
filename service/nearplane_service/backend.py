"""The stores that the API and the workers share, opened from the settings."""

from nearplane_service.database.connection import Database
from nearplane_service.datasets import Datasets
from nearplane_service.jobs.ledger import Ledger
from nearplane_service.registry.catalog import Catalog
from nearplane_service.settings import Settings
from nearplane_service.storage import Storage


class Backend:
    """The database must have been migrated."""

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.database)
        self.storage = Storage(settings.storage)
        self.catalog = Catalog(self.database)
        self.datasets = Datasets(self.database, self.storage)
        self.ledger = Ledger(self.database, self.storage, self.catalog)
