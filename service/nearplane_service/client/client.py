"""The client: train, follow jobs, store data sets, and reach models."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack, cast

from nearplane_service.client import bodies
from nearplane_service.client.bodies import Data, FileOptions, Values
from nearplane_service.client.connection import ClientError, Connection, route
from nearplane_service.client.downloads import Output
from nearplane_service.client.files import File, Files
from nearplane_service.client.handle import ModelHandle, mind_callers
from nearplane_service.client.jobs import OnProgress, idempotency_header, save_result, wait_for
from nearplane_service.client.log import Moment, period_fields
from nearplane_service.schemas.answers import Dataset, Job
from nearplane_service.schemas.versions import Alias, ModelSummary, Version

_MODEL_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")

_MAPS = ("params", "tags", "validation_reading")


class TrainOptions(FileOptions, total=False):
    """The fields of the train route. `validation` is a file beside a file, and rows beside rows."""

    method: str | None
    params: Mapping[str, Any] | None
    seed: int | None
    label: str | None
    ignore: str | Sequence[str] | None
    features: str | Sequence[str] | None
    categorical: str | Sequence[str] | None
    group: str | None
    groups: Values | None
    weight: str | None
    weights: Values | None
    feature_names: Sequence[str] | None
    validation: Data | None
    validation_labels: Values | None
    validation_reading: bodies.ReadOptions | None
    like: int | str | None
    keep_data: bool | None
    extend: int | str | None
    description: str | None
    tags: Mapping[str, str] | None
    idempotency_key: str | None
    compatible: bool | None


class Client:
    """`url` defaults to NEARPLANE_URL, and `key` to NEARPLANE_API_KEY or NEARPLANE_READ_KEY.

    `timeout` is the longest silence, in seconds, within one request. Every failure is a `ClientError`.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, timeout: float | None = 600) -> None:
        self._connection = Connection(url, key, timeout)
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def train(
        self,
        name: str,
        data: Data,
        labels: Values | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[TrainOptions],
    ) -> ModelHandle:
        """Train a version and wait for it. The handle stays with that version, whatever is trained later."""
        job = self.wait(self.submit(name, data, labels, **options)["id"], timeout=timeout, on_progress=on_progress)
        return self.model(name, job["version"])

    def submit(self, name: str, data: Data, labels: Values | None = None, **options: Unpack[TrainOptions]) -> Job:
        """Start a job, and return at once."""
        path = route("models", name, "train")
        _check_name(name)
        fields: dict[str, Any] = dict(options)
        for option in ("ignore", "features", "categorical", "feature_names"):
            fields[option] = bodies.names(fields.get(option))
        maps = {name: dict(fields[name]) for name in _MAPS if fields.get(name) is not None}
        headers = idempotency_header(fields.pop("idempotency_key", None))
        query = mind_callers(fields.pop("compatible", None))

        validation, validation_labels = fields.pop("validation", None), fields.pop("validation_labels", None)
        if validation is not None and bodies.is_file(validation) != bodies.is_file(data):
            detail = "the data and the validation data must both be files, or both rows or data sets"
            raise ClientError("invalid_request", detail)
        if bodies.is_file(data):
            apart = {option: fields.get(option) for option in ("groups", "weights", "feature_names")}
            bodies.refuse_beside_file(labels=labels, validation_labels=validation_labels, **apart)
            files = {"file": data} | ({} if validation is None else {"validation_file": validation})
            texts = {name: bodies.json_text(value) for name, value in maps.items()}
            with bodies.form(files, fields | texts) as request:
                return cast(Job, self._connection.call("POST", path, params=query, headers=headers, **request))

        bodies.refuse_file_options(fields)
        fields |= bodies.labelled(data, labels) | maps
        fields |= {f"{role}s": bodies.plain_values(fields.get(f"{role}s"), role) for role in ("group", "weight")}
        if validation is not None:
            fields["validation"] = bodies.labelled(validation, validation_labels)
        request = bodies.json_body(fields)
        request["headers"] |= headers
        return cast(Job, self._connection.call("POST", path, params=query, **request))

    def wait(self, job: str, *, timeout: float | None = None, on_progress: OnProgress | None = None) -> Job:
        """Return the job once it has succeeded. One that fails raises its own `code` and `detail`."""
        return wait_for(self._connection, job, timeout, on_progress)

    def job(self, job: str) -> Job:
        return cast(Job, self._connection.call("GET", route("jobs", job)))

    def jobs(
        self, *, model: str | None = None, status: str | None = None, kind: str | None = None, limit: int | None = 100
    ) -> list[Job]:
        """The newest first. A `limit` of None gives all."""
        return self._connection.list("jobs", limit, model=model, status=status, kind=kind)

    def cancel(self, job: str) -> Job:
        return cast(Job, self._connection.call("POST", route("jobs", job, "cancel")))

    def save_result(self, job: str, output: Output) -> None:
        """The predictions of a scoring job that has succeeded."""
        save_result(self._connection, job, output)

    def delete_result(self, job: str) -> None:
        self._connection.call("DELETE", route("jobs", job, "result"))

    def model(self, name: str, version: int | str | None = None) -> ModelHandle:
        """A handle on a version by its number or alias, or by default on whichever is served."""
        return ModelHandle(self._connection, name, version)

    def models(self) -> list[ModelSummary]:
        return self._connection.list("models")

    def versions(self, name: str) -> list[Version]:
        """The oldest first."""
        return self._connection.list(route("models", name, "versions"))

    def aliases(self, name: str) -> dict[str, int]:
        return cast(ModelSummary, self._connection.call("GET", route("models", name)))["aliases"]

    def set_alias(self, name: str, alias: str, version: int, *, compatible: bool = False) -> Alias:
        """Promote a version, or roll back to one."""
        return self.model(name, version).promote(alias, compatible=compatible)

    def delete_alias(self, name: str, alias: str, *, compatible: bool = False) -> None:
        self._connection.call("DELETE", route("models", name, "aliases", alias), params=mind_callers(compatible))

    def import_version(self, name: str, file: File, *, compatible: bool = False) -> Version:
        """Add an export, or the file of an estimator's `save`, as the model's next version."""
        _check_name(name)
        with bodies.form({"file": file}, {}) as request:
            path, query = route("models", name, "versions"), mind_callers(compatible)
            return cast(Version, self._connection.call("POST", path, params=query, **request))

    def add_dataset(
        self,
        file: Files | None = None,
        *,
        feedback: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        version: int | str | None = None,
        **options: Unpack[FileOptions],
    ) -> Dataset:
        """Store a file, or the logged rows of the model `feedback` that have labels. The answer serves as data."""
        period = period_fields(version, {"since": since, "until": until})
        if feedback is not None and file is None:
            bodies.refuse_file_options(options)
            return cast(Dataset, self._connection.call("POST", "datasets", json={"feedback": feedback} | period))
        if feedback is not None or not bodies.is_file(file):
            raise ClientError("invalid_request", "give either a file or feedback; save a frame as Parquet first")
        if period:
            raise ClientError("invalid_request", f"{next(iter(period))} picks logged rows, and goes with feedback")
        with bodies.form({"file": file}, options) as request:
            return cast(Dataset, self._connection.call("POST", "datasets", **request))

    def dataset(self, dataset: str) -> Dataset:
        return cast(Dataset, self._connection.call("GET", route("datasets", dataset)))

    def datasets(self) -> list[Dataset]:
        """The newest first."""
        return self._connection.list("datasets")

    def delete_dataset(self, dataset: str) -> None:
        self._connection.call("DELETE", route("datasets", dataset))


def _check_name(name: str) -> None:
    if not _MODEL_NAME.fullmatch(name):
        # The service would refuse it too, but only after the upload, and by quoting this pattern.
        rule = "up to 64 lower-case letters, digits, dots, dashes and underscores, the first a letter or a digit"
        raise ClientError("invalid_request", f"{name!r} can't be a model's name; use {rule}")
