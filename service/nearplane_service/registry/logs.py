"""What the database has of each model's prediction log: its settings, its files, and the labels sent for its rows."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from nearplane.data import Label
from nearplane_service.platform.audit import record
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import feedback, log_files, logs
from nearplane_service.platform.storage import Folder, Storage
from nearplane_service.registry.catalog import find_monitoring, require_model
from nearplane_service.registry.releases import erase_log, lock_model
from nearplane_service.registry.served import Monitoring

LOGS = Folder("logs", sa.select(log_files.c.key))
HOUR, DAY = 3600, 86_400

_LABELS_AT_ONCE = 1000
"""More might outlast the database's timeout, and would keep the log's writer waiting for its lock."""


@dataclass(frozen=True)
class Period:
    """A part of a model's log, in seconds since 1970, from `start` to just before `end`."""

    model: str
    start: float
    end: float
    version: int | None = None


@dataclass(frozen=True)
class LogFile:
    """Rows that one version answered within one hour. `classes` pairs each class with its number of rows."""

    key: str
    model: str
    version: int
    hour: int
    first_at: float
    last_at: float
    rows: int
    novel: int
    classes: list[tuple[Label, int]]
    size: int
    verdicts: dict[str, int] | None = None
    """The rows with each verdict, or None until a file from 0.2.0 is counted."""


class Logs:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def settings(self, name: str) -> Monitoring:
        with self._database.read() as connection:
            require_model(connection, name)
            return find_monitoring(connection, name)

    def configure(self, name: str, changes: Mapping[str, Any]) -> Monitoring:
        # Rows that have expired must not come back with a longer retention.
        self.expire()
        self.resume(name, Monitoring(salt=secrets.randbits(31)))
        with self._database.write() as connection:
            lock_model(connection, name)
            if changes:
                connection.execute(logs.update().where(logs.c.model == name).values(**changes))
                record(connection, "monitoring.changed", name, **changes)
            settings = find_monitoring(connection, name)
        self.expire()
        return settings

    def erase(self, name: str) -> None:
        with self._database.write() as connection:
            lock_model(connection, name)
            require_model(connection, name)
            files = erase_log(connection, name)
            record(connection, "monitoring.changed", name, log=False, erased=True)
        self._storage.discard(*files)

    def period(self, name: str, start: float | None, end: float | None, version: int | None = None) -> Period:
        """It never reaches back past the retention, whether or not the older rows are gone yet."""
        oldest = time.time() - self.settings(name).retention_days * DAY
        return Period(name, max(oldest, start or 0), 2.0**40 if end is None else end, version)

    def add(self, file: LogFile, content: bytes, salt: int) -> bool:
        """False if the log that the rows belong to has been erased. It may be called again after an outage."""
        self._storage.write(file.key, content)
        with self._database.write() as connection:
            if exists := _lock_log(connection, file.model) == salt:
                connection.execute(self._database.upsert(log_files).values(asdict(file)).on_conflict_do_nothing())
        if not exists:
            self._storage.discard(file.key)
        return exists

    def replace(self, parts: Sequence[LogFile], file: LogFile, content: bytes) -> None:
        """Unless another process has replaced or removed one of the parts meanwhile."""
        self._storage.write(file.key, content)
        keys = [part.key for part in parts]
        with self._database.write() as connection:
            _lock_log(connection, file.model)
            if whole := connection.scalar(sa.select(sa.func.count()).where(log_files.c.key.in_(keys))) == len(keys):
                connection.execute(log_files.delete().where(log_files.c.key.in_(keys)))
                connection.execute(log_files.insert().values(asdict(file)))
        self._storage.discard(*(keys if whole else [file.key]))

    def resume(self, name: str, settings: Monitoring) -> int:
        """Give a model these settings, unless it has some, and return its log's salt."""
        with self._database.write() as connection:
            lock_model(connection, name)
            require_model(connection, name)
            insert = self._database.upsert(logs).values(model=name, **asdict(settings))
            connection.execute(insert.on_conflict_do_nothing())
            return find_monitoring(connection, name).salt

    def recount(self, key: str, counts: Mapping[str, object]) -> None:
        self._database.change(log_files.update().where(log_files.c.key == key).values(**counts))

    def files(self, period: Period) -> list[LogFile]:
        """The oldest first."""
        query = sa.select(log_files).where(
            log_files.c.model == period.model, log_files.c.last_at >= period.start, log_files.c.first_at < period.end
        )
        if period.version is not None:
            query = query.where(log_files.c.version == period.version)
        return [LogFile(**row) for row in self._database.rows(query.order_by("first_at", "key"))]

    def scattered(self, size: int) -> list[Period]:
        """The hours in which a version has several files smaller than `size`."""
        place = log_files.c.model, log_files.c.version, log_files.c.hour
        query = sa.select(*place).where(log_files.c.size < size).group_by(*place).having(sa.func.count() > 1)
        found = map(dict.values, self._database.rows(query))
        return [Period(name, hour * HOUR, (hour + 1) * HOUR, version) for name, version, hour in found]

    def add_labels(self, name: str, salt: int, labels: Sequence[Mapping[str, object]]) -> None:
        """Each has an `id` of its own, a `version`, a `predicted_at` and a `label`, which replaces any earlier one."""
        insert = self._database.upsert(feedback).values(model=name)
        upsert = insert.on_conflict_do_update(index_elements=["model", "id"], set_={"label": insert.excluded.label})
        for start in range(0, len(labels), _LABELS_AT_ONCE):
            with self._database.write() as connection:
                if _lock_log(connection, name) == salt:
                    connection.execute(upsert, list(labels[start : start + _LABELS_AT_ONCE]))

    def count_labels(self, period: Period) -> tuple[int, float]:
        """Return how many of the period's predictions have labels, and the time of the last."""
        moment = feedback.c.predicted_at
        query = sa.select(sa.func.count(), sa.func.max(moment))
        query = query.where(feedback.c.model == period.model, moment >= period.start, moment < period.end)
        if period.version is not None:
            query = query.where(feedback.c.version == period.version)
        with self._database.read() as connection:
            labels, last = connection.execute(query).one()
        return labels, last or 0

    def labels(self, name: str, ids: Set[str]) -> dict[str, Label]:
        """Return the labels of those predictions that have one. An id starts with its time, so a file's lie close."""
        query = sa.select(feedback.c.id, sa.cast(feedback.c.label, sa.Text)).execution_options(yield_per=10_000)
        query = query.where(feedback.c.model == name, feedback.c.id.between(min(ids), max(ids)))
        # The labels are few, so each is parsed once.
        parse = cache(json.loads)
        with self._database.read() as connection:
            parts = connection.execute(query).partitions()
            return {given: parse(label) for part in parts for given, label in part if given in ids}

    def expire(self) -> None:
        for log in self._database.rows(sa.select(logs)):
            name, oldest = log["model"], time.time() - log["retention_days"] * DAY
            files = log_files.delete().where(log_files.c.model == name, log_files.c.last_at < oldest)
            with self._database.write() as connection:
                _lock_log(connection, name)
                connection.execute(feedback.delete().where(feedback.c.model == name, feedback.c.predicted_at < oldest))
                keys = connection.scalars(files.returning(log_files.c.key)).all()
            self._storage.discard(*keys)


def _lock_log(connection: sa.Connection, name: str) -> int | None:
    """Lock a log, so that changes to it come one at a time, and return its salt."""
    salt: int | None = connection.scalar(sa.select(logs.c.salt).where(logs.c.model == name).with_for_update())
    return salt
