"""A version's validation report."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from nearplane_service.api.context import Name, Reference, TheService
from nearplane_service.platform.errors import NotFound
from nearplane_service.registry.files import Damaged
from nearplane_service.registry.review import read_review
from nearplane_service.reports.page import MOST_SUSPECTS, POLICY, write_report

router = APIRouter(prefix="/api/v1/models", tags=["models"])


@router.get("/{name}/versions/{version}/report", response_class=HTMLResponse)
def get_report(service: TheService, name: Name, version: Reference) -> HTMLResponse:
    """One HTML page, without scripts or links, to print or to file. It says what was not recorded."""
    described = service.catalog.describe(name, version)
    number = str(described["version"])
    suspects: list[dict[str, Any]] | str
    try:
        suspects = read_review(service.catalog, service.storage, name, number, 0, MOST_SUSPECTS, only_suspects=True)
    except (NotFound, Damaged) as error:
        suspects = error.detail
    headers = {"Content-Security-Policy": POLICY, "Content-Disposition": f'inline; filename="{name}-{number}.html"'}
    return HTMLResponse(write_report(described, suspects), headers=headers)
