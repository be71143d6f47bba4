"""The jobs table: every change of a job's state, from its acceptance to its end, each in one transaction."""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import IO, Any

import msgspec
import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from nearplane.errors import InvalidInput, Notice
from nearplane_service.backend import Backend
from nearplane_service.platform.audit import record
from nearplane_service.platform.database.schema import datasets, has_id, jobs, now, versions
from nearplane_service.platform.errors import Conflict, NotFound, quote
from nearplane_service.platform.keys import caller
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.platform.logs import fields
from nearplane_service.platform.storage import Folder
from nearplane_service.registry.catalog import no_model, served_number
from nearplane_service.schemas.answers import Status
from nearplane_service.schemas.versions import Remains

logger = logging.getLogger(__name__)

# Queued jobs of every kind carry these names, so they never change.
APPLICATION, QUEUE, WORKFLOW = "nearplane", "training", "train"
APPLICATION_VERSION = "1"
"""DBOS's default is a hash of the code, with which an upgrade would strand the jobs that are pending."""

CHECKED_AT_ONCE = 16 * MEGABYTE

ACTIVE = ("queued", "running")

Job = dict[str, Any]

ACTIVE_JOBS = sa.select(jobs.c.id).where(jobs.c.status.in_(ACTIVE))
HAS_RESULT = jobs.c.result["expires_at"].as_float() > sa.bindparam("now", callable_=time.time, type_=sa.Double)
"""Whether a job has a file that can still be fetched."""

UPLOADS = Folder("uploads")
RESULTS = Folder("results", sa.select(jobs.c.result["key"].as_string()).where(HAS_RESULT))

_NO_WORKER = Notice("no_worker", "no worker is alive, so the job waits; start one with `nearplane worker`")

_PRIVATE = {"curve", "recipe", "claim"}
_HAS_VERSION = sa.exists().where(versions.c.model == jobs.c.model, versions.c.version == jobs.c.version)
_PUBLIC = [
    *(column for column in jobs.c if column.name not in _PRIVATE),
    sa.func.coalesce(jobs.c.version == served_number(jobs.c.model), False).label("serving"),
    (jobs.c.version.is_not(None) & ~_HAS_VERSION).label("version_deleted"),
]
_SPEC = sa.cast(jobs.c.recipe, sa.Text)
"""As text, so that a job can be claimed and ended whatever its spec holds."""


def upload_key(job: str, part: str) -> str:
    return UPLOADS.key(f"{job}.{part}")


def enqueue_options(subject: str, queue: str = QUEUE, name: str = WORKFLOW) -> EnqueueOptions:
    """Return the options of a workflow. It has the id of its job or other subject, which DBOS takes only once."""
    return EnqueueOptions(queue_name=queue, workflow_name=name, app_version=APPLICATION_VERSION, workflow_id=subject)


@dataclass(frozen=True)
class NewJob:
    """A request that has been checked. `inline` has the uploads that were no files; `columns` go into the job's row."""

    kind: str
    model: str
    spec: msgspec.Struct
    fingerprint: str
    inline: Mapping[str, bytes] = field(default_factory=dict)
    columns: Mapping[str, Any] = field(default_factory=dict)


def fingerprint(model: str, spec: object, inline: Iterable[bytes] = (), files: Iterable[IO[bytes]] = ()) -> str:
    """Hash what a request asks for, whatever its spacing or multipart boundary. It is stored, so it never changes."""
    digest = hashlib.sha256(msgspec.json.encode([model, spec], order="deterministic"))
    for content in inline:
        digest.update(hashlib.sha256(content).digest())
    for file in files:
        file.seek(0)
        digest.update(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]
    return digest.hexdigest()


@dataclass(frozen=True)
class Claim:
    """One attempt at a job. It holds until the job ends or another attempt replaces it. `spec` is JSON."""

    job: str
    token: str
    kind: str
    model: str
    attempt: int
    actor: str
    spec: str

    @property
    def holds(self) -> sa.ColumnElement[bool]:
        return (jobs.c.id == self.job) & (jobs.c.claim == self.token) & (jobs.c.status == "running")


