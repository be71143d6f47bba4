"""Every change to models, versions and aliases. Each locks its model's row, so that they come one at a time."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from nearplane.errors import InvalidInput, Notice
from nearplane.verdicts import Policy
from nearplane_service.platform.audit import record
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import aliases, feedback, log_files, logs, models, now, versions
from nearplane_service.platform.errors import Conflict, NotFound
from nearplane_service.platform.storage import Storage, origin_of
from nearplane_service.registry.catalog import (
    DEFAULT,
    LATEST,
    describe_version,
    find_version,
    held_notice,
    is_held,
    parse_report,
    tag_version,
)
from nearplane_service.registry.compatibility import ServedVersion, find_served
from nearplane_service.registry.exports import Export
from nearplane_service.registry.files import NUMBERS, RECORDS, ModelFile, last_number, record_key, save_model
from nearplane_service.registry.fingerprints import fingerprints_key
from nearplane_service.registry.review import review_key
from nearplane_service.schemas.options import ServeOptions
from nearplane_service.schemas.versions import VersionReport


@dataclass(frozen=True)
class NewVersion:
    """A field with the name of a column of `versions` is stored in it."""

    file: ModelFile
    method: str
    report: VersionReport
    history: Sequence[Mapping[str, Any]]
    options: ServeOptions
    sample: dict[str, Any] | None = None
    fingerprint_secret: str | None = None
    asked_policy: Mapping[str, Any] | None = None


class Releases:
    """A change returns a warning if callers would notice it. One that has to be `compatible` is refused instead."""

    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def add(self, connection: sa.Connection, name: str, new: NewVersion, job: str | None) -> dict[str, Any]:
        """Add a version within the caller's transaction, and return its number and warnings. Its file is stored."""
        number = self._count_versions(connection, name, more=1)
        served = find_served(connection, name)
        failed = (warning["detail"] for warning in new.report["warnings"] if warning["code"] == "poor_transfer")
        found = next(failed, None) or (served.find_cause_to_hold(name, new.report) if served else None)
        cause = {None: found, True: None, False: "`serve` was false"}[new.options.serve]
        row = {"model": name, "version": number, "job": job, "created_at": now()}
        row |= {column: value for column, value in vars(new).items() if column in versions.c}
        # A caller who asks for a compatible version hears of one that is not, though it would be held.
        compatible = new.options.compatible and new.options.serve is not False
        with _checking_compatibility(connection, name, compatible, successor="the new version") as warnings:
            connection.execute(versions.insert().values(row | {"file": new.file.key, "sha256": new.file.sha256}))
        _update(connection, name, number, held=cause)
        record(connection, "version.created", name, number, job=job, method=new.method, held=cause)
        self._save_record(connection, name, number)
        warnings = [held_notice(name, number, cause)] if cause else warnings
        warnings += served.check_policy(name, number, new.report["policy"], new.asked_policy or {}) if served else []
        return {"version": number, "warnings": [*map(asdict, warnings), *new.report["warnings"]]}

    def _save_record(self, connection: sa.Connection, name: str, number: int) -> None:
        """Copy a version's row and its model's last number to the storage, at the end of a change's transaction."""
        # The secret stays out of the storage, which has the fingerprints.
        columns = [column for column in versions.c if column is not versions.c.fingerprint_secret]
        row = find_version(connection, name, str(number), *columns)
        self._storage.write(NUMBERS.key(f"{name}.last"), b"%d" % self._count_versions(connection, name, more=0))
        self._database.note_origin(connection, key := record_key(name, number))
        self._storage.write(key, msgspec.json.encode({str(column.name): row[column] for column in columns}))

    def save_missing_records(self, stored: Container[str]) -> None:
        """Record the versions that have no record among these files, as those of an earlier release."""
        with self._database.read() as connection:
            named = connection.execute(sa.select(versions.c.model, versions.c.version)).all()
        for name, number in named:
            if record_key(name, number) not in stored:
                with suppress(NotFound), self._database.write() as connection:
                    lock_model(connection, name)
                    self._save_record(connection, name, number)

    def _count_versions(self, connection: sa.Connection, name: str, more: int) -> int:
        """Lock the model, and return its last number plus `more`. The storage may know of later numbers."""
        insert = self._database.upsert(models).values(name=name, last_version=0, revision=1)
        holding = insert.on_conflict_do_update(index_elements=["name"], set_={"revision": models.c.revision + 1})
        known: int = connection.execute(holding.returning(models.c.last_version)).scalar_one()
        number = max(known, last_number(self._storage, name)) + more
        connection.execute(models.update().where(models.c.name == name).values(last_version=number))
        return number

    def read_records(self, keys: Iterable[str]) -> list[dict[str, Any]]:
        """Return the versions' rows that are recorded among these files."""
        rows = []
        for key in (key for key in keys if key.startswith(RECORDS.key(""))):
            with suppress(FileNotFoundError, msgspec.DecodeError):
                rows.append(msgspec.json.decode(self._storage.read(key)))
        return rows

    def take_back(self, row: dict[str, Any]) -> bool:
        """Add a recorded version under its own number. False if the database has it already."""
        with self._database.write() as connection:
            self._count_versions(connection, row["model"], more=0)
            for origin in (origin_of(row["file"]), record_key(row["model"], row["version"])):
                self._database.note_origin(connection, origin)
            if connection.scalar(sa.select(sa.exists().where(versions.c.file == row["file"]))):
                return False
            # A job that was under way in the older database has run again.
            is_taken = connection.scalar(sa.select(sa.exists().where(versions.c.job == row["job"])))
            changes = {"created_at": datetime.fromisoformat(row["created_at"]), "job": None if is_taken else row["job"]}
            connection.execute(versions.insert().values(row | changes))
            record(connection, "version.created", row["model"], row["version"], recovered=True)
        return True

    def add_imported(self, name: str, export: Export, options: ServeOptions) -> dict[str, Any]:
        """Describe the new version, while no delete can yet have come between."""
        file = save_model(self._storage, export.model, self._database.new_origin())
        new = NewVersion(file, export.model.method, export.report, export.history, options)
        try:
            with self._database.write() as connection:
                added = self.add(connection, name, new, None)
                return describe_version(connection, name, str(added["version"])) | added
        except Conflict:
            self._storage.discard(file.key)
            raise

    def to_be_replaced(self, name: str) -> ServedVersion | None:
        """The served version, if the next one will take its place."""
        pinned = sa.exists().where(aliases.c.model == name, aliases.c.alias == DEFAULT)
        with self._database.read() as connection:
            return None if connection.scalar(sa.select(pinned)) else find_served(connection, name)

    def annotate(self, name: str, reference: str, notes: Mapping[str, Any], if_match: str | None) -> dict[str, Any]:
        """Replace a version's `description` or `tags`, or parts of its `policy`, and describe it."""
        with self._database.write() as connection:
            lock_model(connection, name)
            found = find_version(connection, name, reference, versions.c.version, versions.c.report)
            number, before = found["version"], found["report"]
            # A proxy that compresses answers marks their tags as weak, and a shell takes the quotes off.
            if if_match not in (None, "*") and tag_version(before).strip('"') not in (if_match or ""):
                detail = f"version {number} of model {name} has changed since you read it; read it again, and then save"
                raise Conflict("version_changed", detail)
            policy = Policy(**before.get("policy", {})).override(**notes.get("policy") or {})
            after = {**before, **notes, "policy": vars(policy)}
            _update(connection, name, number, report=after)
            old, new = (dict(parse_report(report)) for report in (before, after))
            if changes := {key: {"from": old[key], "to": new[key]} for key in notes if old[key] != new[key]}:
                record(connection, "version.changed", name, number, **changes)
                self._save_record(connection, name, number)
            return describe_version(connection, name, str(number))

    def set_alias(self, name: str, alias: str, version: int, compatible: bool) -> list[Notice]:
        _refuse_latest(alias)
        insert = self._database.upsert(aliases).values(model=name, alias=alias, version=version)
        with self._database.write() as connection:
            lock_model(connection, name)
            find_version(connection, name, str(version), versions.c.version)
            before = find_served(connection, name, alias)
            with _checking_compatibility(connection, name, compatible, alias) as warnings:
                connection.execute(
                    insert.on_conflict_do_update(index_elements=["model", "alias"], set_={"version": version})
                )
            if alias == DEFAULT and is_held(connection, name, version):
                _update(connection, name, version, held=None)
                self._save_record(connection, name, version)
            record(connection, "alias.set", name, version, alias=alias, previous=before and before.version)
        return warnings

    def delete_alias(self, name: str, alias: str, compatible: bool) -> list[Notice]:
        _refuse_latest(alias)
        with self._database.write() as connection:
            lock_model(connection, name)
            number = find_version(connection, name, alias, versions.c.version)["version"]
            with _checking_compatibility(connection, name, compatible, alias) as warnings:
                connection.execute(aliases.delete().where(aliases.c.model == name, aliases.c.alias == alias))
            record(connection, "alias.deleted", name, number, alias=alias)
        return warnings

    def delete_version(self, name: str, reference: str, compatible: bool) -> list[Notice]:
        with self._database.write() as connection:
            lock_model(connection, name)
            found = find_version(connection, name, reference, versions.c.version, versions.c.file)
            number = found["version"]
            pointing = sa.select(aliases.c.alias).where(aliases.c.model == name, aliases.c.version == number)
            if named := connection.scalars(pointing).all():
                raise Conflict(
                    "version_has_alias",
                    f"version {number} of model {name} has the alias {', '.join(named)}; move or delete that first",
                )
            with _checking_compatibility(connection, name, compatible) as warnings:
                connection.execute(versions.delete().where(versions.c.model == name, versions.c.version == number))
            record(connection, "version.deleted", name, number)
            is_last = not connection.scalar(sa.select(sa.exists().where(versions.c.model == name)))
            logged = erase_log(connection, name) if is_last else []
        self._storage.discard(*_files_of(name, number, found["file"]), *logged)
        return warnings

    def delete_all(self, connection: sa.Connection, name: str) -> Sequence[str]:
        """Delete a model within the caller's transaction, and return the files to discard once that commits."""
        lock_model(connection, name)
        connection.execute(aliases.delete().where(aliases.c.model == name))
        delete = versions.delete().where(versions.c.model == name).returning(versions.c.version, versions.c.file)
        gone = [key for number, file in connection.execute(delete) for key in _files_of(name, number, file)]
        return [*gone, *erase_log(connection, name)]


