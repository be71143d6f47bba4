"""One model of a service: classify with it, evaluate it, release it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack, cast

from nearplane_service.client import bodies
from nearplane_service.client.bodies import Data, FileOptions, Values
from nearplane_service.client.connection import ClientError, Connection, given, route
from nearplane_service.client.downloads import Output, download
from nearplane_service.client.frames import as_frame, import_pandas
from nearplane_service.client.jobs import OnProgress, idempotency_header, save_result, wait_for
from nearplane_service.client.log import PredictionLog
from nearplane_service.schemas.answers import Classification, Job, Label
from nearplane_service.schemas.scores import Comparison, Drift, Evaluation
from nearplane_service.schemas.versions import Alias, FeatureImportance, TrainingRow, Version

ResultFormat = Literal["csv", "parquet"]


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

    @property
    def log(self) -> PredictionLog:
        return PredictionLog(self._connection, self.name, self.version)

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
            download(self._connection, "POST", self._route("classify"), output, "text/csv", **request)

    def classify_to_frame(self, data: Data, **options: Unpack[ClassifyOptions]) -> Any:
        """A pandas DataFrame with the CSV's columns, and the index of a frame that was sent. `attrs` has warnings."""
        index = data.index if isinstance(data, import_pandas().DataFrame) else None
        return as_frame(self.classify(data, **options), index)

    def score(
        self,
        data: Data,
        output: Output,
        result_format: ResultFormat | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[ClassifyOptions],
    ) -> Job:
        """Classify a file or a data set as a job, wait for it, and save its result."""
        started = self.submit_scoring(data, result_format or format_of(output), **options)
        job = wait_for(self._connection, started["id"], timeout, on_progress)
        save_result(self._connection, job["id"], output)
        return job

    def submit_scoring(
        self,
        data: Data,
        result_format: ResultFormat = "csv",
        *,
        idempotency_key: str | None = None,
        **options: Unpack[ClassifyOptions],
    ) -> Job:
        """Start that job, and return at once. The client's `wait` and `save_result` do the rest."""
        path, headers = self._route("score"), idempotency_header(idempotency_key)
        query, fields = self._split(options)
        if bodies.is_file(data):
            fields["format"] = [one for one in (result_format, fields.get("format")) if one]
            with bodies.form({"file": data}, fields) as request:
                return cast(Job, self._connection.call("POST", path, params=query, headers=headers, **request))
        if (dataset := bodies.dataset_id(data)) is None:
            raise ClientError("invalid_request", "a job scores a file or a data set; save a frame as Parquet first")
        bodies.refuse_file_options(fields)
        request = bodies.json_body({"dataset": dataset, "format": result_format, **fields})
        request["headers"] |= headers
        return cast(Job, self._connection.call("POST", path, params=query, **request))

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
        download(self._connection, "GET", self._route("versions", self._reference(), "report"), output, "text/html")

    def export(self, output: Output, format: Literal["npz", "onnx"] = "npz") -> None:
        """Save the version. An npz is for `import_version` and `nearplane.load`. A blend's may hold training rows."""
        path = self._route("versions", self._reference(), "export")
        download(self._connection, "GET", path, output, "application/octet-stream", params={"format": format})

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

    def _score(
        self, verb: str, query: Mapping[str, object], data: Data, labels: Values | None, fields: dict[str, Any]
    ) -> Any:
        query = given(**query, resample=fields.pop("resample", None) or None)
        if bodies.is_file(data):
            bodies.refuse_beside_file(labels=labels, groups=fields.get("groups"))
            with bodies.form({"file": data}, fields) as request:
                return self._connection.call("POST", self._route(verb), params=query, **request)
        bodies.refuse_file_options(fields)
        fields |= bodies.labelled(data, labels) | {"groups": bodies.plain_values(fields.get("groups"), "group")}
        return self._connection.call("POST", self._route(verb), params=query, **bodies.json_body(fields))

    def _route(self, *parts: str | int) -> str:
        return route("models", self.name, *parts)

    def _split(self, options: ClassifyOptions) -> tuple[dict[str, object], dict[str, Any]]:
        """Those for the query, and those for the body."""
        fields: dict[str, Any] = dict(options)
        outputs, keep = bodies.names(fields.pop("outputs", None)), bodies.names(fields.pop("keep", None))
        plain = {name: fields.pop(name, None) for name in ("alpha", "claimed", "claimed_column")}
        resample = fields.pop("resample", None) or None
        return given(version=self.version, outputs=outputs, keep=keep, resample=resample, **plain), fields

    @contextmanager
    def _question(self, data: Data, options: ClassifyOptions) -> Iterator[dict[str, Any]]:
        query, fields = self._split(options)
        if bodies.is_file(data):
            with bodies.form({"file": data}, fields) as request:
                yield request | {"params": query}
        else:
            bodies.refuse_file_options(fields)
            yield bodies.json_body({"rows": bodies.plain_rows(data), **fields}) | {"params": query}


def format_of(output: object) -> ResultFormat:
    return "parquet" if str(getattr(output, "name", output)).lower().endswith(".parquet") else "csv"


def mind_callers(compatible: bool | None) -> dict[str, bool]:
    """The query of a change. It is left out unless asked for, as an older service would refuse it."""
    return {"compatible": True} if compatible else {}
