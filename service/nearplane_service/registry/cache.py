"""Loaded models, so that classifying touches neither the database nor the storage."""

import asyncio
import itertools
import threading
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from nearplane_service.platform.errors import NotFound, Unavailable
from nearplane_service.platform.processes import SingleFlight
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.catalog import LATEST, Catalog
from nearplane_service.registry.files import Damaged, load_model
from nearplane_service.registry.served import Served, StoredVersion
from nearplane_service.schemas.reading import Reading

_Key = tuple[str, str | None]


@dataclass
class _Entry:
    """What a reference meant at a revision of its model, or later. `used` is 0 until it is asked for."""

    served: Served
    revision: int
    used: int
    is_stuck: bool = False


class ModelCache:
    """Maps a name and a reference to a loaded version. `refresh` follows the references that have moved.

    A version is entered under every reference that means it, so that each still serves while the database is away.
    No lock is held while a store is asked, so one that hangs holds up only those who need it.
    """

    def __init__(self, catalog: Catalog, storage: Storage, most_bytes: int, timeout: float) -> None:
        """`timeout` is that of the stores. A call may meet it twice: on an old connection, and on a new one."""
        self._catalog = catalog
        self._storage = storage
        self._most_bytes = most_bytes
        self._patience = 2 * timeout + 1
        self._entries: dict[_Key, _Entry] = {}
        self._revisions: dict[str, tuple[int, int]] = {}
        """For each model, when the latest question for its revision was put, and the answer."""
        self._clock = itertools.count()
        self._changing = threading.Lock()
        self._look_ups = SingleFlight[Served]("look-up")
        self._loads = SingleFlight[Served]("load")
        self._moves = SingleFlight[None]("move")

    def peek(self, name: str, reference: str | None) -> Served | None:
        """Never blocks."""
        entry = self._entries.get((name, reference))
        if entry is None:
            return None
        entry.used = next(self._clock)
        return entry.served

    def get(self, name: str, reference: str | None) -> Served:
        """For a thread."""
        return self.peek(name, reference) or self._look_up((name, reference))

    async def wait_for(self, name: str, reference: str | None) -> Served:
        """For the event loop. Callers share one look-up, which goes on when they have given up."""
        key, get = (name, reference), partial(self.get, name, reference)
        try:
            async with asyncio.timeout(self._patience):
                # One that began earlier may have missed a version that the caller knows of.
                if key in self._look_ups:
                    with suppress(NotFound):
                        return await asyncio.wrap_future(self._look_ups.start(key, get))
                return await asyncio.wrap_future(self._look_ups.start(key, get))
        except TimeoutError:
            raise Unavailable("model_loading", f"model {name} is still being loaded; try again") from None

    def refresh(self, names: Collection[str] | None = None) -> None:
        """Catch up with some models, or with all that are loaded. In an outage, what is loaded stays."""
        names = names or {name for name, _ in self._entries.copy()}
        try:
            revisions = self._read_revisions(names) if names else {}
        except Unavailable:
            return
        moves: list[Future[None]] = []
        for key, entry in self._entries.copy().items():
            # A revision falls when the database is restored, or fails over to a replica that lags.
            if (revision := revisions.get(key[0], entry.revision)) != entry.revision:
                move = self._moves.start((key, revision), partial(self._follow, key, entry))
                if not entry.is_stuck:
                    moves.append(move)
        for move in wait(moves, self._patience).done:
            move.result()

    def _read_revisions(self, names: Collection[str]) -> dict[str, int]:
        asked = next(self._clock)
        found = self._catalog.revisions(names)
        revisions = {name: found.get(name, 0) for name in names}
        with self._changing:
            for name, revision in revisions.items():
                if name in found or name in self._revisions:
                    self._revisions[name] = max((asked, revision), self._revisions.get(name, (-1, 0)))
        return revisions

    def _follow(self, key: _Key, entry: _Entry) -> None:
        """The new version is loaded before the old one goes. With the storage away that serves on, unless deleted."""
        with suppress(NotFound, Damaged):
            try:
                # A reference that nobody has asked for is not worth a load.
                if entry.used:
                    self._look_up(key, entry.used)
                    return
            except Damaged:
                raise
            except Unavailable:
                entry.is_stuck = True
                with suppress(Unavailable):
                    self._catalog.resolve(key[0], str(entry.served.stored.version))
                return
        with self._changing:
            if self._entries.get(key) is entry:
                del self._entries[key]

    def _look_up(self, key: _Key, used: int | None = None) -> Served:
        name, served = key[0], None
        while True:
            revision = self._read_revisions([name])[name]
            stored = self._catalog.resolve(*key)
            references = self._references(stored)
            try:
                served = served if served and served.stored == stored else self._load_once(stored)
            except (NotFound, Damaged):
                # The version may have been deleted just now, and the reference may mean another.
                if self._catalog.resolve(*key) == stored:
                    raise
                continue
            with self._changing:
                # An older answer must never replace a newer one, nor outlast a refresh that has passed meanwhile.
                if name in self._revisions and self._revisions[name][1] == revision:
                    for synonym in [(name, reference) for reference in references]:
                        earlier = self._entries.get(synonym)
                        self._entries[synonym] = _Entry(served, revision, earlier.used if earlier else 0)
                    self._entries[key] = _Entry(served, revision, used or next(self._clock))
                    self._evict(keep=served)
                    return served

    def _references(self, stored: StoredVersion) -> frozenset[str | None]:
        model = self._catalog.summarise(stored.model)
        meanings = {**model["aliases"], LATEST: model["latest_version"], None: model["serving_version"]}
        return frozenset([str(stored.version), *(word for word in meanings if meanings[word] == stored.version)])

    def _load_once(self, stored: StoredVersion) -> Served:
        """A change of the policy or the log's settings needs no storage, and so takes effect while that is away."""
        loaded = {entry.served.stored: entry.served for entry in self._entries.copy().values()}
        if stored in loaded:
            return loaded[stored]
        for other, served in loaded.items():
            if other.file == stored.file:
                return replace(served, stored=stored, model=replace(served.model, policy=stored.policy))
        return self._loads.start(stored, partial(self._load, stored)).result()

    def _load(self, stored: StoredVersion) -> Served:
        report = self._catalog.describe(stored.model, str(stored.version))
        model = load_model(self._storage, stored.file, f"model {stored.model}, version {stored.version}")
        return Served(
            stored,
            replace(model, policy=stored.policy),
            report["columns"],
            report["label"],
            Reading(**report["reading"]) if report["reading"] else None,
            report["provenance"]["group"] if report["provenance"] else None,
            report["data_hash"],
        )

    def _evict(self, keep: Served) -> None:
        """The least recently used go first. A version larger than the whole cache stays until the next is loaded."""
        newest_first = sorted(self._entries.values(), key=lambda entry: -entry.used)
        loaded = dict.fromkeys([keep, *(entry.served for entry in newest_first)])
        sizes = dict(zip(loaded, itertools.accumulate(served.nbytes for served in loaded), strict=True))
        for key, entry in self._entries.copy().items():
            if sizes[entry.served] > self._most_bytes and entry.served is not keep:
                del self._entries[key]
