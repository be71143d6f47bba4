"""One model of a service: classify with it, evaluate it, release it, and read its prediction log."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, cast

from nearplane_service.client.bodies import (
    Data,
    File,
    Files,
    Values,
    as_body,
    idempotency_header,
    is_dataset,
    is_file,
    plain_options,
    plain_values,
)
from nearplane_service.client.connection import Body, ClientError, Connection, OnProgress, Output, route
from nearplane_service.schemas.answers import Classification, Job, Label, Policy
from nearplane_service.schemas.options import (
    AliasOptions,
    ClassifyOptions,
    CompareOptions,
    EvaluateOptions,
    FeedbackOptions,
    MonitoringOptions,
    Notes,
    Options,
    PeriodOptions,
    ResultFormat,
    ScoreOptions,
    TrafficOptions,
    TrainOptions,
    TransferOptions,
)
from nearplane_service.schemas.scores import Comparison, Drift, Evaluation, LiveScores, Monitoring, Receipt, TrafficItem
from nearplane_service.schemas.versions import Alias, FeatureImportance, TrainingRow, Version

_RENAMED = {"class": "predicted_class", "unit": "predicted_unit"}
_PREFIXES = {"novelty": "", "claim": "claim_"}


@dataclass(frozen=True)
class _Handle:
    _connection: Connection = field(repr=False, compare=False)
    name: str
    version: int | str | None

    def _route(self, *parts: str | int) -> str:
        return route("models", self.name, *parts)

    def _call(self, method: str, *parts: str | int, **request: Any) -> Any:
        return self._connection.call(method, self._route(*parts), **request)


class ModelHandle(_Handle):
    """A `version` number pins it. An alias, `latest` or None (whatever is served) is looked up at every call."""

    @property
    def log(self) -> "PredictionLog":
        return PredictionLog(self._connection, self.name, self.version)

    def classify(self, data: Data, **options: Any) -> Classification:
        """Return a prediction for each row. The keywords are the fields of `ClassifyOptions`."""
        return cast(Classification, self._call("POST", "classify", body=self._classifying(data, options)))

    def predict(self, data: Data, **options: Any) -> list[Label | None]:
        """Return the nearest class of each row, or None where `one_class` rejects it. For verdicts, use `classify`."""
        return self._predict("class", data, options)

    def predict_proba(self, data: Data, **options: Any) -> list[list[float] | None]:
        """Return each row's probabilities, in the order of the classes, or None where `one_class` rejects it."""
        return self._predict("probabilities", data, options)

    def _predict(self, output: str, data: Data, options: Mapping[str, Any]) -> list[Any]:
        if options.get("claimed") is not None or options.get("claimed_column") is not None:
            raise ClientError("invalid_request", "a claim is answered by a verdict, so use classify")
        return [prediction[output] for prediction in self.classify(data, outputs=output, **options)["predictions"]]

    def classify_to_csv(self, data: Data, output: Output, **options: Any) -> tuple[dict[str, int], Policy]:
        """Write the predictions, and return how many have each verdict, and by which policy.

        Nothing reaches `output` until all have arrived, so a part never passes for all.
        """
        body = self._classifying(data, options)
        headers = self._connection.download("POST", self._route("classify"), output, "text/csv", body=body)
        return json.loads(headers["Nearplane-Verdicts"]), json.loads(headers["Nearplane-Policy"])

    def classify_to_frame(self, data: Data, **options: Any) -> Any:
        """Return a DataFrame with the CSV's columns, and the index of a frame that was sent. `attrs` has warnings."""
        index = data.index if isinstance(data, _import_pandas().DataFrame) else None
        return _as_frame(self.classify(data, **options), index)

    def score(
        self,
        data: Data,
        output: Output,
        result_format: ResultFormat | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **options: Any,
    ) -> Job:
        """Classify a file or a data set as a job, wait for it, and save its result."""
        started = self.submit_scoring(data, result_format or format_of(output), **options)
        job = self._connection.wait(started["id"], timeout, on_progress)
        self._connection.save_result(job["id"], output)
        return job

    def submit_scoring(
        self, data: Data, result_format: ResultFormat = "csv", *, idempotency_key: str | None = None, **options: Any
    ) -> Job:
        """Start that job, and return at once. The keywords are the fields of `ScoreOptions`."""
        if not (is_file(data) or is_dataset(data)):
            raise ClientError("invalid_request", "a job scores a file or a data set; save a frame as Parquet first")
        formats = options.get("format") or ()
        options["format"] = [result_format, *([formats] if isinstance(formats, str) else formats)]
        body = self._body(ScoreOptions, data, options)
        return cast(Job, self._call("POST", "score", body=body, headers=idempotency_header(idempotency_key)))

    def transfer(self, reference_file: Files, file: Files, **options: Any) -> "ModelHandle":
        """Make a version for a second instrument from the same samples on both, wait for it, and return it."""
        job = self._connection.wait(self.submit_transfer(reference_file, file, **options)["id"], None, None)
        return ModelHandle(self._connection, job["model"], job["version"])

    def submit_transfer(
        self, reference_file: Files, file: Files, *, idempotency_key: str | None = None, **options: Any
    ) -> Job:
        """Start that job, and return at once. The keywords are the fields of `TransferOptions`."""
        if not (is_file(reference_file) and is_file(file)):
            raise ClientError("invalid_request", "a transfer takes files; save a frame as CSV or Parquet first")
        body = self._body(TransferOptions, file, options | {"reference_file": reference_file})
        return cast(Job, self._call("POST", "transfer", body=body, headers=idempotency_header(idempotency_key)))

    def evaluate(self, data: Data, labels: Values | None = None, **options: Any) -> Evaluation:
        """Return the scores on labelled data. The keywords are `groups`, and the fields of `EvaluateOptions`."""
        body = self._body(EvaluateOptions, data, options | {"labels": labels})
        return cast(Evaluation, self._call("POST", "evaluate", body=body))

    def compare(self, data: Data, labels: Values | None = None, **options: Any) -> Comparison:
        """Test this version against `baseline`. The keywords are `groups`, and the fields of `CompareOptions`."""
        body = as_body(CompareOptions, data, {"candidate": self._reference(), "labels": labels} | options)
        return cast(Comparison, self._call("POST", "compare", body=body))

    def drift(self, data: Data, **options: Any) -> Drift:
        """Test whether rows differ from the training rows, and in which features. The keywords are evaluate's."""
        return cast(Drift, self._call("POST", "drift", body=self._body(EvaluateOptions, data, options)))

    def describe(self) -> Version:
        """Return the version's method, parameters, features, classes and scores."""
        return cast(Version, self._call("GET", "versions", self._reference()))

    def etag(self) -> str:
        """Return a tag that changes with the version's notes and policy. Take it before you read them."""
        with self._connection.stream("GET", self._route("versions", self._reference())) as answer:
            return answer.headers["ETag"]

    def annotate(self, *, if_match: str | None = None, **notes: Any) -> Version:
        """Change those of the `Notes` that are given. `tags` replace the earlier ones; an empty `description` goes.

        `if_match` is an earlier `etag()`. If the version has changed since, the call fails.
        """
        changes = {name: None if value == "" else value for name, value in plain_options(Notes, notes).items()}
        headers = {} if if_match is None else {"If-Match": if_match}
        return cast(Version, self._call("PATCH", "versions", self._reference(), json=changes, headers=headers))

    def training_rows(self, *, suspect: bool = False, limit: int | None = None) -> list[TrainingRow]:
        """Return what a fit without each row says of it, the most suspect first. `suspect` leaves out sound ones."""
        # By number, so that an alias can't move between two pages.
        path = self._route("versions", self._number(), "rows")
        return self._connection.list(path, limit, suspect="true" if suspect else None)

    def importance(self) -> list[FeatureImportance]:
        """Return each feature's share, in the order of the features."""
        return cast(list[FeatureImportance], self._call("GET", "versions", self._reference(), "importance")["items"])

    def report(self, output: Output) -> None:
        """Save the validation report, which is one HTML page."""
        self._connection.download("GET", self._route("versions", self._reference(), "report"), output, "text/html")

    def export(self, output: Output, format: Literal["npz", "onnx"] = "npz") -> None:
        """Save the version. An npz is for `import_version` and `nearplane.load`."""
        path = self._route("versions", self._reference(), "export")
        self._connection.download("GET", path, output, "application/octet-stream", params={"format": format})

    def promote(self, alias: str = "default", **options: Any) -> Alias:
        """Point an alias at this version. `default` decides what is served when a request names no version.

        With `compatible=True`, other features or classes than its callers have now are an error, and not a warning.
        """
        fields = plain_options(AliasOptions, {"version": self._number()} | options)
        return cast(Alias, self._call("PUT", "aliases", alias, json=fields))

    def _number(self) -> int:
        return self.version if isinstance(self.version, int) else self.describe()["version"]

    def _reference(self) -> int | str:
        if (reference := self.version or self._call("GET")["serving_version"]) is None:
            raise ClientError("nothing_served", f"every version of model {self.name} is held; promote one, or name it")
        return reference

    def _body(self, kind: type[Options], data: Data, options: Mapping[str, Any], in_query: bool = False) -> Body:
        return as_body(kind, data, {"version": self.version, **options}, in_query)

    def _classifying(self, data: Data, options: Mapping[str, Any]) -> Body:
        if is_dataset(data):
            raise ClientError("invalid_request", "this call takes rows or a file, and no stored data set; use score")
        # The service is quickest with a body that holds nothing but rows.
        return self._body(ClassifyOptions, data, options, in_query=True)


