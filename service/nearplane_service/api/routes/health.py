"""The routes that an orchestrator probes, and that Prometheus reads."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from nearplane_service.api.routes import TheService

router = APIRouter(tags=["health"])

Part = Literal["ok", "unavailable"]
_PARTS: dict[bool, Part] = {True: "ok", False: "unavailable"}

_PATIENCE = 0.8
"""Less than the second that Kubernetes waits, or a hanging database would take every replica out of service."""


class Readiness(BaseModel):
    status: Literal["ok", "degraded", "draining"]
    database: Part
    storage: Part


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"model": Readiness, "description": "The process is stopping."}})
async def is_ready(service: TheService, response: Response) -> Readiness:
    """An outage of the database or the storage shows only in the body, since loaded models still classify."""
    answers = await asyncio.gather(*(service.answers(part, _PATIENCE) for part in (service.database, service.storage)))
    database, storage = (_PARTS[answered] for answered in answers)
    if service.draining:
        response.status_code = 503
        return Readiness(status="draining", database=database, storage=storage)
    return Readiness(status="ok" if database == storage == "ok" else "degraded", database=database, storage=storage)


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(service: TheService) -> Response:
    """For Prometheus."""
    with_jobs = await service.answers(service.database, service.settings.store_timeout / 2)
    return Response(await run_in_threadpool(service.metrics.render, with_jobs), media_type=CONTENT_TYPE_PLAIN_0_0_4)
