"""Accepting a job: store its data, then write its row and enqueue it."""

import uuid
from collections.abc import Mapping
from typing import IO

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from nearplane_service.database.connection import Database
from nearplane_service.jobs import queue
from nearplane_service.jobs.ledger import Ledger
from nearplane_service.jobs.order import Order
from nearplane_service.jobs.recipe import upload_key
from nearplane_service.storage import Storage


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

    def submit(self, order: Order, files: Mapping[str, IO[bytes]], idempotency_key: str | None = None) -> str:
        """Return the id of a job that is on disk, and will run whatever happens to this process."""
        if first := self._ledger.find_repeat(idempotency_key, order.fingerprint):
            return first

        job = uuid.uuid4().hex
        for part in order.recipe.parts:
            self._storage.write(upload_key(job, part), files[part] if part in files else order.inline[part])
        options: EnqueueOptions = {
            "queue_name": queue.QUEUE,
            "workflow_name": queue.WORKFLOW,
            "workflow_id": job,
            "app_version": queue.APPLICATION_VERSION,
        }
        if self._ledger.add(
            order.recipe,
            lambda connection: self._client.enqueue_in_transaction(connection, options, job),
            id=job,
            model=order.model,
            idempotency_key=idempotency_key,
            fingerprint=order.fingerprint,
            **order.findings,
        ):
            return job

        # Another request with the same key came between the look-up and the insert.
        self._storage.discard(*(upload_key(job, part) for part in order.recipe.parts))
        first = self._ledger.find_repeat(idempotency_key, order.fingerprint)
        assert first is not None
        return first
