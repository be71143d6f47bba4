"""The models and versions that the database lists."""

from typing import Any

import sqlalchemy as sa

from nearplane_service.database.connection import Database
from nearplane_service.database.schema import models, now, versions
from nearplane_service.errors import NotFound
from nearplane_service.registry.files import ModelFile
from nearplane_service.registry.report import NewVersion
from nearplane_service.registry.served import StoredVersion

MODEL_NAME = r"^[a-z0-9][a-z0-9._-]{0,63}$"
REFERENCE = r"^([1-9][0-9]{0,8}|[a-z][a-z0-9_-]{0,63})$"

_DESCRIPTION = (
    versions.c.model,
    versions.c.version,
    versions.c.job,
    versions.c.created_at,
    versions.c.method,
)


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, connection: sa.Connection, name: str, new: NewVersion, job: str | None) -> int:
        """Give a version its number, within the caller's transaction."""
        number: int = connection.execute(
            self._database.upsert(models)
            .values(name=name, last_version=1)
            .on_conflict_do_update(index_elements=["name"], set_={"last_version": models.c.last_version + 1})
            .returning(models.c.last_version)
        ).scalar_one()
        connection.execute(
            versions.insert().values(
                model=name,
                version=number,
                job=job,
                created_at=now(),
                file=new.file.key,
                sha256=new.file.sha256,
                method=new.method,
                report=new.report,
                history=new.history,
            )
        )
        return number

    def resolve(self, name: str, reference: str | None) -> StoredVersion:
        """The version that a number, `latest`, or no reference at all stands for."""
        row = self._one(name, reference, versions.c.version, versions.c.file, versions.c.sha256)
        return StoredVersion(name, row["version"], ModelFile(row["file"], row["sha256"]))

    def describe(self, name: str, reference: str | None) -> dict[str, Any]:
        return _flatten(self._one(name, reference, *_DESCRIPTION, versions.c.report))

    def history(self, name: str, reference: str) -> list[dict[str, Any]]:
        return list(self._one(name, reference, versions.c.history)["history"])

    def list_versions(self, name: str, after: int, limit: int) -> list[dict[str, Any]]:
        query = sa.select(*_DESCRIPTION, versions.c.report).where(versions.c.model == name)
        with self._database.read() as connection:
            _require_model(connection, name)
            rows = connection.execute(query.where(versions.c.version > after).order_by("version").limit(limit))
            return [_flatten(row) for row in rows.mappings()]

    def list_models(self, after: str, limit: int) -> list[dict[str, Any]]:
        with self._database.read() as connection:
            rows = connection.execute(_summaries().where(versions.c.model > after).order_by("name").limit(limit))
            return [dict(row) for row in rows.mappings()]

    def summarise(self, name: str) -> dict[str, Any]:
        with self._database.read() as connection:
            row = connection.execute(_summaries().where(versions.c.model == name)).mappings().first()
        if row is None:
            raise _no_model(name)
        return dict(row)

    def serving(self, names: set[str]) -> dict[str, int]:
        """The version that each model serves when a request names none."""
        with self._database.read() as connection:
            rows = connection.execute(_summaries().where(versions.c.model.in_(names)))
            return {row.name: row.serving_version for row in rows}

    def _one(self, name: str, reference: str | None, *columns: sa.ColumnElement[Any]) -> sa.RowMapping:
        query = sa.select(*columns).where(versions.c.model == name)
        if reference in (None, "latest"):
            query = query.order_by(versions.c.version.desc()).limit(1)
        else:
            query = query.where(versions.c.version == int(reference) if reference.isdigit() else sa.false())
        with self._database.read() as connection:
            row = connection.execute(query).mappings().first()
            if row is None:
                _require_model(connection, name)
                raise NotFound("unknown_version", f"model {name} has no version {reference}")
        return row


def _summaries() -> sa.Select[Any, Any, Any, Any, Any, Any]:
    return sa.select(
        versions.c.model.label("name"),
        sa.func.count().label("version_count"),
        sa.func.max(versions.c.version).label("latest_version"),
        sa.func.max(versions.c.version).label("serving_version"),
        sa.func.min(versions.c.created_at).label("created_at"),
        sa.func.max(versions.c.created_at).label("updated_at"),
    ).group_by(versions.c.model)


def _flatten(row: sa.RowMapping) -> dict[str, Any]:
    description = dict(row)
    report: dict[str, Any] = description.pop("report")
    return description | report


def _require_model(connection: sa.Connection, name: str) -> None:
    if not connection.scalar(sa.select(sa.exists().where(versions.c.model == name))):
        raise _no_model(name)


def _no_model(name: str) -> NotFound:
    return NotFound("unknown_model", f"there is no model {name}; a model exists once a job for it has succeeded")
