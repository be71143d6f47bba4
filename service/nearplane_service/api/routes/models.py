"""Models, their versions, and what is inside a version."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool

from nearplane.errors import NearplaneError
from nearplane.model import Model
from nearplane.steps.axis import read_axis
from nearplane_service import legacy
from nearplane_service.api.bodies import respond
from nearplane_service.api.routes import Limit, Name, NameCursor, Page, Pager, Paging, Reference, TheService
from nearplane_service.api.service import Service
from nearplane_service.inference.classifier import LONG_BODY
from nearplane_service.inference.plots import draw_acceptance, draw_regions
from nearplane_service.platform.audit import list_audit
from nearplane_service.platform.keys import caller
from nearplane_service.registry.review import not_recorded, read_review
from nearplane_service.registry.served import Served
from nearplane_service.reports.page import MOST_CHANGES, MOST_SUSPECTS, POLICY, write_report
from nearplane_service.schemas.versions import (
    Acceptance,
    FeatureImportance,
    History,
    Importance,
    ModelSummary,
    Regions,
    Sample,
    TrainingRow,
    Units,
    Version,
)

router = APIRouter(prefix="/api/v1/models", tags=["models"])


@router.get("", response_model=Page[ModelSummary])
def list_models(service: TheService, limit: Limit = 100, cursor: NameCursor = None) -> dict[str, Any]:
    """In order of name."""
    return Pager(limit).page(lambda _, most: service.catalog.list_models(cursor or "", most), "name")


@router.get("/{name}", response_model=ModelSummary)
def get_model(service: TheService, name: Name) -> dict[str, Any]:
    return service.catalog.summarise(name)


@router.get("/{name}/versions", response_model=Page[Version])
def list_versions(service: TheService, name: Name, paging: Paging) -> dict[str, Any]:
    """The oldest first."""
    return paging.page(lambda after, most: service.catalog.list_versions(name, after or 0, most), "version")


@router.get("/{name}/versions/{version}", response_model=Version)
def get_version(service: TheService, response: Response, name: Name, version: Reference) -> dict[str, Any]:
    found = service.catalog.describe(name, version)
    response.headers["ETag"] = found["etag"]
    return found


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
    """Enough to recompute every distance. Stored `views` that hold training rows need a `write` key."""
    served = await service.served(name, version)
    if views:
        await run_in_threadpool(require_access_to_views, service, served)
    write = partial(_write_units, served.model if views else replace(served.model, views=()), views)
    return respond(await service.runner.run(write, request.is_disconnected, served.nbytes > LONG_BODY))


def require_access_to_views(service: Service, served: Served) -> None:
    if served.model.views and not (key := caller.get()).may("write"):
        report = service.catalog.document(served.stored.model, str(served.stored.version), "report")
        if legacy.views_hold_rows(report):
            key.require("write", "a blend from release 0.2.0 holds training rows, so reading its views")


def _write_units(model: Model, with_views: bool) -> bytes:
    units = model.describe_units()
    return msgspec.json.encode({key: part for key, part in units.items() if with_views or key != "views"})


@router.get("/{name}/versions/{version}/sample", response_model=Sample)
def get_sample(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """At most 1,000 training rows, evenly from the classes, for plots. An imported version has none.

    With two features, or no more than classes, the distances give the rows away, and only a `write` key gets them.
    """
    sample = service.catalog.document(name, version, "sample") or {}
    if caller.get().may("write"):
        return sample
    used = sum(feature["used"] for feature in service.catalog.describe(name, version)["features"])
    return sample if used > max(2, len(sample.get("classes", ()))) else sample | {"items": []}


@router.get("/{name}/versions/{version}/regions", response_model=Regions)
async def get_regions(
    service: TheService,
    name: Name,
    version: Reference,
    epoch: Annotated[int | None, Query(description="That of one of the sample's `snapshots`.")] = None,
) -> Regions:
    """For two numeric features: the class at each point of a grid over the sample, and where the units lie."""
    served = await service.served(name, version)
    sample = await run_in_threadpool(get_sample, service, name, str(served.stored.version))
    return await run_in_threadpool(draw_regions, served.model, sample, epoch)


@router.get("/{name}/versions/{version}/acceptance", response_model=Acceptance)
def get_acceptance(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """Up to 500 held-out rows by their distances along the flats and from them, and the limit at the policy's alpha."""
    # Another process may have changed the policy just now.
    service.cache.refresh([name])
    served = service.cache.get(name, version)
    return draw_acceptance(served, service.catalog.document(name, str(served.stored.version), "sample") or {})


@router.get("/{name}/versions/{version}/rows", response_model=Page[TrainingRow])
def list_training_rows(
    service: TheService,
    name: Name,
    version: Reference,
    paging: Paging,
    suspect: Annotated[bool, Query(description="Only rows that are probably mislabelled, or outliers.")] = False,
) -> dict[str, Any]:
    """The most suspect first, and without their features. A version that lacks them gives 404, `not_recorded`."""
    return paging.page(partial(read_review, service.catalog, service.storage, name, version, suspect), "rank")


@router.get("/{name}/versions/{version}/importance", response_model=Importance)
def get_importance(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """Each feature's share in telling held-out rows apart. A version that lacks it gives 404, `not_recorded`."""
    found = service.catalog.describe(name, version)
    if (shares := found.get("importance")) is None:
        raise not_recorded("the importance of the features", found)
    names = [feature["name"] for feature in found["features"]]
    places = [None if math.isnan(place) else place for place in read_axis(names).tolist()]
    items = zip(names, shares, places, strict=True)
    return {"items": [FeatureImportance(feature=name, importance=share, place=place) for name, share, place in items]}


@router.get("/{name}/versions/{version}/report", response_class=HTMLResponse)
def get_report(service: TheService, name: Name, version: Reference) -> HTMLResponse:
    """One HTML page, without scripts or links, to print or to file. It says what was not recorded."""
    described = service.catalog.describe(name, version)
    number = str(described["version"])
    suspects = _read_or_explain(
        lambda: read_review(service.catalog, service.storage, name, number, True, 0, MOST_SUSPECTS)
    )
    acceptance = _read_or_explain(partial(get_acceptance, service, name, number))
    changes = list_audit(service.database, None, MOST_CHANGES, model=name)
    headers = {"Content-Security-Policy": POLICY, "Content-Disposition": f'inline; filename="{name}-{number}.html"'}
    return HTMLResponse(write_report(described, suspects, acceptance, changes), headers=headers)


def _read_or_explain(read: Callable[[], Any]) -> Any:
    """Return a part of the report that shows training rows, or the reason why it can't be shown."""
    try:
        caller.get().require("write", "the list of these rows")
        return read()
    except NearplaneError as error:
        if error.code not in ("read_only_key", "not_recorded", "data_lost", "model_damaged"):
            raise
        return error.detail
