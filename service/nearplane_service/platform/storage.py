"""Where model files and uploaded data are kept: a folder, or S3."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any

import sqlalchemy as sa
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from nearplane_service.platform.errors import DiskFull, Unavailable

_MARK = "nearplane-installation"
"""Names the database that the files belong to. Without it, the storage is away: a volume that isn't mounted."""


@dataclass(frozen=True)
class Folder:
    """A part of the storage. `in_use` selects the keys that rows refer to, and the janitor removes the others."""

    name: str
    in_use: "sa.Select[Any] | None" = None

    def key(self, file: str) -> str:
        return f"{self.name}/{file}"


class Storage:
    """Files by key. Reading a key that is absent raises FileNotFoundError."""

    def __init__(self, location: str) -> None:
        self._store: ObjectStore
        self._folder: Path | None = None
        if location.startswith("s3://"):
            self._store = _open_s3(location)
        elif "://" in location and not location.startswith("file://"):
            raise ValueError("it must be a folder, or s3://bucket/prefix")
        else:
            # From the root, so that a folder that is away at first is an outage like any other.
            self._folder = Path(location.removeprefix("file://")).resolve()
            self._store = LocalStore()

    def adopt(self, installation: str, is_first: bool) -> None:
        """Make the storage ready for use, unless it already is. A database has one storage, for all its processes."""
        with _reporting_outage():
            try:
                self._store.head(self._path(_MARK))
            except FileNotFoundError:
                if not is_first:
                    raise ValueError(
                        "it is not the one that the database is used with; give every process the same storage, "
                        f"or, to start over in this one, put a file {_MARK} in it that says {installation}"
                    ) from None
                self._put(_MARK, installation.encode())

    def installation(self) -> str:
        with _reporting_outage():
            return self._store.get(self._path(_MARK)).bytes().to_bytes().decode(errors="replace").strip()

    def probe(self) -> None:
        with _reporting_outage():
            self._store.head(self._path(_MARK))

    def write(self, key: str, content: bytes | IO[bytes]) -> None:
        """Store a file durably, so that a database row may then refer to it."""
        self.probe()
        with _reporting_outage():
            self._put(key, content)

    def read(self, key: str) -> bytes:
        with self._reading():
            return self._store.get(self._path(key)).bytes().to_bytes()

    def copy_to(self, key: str, target: IO[bytes]) -> None:
        with self._reading():
            for chunk in self._store.get(self._path(key)).stream():
                target.write(chunk)
            target.seek(0)

    def discard(self, *keys: str) -> None:
        """Remove files that nothing refers to any more. The janitor takes any that stays behind."""
        for key in keys:
            with suppress(OSError, BaseError):
                if self._folder is None:
                    self._store.delete(key)
                else:
                    (self._folder / key).unlink()

    def older_than(self, folder: str, moment: datetime) -> list[str]:
        with _reporting_outage():
            if self._folder is None:
                listed = (item for batch in self._store.list(folder) for item in batch)
                return [item["path"] for item in listed if item["last_modified"] < moment]
            # obstore's listing hides the half-written files that a crash leaves.
            keys = []
            for path in (self._folder / folder).glob("*"):
                with suppress(FileNotFoundError):
                    if datetime.fromtimestamp(path.stat().st_mtime, UTC) < moment:
                        keys.append(f"{folder}/{path.name}")
            return keys

    def _path(self, key: str) -> str:
        return key if self._folder is None else str(self._folder / key)

    def _put(self, key: str, content: bytes | IO[bytes]) -> None:
        if not isinstance(content, bytes):
            content.seek(0)
        self._store.put(self._path(key), content)
        if self._folder is not None:
            _sync(self._folder, key)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        missing = None
        with _reporting_outage():
            try:
                yield
            except FileNotFoundError as error:
                missing = error
        if missing is not None:
            self.probe()
            raise missing


def _open_s3(url: str) -> S3Store:
    """Keys, region and endpoint come from the usual AWS_* variables."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT") or ""
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": "3s",
            "read_timeout": "30s",
            "timeout": "10m",
        },
        # The default retries for three minutes, during which a request would get no 503.
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
    )


def _sync(root: Path, key: str) -> None:
    """obstore renames a local file into place without syncing it or the folders that lead to it."""
    for path in (Path(key), *Path(key).parents):
        descriptor = os.open(root / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _reporting_outage() -> Iterator[None]:
    try:
        yield
    except (OSError, BaseError) as error:
        cause = str(error).partition("\n")[0]
        if "No space left" in cause or "quota exceeded" in cause:
            raise DiskFull("disk_full", "the disk is full, and a file could not be written; free some space") from error
        raise Unavailable("storage_unavailable", f"the storage is not available: {cause}") from error
