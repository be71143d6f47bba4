"""Where model files and uploaded data are kept: a folder, or S3."""

import logging
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import sqlalchemy as sa
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from nearplane_service.platform.errors import DiskFull, Unavailable
from nearplane_service.platform.processes import repeat
from nearplane_service.platform.settings import STORE_TIMEOUT

logger = logging.getLogger(__name__)

_MARK = "nearplane-installation"
"""Names the database that the files belong to. Without it, the storage is away: a volume that isn't mounted."""

_HOLDS, _HOLD_SECONDS = "holds", 300
"""A backup keeps a file fresh in this folder. One that is older was left by a backup that was killed."""

_S3_ERROR = re.compile(r"<Code>(.*?)</Code>\s*(?:<Message>(.*?)</Message>)?")


@dataclass(frozen=True)
class Folder:
    """A part of the storage. `in_use` selects the keys that rows refer to, and the janitor removes the others."""

    name: str
    in_use: "sa.Select[Any] | None" = None

    def key(self, file: str) -> str:
        return f"{self.name}/{file}"


def origin_of(key: str) -> str:
    """Return the id that a file's name starts with. A version's record is its own origin."""
    folder, _, name = key.partition("/")
    return key if folder == "records" else name[:32]


class Storage:
    """Files by key. Reading a key that is absent raises FileNotFoundError."""

    def __init__(self, location: str, timeout: float = STORE_TIMEOUT) -> None:
        """`timeout` is how long S3 may be silent."""
        self._timeout = timeout
        self._store: ObjectStore
        self._uploads: ObjectStore
        self._folder: Path | None = None
        if location.startswith("s3://"):
            # obstore counts the time that a part takes to send as silence.
            self._store, self._uploads = _open_s3(location, timeout), _open_s3(location, max(30, timeout))
        elif "://" in location and not location.startswith("file://"):
            raise ValueError("it must be a folder, or s3://bucket/prefix")
        else:
            # From the root, so that a folder that is away at first is an outage like any other.
            self._folder = Path(location.removeprefix("file://")).expanduser().resolve()
            self._store = self._uploads = LocalStore()

    def adopt(self, installation: str, is_first: bool) -> None:
        """Make the storage ready for use, unless it already is. A database has one storage, for all its processes."""
        with _reporting_outage():
            try:
                self._store.get(self._path(_MARK))
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                if not is_first:
                    raise ValueError(
                        "it is not the one that the database is used with; give every process the same storage, "
                        f"or, to start over in this one, put a file {_MARK} in it that says {installation}"
                    ) from None
                self.mark(installation)

    def mark(self, installation: str) -> None:
        with _reporting_outage():
            self._put(_MARK, installation.encode())

    def installation(self) -> str:
        with _reporting_outage():
            return self._store.get(self._path(_MARK)).bytes().to_bytes().decode(errors="replace").strip()

    def probe(self) -> None:
        """Raise Unavailable if the storage is away. It uses a GET, since S3 gives no reason when it refuses a HEAD."""
        self.installation()

    def write(self, key: str, content: bytes | IO[bytes]) -> None:
        """Store a file durably, so that a database row may then refer to it."""
        self.probe()
        with _reporting_outage():
            self._put(key, content)

    def read(self, key: str) -> bytes:
        with self._reading():
            return self._store.get(self._path(key)).bytes().to_bytes()

    def read_part(self, key: str, start: int, length: int) -> bytes:
        """Return `length` bytes from `start`, or fewer where the file ends."""
        with self._reading():
            return self._store.get_range(self._path(key), start=start, length=length).to_bytes()

    def copy_to(self, key: str, target: IO[bytes]) -> None:
        with self._reading():
            for chunk in self._store.get(self._path(key)).stream():
                target.write(chunk)
            target.seek(0)

    def discard(self, *keys: str) -> int:
        """Remove files that nothing refers to any more, and count them. The janitor takes any that stays behind."""
        try:
            if keys and max(self.list(_HOLDS).values(), default=0) > time.time() - _HOLD_SECONDS:
                return 0
        except Unavailable as error:
            logger.warning("the file %s stays in the storage for now: %s", keys[0], error.detail)
            return 0
        return self._remove(*keys)

    @contextmanager
    def holding_files(self) -> Iterator[None]:
        """Keep every process from removing files, so that all that a row refers to from now on can still be read."""
        key, done = f"{_HOLDS}/{uuid.uuid4().hex}", threading.Event()
        self.write(key, b"")
        repeat("hold on the files", lambda: self.write(key, b""), _HOLD_SECONDS / 10, done)
        try:
            yield
        finally:
            done.set()
            self._remove(key)

    def _remove(self, *keys: str) -> int:
        removed = 0
        for key in keys:
            start = time.monotonic()
            try:
                if self._folder is None:
                    self._store.delete(key)
                else:
                    (self._folder / key).unlink(missing_ok=True)
                removed += 1
            except (OSError, BaseError) as error:
                logger.warning("the file %s stays in the storage for now: %s", key, _cause(error))
                # Each of the others would wait as long.
                if time.monotonic() - start > self._timeout / 2:
                    break
        return removed

    def list(self, folder: str) -> dict[str, float]:
        """Return the time at which each file of a folder was written."""
        with _reporting_outage():
            if self._folder is None:
                listed = (item for batch in self._store.list(folder) for item in batch)
                return {item["path"]: item["last_modified"].timestamp() for item in listed}
            # obstore's listing hides the half-written files that a crash leaves.
            found = {}
            for path in (self._folder / folder).glob("*"):
                with suppress(FileNotFoundError):
                    found[f"{folder}/{path.name}"] = path.stat().st_mtime
            return found

    def _path(self, key: str) -> str:
        return key if self._folder is None else str(self._folder / key)

    def _put(self, key: str, content: bytes | IO[bytes]) -> None:
        if not isinstance(content, bytes):
            content.seek(0)
        if self._folder is not None:
            self._uploads.put(self._path(key), content)
            _sync(self._folder, key)
            return
        # An upload may take its time, for as long as the server answers anything else.
        thread = ThreadPoolExecutor(1, "upload")
        upload = thread.submit(self._uploads.put, key, content)
        thread.shutdown(wait=False)
        while not wait([upload], self._timeout / 2).done:
            with suppress(FileNotFoundError):
                self._store.head(_MARK)
        upload.result()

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


