"""One model of a service: classify with it, evaluate it, release it."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Unpack, cast

from nearplane_service.client import bodies
from nearplane_service.client.answers import Classification, Evaluation, Label, Version
from nearplane_service.client.bodies import Data, FileOptions, Values
from nearplane_service.client.connection import Connection, route


class MatchOptions(FileOptions, total=False):
    resample: bool | None


class ClassifyOptions(MatchOptions, total=False):
    outputs: str | Sequence[str] | None
    alpha: float | None
    keep: str | Sequence[str] | None
    claimed: Label | None
    claimed_column: str | None


@dataclass(frozen=True)
class ModelHandle:
    """A `version` number pins it. An alias, `latest` or None (whatever is served) is looked up at every call."""

    _connection: Connection = field(repr=False, compare=False)
    name: str
    version: int | str | None

    def classify(self, data: Data, **options: Unpack[ClassifyOptions]) -> Classification:
        with self._question(data, options) as request:
            return cast(Classification, self._connection.call("POST", self._route("classify"), **request))

    def predict(self, data: Data, **options: Unpack[MatchOptions]) -> list[Label]:
        """Only the class of each row, novel or not. Under `one_class` it is always the same: use `classify`."""
        return [prediction["class"] for prediction in self.classify(data, outputs="class", **options)["predictions"]]

    def classify_to_csv(
        self, data: Data, output: str | os.PathLike[str] | IO[bytes], **options: Unpack[ClassifyOptions]
    ) -> None:
        """Nothing reaches `output` until the whole answer has arrived, so a part of one never passes for all."""
        with self._question(data, options) as request, _all_or_nothing(output) as file:
            request["headers"] = request.get("headers", {}) | {"Accept": "text/csv"}
            with self._connection.stream("POST", self._route("classify"), **request) as response:
                if not response.headers.get("content-type", "").startswith("text/csv"):
                    raise self._connection.unexpected(response)
                file.writelines(response.iter_bytes())

    def evaluate(
        self,
        data: Data,
        labels: Values | None = None,
        *,
        label: str | None = None,
        alpha: float | None = None,
        **options: Unpack[MatchOptions],
    ) -> Evaluation:
        """Score on labelled data. Without `labels`, the column is `label`, or else the one that training took."""
        path, query = self._route("evaluate"), self._query(alpha=alpha, resample=options.pop("resample", None) or None)
        if bodies.is_file(data):
            bodies.refuse_beside_file(labels=labels)
            with bodies.form({"file": data}, {"label": label, **options}) as request:
                return cast(Evaluation, self._connection.call("POST", path, params=query, **request))
        bodies.refuse_file_options(options)
        fields = {"rows": bodies.plain_rows(data), "labels": bodies.plain_values(labels, "label"), "label": label}
        request = bodies.json_body({**fields, **options})
        return cast(Evaluation, self._connection.call("POST", path, params=query, **request))

    def describe(self) -> Version:
        """The version's method, parameters, features, classes and scores."""
        version = self.version
        if version is None:
            version = self._connection.call("GET", self._route())["serving_version"]
        return cast(Version, self._connection.call("GET", self._route("versions", version)))

    def promote(self, alias: str = "default") -> None:
        """Point an alias at this version. `default` decides what is served when a request names no version."""
        number = self.version if isinstance(self.version, int) else self.describe()["version"]
        self._connection.call("PUT", self._route("aliases", alias), json={"version": number})

    def _route(self, *parts: str | int) -> str:
        return route("models", self.name, *parts)

    def _query(self, **given: object) -> dict[str, object]:
        return {name: value for name, value in ({"version": self.version} | given).items() if value is not None}

    @contextmanager
    def _question(self, data: Data, options: ClassifyOptions) -> Iterator[dict[str, Any]]:
        fields: dict[str, Any] = dict(options)
        outputs, keep = bodies.names(fields.pop("outputs", None)), bodies.names(fields.pop("keep", None))
        plain = {name: fields.pop(name, None) for name in ("alpha", "claimed", "claimed_column")}
        query = self._query(outputs=outputs, keep=keep, **plain)
        query |= self._query(resample=fields.pop("resample", None) or None)
        if bodies.is_file(data):
            with bodies.form({"file": data}, fields) as request:
                yield request | {"params": query}
        else:
            bodies.refuse_file_options(fields)
            yield bodies.json_body({"rows": bodies.plain_rows(data), **fields}) | {"params": query}


@contextmanager
def _all_or_nothing(output: str | os.PathLike[str] | IO[bytes]) -> Iterator[IO[bytes]]:
    if not isinstance(output, str | os.PathLike):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, output)
    elif Path(output).exists() and not Path(output).is_file():
        # A pipe or a device must be written to, not replaced.
        with Path(output).open("wb") as device, _all_or_nothing(device) as file:
            yield file
    else:
        target = Path(output).resolve()
        partial = target.with_name(f".nearplane-{uuid.uuid4().hex}.part")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