class PredictionLog(_Handle):
    """With a `version`, `traffic`, `drift` and `scores` are of its rows alone. The rest is of the whole model.

    Their `since` and `until` are so long ago, as "24h" or "7d", or a date or a time. Without a zone, text and dates
    are UTC, and a datetime is local.
    """

    def settings(self) -> Monitoring:
        """Return whether the log is on, what share it takes, and for how long."""
        return cast(Monitoring, self._call("GET", "monitoring"))

    def configure(self, log: bool | None = None, **settings: Any) -> Monitoring:
        """Change those of the `MonitoringOptions` that are given."""
        changes = plain_options(MonitoringOptions, settings | {"log": log})
        return cast(Monitoring, self._call("PUT", "monitoring", json=changes))

    def erase(self) -> None:
        """Turn the log off, and remove its rows and labels."""
        self._call("DELETE", "monitoring")

    def feedback(self, ids: Values, labels: Values) -> Receipt:
        """Give predictions their true classes. A pair that lacks its id or its label is passed over."""
        ids, labels = plain_values(ids, "id"), plain_values(labels, "label")
        if len(ids) != len(labels):
            raise ClientError("invalid_request", f"there are {len(ids):,} ids, but {len(labels):,} labels")
        pairs = zip(ids, labels, strict=True)
        items = [{"id": one, "label": label} for one, label in pairs if one and label is not None]
        return cast(Receipt, self._call("POST", "feedback", json={"items": items}))

    def feedback_file(self, file: File, **options: Any) -> Receipt:
        """Do the same from a table with the column `id`. The keywords are the fields of `FeedbackOptions`."""
        return cast(Receipt, self._call("POST", "feedback", body=as_body(FeedbackOptions, file, options)))

    def scores(self, **period: Any) -> LiveScores:
        """Return the scores of the served answers against their labels: in all, by version and by day."""
        return cast(LiveScores, self._read("feedback", PeriodOptions, period))

    def learn(self, **options: Any) -> Job:
        """Start a job that extends this version, or the latest, by the labelled rows that it has not learnt."""
        rows = self._connection.call("POST", "datasets", json={"feedback": self.name})
        try:
            body = as_body(TrainOptions, rows, {"extend": self.version or "latest"} | options)
            return cast(Job, self._call("POST", "train", body=body))
        finally:
            self._connection.call("DELETE", route("datasets", rows["id"]))

    def drift(self, **period: Any) -> Drift:
        """Test the logged rows of one version, by default the one that is served."""
        return cast(Drift, self._read("drift", PeriodOptions, period))

    def traffic(self, step: Literal["hour", "day"] = "day", **period: Any) -> list[TrafficItem]:
        """Return the counts of rows, verdicts and classes, by time and version."""
        return cast(list[TrafficItem], self._read("traffic", TrafficOptions, period | {"step": step})["items"])

    def _read(self, part: str, kind: type[Options], options: Mapping[str, Any]) -> Any:
        return self._call("GET", part, params=plain_options(kind, {"version": self.version, **options}))


