"""Stored data sets: a file as it was uploaded, with how to read it."""

from typing import IO, Any

import sqlalchemy as sa

from nearplane_service.platform.audit import record
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import datasets, has_id, now
from nearplane_service.platform.errors import NotFound, Unavailable, quote
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.storage import Folder, Storage
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.files import open_table
from nearplane_service.tables.profile import profile_table

DATASETS = Folder("datasets", sa.select("datasets/" + datasets.c.id))


class Datasets:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def add(self, upload: Upload, profile: dict[str, Any], model: str | None) -> dict[str, Any]:
        dataset = self._database.new_origin()
        self._storage.write(DATASETS.key(dataset), upload.file)
        with self._database.write() as connection:
            list_dataset(connection, dataset, upload.options, profile | {"filename": upload.name}, model)
        return self.describe(dataset)

    def describe(self, dataset: str) -> dict[str, Any]:
        if not (found := self._database.rows(sa.select(datasets).where(has_id(datasets, dataset)))):
            raise NotFound("unknown_dataset", f"there is no data set {quote(dataset)}")
        return {**found[0], **found[0]["profile"]}

    def newest(self, before: int | None, limit: int) -> list[dict[str, Any]]:
        return [row | row["profile"] for row in self._database.newest(sa.select(datasets), before, limit)]

    def fetch(self, dataset: str, file: IO[bytes]) -> Upload:
        """A job keeps a copy of its own, so that deleting the data set doesn't fail it."""
        row = self.describe(dataset)
        try:
            self._storage.copy_to(DATASETS.key(dataset), file)
        except FileNotFoundError:
            self.describe(dataset)
            raise Unavailable("data_lost", f"the file of data set {dataset} is gone; upload it again") from None
        return Upload(file, ReadOptions.model_validate(row["options"]), row["filename"], dataset)

    def delete(self, dataset: str) -> None:
        self.describe(dataset)
        with self._database.write() as connection:
            files = self.remove(connection, datasets.c.id == dataset)
        self._storage.discard(*files)

    def remove(self, connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[str]:
        """Delete them within the caller's transaction, and return the files to discard once that commits."""
        removed = connection.execute(datasets.delete().where(which).returning(datasets.c.id, datasets.c.model)).all()
        for dataset, model in removed:
            record(connection, "dataset.deleted", model, dataset=dataset)
        return [DATASETS.key(dataset) for dataset, _ in removed]


def profile_upload(lenient: bool, limits: Limits, data: Upload) -> dict[str, Any]:
    with open_table(data.file, data.options, limits, name=data.name) as table:
        return profile_table(table, data.options.categorical, lenient)


def list_dataset(
    connection: sa.Connection, dataset: str, options: ReadOptions, profile: dict[str, Any], model: str | None
) -> None:
    """Within the caller's transaction. Its file must be stored already."""
    row = {"id": dataset, "created_at": now(), "options": options.model_dump(), "profile": profile, "model": model}
    connection.execute(datasets.insert().values(row))
