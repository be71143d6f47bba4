"""The audit: who changed what."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query

from nearplane_service.api.routes import Limit, NumberCursor, Page, TheService, paginate
from nearplane_service.platform.audit import list_audit
from nearplane_service.schemas.options import MODEL_NAME
from nearplane_service.schemas.versions import AuditItem

router = APIRouter(prefix="/api/v1/audit", tags=["releases"])


@router.get("", response_model=Page[AuditItem])
def list_audit_items(
    service: TheService,
    model: Annotated[str | None, Query(pattern=MODEL_NAME)] = None,
    limit: Limit = 100,
    cursor: NumberCursor = None,
) -> dict[str, Any]:
    """Every change, the newest first. The items outlast their model."""
    return paginate(
        partial(list_audit, service.database, int(cursor) if cursor else None, model=model), limit, "number"
    )
