"""A job as its own process sees it, and what that process tells its worker."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeVar

from nearplane.errors import NearplaneError
from nearplane_service.jobs.store import upload_key
from nearplane_service.platform.errors import DiskFull, Unavailable
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage

Result = TypeVar("Result")


@dataclass(frozen=True)
class Advanced:
    progress: float
    stage: str
    point: dict[str, Any] | None = None


@dataclass(frozen=True)
class Succeeded:
    result: object


@dataclass(frozen=True)
class Failed:
    code: str
    detail: str


class RunningJob:
    """While it runs, the janitor leaves the files whose names start with its id and a dot."""

    def __init__(self, job: str, settings: Settings, send: Callable[[Advanced], None]) -> None:
        self.id = job
        self.settings = settings
        self.storage = Storage(settings.storage, settings.background_timeout)
        self._send = send
        self._progress = 0.0

    def report(self, progress: float, stage: str, point: dict[str, Any] | None = None) -> None:
        self._progress = progress
        self._send(Advanced(progress, stage, point))

    def outlast_outage(self, step: Callable[[], Result]) -> Result:
        """Wait for the storage, for as long as the job's time limit allows."""
        while True:
            try:
                return step()
            except DiskFull:
                raise
            except Unavailable:
                self.report(self._progress, "waiting for the storage")
                time.sleep(1)

    @contextmanager
    def open_upload(self, part: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            try:
                self.storage.copy_to(upload_key(self.id, part), file)
            except FileNotFoundError:
                raise NearplaneError("data_lost", "the job's data is gone from the storage; send it again") from None
            yield file
