"""Accepting a job: check what can be checked at once, store the data, and enqueue."""

import hashlib
import io
import uuid
from collections.abc import Mapping
from dataclasses import asdict
from typing import IO

import msgspec
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from nearplane_service.database.connection import Database
from nearplane_service.jobs import queue
from nearplane_service.jobs.ledger import Ledger
from nearplane_service.jobs.recipe import Recipe, Upload, read_inputs, upload_key
from nearplane_service.settings import MEGABYTE
from nearplane_service.storage import Storage

CHECKED_AT_ONCE = 16 * MEGABYTE


class Submitter:
    def __init__(self, database: Database, storage: Storage, ledger: Ledger) -> None:
        self._storage = storage
        self._ledger = ledger
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=queue.APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def submit(
        self, model: str, recipe: Recipe, uploads: Mapping[str, Upload], idempotency_key: str | None = None
    ) -> str:
        """Return the id of a job that is on disk, and will run whatever happens to this process."""
        inputs = read_inputs(recipe, uploads, CHECKED_AT_ONCE)
        files = {part: _as_file(upload) for part, upload in uploads.items()}
        fingerprint = _fingerprint(model, recipe, files)
        if idempotency_key is not None and (first := self._ledger.find_repeat(idempotency_key, fingerprint)):
            return first

        job = uuid.uuid4().hex
        for part, file in files.items():
            file.seek(0)
            self._storage.write(upload_key(job, part), file)
        options: EnqueueOptions = {
            "queue_name": queue.QUEUE,
            "workflow_name": queue.WORKFLOW,
            "workflow_id": job,
            "app_version": queue.APPLICATION_VERSION,
        }
        if self._ledger.add(
            recipe,
            lambda connection: self._client.enqueue_in_transaction(connection, options, job),
            id=job,
            model=model,
            label=inputs.label,
            warnings=[asdict(warning) for warning in inputs.warnings],
            idempotency_key=idempotency_key,
            fingerprint=fingerprint,
        ):
            return job

        # Another request with the same key came between the look-up and the insert.
        self._storage.discard(*(upload_key(job, part) for part in files))
        assert idempotency_key is not None
        first = self._ledger.find_repeat(idempotency_key, fingerprint)
        assert first is not None
        return first


def _as_file(upload: Upload) -> IO[bytes]:
    return io.BytesIO(msgspec.json.encode(upload)) if isinstance(upload, Mapping) else upload


def _fingerprint(model: str, recipe: Recipe, files: Mapping[str, IO[bytes]]) -> str:
    """What the request asks for, whatever its spacing or multipart boundary."""
    digest = hashlib.sha256(msgspec.json.encode([model, recipe], order="deterministic"))
    for part, file in files.items():
        digest.update(part.encode())
        file.seek(0)
        while chunk := file.read(MEGABYTE):
            digest.update(chunk)
    return digest.hexdigest()
