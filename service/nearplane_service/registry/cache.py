"""Loaded models, so that classifying touches neither the database nor the storage."""

import threading

from nearplane_service.errors import NotFound, Unavailable
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.files import Damaged, load_model
from nearplane_service.registry.served import Served, StoredVersion
from nearplane_service.storage import Storage


class ModelCache:
    """Maps a name and a reference to a loaded version. `refresh` follows the references that have moved."""

    def __init__(self, catalog: Catalog, storage: Storage) -> None:
        self._catalog = catalog
        self._storage = storage
        self._entries: dict[tuple[str, str | None], Served] = {}
        # Held from looking a reference up to storing it, so that an older answer never replaces a newer.
        self._lock = threading.Lock()

    def peek(self, name: str, reference: str | None) -> Served | None:
        """Never blocks."""
        return self._entries.get((name, reference))

    def get(self, name: str, reference: str | None) -> Served:
        return self.peek(name, reference) or self._look_up(name, reference)

    def refresh(self, name: str | None = None) -> None:
        """Look up again what one model, or all, have in the cache. In an outage, what is loaded stays."""
        with self._lock:
            keys = [key for key in self._entries if name in (None, key[0])]
        for key in keys:
            try:
                self._look_up(*key)
            except (NotFound, Damaged):
                with self._lock:
                    self._entries.pop(key, None)
            except Unavailable:
                return

    def _look_up(self, name: str, reference: str | None) -> Served:
        with self._lock:
            stored = self._catalog.resolve(name, reference)
            served = next((served for served in self._entries.values() if served.stored == stored), None)
            self._entries[name, reference] = served = served or self._load(stored)
            return served

    def _load(self, stored: StoredVersion) -> Served:
        report = self._catalog.describe(stored.model, str(stored.version))
        model = load_model(self._storage, stored.file, f"model {stored.model}, version {stored.version}")
        return Served(stored, model, report["columns"], report["label"], (report["reading"] or {}).get("decimal"))
