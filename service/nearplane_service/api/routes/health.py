"""The routes that an orchestrator probes."""

import asyncio
from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from nearplane_service.api.context import Service, TheService
from nearplane_service.platform.errors import Unavailable

router = APIRouter(tags=["health"])

Part = Literal["ok", "unavailable"]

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
    database, storage = await asyncio.gather(
        *(_ask(service, part.probe) for part in (service.database, service.storage))
    )
    if service.draining:
        response.status_code = 503
        return Readiness(status="draining", database=database, storage=storage)
    return Readiness(status="ok" if database == storage == "ok" else "degraded", database=database, storage=storage)


async def _ask(service: Service, probe: Callable[[], None]) -> Part:
    """A probe that hangs is shared by the next calls, so that it holds one thread only."""
    if probe not in service.probes or service.probes[probe].done():
        service.probes[probe] = asyncio.ensure_future(asyncio.to_thread(_answers, probe))
    done, _ = await asyncio.wait([service.probes[probe]], timeout=_PATIENCE)
    return "ok" if done and done.pop().result() else "unavailable"


def _answers(probe: Callable[[], None]) -> bool:
    try:
        probe()
    except Unavailable:
        return False
    return True