class JobStore:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._database = backend.database

    @cached_property
    def _queue(self) -> DBOSClient:
        return DBOSClient(
            system_database_engine=self._database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def submit(self, new: NewJob, files: Mapping[str, IO[bytes]], idempotency_key: str | None = None) -> str:
        """Return the id of a job that is on disk, and will run whatever happens to this process."""
        if first := self._find_repeat(new, idempotency_key):
            return first
        job = self._database.new_origin()
        parts: dict[str, bytes | IO[bytes]] = {**new.inline, **files}
        uploads = {upload_key(job, part): content for part, content in parts.items()}
        for key, content in uploads.items():
            self._backend.storage.write(key, content)
        # After an outage the files stay, for the janitor: the commit may have gone through unseen.
        try:
            self._add(job, new, idempotency_key)
        except (Conflict, sa.exc.IntegrityError):
            self._backend.storage.discard(*uploads)
            # Another request with the same key may have come between the look-up and the insert.
            if first := self._find_repeat(new, idempotency_key):
                return first
            raise
        logger.info("job %s: accepted for %s", job, new.model, extra=fields(job=job, model=new.model))
        return job

    def _find_repeat(self, new: NewJob, idempotency_key: str | None) -> str | None:
        """Return the job that an earlier request with this key started."""
        if idempotency_key is None:
            return None
        query = sa.select(jobs.c.id, jobs.c.kind, jobs.c.fingerprint).where(jobs.c.idempotency_key == idempotency_key)
        for first in self._database.rows(query):
            if (first["kind"], first["fingerprint"]) == (new.kind, new.fingerprint):
                return str(first["id"])
            detail = f"this Idempotency-Key started job {first['id']}, with another model or body; send a new key"
            raise InvalidInput("idempotency_key_reused", detail)
        return None

    def _add(self, job: str, new: NewJob, idempotency_key: str | None) -> None:
        """Write a job and put it on the DBOS queue, both or neither."""
        insert = (
            jobs.insert()
            .values(id=job, kind=new.kind, model=new.model, recipe=msgspec.to_builtins(new.spec))
            .values(idempotency_key=idempotency_key, fingerprint=new.fingerprint)
            .values(created_at=now(), actor=caller.get().name)
            .values(status="queued", stage="queued", progress=0.0, curve=[], warnings=[], attempts=0)
        )
        with self._database.write() as connection:
            self.require_room(connection)
            connection.execute(insert.values(**new.columns))
            self._queue.enqueue_in_transaction(connection, enqueue_options(job), job)

    def require_room(self, connection: sa.Connection) -> None:
        waiting = connection.execute(sa.select(sa.func.count()).where(jobs.c.status == "queued")).scalar_one()
        if waiting >= self._backend.settings.max_queued_jobs:
            raise Conflict("queue_full", "the queue of jobs is full (NEARPLANE_MAX_QUEUED_JOBS); try again later")

    def get(self, job: str, with_curve: bool = False) -> Job:
        columns = [*_PUBLIC, jobs.c.curve] if with_curve else _PUBLIC
        if not (found := self._database.rows(sa.select(*columns).where(has_id(jobs, job)))):
            raise NotFound("unknown_job", f"there is no job {quote(job)}")
        return self._explain_waiting(found)[0]

    def newest(self, before: int | None, limit: int, **columns: str | None) -> list[Job]:
        return self._explain_waiting(self._database.newest(sa.select(*_PUBLIC), before, limit, **columns))

    def _explain_waiting(self, found: list[Job]) -> list[Job]:
        waiting = [job for job in found if job["status"] in ACTIVE]
        if waiting and not self._backend.heartbeat.alive():
            for job in waiting:
                job.update(stage="waiting for a worker", warnings=[*job["warnings"], asdict(_NO_WORKER)])
        return found

    def cancel(self, job: str) -> Job:
        """End a job as cancelled. If it is running, its worker sees its claim lapse, and ends the child."""
        with self._ending(has_id(jobs, job) & jobs.c.status.in_(ACTIVE), "cancelled"):
            pass
        found = self.get(job)
        if found["status"] != "cancelled":
            raise Conflict("job_finished", f"job {job} has already {found['status']}, and can't be cancelled")
        return found

    def delete_model(self, name: str, purge: bool) -> Remains:
        """Delete a model and cancel its jobs in the same transaction, so that none brings the model back.

        What an earlier deletion left can still be purged.
        """
        with self._ending((jobs.c.model == name) & jobs.c.status.in_(ACTIVE), "cancelled") as (connection, cancelled):
            files = [*self._backend.releases.delete_all(connection, name)]
            kept = connection.scalars(sa.select(datasets.c.id).where(datasets.c.model == name)).all()
            results = connection.scalars(sa.select(jobs.c.id).where(jobs.c.model == name, HAS_RESULT)).all()
            if not (files or cancelled or (purge and (kept or results))):
                raise no_model(name)
            if purge:
                files += [
                    *self._backend.datasets.remove(connection, datasets.c.model == name),
                    *_purge_jobs(connection, name),
                ]
            left = {"datasets": [] if purge else kept, "results": [] if purge else results}
            record(connection, "model.deleted", name, purge=purge, remains=left)
        self._backend.storage.discard(*files)
        return Remains(datasets=len(left["datasets"]), results=len(left["results"]))

    def claim(self, job: str) -> Claim | None:
        """Start an attempt, unless the job has ended."""
        token = uuid.uuid4().hex
        with self._database.write() as connection:
            row = connection.execute(
                jobs.update()
                .where(jobs.c.id == job, jobs.c.status.in_(ACTIVE))
                .values(status="running", stage="starting", progress=0.0, curve=[], claim=token)
                .values(attempts=jobs.c.attempts + 1, started_at=now())
                .returning(jobs.c.kind, jobs.c.model, jobs.c.attempts, jobs.c.actor, _SPEC)
            ).first()
        return None if row is None else Claim(job, token, *row)

    def report(self, claim: Claim, **columns: object) -> bool:
        """Record progress, if there is any, and return whether the claim still holds."""
        if not columns:
            return bool(self._database.values(sa.select(jobs.c.id).where(claim.holds)))
        return self._database.change(jobs.update().where(claim.holds).values(**columns)) > 0

    def release(self, claim: Claim) -> None:
        """Hand a job back from a worker that was asked to stop. That attempt doesn't count."""
        self.report(claim, status="queued", stage="queued", progress=0.0, started_at=None, attempts=claim.attempt - 1)

    def note_lost_worker(self, job: str) -> None:
        """Show that a job's worker has died. The claim stays, as a worker that was only slow may yet finish the job."""
        update = jobs.update().where(jobs.c.id == job, jobs.c.status == "running")
        self._database.change(update.values(stage="waiting for a free worker, as its own has died", progress=0.0))

    def fail(self, claim: Claim, code: str, detail: str) -> bool:
        """End the job as failed. False if the claim lapsed."""
        with self._ending(claim.holds, "failed", error={"code": code, "detail": detail}) as (connection, ended):
            if ended:
                record(connection, "job.failed", claim.model, job=claim.job, kind=claim.kind, code=code)
        return ended

    def succeed(self, claim: Claim, publish: Callable[[sa.Connection], Mapping[str, object]]) -> bool:
        """Publish the result and end the job together, so that a job has at most one. False if the claim lapsed."""
        with self._ending(claim.holds, "succeeded", progress=1.0) as (connection, ended):
            if ended and (columns := publish(connection)):
                connection.execute(jobs.update().where(jobs.c.id == claim.job).values(**columns))
        return ended

    @contextmanager
    def _ending(
        self, which: sa.ColumnElement[bool], status: Status, **columns: object
    ) -> Iterator[tuple[sa.Connection, bool]]:
        """End jobs in a transaction that the block shares, and say whether there were any. Then remove their data."""
        finished = now()
        update = jobs.update().where(which).values(status=status, stage=status, finished_at=finished, **columns)
        with self._database.write() as connection:
            ended = connection.execute(update.returning(jobs.c.id, _SPEC, jobs.c.started_at)).all()
            for job, _, started in ended:
                if started is not None:
                    seconds = max(0.0, (finished - started).total_seconds())
                    connection.execute(jobs.update().where(jobs.c.id == job).values(seconds=seconds))
            yield connection, bool(ended)
        for job, spec, _ in ended:
            # The janitor takes the uploads of a job whose spec is too damaged to name them.
            with suppress(ValueError, KeyError, TypeError):
                self._backend.storage.discard(*(upload_key(job, part) for part in json.loads(spec)["parts"]))


def expired(result: Mapping[str, Any]) -> dict[str, Any]:
    return {**result, "expires_at": min(result["expires_at"], time.time())}


def _purge_jobs(connection: sa.Connection, model: str) -> list[str]:
    """Expire the results of a model's jobs, drop the messages that may quote cells, and return the files to discard."""
    found = connection.execute(sa.select(jobs.c.id, jobs.c.result, jobs.c.error).where(jobs.c.model == model)).all()
    for job, result, error in found:
        purged = error and error | {"detail": "the details were purged with the model"}
        columns = {"result": result and expired(result), "error": purged, "warnings": []}
        connection.execute(jobs.update().where(jobs.c.id == job).values(columns))
    return [result["key"] for _, result, _ in found if result]
