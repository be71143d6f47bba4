"""What the database records of models, versions and aliases."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict
from typing import Any

import msgspec
import sqlalchemy as sa
from pydantic import TypeAdapter

from nearplane.errors import Notice
from nearplane.model import Model
from nearplane.verdicts import Policy
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import aliases, logs, models, versions
from nearplane_service.platform.errors import NotFound
from nearplane_service.platform.keys import withhold_cells
from nearplane_service.registry.files import ModelFile
from nearplane_service.registry.served import Monitoring, StoredVersion
from nearplane_service.schemas.versions import VersionReport

LATEST, DEFAULT = "latest", "default"

_REPORT = TypeAdapter(VersionReport)
_DESCRIPTION = versions.c["model", "version", "job", "created_at", "method", "report", "held"]
_OTHERS = versions.alias()
_Name = str | sa.ColumnElement[str]


class Catalog:
    """A reference is a version's number, an alias or `latest`. None is the version that is served."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def resolve(self, name: str, reference: str | None) -> StoredVersion:
        with self._database.read() as connection:
            row = find_version(connection, name, reference, *versions.c["version", "file", "sha256", "report"])
            monitoring = find_monitoring(connection, name)
        file, policy = ModelFile(row["file"], row["sha256"]), Policy(**row["report"].get("policy", {}))
        return StoredVersion(name, row["version"], file, monitoring, policy)

    def describe(self, name: str, reference: str | None) -> dict[str, Any]:
        with self._database.read() as connection:
            return describe_version(connection, name, reference)

    def document(self, name: str, reference: str, column: str) -> Any:
        """One of a version's JSON columns."""
        with self._database.read() as connection:
            return find_version(connection, name, reference, versions.c[column])[column]

    def list_versions(self, name: str, after: int, limit: int) -> list[dict[str, Any]]:
        query = sa.select(*_DESCRIPTION).where(versions.c.model == name, versions.c.version > after)
        with self._database.read() as connection:
            require_model(connection, name)
            rows = connection.execute(query.order_by("version").limit(limit)).mappings().all()
            return _describe(connection, name, rows)

    def numbers(self, name: str) -> list[int]:
        return self._database.values(sa.select(versions.c.version).where(versions.c.model == name).order_by("version"))

    def list_models(self, after: str, limit: int) -> list[dict[str, Any]]:
        return self._summarise(versions.c.model > after, limit)

    def summarise(self, name: str) -> dict[str, Any]:
        if not (found := self._summarise(versions.c.model == name)):
            raise no_model(name)
        return found[0]

    def revisions(self, names: Collection[str]) -> dict[str, int]:
        """For each model, a number that rises whenever a reference may have moved."""
        rows = self._database.rows(sa.select(models).where(models.c.name.in_(names)))
        return {row["name"]: row["revision"] for row in rows}

    def _summarise(self, which: sa.ColumnElement[bool], limit: int | None = None) -> list[dict[str, Any]]:
        query = sa.select(
            versions.c.model.label("name"),
            sa.func.count().label("version_count"),
            sa.func.max(versions.c.version).label("latest_version"),
            served_number(versions.c.model).label("serving_version"),
            sa.func.min(versions.c.created_at).label("created_at"),
            sa.func.max(versions.c.created_at).label("updated_at"),
        )
        with self._database.read() as connection:
            query = query.where(which).group_by(versions.c.model).order_by("name").limit(limit)
            found = connection.execute(query).mappings().all()
            named = _aliases(connection, [model["name"] for model in found])
        return [{**model, "aliases": named[model["name"]]} for model in found]


def parse_report(fields: Mapping[str, Any]) -> VersionReport:
    """Return the report as plain values, checked. The fields that an earlier release didn't record get defaults."""
    report: VersionReport = _REPORT.dump_python(_REPORT.validate_python(fields))
    return report


def describe_model(model: Model) -> dict[str, Any]:
    """Return the fields of a report that the model itself settles."""
    return {
        "features": [
            {"kind": feature.kind, "used": used, **asdict(feature)}
            for feature, used in zip(model.features, model.used.tolist(), strict=True)
        ],
        "classes": list(model.classes),
        "unit_classes": [model.classes[index] for index in model.unit_classes],
        "policy": asdict(model.policy),
    }