def _files_of(name: str, number: int, file: str) -> list[str]:
    return [file, review_key(file), fingerprints_key(file), record_key(name, number)]


def _update(connection: sa.Connection, name: str, number: int, **columns: object) -> None:
    connection.execute(versions.update().where(versions.c.model == name, versions.c.version == number).values(columns))


def erase_log(connection: sa.Connection, name: str) -> Sequence[str]:
    """Return the files to discard once the transaction commits."""
    connection.execute(logs.delete().where(logs.c.model == name))
    connection.execute(feedback.delete().where(feedback.c.model == name))
    return connection.scalars(log_files.delete().where(log_files.c.model == name).returning(log_files.c.key)).all()


def lock_model(connection: sa.Connection, name: str) -> None:
    """Lock the model's row, and tell every cache to look again."""
    connection.execute(models.update().where(models.c.name == name).values(revision=models.c.revision + 1))


@contextmanager
def _checking_compatibility(
    connection: sa.Connection, name: str, compatible: bool, alias: str = DEFAULT, successor: str | None = None
) -> Iterator[list[Notice]]:
    """Compare what the alias gives before and after the block. A refusal undoes the transaction."""
    before = find_served(connection, name, alias)
    warnings: list[Notice] = []
    yield warnings
    if before and (after := find_served(connection, name, alias)):
        warnings += before.check_successor(successor or f"version {after.version}", after.interface, compatible)


def _refuse_latest(alias: str) -> None:
    if alias == LATEST:
        raise InvalidInput("reserved_alias", f"{LATEST} always means the newest version, and is no alias")