def format_of(output: object) -> ResultFormat:
    """Return the format of a scoring job's result that the name of a file asks for."""
    return "parquet" if str(getattr(output, "name", output)).lower().endswith(".parquet") else "csv"


def _import_pandas() -> ModuleType:
    try:
        return import_module("pandas")
    except ImportError:
        raise ClientError("no_pandas", "a DataFrame needs pandas; install it, or use classify") from None


def _as_frame(answer: Classification, index: Any = None) -> Any:
    """Return the CSV answer's columns. They are made from JSON, so that labels keep their types and their spelling."""
    predictions = answer["predictions"]
    classes = [str(label).lower() if isinstance(label, bool) else label for label in answer["classes"]]
    units = range(len(answer["unit_classes"]))
    spread: dict[str, tuple[str, Sequence[object]]] = {
        "distances": ("distance", units),
        "activations": ("activation", units),
        "probabilities": ("probability", classes),
        "class_p_values": ("p_value", classes),
        "plot": ("plot", ("along", "across")),
        "reasons": ("reason", answer.get("features", ())),
        "contributions": ("contribution", answer.get("features", ())),
    }
    columns: dict[str, list[Any]] = {}
    for output in dict.fromkeys(output for prediction in predictions for output in prediction if output != "keep"):
        values: list[Any] = [prediction.get(output) for prediction in predictions]
        if output in spread:
            title, names = spread[output]
            columns |= {f"{title}_{name}": [row and row[at] for row in values] for at, name in enumerate(names)}
        elif output in _PREFIXES:
            columns |= {_PREFIXES[output] + key: [row[key] for row in values] for key in values[0]}
        else:
            columns[_RENAMED.get(output, output)] = values
    kept = {
        f"keep_{name}" if name in columns else name: [prediction["keep"][name] for prediction in predictions]
        for name in (predictions[0].get("keep", ()) if predictions else ())
    }
    frame = _import_pandas().DataFrame(kept | columns, index=index)
    frame.attrs = {name: value for name, value in answer.items() if name in ("model", "version", "policy", "warnings")}
    return frame
