"""What a kind of job supplies, what it is given while it runs, and how the kinds are found."""

import pkgutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import IO, Any, TypeVar

import msgspec
import sqlalchemy as sa

from nearplane.errors import NearplaneError
from nearplane_service.backend import Backend
from nearplane_service.jobs.store import Claim, upload_key
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.errors import DiskFull, Unavailable
from nearplane_service.platform.settings import Settings
from nearplane_service.platform.storage import Storage

Result = TypeVar("Result")

_KINDS = "nearplane_service.jobs.kinds"


@dataclass(frozen=True)
class Update:
    """How far a job has come, with perhaps a point of its learning curve."""

    progress: float
    stage: str
    point: dict[str, Any] | None = None


class Outdated(Exception):
    """What a job started from has changed meanwhile, so it starts again."""


class RunningJob:
    """A job as its own process sees it. Meanwhile the janitor leaves the files named `ID` or `ID.*`."""

    def __init__(self, job: str, settings: Settings, send: Callable[[Update], None]) -> None:
        self.id = job
        self.settings = settings
        self.storage = Storage(settings.storage, settings.background_timeout)
        self._send = send
        self._progress = 0.0

    def report(self, progress: float, stage: str, point: dict[str, Any] | None = None) -> None:
        self._progress = progress
        self._send(Update(progress, stage, point))

    def outlast_outage(self, step: Callable[..., Result], *arguments: object) -> Result:
        """Make a call, and wait for the storage for as long as the job's time limit allows."""
        while True:
            try:
                return step(*arguments)
            except DiskFull:
                raise
            except Unavailable:
                self.report(self._progress, "waiting for the storage")
                time.sleep(1)

    @contextmanager
    def open_upload(self, part: str, key: str | None = None) -> Iterator[IO[bytes]]:
        """Give a copy of one of the job's uploads, or of the file `key` in its place."""
        with tempfile.TemporaryFile() as file:
            try:
                self.storage.copy_to(key or upload_key(self.id, part), file)
            except FileNotFoundError:
                raise NearplaneError("data_lost", "the job's data is gone from the storage; send it again") from None
            yield file


class JobSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a job is to do, as it is stored. If the job has uploads, a field `parts` names them.

    A new field needs a default, since the jobs that an earlier release queued lack it.
    """


@dataclass(frozen=True)
class Kind:
    activity: str
    """One word for messages, such as `scoring`."""
    spec: type[JobSpec]
    run: str
    """As `module:function`, so that only the process that children are forked from has its slow imports.

    It gets the spec and a RunningJob, perhaps more than once. A NearplaneError fails the job. The result must pickle.
    """
    publish: Callable[[Any, Claim, Backend, sa.Connection], Mapping[str, object]]
    """In the worker, once, within the transaction that ends the job. It turns the result into columns of its row.

    A Conflict fails the job, and Outdated repeats it.
    """
    crash_code: str
    """The job's error if its process dies."""
    memory_advice: str = "send less data"
    refresh: Callable[[Database, str, Any], JobSpec] | None = None
    """In the worker, before each attempt: it brings a model's spec up to date. An InvalidInput fails the job."""


@cache
def find_kinds() -> Mapping[str, Kind]:
    """Return every kind, by the name that is stored with its jobs."""
    names = (module.name for module in pkgutil.iter_modules(import_module(_KINDS).__path__))
    return {name: import_module(f"{_KINDS}.{name}").KIND for name in names}