def _open_s3(url: str, timeout: float) -> S3Store:
    """Open a bucket with the keys, region and endpoint of the usual AWS_* variables."""
    # Compose passes empty ones, which obstore would take for values.
    for name in [name for name, value in os.environ.items() if name.startswith("AWS_") and not value]:
        del os.environ[name]
    endpoints = (os.environ.get(f"AWS_ENDPOINT{ending}") for ending in ("_URL_S3", "_URL", ""))
    endpoint = next(filter(None, endpoints), "https://").lower()
    if not endpoint.startswith(("http://", "https://")):
        raise ValueError("the endpoint in AWS_ENDPOINT_URL or AWS_ENDPOINT_URL_S3 must start with https:// or http://")
    is_plain = endpoint.startswith("http://")
    allow_http = os.environ.get("AWS_ALLOW_HTTP", str(is_plain)).lower() in ("1", "true", "on", "yes", "y")
    if is_plain and not allow_http:
        raise ValueError("its endpoint starts with http://, which AWS_ALLOW_HTTP forbids")
    return S3Store.from_url(
        url,
        # Some servers lack the call.
        disable_bulk_delete=True,
        client_options={
            "allow_http": allow_http,
            "connect_timeout": timedelta(seconds=0.75 * timeout),
            "read_timeout": timedelta(seconds=timeout),
            "timeout": "10m",
        },
        # Only what fails quickly is tried again. The default retries for three minutes.
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=timeout / 2)},
    )


def _sync(root: Path, key: str) -> None:
    """Flush a file and the folders that lead to it. obstore renames it into place without doing so."""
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
        cause = _cause(error)
        if "No space left" in cause or "quota exceeded" in cause:
            raise DiskFull("disk_full", "the disk is full, and a file could not be written; free some space") from error
        raise Unavailable("storage_unavailable", f"the storage is not available: {cause}") from error


def _cause(error: Exception) -> str:
    """Return a line on what failed. obstore has S3's words on a later line, and a timeout only in its debug text."""
    text = str(error)
    line = text.partition("\n")[0]
    if refusal := _S3_ERROR.search(text):
        return f"{': '.join(filter(None, refusal.groups()))} ({line.partition('<')[0].rstrip(': ')})"
    return f"no answer in time (NEARPLANE_STORE_TIMEOUT): {line}" if "TimedOut" in text else line
