"""The client: train, follow jobs, store data sets, and reach models."""

import json
import re
from typing import Any, Self, cast

from nearplane_service.client.bodies import (
    Data,
    File,
    Files,
    Values,
    as_body,
    declare_categories,
    idempotency_header,
    is_file,
    plain_options,
)
from nearplane_service.client.connection import ClientError, Connection, OnProgress, Output, route
from nearplane_service.client.handle import ModelHandle
from nearplane_service.schemas.answers import Dataset, Job
from nearplane_service.schemas.options import (
    MODEL_NAME,
    DatasetOptions,
    DeleteOptions,
    ReleaseOptions,
    ServeOptions,
    TrainOptions,
)
from nearplane_service.schemas.versions import Alias, AuditItem, ModelSummary, Remains, Version


class Client:
    """`url` defaults to NEARPLANE_URL, and `key` to NEARPLANE_API_KEY or NEARPLANE_READ_KEY.

    `timeout` is the longest silence, in seconds, within one request. Every failure is a `ClientError`.
    A call's further keywords are the fields of its model in `nearplane_service.schemas.options`.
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
        **options: Any,
    ) -> ModelHandle:
        """Train a version and wait for it. The handle stays with that version, whatever is trained later."""
        job = self.wait(self.submit(name, data, labels, **options)["id"], timeout=timeout, on_progress=on_progress)
        return self.model(name, job["version"])

    def submit(
        self, name: str, data: Data, labels: Values | None = None, *, idempotency_key: str | None = None, **options: Any
    ) -> Job:
        """Start a job, and return at once. The keywords are the fields of `TrainOptions`, and more of the data.

        That is `validation`, of the same kind as `data`; `labels_file` beside files; and `groups`, `weights`,
        `feature_names` and `validation_labels` beside rows.
        """
        _check_name(name)
        options = declare_categories(data, options) | {"labels": labels}
        body, headers = as_body(TrainOptions, data, options), idempotency_header(idempotency_key)
        return cast(Job, self._connection.call("POST", route("models", name, "train"), body, headers=headers))

    def wait(self, job: str, *, timeout: float | None = None, on_progress: OnProgress | None = None) -> Job:
        """Return the job once it has succeeded. One that fails raises its own `code` and `detail`.

        Waiting outlasts an outage of up to 30 s.
        """
        return self._connection.wait(job, timeout, on_progress)

    def job(self, job: str) -> Job:
        """Return a job as it is now."""
        return cast(Job, self._connection.call("GET", route("jobs", job)))

    def jobs(
        self, *, model: str | None = None, status: str | None = None, kind: str | None = None, limit: int | None = 100
    ) -> list[Job]:
        """Return the jobs, the newest first. A `limit` of None gives all."""
        return self._connection.list("jobs", limit, model=model, status=status, kind=kind)

    def cancel(self, job: str) -> Job:
        """Cancel a job that has not ended."""
        return cast(Job, self._connection.call("POST", route("jobs", job, "cancel")))

    def save_result(self, job: str, output: Output) -> None:
        """Save the predictions of a scoring job that has succeeded."""
        self._connection.save_result(job, output)

    def delete_result(self, job: str) -> None:
        """Remove a job's result before it expires."""
        self._connection.call("DELETE", route("jobs", job, "result"))

    def model(self, name: str, version: int | str | None = None) -> ModelHandle:
        """Return a handle on a version by its number or alias, or by default on whichever is served."""
        return ModelHandle(self._connection, name, version)

    def models(self) -> list[ModelSummary]:
        """Return the models, in order of name."""
        return self._connection.list("models")

    def versions(self, name: str) -> list[Version]:
        """Return the versions, the oldest first."""
        return self._connection.list(route("models", name, "versions"))

    def aliases(self, name: str) -> dict[str, int]:
        """Return the version that each alias names."""
        return cast(ModelSummary, self._connection.call("GET", route("models", name)))["aliases"]

    def set_alias(self, name: str, alias: str, version: int, **options: Any) -> Alias:
        """Promote a version, or roll back to one."""
        return self.model(name, version).promote(alias, **options)

    def delete_alias(self, name: str, alias: str, **options: Any) -> None:
        query = plain_options(ReleaseOptions, options)
        self._connection.call("DELETE", route("models", name, "aliases", alias), params=query)

    def delete_version(self, name: str, version: int | str, **options: Any) -> None:
        """Delete a version that has no alias."""
        query = plain_options(ReleaseOptions, options)
        self._connection.call("DELETE", route("models", name, "versions", version), params=query)

    def delete_model(self, name: str, **options: Any) -> Remains:
        """Delete every version, and return how much of the model's data remains. `purge=True` removes that too."""
        with self._connection.stream(
            "DELETE", route("models", name), params=plain_options(DeleteOptions, options)
        ) as done:
            return cast(Remains, json.loads(done.headers["Nearplane-Remains"]))

    def audit(self, *, model: str | None = None, limit: int | None = 100) -> list[AuditItem]:
        """Return who changed what, the newest first. A `limit` of None gives all."""
        return self._connection.list("audit", limit, model=model)

    def import_version(self, name: str, file: File, **options: Any) -> Version:
        """Add an export, or the file of an estimator's `save`, as the model's next version."""
        _check_name(name)
        body = as_body(ServeOptions, file, options)
        return cast(Version, self._connection.call("POST", route("models", name, "versions"), body))

    def add_dataset(self, file: Files | None = None, **options: Any) -> Dataset:
        """Store a file, or the logged rows of the model `feedback` that have labels. The answer serves as data."""
        from_log = options.get("feedback") is not None
        if from_log and file is None:
            return cast(Dataset, self._connection.call("POST", "datasets", json=plain_options(DatasetOptions, options)))
        if from_log or not is_file(file):
            raise ClientError("invalid_request", "give either a file or feedback; save a frame as Parquet first")
        return cast(Dataset, self._connection.call("POST", "datasets", as_body(DatasetOptions, file, options)))

    def dataset(self, dataset: str) -> Dataset:
        return cast(Dataset, self._connection.call("GET", route("datasets", dataset)))

    def datasets(self) -> list[Dataset]:
        """Return the data sets, the newest first."""
        return self._connection.list("datasets")

    def delete_dataset(self, dataset: str) -> None:
        self._connection.call("DELETE", route("datasets", dataset))


def _check_name(name: str) -> None:
    if not re.fullmatch(MODEL_NAME, name):
        # The service would refuse it too, but only after the upload, and by quoting this pattern.
        rule = "up to 64 lower-case letters, digits, dots, dashes and underscores, the first a letter or a digit"
        raise ClientError("invalid_request", f"{name!r} can't be a model's name; use {rule}")
