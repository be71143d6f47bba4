"""One model of a service: classify with it, evaluate it, release it."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, Unpack, cast

from nearplane_service.client import bodies
from nearplane_service.client.answers import (
    Alias,
    Classification,
    Comparison,
    Drift,
    Evaluation,
    FeatureImportance,
    Label,
    TrainingRow,
    Version,
)
from nearplane_service.client.bodies import Data, FileOptions, Values
from nearplane_service.client.connection import Connection, route
from nearplane_service.client.frames import as_frame, import_pandas

Output = str | os.PathLike[str] | IO[bytes]


class MatchOptions(FileOptions, total=False):
    resample: bool | None


class ScoringOptions(MatchOptions, total=False):
    """`group` names the column that marks repeats of one sample. Beside rows, `groups` may give it as a list."""

    group: str | None
    groups: Values | None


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

    def classify_to_csv(self, data: Data, output: Output, **options: Unpack[ClassifyOptions]) -> None:
        """Nothing reaches `output` until the whole answer has arrived, so a part of one never passes for all."""
        with self._question(data, options) as request:
            request["headers"] = request.get("headers", {}) | {"Accept": "text/csv"}
            self._download("POST", self._route("classify"), output, "text/csv", **request)

    def classify_to_frame(self, data: Data, **options: Unpack[ClassifyOptions]) -> Any:
        """A pandas DataFrame with the CSV's columns, and the index of a frame that was sent. `attrs` has warnings."""
        index = data.index if isinstance(data, import_pandas().DataFrame) else None
        return as_frame(self.classify(data, **options), index)

    def evaluate(
        self,
        data: Data,
        labels: Values | None = None,
        *,
        label: str | None = None,
        alpha: float | None = None,
        **options: Unpack[ScoringOptions],
    ) -> Evaluation:
        """Score on labelled data. Without `labels`, the column is `label`, or else the one that training took."""
        query = {"version": self.version, "alpha": alpha}
        return cast(Evaluation, self._score("evaluate", query, data, labels, {"label": label, **options}))

    def compare(
        self,
        data: Data,
        labels: Values | None = None,
        *,
        baseline: int | str | None = None,
        label: str | None = None,
        alpha: float | None = None,
        **options: Unpack[ScoringOptions],
    ) -> Comparison:
        """Test this version against `baseline`, on the same labelled rows.

        By default that is the served version, or the one before it if this one is served.
        """
        query = {"baseline": baseline, "candidate": self._reference(), "alpha": alpha}
        return cast(Comparison, self._score("compare", query, data, labels, {"label": label, **options}))

    def drift(self, data: Data, *, alpha: float | None = None, **options: Unpack[ScoringOptions]) -> Drift:
        """Test whether rows differ from the training rows, and in which features. They need no labels."""
        return cast(Drift, self._score("drift", {"version": self.version, "alpha": alpha}, data, None, {**options}))

    def describe(self) -> Version:
        """The version's method, parameters, features, classes and scores."""
        return cast(Version, self._connection.call("GET", self._route("versions", self._reference())))

    def annotate(self, *, description: str | None = None, tags: Mapping[str, str] | None = None) -> Version:
        """What is not given stays. `tags` replace all the earlier ones, and an empty `description` removes it."""
        notes: dict[str, object] = {} if tags is None else {"tags": dict(tags)}
        notes |= {} if description is None else {"description": description or None}
        return cast(Version, self._connection.call("PATCH", self._route("versions", self._reference()), json=notes))

    def training_rows(self, *, suspect: bool = False, limit: int | None = None) -> list[TrainingRow]:
        """What a fit without each row says of it, the most suspect first. `suspect` leaves out the sound ones."""
        # By number, so that an alias can't move between two pages.
        path = self._route("versions", self._number(), "rows")
        return self._connection.list(path, limit, suspect="true" if suspect else None)

    def importance(self) -> list[FeatureImportance]:
        """Each feature's share, in the order of the features."""
        answer = self._connection.call("GET", self._route("versions", self._reference(), "importance"))
        return cast(list[FeatureImportance], answer["items"])

    def report(self, output: Output) -> None:
        """Save the validation report, which is one HTML page."""
        self._download("GET", self._route("versions", self._reference(), "report"), output, "text/html")

    def export(self, output: Output, format: Literal["npz", "onnx"] = "npz") -> None:
        """Save the version. An npz is for `import_version` and `nearplane.load`. A blend's may hold training rows."""
        path = self._route("versions", self._reference(), "export")
        self._download("GET", path, output, "application/octet-stream", params={"format": format})

    def promote(self, alias: str = "default", *, compatible: bool = False) -> Alias:
        """Point an alias at this version. `default` decides what is served when a request names no version.

        With `compatible`, other features or classes than its callers have now are an error, and not a warning.
        """
        path, query = self._route("aliases", alias), mind_callers(compatible)
        return cast(Alias, self._connection.call("PUT", path, params=query, json={"version": self._number()}))

    def _number(self) -> int:
        return self.version if isinstance(self.version, int) else self.describe()["version"]

    def _reference(self) -> int | str:
        if self.version is not None:
            return self.version
        return int(self._connection.call("GET", self._route())["serving_version"])

    def _download(self, method: str, path: str, output: Output, media_type: str, **request: Any) -> None:
        with _all_or_nothing(output) as file, self._connection.stream(method, path, **request) as response:
            if not response.headers.get("content-type", "").startswith(media_type):
                raise self._connection.unexpected(response)
            file.writelines(response.iter_bytes())

    def _score(
        self, verb: str, query: Mapping[str, object], data: Data, labels: Values | None, fields: dict[str, Any]
    ) -> Any:
        query = {**query, "resample": fields.pop("resample", None) or None}
        query = {name: value for name, value in query.items() if value is not None}
        if bodies.is_file(data):
            bodies.refuse_beside_file(labels=labels, groups=fields.get("groups"))
            with bodies.form({"file": data}, fields) as request:
                return self._connection.call("POST", self._route(verb), params=query, **request)
        bodies.refuse_file_options(fields)
        fields |= bodies.labelled(data, labels) | {"groups": bodies.plain_values(fields.get("groups"), "group")}
        return self._connection.call("POST", self._route(verb), params=query, **bodies.json_body(fields))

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


def mind_callers(compatible: bool | None) -> dict[str, bool]:
    """The query of a change. It is left out unless asked for, as an older service would refuse it."""
    return {"compatible": True} if compatible else {}


@contextmanager
def _all_or_nothing(output: Output) -> Iterator[IO[bytes]]:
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
