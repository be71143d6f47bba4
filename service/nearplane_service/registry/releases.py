"""Every change to models, versions and aliases. Each holds its model's row, so that they come one at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from nearplane.errors import InvalidInput, Notice
from nearplane.verdicts import Policy
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import aliases, feedback, log_files, logs, models, now, versions
from nearplane_service.platform.errors import Conflict
from nearplane_service.platform.storage import Storage, origin_of
from nearplane_service.registry.catalog import DEFAULT, LATEST, describe_version, find_version
from nearplane_service.registry.compatibility import ServedVersion, find_served
from nearplane_service.registry.exports import Export
from nearplane_service.registry.files import NUMBERS, RECORDS, ModelFile, last_number, record_key, save_model
from nearplane_service.registry.review import review_key
from nearplane_service.schemas.versions import VersionReport


@dataclass(frozen=True)
class NewVersion:
    file: ModelFile
    method: str
    report: VersionReport
    history: Sequence[Mapping[str, Any]]
    sample: dict[str, Any] | None = None


class Releases:
    """A change returns a warning if callers would notice it. One that has to be `compatible` is refused instead."""

    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def add(
        self, connection: sa.Connection, name: str, new: NewVersion, job: str | None, compatible: bool
    ) -> tuple[int, list[Notice]]:
        """Give a version its number, within the caller's transaction. Its file must be stored already."""
        number = self._count_versions(connection, name, more=1)
        row = {
            "model": name,
            "version": number,
            "job": job,
            "created_at": now(),
            "file": new.file.key,
            "sha256": new.file.sha256,
            "method": new.method,
            "report": new.report,
            "history": new.history,
            "sample": new.sample,
        }
        with _checking_compatibility(connection, name, compatible, successor="the new version") as warnings:
            connection.execute(versions.insert().values(row))
        self._database.note_origin(connection, record_key(name, number))
        self._storage.write(NUMBERS.key(f"{name}.last"), b"%d" % number)
        self._storage.write(record_key(name, number), msgspec.json.encode(row))
        return number, warnings

    def _count_versions(self, connection: sa.Connection, name: str, more: int) -> int:
        """Hold the model, and return its last number plus `more`. The storage may know of later numbers."""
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
        return True

    def add_imported(self, name: str, export: Export, compatible: bool) -> tuple[dict[str, Any], list[Notice]]:
        """Describe the new version, while no delete can yet have come between."""
        file = save_model(self._storage, export.model, self._database.new_origin())
        new = NewVersion(file, export.model.method, export.report, export.history)
        try:
            with self._database.write() as connection:
                number, warnings = self.add(connection, name, new, None, compatible)
                return describe_version(connection, name, str(number)), warnings
        except Conflict:
            self._storage.discard(file.key)
            raise

    def to_be_replaced(self, name: str) -> ServedVersion | None:
        """The served version, if the next one will take its place."""
        pinned = sa.exists().where(aliases.c.model == name, aliases.c.alias == DEFAULT)
        with self._database.read() as connection:
            return None if connection.scalar(sa.select(pinned)) else find_served(connection, name)

    def annotate(self, name: str, reference: str, notes: Mapping[str, Any]) -> dict[str, Any]:
        """Replace a version's `description` or `tags`, or parts of its `policy`, and describe it."""
        with self._database.write() as connection:
            hold(connection, name)
            found = find_version(connection, name, reference, versions.c.version, versions.c.report)
            update = versions.update().where(versions.c.model == name, versions.c.version == found["version"])
            policy = Policy(**found["report"].get("policy", {})).override(**notes.get("policy") or {})
            connection.execute(update.values(report={**found["report"], **notes, "policy": vars(policy)}))
            return describe_version(connection, name, str(found["version"]))

    def set_alias(self, name: str, alias: str, version: int, compatible: bool) -> list[Notice]:
        _refuse_latest(alias)
        insert = self._database.upsert(aliases).values(model=name, alias=alias, version=version)
        with self._database.write() as connection:
            hold(connection, name)
            find_version(connection, name, str(version), versions.c.version)
            with _checking_compatibility(connection, name, compatible, alias) as warnings:
                connection.execute(
                    insert.on_conflict_do_update(index_elements=["model", "alias"], set_={"version": version})
                )
        return warnings

    def delete_alias(self, name: str, alias: str, compatible: bool) -> list[Notice]:
        _refuse_latest(alias)
        with self._database.write() as connection:
            hold(connection, name)
            find_version(connection, name, alias, versions.c.version)
            with _checking_compatibility(connection, name, compatible, alias) as warnings:
                connection.execute(aliases.delete().where(aliases.c.model == name, aliases.c.alias == alias))
        return warnings

    def delete_version(self, name: str, reference: str, compatible: bool) -> list[Notice]:
        with self._database.write() as connection:
            hold(connection, name)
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
            is_last = not connection.scalar(sa.select(sa.exists().where(versions.c.model == name)))
            logged = erase_log(connection, name) if is_last else []
        self._storage.discard(found["file"], review_key(found["file"]), record_key(name, number), *logged)
        return warnings

    def delete_all(self, connection: sa.Connection, name: str) -> Sequence[str]:
        """Delete a model within the caller's transaction, and return the files to discard once that commits."""
        hold(connection, name)
        connection.execute(aliases.delete().where(aliases.c.model == name))
        delete = versions.delete().where(versions.c.model == name).returning(versions.c.file, versions.c.version)
        gone = [(file, review_key(file), record_key(name, number)) for file, number in connection.execute(delete)]
        return [*(key for keys in gone for key in keys), *erase_log(connection, name)]


def erase_log(connection: sa.Connection, name: str) -> Sequence[str]:
    """Return the files to discard once the transaction commits."""
    connection.execute(logs.delete().where(logs.c.model == name))
    connection.execute(feedback.delete().where(feedback.c.model == name))
    return connection.scalars(log_files.delete().where(log_files.c.model == name).returning(log_files.c.key)).all()


def hold(connection: sa.Connection, name: str) -> None:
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
