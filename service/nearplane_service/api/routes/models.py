"""Models, their versions, and what is inside a version."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from nearplane.data import Label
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
    """With r = z − center, the distance is √(gain·(‖r‖² − ‖basisᵀr‖²) + offset). A blend's `views` add to that."""

    kind: Literal["flat"]
    center: list[float]
    basis: list[list[float]]
    gain: float
    offset: float


class Step(BaseModel, extra="allow"):
    """A map of a row v. Its other fields are those that its formula names."""

    step: str = Field(
        description="`scale`: (v − shift)·factor. `tame`: v/√(1 + v²/9). `quantiles`: each column from its `knots` to "
        "its `levels`, linearly, and level beyond the ends. `ramps`: each column becomes min(max(v·count − k, 0), 1) "
        "for k from 0 to count − 1. `snv`: the row gets mean 0 and deviation 1. `savgol`: a Savitzky-Golay filter of "
        "`window`, `order` and `derivative`, which takes the first or last whole window near an end. "
        "`landmarks`: exp(−√(‖v − point‖² + 1e-6)) for each of `points`. `linear`: v·weights + bias."
    )


class View(BaseModel):
    """Takes a row to a place p, with a column for each of `classes`.

    It adds weight·‖p − e‖² to a unit's squared distance, where e is 1 in the column of the unit's class, and else 0.
    """

    name: str
    weight: float
    classes: list[Label]
    number_steps: list[Step] = Field(description="For the numeric features, after `fill` and `row_transform`.")
    gaps: list[int] = Field(description="Features, counted from 0, that get a column which is 1 where they're missing.")
    steps: list[Step] = Field(
        description="For the result of `number_steps`, then the categories' 0/1 columns, then those of `gaps`. "
        "The `points` of `landmarks` are training rows."
    )


class ChainStep(BaseModel, extra="allow"):
    """Its settings are further fields. A `cut` has `runs` of columns to keep, and `msc` its fitted `reference`."""

    step: str
    bounds: list[int] = Field([], description="It works on each piece of the row between two of these alone.")


class Preprocessing(BaseModel, extra="allow"):
    chain: list[ChainStep] = Field(
        [], description="Only with `params.preprocess`: the steps that the numeric features go through, once filled."
    )


class Units(BaseModel, extra="allow"):
    preprocessing: Preprocessing = Field(description="How a row becomes z.")
    items: list[Hyperplane | Flat]
    views: list[View] = Field([], description="Only for the method `blend`: its views beside the flats in `items`.")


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
