"""Models, their versions, and what is inside a version."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from nearplane.data import Label
from nearplane_service.api import bodies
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
from nearplane_service.registry.report import History, VersionReport

router = APIRouter(prefix="/api/v1/models", tags=["models"])


class ModelSummary(BaseModel):
    name: str
    version_count: int
    latest_version: int
    serving_version: int = Field(description="The version that classify gives when a request names none.")
    aliases: dict[str, int]
    created_at: datetime
    updated_at: datetime


class _VersionHeading(BaseModel):
    model: str
    version: int
    aliases: list[str]
    job: str | None = Field(description="Null for a version that was imported.")
    created_at: datetime
    method: str


class Version(VersionReport, _VersionHeading):
    pass


class SampledRow(BaseModel):
    class_: Label = Field(alias="class")
    predicted: Label
    distances: list[float] = Field(description="To the nearest unit of each of the sample's `classes`.")
    row: list[float | None] | None = Field(description="Only where the model has two features, both numeric.")


class SnapshotUnit(BaseModel):
    class_: Label = Field(alias="class")
    weights: list[float]
    bias: float


class Snapshot(BaseModel):
    epoch: int
    units: list[SnapshotUnit]


class Sample(BaseModel):
    classes: list[Label] = []
    items: list[SampledRow] = []
    snapshots: list[Snapshot] = Field([], description="For `paper` on two numeric features: its units by epoch.")


class _Unit(BaseModel):
    unit: int
    class_: Label = Field(alias="class")
    support: int = Field(description="The number of training rows of its class that the unit represents.")


class Hyperplane(_Unit):
    """The distance of a preprocessed row z is |weights·z − bias| / ‖weights‖."""

    kind: Literal["hyperplane"]
    weights: list[float]
    bias: float


class Flat(_Unit):
    """With r = z − center, the distance is √(gain·(‖r‖² − ‖basisᵀr‖²) + offset)."""

    kind: Literal["flat"]
    center: list[float]
    basis: list[list[float]]
    gain: float
    offset: float


class Units(BaseModel, extra="allow"):
    preprocessing: dict[str, Any] = Field(description="How a row becomes z.")
    items: list[Hyperplane | Flat]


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
    """The learning curves, thinned on long runs."""
    return {"items": service.catalog.document(name, version, "history")}


@router.get("/{name}/versions/{version}/units", response_model=Units)
def get_units(service: TheService, name: Name, version: Reference) -> Response:
    """Enough to recompute every distance."""
    units = service.cache.get(name, version).model.describe_units()
    return Response(msgspec.json.encode(units), media_type=bodies.JSON)


@router.get("/{name}/versions/{version}/sample", response_model=Sample)
def get_sample(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """At most 1,000 training rows, evenly from the classes, for plots. An imported version has none."""
    return service.catalog.document(name, version, "sample") or {}
