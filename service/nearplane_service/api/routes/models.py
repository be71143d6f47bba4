"""Models, their versions, and what is inside a version."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response

from nearplane.model import Model
from nearplane_service.api.context import (
    Limit,
    Name,
    NameCursor,
    NumberCursor,
    Page,
    Reference,
    TheService,
    paginate,
)
from nearplane_service.api.responses import respond
from nearplane_service.inference.placement import Place, Send, place_for_describing
from nearplane_service.schemas.units import Units
from nearplane_service.schemas.versions import (
    History,
    ModelSummary,
    Sample,
    Version,
)

router = APIRouter(prefix="/api/v1/models", tags=["models"])


@router.get("", response_model=Page[ModelSummary])
def list_models(service: TheService, limit: Limit = 100, cursor: NameCursor = None) -> dict[str, Any]:
    """In order of name."""
    return paginate(lambda most: service.catalog.list_models(cursor or "", most), limit, "name")


@router.get("/{name}", response_model=ModelSummary)
def get_model(service: TheService, name: Name) -> dict[str, Any]:
    return service.catalog.summarise(name)


@router.get("/{name}/versions", response_model=Page[Version])
def list_versions(service: TheService, name: Name, limit: Limit = 100, cursor: NumberCursor = None) -> dict[str, Any]:
    """The oldest first."""
    return paginate(lambda most: service.catalog.list_versions(name, int(cursor or 0), most), limit, "version")


@router.get("/{name}/versions/{version}", response_model=Version)
def get_version(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    return service.catalog.describe(name, version)


@router.get("/{name}/versions/{version}/history", response_model=History)
def get_history(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """The learning curves, thinned on long runs. A blend's are those of its flats alone."""
    return {"items": service.catalog.document(name, version, "history")}


@router.get("/{name}/versions/{version}/units", response_model=Units)
async def get_units(
    service: TheService,
    request: Request,
    name: Name,
    version: Reference,
    views: Annotated[bool, Query(description="False leaves out a blend's `views`, which can be very large.")] = True,
) -> Response:
    """Enough to recompute every distance. A blend's `views` may hold training rows."""
    served = await service.served(name, version)
    writer = partial(_write_units, served.model if views else replace(served.model, views=()), views)
    content, _ = await service.runner.write(writer, place_for_describing(served), request.is_disconnected)
    return respond(content)


def _write_units(model: Model, with_views: bool, _: Place, send: Send) -> None:
    send(
        msgspec.json.encode({key: part for key, part in model.describe_units().items() if with_views or key != "views"})
    )


@router.get("/{name}/versions/{version}/sample", response_model=Sample)
def get_sample(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """At most 1,000 training rows, evenly from the classes, for plots. An imported version has none."""
    return service.catalog.document(name, version, "sample") or {}
