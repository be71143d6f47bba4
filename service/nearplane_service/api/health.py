"""The routes that an orchestrator probes."""

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from nearplane_service.api.context import TheService
from nearplane_service.errors import Unavailable

router = APIRouter(tags=["health"])

Part = Literal["ok", "unavailable"]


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
def is_ready(service: TheService, response: Response) -> Readiness:
    """An outage of the database or the storage shows only in the body, since loaded models still classify."""
    database, storage = _probe(service.database.probe), _probe(service.storage.probe)
    if service.draining:
        response.status_code = 503
        return Readiness(status="draining", database=database, storage=storage)
    return Readiness(status="ok" if database == storage == "ok" else "degraded", database=database, storage=storage)


def _probe(probe: Callable[[], None]) -> Part:
    try:
        probe()
    except Unavailable:
        return "unavailable"
    return "ok"
