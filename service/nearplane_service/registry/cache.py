"""Loaded models, so that classifying touches neither the database nor the storage."""

import itertools
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from nearplane_service.platform.errors import NotFound, Unavailable
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.files import Damaged, load_model
from nearplane_service.registry.served import Served, StoredVersion

_Key = tuple[str, str | None]


@dataclass
class _Entry:
    """What a reference meant at a revision of its model, or later."""

    served: Served
    revision: int
    used: int


class ModelCache:
    """Maps a name and a reference to a loaded version. `refresh` follows the references that have moved."""

    def __init__(self, catalog: Catalog, storage: Storage, most_bytes: int) -> None:
        self._catalog = catalog
        self._storage = storage
        self._most_bytes = most_bytes
        self._entries: dict[_Key, _Entry] = {}
        self._clock = itertools.count()
        self._changing = threading.Lock()
        # A look-up holds its name's lock to the end, so that an older answer never replaces a newer one, and a
        # file is loaded once however many requests wait for it. Names share locks, to bound their number.
        self._looking = [threading.Lock() for _ in range(64)]

    def peek(self, name: str, reference: str | None) -> Served | None:
        """Never blocks."""
        entry = self._entries.get((name, reference))
        if entry is None:
            return None
        entry.used = next(self._clock)
        return entry.served

    def get(self, name: str, reference: str | None) -> Served:
        with self._lock_of(name):
            return self.peek(name, reference) or self._look_up((name, reference))

    def refresh(self, names: Collection[str] | None = None) -> None:
        """Catch up with some models, or with all that are loaded. In an outage, what is loaded stays."""
        names = names or {name for name, _ in self._entries.copy()}
        with suppress(Unavailable):
            revisions = self._catalog.revisions(names) if names else {}
            for name in names:
                with self._lock_of(name):
                    for key, entry in self._entries.copy().items():
                        # A revision falls when the database is restored, or fails over to a replica that lags.
                        if key[0] == name and entry.revision != revisions.get(name, 0):
                            self._follow(key, entry)

    def _lock_of(self, name: str) -> threading.Lock:
        return self._looking[hash(name) % len(self._looking)]

    def _follow(self, key: _Key, entry: _Entry) -> None:
        """The new version is loaded before the old one goes."""
        try:
            self._look_up(key, entry.used)
            return
        except (NotFound, Damaged):
            pass
        except Unavailable:
            # With the storage away, the old version serves on, but not if it was deleted.
            with suppress(NotFound):
                self._catalog.resolve(key[0], str(entry.served.stored.version))
                return
        with self._changing:
            self._entries.pop(key, None)

    def _look_up(self, key: _Key, used: int | None = None) -> Served:
        revision = self._catalog.revisions([key[0]]).get(key[0], 0)
        stored = self._catalog.resolve(*key)
        loaded = (entry.served for entry in self._entries.copy().values())
        try:
            served = next((served for served in loaded if served.stored == stored), None) or self._load(stored)
        except (NotFound, Damaged):
            # The version may have been deleted just now, and the reference may mean another.
            if self._catalog.resolve(*key) == stored:
                raise
            return self._look_up(key, used)
        with self._changing:
            self._entries[key] = _Entry(served, revision, next(self._clock) if used is None else used)
            self._evict(keep=served)
        return served

    def _load(self, stored: StoredVersion) -> Served:
        report = self._catalog.report(stored.model, str(stored.version))
        model = load_model(self._storage, stored.file, f"model {stored.model}, version {stored.version}")
        return Served(
            stored,
            model,
            report.columns,
            report.label,
            report.reading,
            report.provenance.group if report.provenance else None,
        )

    def _evict(self, keep: Served) -> None:
        """The least recently used go first. A version larger than the whole cache stays until the next is loaded."""
        last_use: dict[Served, int] = {}
        for entry in self._entries.values():
            last_use[entry.served] = max(entry.used, last_use.get(entry.served, 0))
        excess = sum(served.nbytes for served in last_use) - self._most_bytes
        gone = set()
        for served in sorted(last_use, key=last_use.__getitem__):
            if excess > 0 and served is not keep:
                gone.add(served)
                excess -= served.nbytes
        for key in [key for key, entry in self._entries.items() if entry.served in gone]:
            del self._entries[key]