def served_number(model: _Name) -> sa.ColumnElement[Any]:
    """Return the version that a request gets if it names none: `default`, or else the newest that is not held."""
    return sa.func.coalesce(_named(model, DEFAULT), _newest(model, _OTHERS.c.held.is_(None)))


def _named(model: _Name, alias: str) -> sa.ColumnElement[Any]:
    return sa.select(aliases.c.version).where(aliases.c.model == model, aliases.c.alias == alias).scalar_subquery()


def _newest(model: _Name, *conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[Any]:
    return sa.select(sa.func.max(_OTHERS.c.version)).where(_OTHERS.c.model == model, *conditions).scalar_subquery()


def find_version(
    connection: sa.Connection, name: str, reference: str | None, *columns: sa.ColumnElement[Any]
) -> sa.RowMapping:
    """In one statement, so that an alias that moves meanwhile is seen either before or after."""
    if reference is None or reference == LATEST:
        number: object = _newest(name) if reference else served_number(name)
    else:
        number = int(reference) if reference.isdigit() else _named(name, reference)
    query = sa.select(*columns).where(versions.c.model == name, versions.c.version == number)
    row = connection.execute(query).mappings().first()
    if row is None:
        require_model(connection, name)
        if reference is None:
            raise NotFound("nothing_served", f"every version of model {name} is held; promote one, or name it")
        if reference.isdigit():
            raise NotFound("unknown_version", f"model {name} has no version {reference}")
        raise NotFound("unknown_alias", f"model {name} has no alias {reference}")
    return row


def describe_version(connection: sa.Connection, name: str, reference: str | None) -> dict[str, Any]:
    return _describe(connection, name, [find_version(connection, name, reference, *_DESCRIPTION)])[0]


def is_held(connection: sa.Connection, name: str, number: int) -> bool:
    return bool(connection.scalar(sa.select(versions.c.held).filter_by(model=name, version=number)))


def held_notice(name: str, version: int, cause: str) -> Notice:
    promote = f"`nearplane promote {name} {version}`, or set the alias `default` to it"
    return Notice("version_held", f"version {version} is held and not served, as {cause}; to serve it, run {promote}")


def tag_version(report: Mapping[str, Any]) -> str:
    """Return the ETag of a stored report, which has all that can be changed of a version."""
    digest = hashlib.sha256(msgspec.json.encode(report, order="deterministic")).hexdigest()
    return f'"{digest[:32]}"'


def find_monitoring(connection: sa.Connection, name: str) -> Monitoring:
    row = connection.execute(sa.select(logs).where(logs.c.model == name)).first()
    return Monitoring() if row is None else Monitoring(row.log, row.sample, row.retention_days, row.salt)


def require_model(connection: sa.Connection, name: str) -> None:
    if not connection.scalar(sa.select(sa.exists().where(versions.c.model == name))):
        raise no_model(name)


def no_model(name: str) -> NotFound:
    return NotFound("unknown_model", f"there is no model {name}; a model exists once a job for it has succeeded")


def _aliases(connection: sa.Connection, names: Collection[str]) -> dict[str, dict[str, int]]:
    named: dict[str, dict[str, int]] = defaultdict(dict)
    for row in connection.execute(sa.select(aliases).where(aliases.c.model.in_(names)).order_by(aliases.c.alias)):
        named[row.model][row.alias] = row.version
    return named


def _describe(connection: sa.Connection, name: str, rows: Iterable[sa.RowMapping]) -> list[dict[str, Any]]:
    named = _aliases(connection, [name])[name]
    descriptions = [dict(row) for row in rows]
    for description in descriptions:
        number, report, cause = description["version"], description.pop("report"), description["held"]
        description.update(withhold_cells(parse_report(report)), held=bool(cause), etag=tag_version(report))
        description["aliases"] = [alias for alias, version in named.items() if version == number]
        if cause:
            description["warnings"].insert(0, asdict(held_notice(name, number, cause)))
    return descriptions
