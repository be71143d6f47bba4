"""Accepting a job: store its data, then write its row and enqueue it."""

import logging
import uuid
from collections.abc import Mapping
from functools import cached_property
from typing import IO, TYPE_CHECKING

from nearplane_service.backend import Backend
from nearplane_service.jobs import queue
from nearplane_service.jobs.order import Order
from nearplane_service.jobs.recipe import upload_key
from nearplane_service.platform.errors import QueueFull
from nearplane_service.platform.logs import fields

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

logger = logging.getLogger(__name__)


class Submitter:
    def __init__(self, backend: Backend, most_queued: int) -> None:
        self._storage = backend.storage
        self._ledger = backend.ledger
        self._most_queued = most_queued
        self._engine = backend.database.engine

    @cached_property
    def _client(self) -> "DBOSClient":
        """Imported by the first job, so that a replica that only classifies starts sooner and stays smaller."""
        from dbos import DBOSClient, DBOSPortableJSONSerializer

        return DBOSClient(
            system_database_engine=self._engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=queue.APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def submit(self, order: Order, files: Mapping[str, IO[bytes]], idempotency_key: str | None = None) -> str:
        """Return the id of a job that is on disk, and will run whatever happens to this process."""
        if first := self._ledger.find_repeat(idempotency_key, order.fingerprint):
            return first

        # Before the files, so that its slow first use doesn't leave them without a row for longer than need be.
        client, job = self._client, uuid.uuid4().hex
        keys = {part: upload_key(job, part) for part in order.recipe.parts}
        for part, key in keys.items():
            self._storage.write(key, files[part] if part in files else order.inline[part])
        # After an outage the files stay, for the janitor: the commit may have gone through unseen.
        try:
            if self._add(client, job, order, idempotency_key):
                logger.info("job %s: accepted for %s", job, order.model, extra=fields(job=job, model=order.model))
                return job
        except QueueFull:
            self._storage.discard(*keys.values())
            raise

        # Another request with the same key came between the look-up and the insert.
        self._storage.discard(*keys.values())
        first = self._ledger.find_repeat(idempotency_key, order.fingerprint)
        assert first is not None
        return first

    def _add(self, client: "DBOSClient", job: str, order: Order, idempotency_key: str | None) -> bool:
        options: EnqueueOptions = {
            "queue_name": queue.QUEUE,
            "workflow_name": queue.WORKFLOW,
            "workflow_id": job,
            "app_version": queue.APPLICATION_VERSION,
        }
        return self._ledger.add(
            order.recipe,
            lambda connection: client.enqueue_in_transaction(connection, options, job),
            self._most_queued,
            id=job,
            model=order.model,
            idempotency_key=idempotency_key,
            fingerprint=order.fingerprint,
            **order.findings,
        )
