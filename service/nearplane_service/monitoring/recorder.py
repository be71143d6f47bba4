"""From answers to the log's files. An answer only adds to a buffer; a thread does the rest."""

import logging
import pickle
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from nearplane_service.backend import Backend
from nearplane_service.inference.logged import FILE_BYTES, Entry, Logged
from nearplane_service.monitoring.files import gather, merge_files, write_file
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.processes import repeat
from nearplane_service.platform.settings import Settings
from nearplane_service.registry.logs import HOUR, LogFile
from nearplane_service.registry.served import Served

logger = logging.getLogger(__name__)

FLUSH_EVERY = 3.0
_TIDY_EVERY = 120.0
_MOST_SPILLS = 16
"""So many long answers may wait in their temporary files."""


@dataclass
class _Batch:
    """The entries that make one file."""

    served: Served
    entries: list[Entry]
    database: Database

    @cached_property
    def file(self) -> tuple[LogFile, bytes]:
        """Return the file, made only once: a second try needs the same key, as the first may be committed unseen."""
        return write_file(self.database.new_origin(), gather(self.served, self.entries))


class Recorder:
    def __init__(self, backend: Backend, settings: Settings, count: Callable[[str, int, int], None]) -> None:
        """`count` is told a model's name, how many rows were written, and how many were dropped."""
        self._backend = backend
        self._count = count
        self._most_bytes = settings.log_buffer_bytes
        self._tidy_every = min(_TIDY_EVERY, settings.cleanup_age / 6)
        self._patience = settings.store_timeout
        self._next_try = threading.Event()
        self._entries: deque[tuple[Served, Entry]] = deque()
        self._spills: deque[tuple[Served, IO[bytes]]] = deque()
        # Each has one writer, so that an answer waits for no lock.
        self._added = self._removed = 0
        self._unsent: deque[_Batch] = deque()
        self._flushing = threading.Lock()
        self._due = threading.Event()

    def add(self, served: Served, logged: Logged) -> None:
        """Buffer an answer's rows, or count them as dropped. Only the event loop may call it."""
        dropped = 0
        if logged.file and len(self._spills) < _MOST_SPILLS:
            logged.file.seek(0)
            self._spills.append((served, logged.file))
            self._due.set()
        elif logged.file:
            logged.file.close()
            dropped = logged.spilled
        for entry in logged.entries:
            if self._added - self._removed + entry.size > self._most_bytes:
                dropped += len(entry.ids)
                continue
            self._entries.append((served, entry))
            if (self._added + entry.size) // FILE_BYTES > self._added // FILE_BYTES:
                self._due.set()
            self._added += entry.size
        if dropped:
            self._count(served.stored.model, 0, dropped)

    def flush(self) -> None:
        """Write the buffer. In an outage it raises Unavailable, and what is not written stays for the next time."""
        with self._flushing:
            self._send()
            self._unsent += self._take_batches()
            self._send()
            while self._spills:
                served, file = self._spills[0]
                try:
                    entries = pickle.load(file)
                except EOFError:
                    self._spills.popleft()[1].close()
                else:
                    self._removed -= sum(entry.size for entry in entries)
                    self._unsent.append(_Batch(served, entries, self._backend.database))
                    self._send()

    def catch_up(self) -> None:
        """Wait until what has been answered is written, or can't be. All who wait share the writer's next try."""
        if self._added != self._removed or self._spills:
            tried = self._next_try
            self._due.set()
            tried.wait(self._patience)

    @contextmanager
    def running(self) -> Iterator[None]:
        stopping = threading.Event()
        repeat("prediction log's clean-up", self._tidy, self._tidy_every, stopping)
        writer = threading.Thread(target=self._keep_flushing, args=(stopping,), name="log-writer", daemon=True)
        writer.start()
        try:
            yield
        finally:
            stopping.set()
            self._due.set()
            writer.join()

    def _take_batches(self) -> list[_Batch]:
        groups: dict[tuple[Served, int, int], list[Entry]] = defaultdict(list)
        size = 0
        for _ in range(len(self._entries)):
            served, entry = self._entries.popleft()
            groups[served, entry.milliseconds // (1000 * HOUR), size // (2 * FILE_BYTES)].append(entry)
            size += entry.size
        return [_Batch(served, entries, self._backend.database) for (served, _, _), entries in groups.items()]

    def _send(self) -> None:
        while self._unsent:
            batch = self._unsent[0]
            stored, rows, written = batch.served.stored, sum(len(entry.ids) for entry in batch.entries), False
            try:
                written = self._backend.logs.add(*batch.file, stored.monitoring.salt)
            except Unavailable:
                raise
            except Exception:
                logger.exception("%d rows of model %s could not be logged", rows, stored.model)
            self._unsent.popleft()
            self._removed += sum(entry.size for entry in batch.entries)
            self._count(stored.model, rows * written, rows * (not written))

    def _keep_flushing(self, stopping: threading.Event) -> None:
        is_last = False
        while not is_last:
            self._due.wait(FLUSH_EVERY)
            self._due.clear()
            is_last = stopping.is_set()
            this_try, self._next_try = self._next_try, threading.Event()
            try:
                self.flush()
            except Unavailable as error:
                fate = "loses its last rows" if is_last else "waits"
                logger.warning("the prediction log %s, as %s", fate, error.detail)
            this_try.set()

    def _tidy(self) -> None:
        """Remove expired rows and merge small files. No worker does this, as rows must expire where none runs too."""
        self._backend.logs.expire()
        merge_files(self._backend)
