"""Accepting a job: store its data, then write its row and put it on the DBOS queue in one transaction."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec
import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from nearplane.errors import InvalidInput
from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import JobSpec
from nearplane_service.jobs.store import require_room, upload_key
from nearplane_service.platform.database.schema import jobs, now
from nearplane_service.platform.errors import QueueFull
from nearplane_service.platform.keys import caller
from nearplane_service.platform.limits import MEGABYTE
from nearplane_service.platform.logs import fields

logger = logging.getLogger(__name__)

# Queued jobs of every kind carry these names, so they never change.
APPLICATION, QUEUE, WORKFLOW = "nearplane", "training", "train"
APPLICATION_VERSION = "1"
"""DBOS's default is a hash of the code, with which an upgrade would strand the jobs that are pending."""

CHECKED_AT_ONCE = 16 * MEGABYTE


def enqueue_options(subject: str, queue: str = QUEUE, name: str = WORKFLOW) -> EnqueueOptions:
    """Return the options of a workflow. It has the id of its job or other subject, which DBOS takes only once."""
    return EnqueueOptions(queue_name=queue, workflow_name=name, app_version=APPLICATION_VERSION, workflow_id=subject)


@dataclass(frozen=True)
class NewJob:
    """A request that has been checked. `inline` has the uploads that were no files; `columns` go into the job's row."""

    kind: str
    model: str
    spec: JobSpec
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


class Submitter:
    def __init__(self, backend: Backend, most_queued: int) -> None:
        self._database, self._storage = backend.database, backend.storage
        self._most_queued = most_queued
        self._queue = DBOSClient(
            system_database_engine=backend.database.engine,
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
            self._storage.write(key, content)
        # After an outage the files stay, for the janitor: the commit may have gone through unseen.
        try:
            if self._add(job, new, idempotency_key):
                logger.info("job %s: accepted for %s", job, new.model, extra=fields(job=job, model=new.model))
                return job
        except QueueFull:
            self._storage.discard(*uploads)
            raise

        # Another request with the same key came between the look-up and the insert.
        self._storage.discard(*uploads)
        first = self._find_repeat(new, idempotency_key)
        assert first is not None
        return first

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

    def _add(self, job: str, new: NewJob, idempotency_key: str | None) -> bool:
        """Write a job and enqueue it, both or neither. False if its idempotency key is taken."""
        row = {
            "id": job,
            "kind": new.kind,
            "model": new.model,
            "recipe": msgspec.to_builtins(new.spec),
            "idempotency_key": idempotency_key,
            "fingerprint": new.fingerprint,
            "created_at": now(),
            "actor": caller.get().name,
        }
        fresh = {"status": "queued", "stage": "queued", "progress": 0.0, "curve": [], "warnings": [], "attempts": 0}
        insert = self._database.upsert(jobs).values({**row, **fresh, **new.columns})
        with self._database.write() as connection:
            added = connection.scalar(
                insert.on_conflict_do_nothing(index_elements=["idempotency_key"]).returning(jobs.c.id)
            )
            if added is not None:
                require_room(connection, self._most_queued + 1)
                self._queue.enqueue_in_transaction(connection, enqueue_options(job), job)
        return added is not None
