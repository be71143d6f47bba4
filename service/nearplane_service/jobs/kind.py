"""What a kind of job supplies, and how the kinds are found."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

import msgspec
import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.running import RunningJob
from nearplane_service.jobs.store import Claim
from nearplane_service.platform.storage import Folder

_KINDS = "nearplane_service.jobs.kinds"


class JobSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a job is to do, as it is stored. If the job has uploads, a field `parts` names them.

    A worker leaves a job whose spec it can't read, so whatever a job needs of a newer worker must show here. Give
    a new field the default `msgspec.UNSET`: a job that doesn't use it is then stored, and fingerprinted, as before.
    """

    def check(self) -> None:
        """Raise a NearplaneError or a ValueError on anything unknown that the fields' types let through."""


Spec = TypeVar("Spec", bound=JobSpec)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Kind(Generic[Spec, Result]):
    activity: str
    """One word for messages and error codes, such as `scoring`."""
    spec: type[Spec]
    run: Callable[[Spec, RunningJob], Result]
    """In the child, perhaps more than once. A NearplaneError fails the job. The result must pickle."""
    publish: Callable[[Result, Claim, Backend, sa.Connection], Mapping[str, object]]
    """In the worker, once, within the transaction that ends the job. It returns columns of the job's row.

    A Conflict fails the job.
    """
    preload: Sequence[str] = ()
    """Slow modules that `run` imports. Children are forked from a process that has them."""
    folders: Sequence[Folder] = ()
    memory_advice: str = "send less data"


def load_kind(name: str) -> Kind[Any, Any]:
    kind: Kind[Any, Any] = import_module(f"{_KINDS}.{name}").KIND
    return kind


def find_kinds() -> dict[str, Kind[Any, Any]]:
    return {module.name: load_kind(module.name) for module in pkgutil.iter_modules(import_module(_KINDS).__path__)}
