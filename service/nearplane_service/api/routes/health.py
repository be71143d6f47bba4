"""The routes that an orchestrator probes."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from nearplane_service.api.context import TheService

router = APIRouter(tags=["health"])

Part = Literal["ok", "unavailable"]
_PARTS: dict[bool, Part] = {True: "ok", False: "unavailable"}

_PATIENCE = 0.8
"""Less than the second that Kubernetes waits, or a hanging database would take every replica out of service."""


class Liveness(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ok", "degraded", "draining"]
    database: Part
    storage: Part


@router.get("/healthz")
async def is_alive() -> Liveness:
    return Liveness()


@router.get("/readyz", responses={503: {"model": Readiness, "description": "The process is stopping."}})
async def is_ready(service: TheService, response: Response) -> Readiness:
    """An outage of the database or the storage shows only in the body, since loaded models still classify."""
    answers = await asyncio.gather(*(service.answers(part, _PATIENCE) for part in (service.database, service.storage)))
    database, storage = (_PARTS[answered] for answered in answers)
    if service.draining:
        response.status_code = 503
        return Readiness(status="draining", database=database, storage=storage)
    return Readiness(status="ok" if database == storage == "ok" else "degraded", database=database, storage=storage)
