"""The jobs table: every change of a job's state, each in one transaction."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from nearplane.errors import InvalidInput
from nearplane_service.database.connection import Database
from nearplane_service.database.schema import jobs, now
from nearplane_service.errors import Conflict, NotFound, quote
from nearplane_service.jobs.recipe import Recipe, upload_key
from nearplane_service.registry.catalog import Catalog
from nearplane_service.registry.report import NewVersion
from nearplane_service.storage import Storage

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE = ("queued", "running")

Job = dict[str, Any]

_PRIVATE = {"curve", "recipe", "claim"}
_PUBLIC = [column for column in jobs.c if column.name not in _PRIVATE]


@dataclass(frozen=True)
class Claim:
    """One attempt at a job. It holds until the job ends or another attempt replaces it."""

    job: str
    token: str
    model: str
    recipe: Recipe
    attempt: int

    @property
    def holds(self) -> sa.ColumnElement[bool]:
        return (jobs.c.id == self.job) & (jobs.c.claim == self.token) & (jobs.c.status == "running")


class Ledger:
    def __init__(self, database: Database, storage: Storage, catalog: Catalog) -> None:
        self._database = database
        self._storage = storage
        self._catalog = catalog

    def get(self, job: str, with_curve: bool = False) -> Job:
        columns = [*_PUBLIC, jobs.c.curve] if with_curve else _PUBLIC
        with self._database.read() as connection:
            row = connection.execute(sa.select(*columns).where(jobs.c.id == job)).mappings().first()
        if row is None:
            raise NotFound("unknown_job", f"there is no job {quote(job)}")
        return dict(row)

    def newest(self, model: str | None, status: Status | None, before: int | None, limit: int) -> list[Job]:
        query = sa.select(*_PUBLIC).order_by(jobs.c.number.desc()).limit(limit)
        if model is not None:
            query = query.where(jobs.c.model == model)
        if status is not None:
            query = query.where(jobs.c.status == status)
        if before is not None:
            query = query.where(jobs.c.number < before)
        with self._database.read() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def find_repeat(self, idempotency_key: str | None, fingerprint: str) -> str | None:
        """The job that an earlier request with this key started."""
        if idempotency_key is None:
            return None
        query = sa.select(jobs.c.id, jobs.c.fingerprint).where(jobs.c.idempotency_key == idempotency_key)
        with self._database.read() as connection:
            row = connection.execute(query).first()
        if row is not None and row.fingerprint != fingerprint:
            raise InvalidInput(
                "idempotency_key_reused",
                f"this Idempotency-Key started job {row.id}, with another model or body; send a new key",
            )
        return None if row is None else str(row.id)

    def add(self, recipe: Recipe, enqueue: Callable[[sa.Connection], object], **columns: object) -> bool:
        """Write a job and enqueue it, both or neither. False if its idempotency key is taken."""
        insert = self._database.upsert(jobs).values(
            status="queued",
            stage="queued",
            progress=0.0,
            curve=[],
            attempts=0,
            recipe=msgspec.to_builtins(recipe),
            created_at=now(),
            **columns,
        )
        with self._database.write() as connection:
            added = connection.scalar(
                insert.on_conflict_do_nothing(index_elements=["idempotency_key"]).returning(jobs.c.id)
            )
            if added is not None:
                enqueue(connection)
        return added is not None

    def cancel(self, job: str) -> Job:
        """A running job's worker sees its claim lapse, and ends the child."""
        self._end((jobs.c.id == job) & jobs.c.status.in_(ACTIVE), "cancelled")
        found = self.get(job)
        if found["status"] != "cancelled":
            raise Conflict("job_finished", f"job {job} has already {found['status']}, and can't be cancelled")
        return found

    def claim(self, job: str) -> Claim | None:
        """Start an attempt, unless the job has ended."""
        token = uuid.uuid4().hex
        with self._database.write() as connection:
            row = connection.execute(
                jobs.update()
                .where(jobs.c.id == job, jobs.c.status.in_(ACTIVE))
                .values(status="running", stage="starting", progress=0.0, curve=[], claim=token)
                .values(attempts=jobs.c.attempts + 1, started_at=now())
                .returning(jobs.c.model, jobs.c.recipe, jobs.c.attempts)
            ).first()
        if row is None:
            return None
        return Claim(job, token, row.model, msgspec.convert(row.recipe, Recipe), row.attempts)

    def report(self, claim: Claim, **columns: object) -> bool:
        """Record progress, if there is any, and return whether the claim still holds."""
        if not columns:
            with self._database.read() as connection:
                return bool(connection.scalar(sa.select(sa.exists().where(claim.holds))))
        with self._database.write() as connection:
            return connection.execute(jobs.update().where(claim.holds).values(**columns)).rowcount > 0

    def release(self, claim: Claim) -> None:
        """Hand a job back from a worker that was asked to stop. That attempt doesn't count."""
        self.report(claim, status="queued", stage="queued", progress=0.0, started_at=None, attempts=claim.attempt - 1)

    def fail(self, claim: Claim, code: str, detail: str) -> None:
        self._end(claim.holds, "failed", error={"code": code, "detail": detail})

    def succeed(self, claim: Claim, new: NewVersion) -> None:
        """Publish the version and end the job together, so that a job has at most one version."""

        def publish(connection: sa.Connection) -> None:
            version = self._catalog.add(connection, claim.model, new, claim.job)
            connection.execute(jobs.update().where(jobs.c.id == claim.job).values(version=version))

        outcome = {"progress": 1.0, "warnings": new.report["warnings"], "curve": new.history}
        self._end(claim.holds, "succeeded", publish, **outcome)

    def _end(
        self,
        which: sa.ColumnElement[bool],
        status: Status,
        also: Callable[[sa.Connection], None] | None = None,
        **columns: object,
    ) -> None:
        update = jobs.update().where(which).values(status=status, stage=status, finished_at=now(), **columns)
        with self._database.write() as connection:
            ended = connection.execute(update.returning(jobs.c.id, jobs.c.recipe)).all()
            if ended and also is not None:
                also(connection)
        for job, recipe in ended:
            self._storage.discard(*(upload_key(job, part) for part in msgspec.convert(recipe, Recipe).parts))
