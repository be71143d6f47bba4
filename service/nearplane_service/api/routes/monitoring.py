"""A model's prediction log: turn it on, and see what it holds."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from nearplane_service.api.bodies import JSON
from nearplane_service.api.context import Name, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.periods import PeriodQuery
from nearplane_service.api.sources import read_json
from nearplane_service.monitoring.summaries import count_traffic
from nearplane_service.platform.validation import JsonBody
from nearplane_service.registry.logs import DAY, HOUR
from nearplane_service.registry.served import Monitoring
from nearplane_service.schemas.scores import Traffic

router = APIRouter(prefix="/api/v1/models", tags=["monitoring"])


class MonitoringSettings(JsonBody):
    log: bool = Field(Monitoring.log, description="Whether predictions are logged, each with its row and an `id`.")
    sample: float = Field(Monitoring.sample, ge=0, le=1, description="The share of predictions to log, at random.")
    retention_days: float = Field(
        Monitoring.retention_days, gt=0, le=36_500, description="How long a logged row and its label are kept."
    )


class TrafficQuery(PeriodQuery):
    step: Literal["hour", "day"] = Field("day", description="How long an item is. Days are those of UTC.")


@router.get("/{name}/monitoring", response_model=MonitoringSettings)
def get_monitoring(service: TheService, name: Name) -> Monitoring:
    return service.logs.settings(name)


@router.put(
    "/{name}/monitoring",
    response_model=MonitoringSettings,
    openapi_extra=request_body({JSON: MonitoringSettings}, {"On": {"log": True, "sample": 1.0, "retention_days": 30}}),
)
async def set_monitoring(service: TheService, request: Request, name: Name) -> Monitoring:
    """A field that is left out stays as it is. Turning the log off keeps its rows until they expire."""
    changes = (await read_json(service, request, MonitoringSettings)).model_dump(exclude_unset=True)
    settings = await run_in_threadpool(service.logs.configure, name, changes)
    await run_in_threadpool(service.cache.refresh, [name])
    return settings


@router.delete("/{name}/monitoring", status_code=204)
def erase_log(service: TheService, name: Name) -> None:
    """Turn the log off, and remove its rows and labels now."""
    service.logs.erase(name)
    service.cache.refresh([name])


@router.get("/{name}/traffic", response_model=Traffic)
def get_traffic(service: TheService, name: Name, query: Annotated[TrafficQuery, Query()]) -> dict[str, Any]:
    """The logged rows, counted by time and version. The hour in which the period begins or ends may count whole."""
    files = service.logs.files(query.period(service, name))
    return {"items": count_traffic(files, HOUR if query.step == "hour" else DAY)}
