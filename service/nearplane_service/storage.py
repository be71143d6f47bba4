"""Where model files and uploaded data are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from nearplane_service.errors import Unavailable


class Storage:
    """Files by key. Reading a key that is absent raises FileNotFoundError."""

    def __init__(self, location: str) -> None:
        self._store: ObjectStore = from_url(location) if "://" in location else LocalStore(location, mkdir=True)

    def write(self, key: str, content: bytes | IO[bytes]) -> None:
        """Store a file durably, so that a database row may then refer to it."""
        with _reporting_outage("write"):
            if not isinstance(content, bytes):
                content.seek(0)
            self._store.put(key, content)
            if isinstance(self._store, LocalStore):
                _sync(Path(self._store.prefix or "/"), key)

    def read(self, key: str) -> bytes:
        with _reporting_outage("read"):
            return self._store.get(key).bytes().to_bytes()

    def copy_to(self, key: str, target: IO[bytes]) -> None:
        with _reporting_outage("read"):
            for chunk in self._store.get(key).stream():
                target.write(chunk)
        target.seek(0)

    def probe(self) -> None:
        with _reporting_outage("look for"), suppress(FileNotFoundError):
            self._store.head("models/probe")

    def discard(self, *keys: str) -> None:
        """Remove files that nothing refers to any more. One that stays behind harms nothing."""
        for key in keys:
            with suppress(OSError, BaseError):
                self._store.delete(key)


def _sync(root: Path, key: str) -> None:
    """obstore renames a local file into place without syncing it or the folders that lead to it."""
    for path in (Path(key), *Path(key).parents):
        descriptor = os.open(root / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _reporting_outage(action: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except (OSError, BaseError) as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable("storage_unavailable", f"the storage could not {action} a file: {cause}") from error
