"""What fits that did not see a training row say of it, and of the features."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Query

from nearplane.steps.axis import read_axis
from nearplane_service.api.context import Limit, Name, NumberCursor, Page, Reference, TheService
from nearplane_service.registry.review import not_recorded, read_review
from nearplane_service.schemas.versions import FeatureImportance, Importance, TrainingRow

router = APIRouter(prefix="/api/v1/models/{name}/versions/{version}", tags=["models"])


@router.get("/rows", response_model=Page[TrainingRow])
def list_training_rows(
    service: TheService,
    name: Name,
    version: Reference,
    suspect: Annotated[bool, Query(description="Only rows that are probably mislabelled, or outliers.")] = False,
    limit: Limit = 100,
    cursor: NumberCursor = None,
) -> dict[str, Any]:
    """The most suspect first, and without their features. A version that lacks them gives 404, `not_recorded`."""
    start = int(cursor or 0)
    items = read_review(service.catalog, service.storage, name, version, start, limit + 1, suspect)
    return {"items": items[:limit], "next_cursor": str(start + limit) if len(items) > limit else None}


@router.get("/importance", response_model=Importance)
def get_importance(service: TheService, name: Name, version: Reference) -> dict[str, Any]:
    """Each feature's share in telling held-out rows apart. A version that lacks it gives 404, `not_recorded`."""
    found = service.catalog.describe(name, version)
    if (shares := found.get("importance")) is None:
        raise not_recorded("the importance of the features", found)
    names = [feature["name"] for feature in found["features"]]
    places = [None if math.isnan(place) else place for place in read_axis(names).tolist()]
    items = zip(names, shares, places, strict=True)
    return {"items": [FeatureImportance(feature=name, importance=share, place=place) for name, share, place in items]}
