"""A model's prediction log: its settings, the labels that come later, and what both show."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, TypedDict, Unpack, cast

from nearplane_service.client import bodies
from nearplane_service.client.bodies import FileOptions, Values
from nearplane_service.client.connection import ClientError, Connection, given, route
from nearplane_service.client.files import File
from nearplane_service.schemas.scores import Drift, LiveScores, Monitoring, Receipt, TrafficItem

Moment = str | date
"""So long ago, as "24h" or "7d", or a date or a time. Without a zone, text and dates are UTC, and a datetime local."""


class Period(TypedDict, total=False):
    since: Moment | None
    until: Moment | None


def period_fields(version: int | str | None, period: Period) -> dict[str, str]:
    return {
        name: value.astimezone().isoformat() if isinstance(value, datetime) else str(value)
        for name, value in given(version=version, **period).items()
    }


@dataclass(frozen=True)
class PredictionLog:
    """With a `version`, `traffic`, `drift` and `scores` are of its rows alone. The rest is of the whole model."""

    _connection: Connection = field(repr=False, compare=False)
    name: str
    version: int | str | None

    def settings(self) -> Monitoring:
        return cast(Monitoring, self._call("GET", "monitoring"))

    def configure(
        self, log: bool | None = None, *, sample: float | None = None, retention_days: float | None = None
    ) -> Monitoring:
        """What is not given stays."""
        body = bodies.json_body({"log": log, "sample": sample, "retention_days": retention_days})
        return cast(Monitoring, self._call("PUT", "monitoring", **body))

    def erase(self) -> None:
        """Turn the log off, and remove its rows and labels."""
        self._call("DELETE", "monitoring")

    def feedback(self, ids: Values, labels: Values) -> Receipt:
        """Give predictions their true classes. A pair that lacks its id or its label is passed over."""
        both = bodies.plain_values(ids, "id") or [], bodies.plain_values(labels, "label") or []
        if len(both[0]) != len(both[1]):
            raise ClientError("invalid_request", f"there are {len(both[0]):,} ids, but {len(both[1]):,} labels")
        items = [{"id": one, "label": label} for one, label in zip(*both, strict=True) if one and label is not None]
        return cast(Receipt, self._call("POST", "feedback", **bodies.json_body({"items": items})))

    def feedback_file(self, file: File, *, label: str | None = None, **options: Unpack[FileOptions]) -> Receipt:
        """The same from a table, with the column `id` and the column `label`, by default as in training."""
        with bodies.form({"file": file}, {"label": label, **options}) as request:
            return cast(Receipt, self._call("POST", "feedback", **request))

    def scores(self, **period: Unpack[Period]) -> LiveScores:
        """The answers that were served, against their labels: in all, by version and by day."""
        return cast(LiveScores, self._call("GET", "feedback", params=period_fields(self.version, period)))

    def drift(self, **period: Unpack[Period]) -> Drift:
        """Test the logged rows of one version, by default the one that is served."""
        return cast(Drift, self._call("GET", "drift", params=period_fields(self.version, period)))

    def traffic(self, step: Literal["hour", "day"] = "day", **period: Unpack[Period]) -> list[TrafficItem]:
        query = period_fields(self.version, period) | {"step": step}
        return cast(list[TrafficItem], self._call("GET", "traffic", params=query)["items"])

    def _call(self, method: str, part: str, **request: Any) -> Any:
        return self._connection.call(method, route("models", self.name, part), **request)
