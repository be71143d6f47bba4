"""The jobs table: every change of a job's state, each in one transaction."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from nearplane.errors import InvalidInput
from nearplane_service.jobs.recipe import Recipe, upload_key
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import has_id, jobs, now
from nearplane_service.platform.errors import Conflict, NotFound, QueueFull, quote
from nearplane_service.platform.storage import Storage
from nearplane_service.registry.catalog import no_model
from nearplane_service.registry.releases import Releases
from nearplane_service.registry.report import NewVersion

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
    def __init__(self, database: Database, storage: Storage, releases: Releases) -> None:
        self._database = database
        self._storage = storage
        self._releases = releases

    def get(self, job: str, with_curve: bool = False) -> Job:
        columns = [*_PUBLIC, jobs.c.curve] if with_curve else _PUBLIC
        with self._database.read() as connection:
            row = connection.execute(sa.select(*columns).where(has_id(jobs, job))).mappings().first()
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

    def require_room(self, most: int) -> None:
        with self._database.read() as connection:
            _require_room(connection, most)

    def add(self, recipe: Recipe, enqueue: Callable[[sa.Connection], object], most: int, **columns: object) -> bool:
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
                _require_room(connection, most + 1)
                enqueue(connection)
        return added is not None

    def cancel(self, job: str) -> Job:
        """A running job's worker sees its claim lapse, and ends the child."""
        with self._ending(has_id(jobs, job) & jobs.c.status.in_(ACTIVE), "cancelled"):
            pass
        found = self.get(job)
        if found["status"] != "cancelled":
            raise Conflict("job_finished", f"job {job} has already {found['status']}, and can't be cancelled")
        return found

    def delete_model(self, name: str) -> None:
        """Its jobs are cancelled in the same transaction, so that none brings the model back."""
        with self._ending((jobs.c.model == name) & jobs.c.status.in_(ACTIVE), "cancelled") as (connection, cancelled):
            files = self._releases.delete_all(connection, name)
            if not files and not cancelled:
                raise no_model(name)
        self._storage.discard(*files)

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

    def note_lost_worker(self, job: str) -> None:
        """The claim stays, as a worker that was only slow may yet finish the job."""
        update = jobs.update().where(jobs.c.id == job, jobs.c.status == "running")
        with self._database.write() as connection:
            connection.execute(update.values(stage="waiting for a free worker, as its own has died", progress=0.0))

    def fail(self, claim: Claim, code: str, detail: str) -> None:
        with self._ending(claim.holds, "failed", error={"code": code, "detail": detail}):
            pass

    def succeed(self, claim: Claim, new: NewVersion) -> bool:
        """Publish the version and end the job together, so that a job has at most one. False if the claim lapsed."""
        outcome = {
            "progress": 1.0,
            "warnings": [item.model_dump() for item in new.report.warnings],
            "curve": new.history,
        }
        with self._ending(claim.holds, "succeeded", **outcome) as (connection, ended):
            if ended:
                version = self._releases.add(connection, claim.model, new, claim.job)
                connection.execute(jobs.update().where(jobs.c.id == claim.job).values(version=version))
        return ended

    @contextmanager
    def _ending(
        self, which: sa.ColumnElement[bool], status: Status, **columns: object
    ) -> Iterator[tuple[sa.Connection, bool]]:
        """End jobs in a transaction that the block shares, and say whether there were any. Then remove their data."""
        finished = now()
        update = jobs.update().where(which).values(status=status, stage=status, finished_at=finished, **columns)
        with self._database.write() as connection:
            ended = connection.execute(update.returning(jobs.c.id, jobs.c.recipe, jobs.c.started_at)).all()
            for job, _, started in ended:
                if started is not None:
                    seconds = max(0.0, (finished - started).total_seconds())
                    connection.execute(jobs.update().where(jobs.c.id == job).values(seconds=seconds))
            yield connection, bool(ended)
        for job, recipe, _ in ended:
            self._storage.discard(*(upload_key(job, part) for part in msgspec.convert(recipe, Recipe).parts))


def _require_room(connection: sa.Connection, most: int) -> None:
    if connection.execute(sa.select(sa.func.count()).where(jobs.c.status == "queued")).scalar_one() >= most:
        raise QueueFull("queue_full", "the queue of jobs is full (NEARPLANE_MAX_QUEUED_JOBS); try again later")
