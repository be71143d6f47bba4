"""Releasing: aliases, notes, deletion, export and import, and the audit of who did so."""

import json
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from nearplane.errors import Notice
from nearplane_service.api.bodies import BINARY
from nearplane_service.api.openapi import FILE
from nearplane_service.api.requests import DATA, Call, Reader
from nearplane_service.api.routes import Name, OfModel, Page, Paging, Reference, TheService, takes
from nearplane_service.api.routes.models import require_access_to_views
from nearplane_service.platform.audit import list_audit
from nearplane_service.registry.exports import read_export, write_export, write_onnx
from nearplane_service.schemas.answers import list_warnings
from nearplane_service.schemas.options import ALIAS, AliasOptions, DeleteOptions, Notes, ReleaseOptions, ServeOptions
from nearplane_service.schemas.versions import Alias, AuditItem, Version

router = APIRouter(prefix="/api/v1", tags=["releases"])

AliasName = Annotated[
    str,
    Path(
        pattern=ALIAS,
        description="The alias `default` decides what is served when a request names no version.",
        openapi_examples={"stable": {"value": "stable"}},
    ),
]
Release = Annotated[ReleaseOptions, Query()]
IfMatch = Annotated[
    str | None, Header(description="The version's `ETag`. If it has changed since, the answer is a 412.")
]


@router.put("/models/{name}/aliases/{alias}")
@takes(Reader(AliasOptions), {"First": {"version": 1}})
async def set_alias(service: TheService, call: Call[AliasOptions], name: Name, alias: AliasName) -> Alias:
    """Promote a version, or roll back to one. Requests under way finish on the version that they began with."""
    version, compatible = call.options.version, call.options.compatible
    # A version that can't be loaded must not take the place of one that serves.
    await service.served(name, str(version))
    warnings = await service.change(service.releases.set_alias, name, alias, version, compatible)
    return Alias(model=name, alias=alias, version=version, warnings=list_warnings(warnings))


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
async def delete_alias(service: TheService, response: Response, name: Name, alias: AliasName, query: Release) -> None:
    _warn_in_header(response, await service.change(service.releases.delete_alias, name, alias, query.compatible))


@router.get(
    "/models/{name}/versions/{version}/export", response_class=Response, responses={200: {"content": {BINARY: FILE}}}
)
async def export_version(
    service: TheService, request: Request, name: Name, version: Reference, format: Literal["npz", "onnx"] = "npz"
) -> Response:
    """An `.npz` file without pickle, for another service to import or for `nearplane.load`. Or an ONNX graph."""
    # Another process may have changed the policy just now.
    await run_in_threadpool(service.cache.refresh, [name])
    served = await service.served(name, version)
    await run_in_threadpool(require_access_to_views, service, served)
    if format == "onnx":
        content = await service.runner.run(partial(write_onnx, served), request.is_disconnected)
    else:
        content = await run_in_threadpool(write_export, service.catalog, served)
    headers = {"Content-Disposition": f'attachment; filename="{name}-{served.stored.version}.{format}"'}
    return Response(content, media_type=BINARY, headers=headers)


@router.post("/models/{name}/versions", status_code=201, response_model=Version)
@takes(Reader(ServeOptions, ("file",), needs_model=False))
async def import_version(
    service: TheService, call: Call[ServeOptions], response: Response, name: Name
) -> dict[str, Any]:
    """Add the `file`, which is an export, as the model's next version. Its scores are those that the file states."""
    read = partial(read_export, call.uploads[DATA].file, service.settings)
    export = await service.runner.run(read, call.request.is_disconnected)
    added = await service.change(service.releases.add_imported, name, export, call.options)
    response.headers["Location"] = f"{router.prefix}/models/{name}/versions/{added['version']}"
    return added


@router.patch("/models/{name}/versions/{version}", response_model=Version)
@takes(Reader(Notes), {"Both": {"description": "Trial", "tags": {"site": "north"}}})
async def annotate_version(
    service: TheService, call: Call[Notes], response: Response, name: Name, version: Reference, if_match: IfMatch = None
) -> dict[str, Any]:
    """Change a version's policy or notes. What is left out stays as it is, and null removes the description."""
    changed = await service.change(service.releases.annotate, name, version, call.options.given(), if_match)
    response.headers["ETag"] = changed["etag"]
    return changed


@router.delete("/models/{name}/versions/{version}", status_code=204)
async def delete_version(
    service: TheService, response: Response, name: Name, version: Reference, query: Release
) -> None:
    """An alias on it gives a 409. Its number is never reused. `Nearplane-Warning` tells of a change for callers."""
    _warn_in_header(response, await service.change(service.releases.delete_version, name, version, query.compatible))


@router.delete("/models/{name}", status_code=204)
async def delete_model(
    service: TheService, response: Response, name: Name, query: Annotated[DeleteOptions, Query()]
) -> None:
    """Delete every version and alias and the log, and cancel the model's jobs.

    The header `Nearplane-Remains` counts the `datasets` of its rows and the scoring `results` that are left, as JSON.
    """
    remains = await service.change(service.jobs.delete_model, name, query.purge)
    response.headers["Nearplane-Remains"] = json.dumps(remains)


def _warn_in_header(response: Response, warnings: list[Notice]) -> None:
    """A 204 has no body to carry them."""
    for warning in warnings:
        response.headers.append("Nearplane-Warning", warning.code)


@router.get("/audit", response_model=Page[AuditItem])
def list_audit_items(service: TheService, paging: Paging, model: OfModel = None) -> dict[str, Any]:
    """Every change, the newest first. The items outlast their model."""
    return paging.page(partial(list_audit, service.database, model=model))
