"""A model's prediction log: turn it on, see what it holds, and give its predictions their labels."""

import re
import time
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field, field_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput
from nearplane.spelling import as_text
from nearplane_service.api.requests import FILES, Call, Reader
from nearplane_service.api.routes import Name, TheService, takes
from nearplane_service.api.service import Service
from nearplane_service.monitoring.feedback import LONGEST_LABEL, MOST_ITEMS, read_items, record_labels
from nearplane_service.monitoring.files import list_counted
from nearplane_service.monitoring.summaries import count_traffic, find_logged_drift, score_period
from nearplane_service.platform.errors import quote
from nearplane_service.platform.validation import JsonBody
from nearplane_service.registry.catalog import LATEST
from nearplane_service.registry.logs import DAY, HOUR, Period
from nearplane_service.schemas.options import FeedbackOptions, MonitoringOptions, PeriodOptions, TrafficOptions
from nearplane_service.schemas.scores import Drift, LiveScores, Monitoring, NoLiveScores, Receipt, Traffic

router = APIRouter(prefix="/api/v1/models", tags=["monitoring"])

_SECONDS = {"s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_AGO = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])")


class FeedbackItem(JsonBody):
    id: str = Field(max_length=200, description="That of a logged prediction.")
    label: Any = Field(
        description="The row's true class.", json_schema_extra={"type": ["string", "integer", "boolean"]}
    )

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: object) -> object:
        if not isinstance(label, str | int | float) or not 0 < len(as_text(label)) <= LONGEST_LABEL:
            raise ValueError("give a class, as an integer, a boolean or 1 to 1,000 characters")
        return label


class FeedbackRequest(FeedbackOptions, frozen=True):
    items: list[FeedbackItem] | None = Field(None, max_length=MOST_ITEMS, description="In place of a file.")


@router.get("/{name}/monitoring", response_model=Monitoring)
def get_monitoring(service: TheService, name: Name) -> dict[str, Any]:
    return vars(service.logs.settings(name))


@router.put("/{name}/monitoring", response_model=Monitoring)
@takes(Reader(MonitoringOptions), {"On": {"log": True, "sample": 1.0, "retention_days": 30}})
async def set_monitoring(service: TheService, call: Call[MonitoringOptions], name: Name) -> dict[str, Any]:
    """A field that is left out stays as it is. Turning the log off keeps its rows until they expire."""
    return vars(await service.change(service.logs.configure, name, call.options.given()))


@router.delete("/{name}/monitoring", status_code=204)
async def erase_log(service: TheService, name: Name) -> None:
    """Turn the log off, and remove its rows and labels now."""
    await service.change(service.logs.erase, name)


@router.get("/{name}/traffic", response_model=Traffic)
def get_traffic(service: TheService, name: Name, query: Annotated[TrafficOptions, Query()]) -> dict[str, Any]:
    """The logged rows, counted by time and version. The hour in which the period begins or ends may count whole."""
    files = list_counted(service, find_period(service, name, query))
    return {"items": count_traffic(files, HOUR if query.step == "hour" else DAY)}


@router.get("/{name}/drift", response_model=Drift)
async def check_logged_drift(
    service: TheService, name: Name, query: Annotated[PeriodOptions, Query()]
) -> dict[str, Any]:
    """The drift test of the logged rows that a version answered: by default, the one that is served."""
    served = await service.served(name, query.version)
    period = await run_in_threadpool(find_period, service, name, query)
    return await run_in_threadpool(find_logged_drift, service, served, period)


@router.post("/{name}/feedback", response_model=Receipt)
@takes(Reader(FeedbackRequest, FILES, needs_data=False), {"One": {"items": [{"id": "a prediction's id", "label": 1}]}})
async def send_feedback(service: TheService, call: Call[FeedbackRequest], name: Name) -> dict[str, Any]:
    """Give logged predictions their true classes. A label replaces any earlier one for the same id."""
    listed = call.options.items
    if (listed is None) != bool(call.parts):
        raise InvalidInput("invalid_request", "give either items or a file")
    if listed is not None:
        items = [(item.id, item.label) for item in listed]
        return await run_in_threadpool(record_labels, service, name, items, lambda at: f"item {at + 1}")
    trained = (await run_in_threadpool(service.catalog.describe, name, LATEST))["label"]
    items, places = await call.run(partial(read_items, call.options.label, trained, service.settings))
    return await run_in_threadpool(record_labels, service, name, items, places.__getitem__)


@router.get("/{name}/feedback", response_model=LiveScores | NoLiveScores)
def score_feedback(service: TheService, name: Name, query: Annotated[PeriodOptions, Query()]) -> dict[str, Any]:
    """Score the answers that were served against their labels, as evaluate does: in all, by version and by day."""
    return score_period(service, find_period(service, name, query))


def find_period(service: Service, name: str, options: PeriodOptions) -> Period:
    """Return the part of the log that a call means. What this process has answered is in it, unless a store is away."""
    start, end = _read_moment("since", options.since), _read_moment("until", options.until)
    if start is not None and end is not None and start >= end:
        raise InvalidInput("invalid_request", "since must be earlier than until")
    version = None
    if (reference := options.version) is not None:
        # A deleted version's rows stay, and have its number.
        version = int(reference) if reference.isdigit() else service.catalog.resolve(name, reference).version
    # The database first: if it hangs, the caller waits for it only once.
    period = service.logs.period(name, start, end, version)
    service.recorder.catch_up()
    return period


def _read_moment(field: str, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := _AGO.fullmatch(text):
        return time.time() - float(ago[1]) * _SECONDS[ago[2]]
    try:
        # In a query, a zone's unescaped plus arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(T\S+) ", r"\1+", text))
    except ValueError:
        detail = f"{field} is {quote(text)}; give a time ago, such as 90m, 24h or 7d, or a date, such as 2025-03-31"
        raise InvalidInput("invalid_request", detail) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
