"""Accepting a job: store its data, then write its row and enqueue it."""

import hashlib
import logging
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import msgspec

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import JobSpec
from nearplane_service.jobs.queue import Queue
from nearplane_service.jobs.store import JobStore, upload_key
from nearplane_service.platform.errors import QueueFull
from nearplane_service.platform.logs import fields

logger = logging.getLogger(__name__)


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
    """Of what a request asks for, whatever its spacing or multipart boundary. It is stored, so it never changes."""
    digest = hashlib.sha256(msgspec.json.encode([model, spec], order="deterministic"))
    for content in inline:
        digest.update(hashlib.sha256(content).digest())
    for file in files:
        file.seek(0)
        digest.update(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]
    return digest.hexdigest()


class Submitter:
    def __init__(self, backend: Backend, most_queued: int) -> None:
        self._backend = backend
        self._jobs = JobStore(backend)
        self._most_queued = most_queued
        self._queue = Queue(backend.database.engine)

    def submit(self, new: NewJob, files: Mapping[str, IO[bytes]], idempotency_key: str | None = None) -> str:
        """Return the id of a job that is on disk, and will run whatever happens to this process."""
        find_repeat = partial(self._jobs.find_repeat, idempotency_key, new.kind, new.fingerprint)
        if first := find_repeat():
            return first

        storage, job = self._backend.storage, uuid.uuid4().hex
        parts: dict[str, bytes | IO[bytes]] = {**new.inline, **files}
        uploads = {upload_key(job, part): content for part, content in parts.items()}
        for key, content in uploads.items():
            storage.write(key, content)
        row = {
            "id": job,
            "kind": new.kind,
            "model": new.model,
            "recipe": msgspec.to_builtins(new.spec),
            "idempotency_key": idempotency_key,
            "fingerprint": new.fingerprint,
            **new.columns,
        }
        # After an outage the files stay, for the janitor: the commit may have gone through unseen.
        try:
            if self._jobs.add(row, partial(self._queue.add, job), self._most_queued):
                logger.info("job %s: accepted for %s", job, new.model, extra=fields(job=job, model=new.model))
                return job
        except QueueFull:
            storage.discard(*uploads)
            raise

        # Another request with the same key came between the look-up and the insert.
        storage.discard(*uploads)
        first = find_repeat()
        assert first is not None
        return first
