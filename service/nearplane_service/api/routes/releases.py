"""Releasing: aliases, notes, deletion, export and import."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from nearplane.errors import Notice
from nearplane_service.api import bodies
from nearplane_service.api.bodies import File, FormBody
from nearplane_service.api.context import Compatible, Name, Reference, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.sources import read_json
from nearplane_service.inference.placement import Place, place_for_reading
from nearplane_service.platform.validation import JsonBody, parse_body
from nearplane_service.registry.exports import read_export, write_export, write_onnx
from nearplane_service.schemas.answers import list_warnings
from nearplane_service.schemas.options import ALIAS, Description, Tags
from nearplane_service.schemas.versions import Alias, Version

router = APIRouter(prefix="/api/v1/models", tags=["releases"])

_BINARY = "application/octet-stream"

AliasName = Annotated[
    str,
    Path(
        pattern=ALIAS,
        description="The alias `default` decides what is served when a request names no version.",
        openapi_examples={"stable": {"value": "stable"}},
    ),
]


class AliasRequest(JsonBody):
    version: int = Field(ge=1, lt=10**9)


class Notes(JsonBody):
    description: Description | None = Field(None, description="Null removes it.")
    tags: Tags = Field({}, description="They replace all the earlier ones.")


class ImportForm(FormBody):
    file: File = Field(description="An export, as `.npz`.")


@router.put(
    "/{name}/aliases/{alias}", openapi_extra=request_body({bodies.JSON: AliasRequest}, {"First": {"version": 1}})
)
async def set_alias(
    service: TheService, request: Request, name: Name, alias: AliasName, compatible: Compatible = False
) -> Alias:
    """Promote a version, or roll back to one. Requests under way finish on the version that they began with."""
    bodies.choose_media_type(request, bodies.JSON)
    with await bodies.read_body(request, service.settings) as body:
        parse = partial(parse_body, AliasRequest, body, service.settings)
        version = (await service.runner.run(parse, place_for_reading(body), request.is_disconnected)).version
    # A version that can't be loaded must not take the place of one that serves.
    await service.served(name, str(version))
    warnings = await run_in_threadpool(service.releases.set_alias, name, alias, version, compatible)
    await run_in_threadpool(service.cache.refresh, [name])
    return Alias(model=name, alias=alias, version=version, warnings=list_warnings(warnings))


@router.delete("/{name}/aliases/{alias}", status_code=204)
def delete_alias(
    service: TheService, response: Response, name: Name, alias: AliasName, compatible: Compatible = False
) -> None:
    _warn_in_header(response, service.releases.delete_alias(name, alias, compatible))
    service.cache.refresh([name])


@router.get(
    "/{name}/versions/{version}/export",
    response_class=Response,
    responses={200: {"content": {_BINARY: {"schema": {"type": "string", "format": "binary"}}}}},
)
async def export_version(
    service: TheService, request: Request, name: Name, version: Reference, format: Literal["npz", "onnx"] = "npz"
) -> Response:
    """An `.npz` file without pickle, for another service to import or for `nearplane.load`. Or an ONNX graph.

    ONNX is for models of numbers alone. A blend's export may hold training rows.
    """
    served = await service.served(name, version)
    if format == "onnx":
        content = await service.runner.run(partial(write_onnx, served), Place.PROCESS, request.is_disconnected)
    else:
        content = await run_in_threadpool(write_export, service.catalog, served)
    headers = {"Content-Disposition": f'attachment; filename="{name}-{served.stored.version}.{format}"'}
    return Response(content, media_type=_BINARY, headers=headers)


@router.post(
    "/{name}/versions", status_code=201, response_model=Version, openapi_extra=request_body({bodies.FORM: ImportForm})
)
async def import_version(
    service: TheService, request: Request, response: Response, name: Name, compatible: Compatible = False
) -> dict[str, Any]:
    """Add an export as the model's next version. Its scores are those that the file states."""
    bodies.choose_media_type(request, bodies.FORM)
    async with bodies.read_form(request, ImportForm, service.settings) as form:
        read = partial(read_export, form.file.file, service.settings)
        export = await service.runner.run(read, Place.PROCESS, request.is_disconnected)
    added, warnings = await run_in_threadpool(service.releases.add_imported, name, export, compatible)
    await run_in_threadpool(service.cache.refresh, [name])
    response.headers["Location"] = f"{router.prefix}/{name}/versions/{added['version']}"
    return added | {"warnings": [*map(asdict, warnings), *added["warnings"]]}


@router.patch(
    "/{name}/versions/{version}",
    response_model=Version,
    openapi_extra=request_body({bodies.JSON: Notes}, {"Both": {"description": "Trial", "tags": {"site": "north"}}}),
)
async def annotate_version(service: TheService, request: Request, name: Name, version: Reference) -> dict[str, Any]:
    """Change what is said of a version. A field that is left out stays as it is."""
    notes = (await read_json(service, request, Notes)).model_dump(exclude_unset=True)
    return await run_in_threadpool(service.releases.annotate, name, version, notes)


@router.delete("/{name}/versions/{version}", status_code=204)
def delete_version(
    service: TheService, response: Response, name: Name, version: Reference, compatible: Compatible = False
) -> None:
    """A version with an alias gives a 409. Its number is never used again."""
    _warn_in_header(response, service.releases.delete_version(name, version, compatible))
    service.cache.refresh([name])


@router.delete("/{name}", status_code=204)
def delete_model(service: TheService, name: Name) -> None:
    """Delete every version and alias, and cancel the model's jobs."""
    service.jobs.delete_model(name)
    service.cache.refresh([name])


def _warn_in_header(response: Response, warnings: list[Notice]) -> None:
    """A 204 has no body to carry them."""
    for warning in warnings:
        response.headers.append("Nearplane-Warning", warning.code)
