"""Releasing: aliases, deletion, export and import."""

import io
from datetime import UTC, datetime
from functools import partial
from typing import IO, Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from nearplane.archive import read_archive, write_archive
from nearplane.errors import InvalidInput, NearplaneError
from nearplane.model import Model
from nearplane_service.api import bodies
from nearplane_service.api.bodies import File, FormBody, JsonBody
from nearplane_service.api.context import Name, Reference, Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.models import History, Version
from nearplane_service.platform.errors import TooLarge
from nearplane_service.platform.json_text import parse_json
from nearplane_service.platform.limits import Limits
from nearplane_service.registry.catalog import ALIAS
from nearplane_service.registry.files import save_model
from nearplane_service.registry.report import NewVersion, describe_model

router = APIRouter(prefix="/api/v1/models", tags=["releases"])

_NPZ = "application/octet-stream"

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


class Alias(BaseModel):
    model: str
    alias: str
    version: int


class ImportForm(FormBody):
    file: File = Field(description="An export, as `.npz`.")


@router.put(
    "/{name}/aliases/{alias}", openapi_extra=request_body({bodies.JSON: AliasRequest}, {"First": {"version": 1}})
)
async def set_alias(service: TheService, request: Request, name: Name, alias: AliasName) -> Alias:
    """Promote a version, or roll back to one. Requests under way finish on the version that they began with."""
    bodies.choose_media_type(request, bodies.JSON)
    body = await bodies.read_json_bytes(request, service.settings)
    version = (
        await service.work(request, partial(bodies.parse_body, AliasRequest, body, service.settings), [body])
    ).version
    # A version that can't be loaded must not take the place of one that serves.
    await service.served(name, str(version))
    await run_in_threadpool(service.releases.set_alias, name, alias, version)
    await run_in_threadpool(service.cache.refresh, [name])
    return Alias(model=name, alias=alias, version=version)


@router.delete("/{name}/aliases/{alias}", status_code=204)
def delete_alias(service: TheService, name: Name, alias: AliasName) -> None:
    service.releases.delete_alias(name, alias)
    service.cache.refresh([name])


@router.get(
    "/{name}/versions/{version}/export",
    response_class=Response,
    responses={200: {"content": {_NPZ: {"schema": {"type": "string", "format": "binary"}}}}},
)
def export_version(service: TheService, name: Name, version: Reference) -> Response:
    """An `.npz` file without pickle, for another service to import or for `nearplane.load`."""
    served = service.cache.get(name, version)
    number = str(served.stored.version)
    about = {column: service.catalog.document(name, number, column) for column in ("report", "history")}
    write_archive(buffer := io.BytesIO(), served.model, msgspec.json.encode(about))
    disposition = f'attachment; filename="{name}-{number}.npz"'
    return Response(buffer.getvalue(), media_type=_NPZ, headers={"Content-Disposition": disposition})


@router.post(
    "/{name}/versions", status_code=201, response_model=Version, openapi_extra=request_body({bodies.FORM: ImportForm})
)
async def import_version(service: TheService, request: Request, response: Response, name: Name) -> dict[str, Any]:
    """Add an export as the model's next version. Its scores are those that the file states."""
    bodies.choose_media_type(request, bodies.FORM)
    async with bodies.read_form(request, ImportForm, service.settings) as form:
        checked = await service.work(request, partial(_check_import, form.file.file, service.settings), [], heavy=True)
    version = await run_in_threadpool(_store_import, service, name, *checked)
    response.headers["Location"] = f"{router.prefix}/{name}/versions/{version['version']}"
    return version


@router.delete("/{name}/versions/{version}", status_code=204)
def delete_version(service: TheService, name: Name, version: Reference) -> None:
    """A version with an alias gives a 409. Its number is never used again."""
    service.releases.delete_version(name, version)
    service.cache.refresh([name])


@router.delete("/{name}", status_code=204)
def delete_model(service: TheService, name: Name) -> None:
    """Delete every version and alias, and cancel the model's jobs."""
    service.ledger.delete_model(name)
    service.cache.refresh([name])


def _check_import(file: IO[bytes], limits: Limits) -> tuple[Model, dict[str, Any], list[dict[str, Any]]]:
    try:
        model, text = read_archive(file, limits.max_file_bytes)
    except InvalidInput as error:
        if error.code == "model_too_large":
            raise TooLarge(error.code, f"{error.detail} (NEARPLANE_MAX_FILE_BYTES)") from None
        raise
    sizes = {
        "columns": max(len(model.features), model.preprocessing.encoding.width),
        "classes": len(model.classes),
        "units": len(model.unit_classes),
        "categories": max(len(feature.categories or ()) for feature in model.features),
    }
    for noun, size in sizes.items():
        if excess := limits.excess(f"max_{noun}", size):
            raise InvalidInput(f"too_many_{noun}", f"the model has {size:,} {noun}, {excess}")
    try:
        # Finite weights can still overflow on every row.
        model.classify(np.full((1, len(model.features)), np.nan))
        about = msgspec.convert(parse_json(text, limits, "its report"), dict[str, Any])
        # Encoding turns NaN into null, which no number of a report may be.
        about = msgspec.json.decode(msgspec.json.encode(about), type=_About)
        row = {"model": "", "version": 0, "job": None, "created_at": datetime.now(UTC), "method": "", "aliases": []}
        report = bodies.validate(Version, about.report | describe_model(model) | row)
        history = bodies.validate(History, {"items": about.history})
    except (NearplaneError, msgspec.DecodeError) as error:
        raise InvalidInput("invalid_model", f"this is not a valid Nearplane export: {error}") from None
    return model, report.model_dump(mode="json", by_alias=True, exclude=set(row)), history.model_dump()["items"]


class _About(msgspec.Struct):
    report: dict[str, Any]
    history: list[Any]


def _store_import(
    service: Service, name: str, model: Model, report: dict[str, Any], history: list[dict[str, Any]]
) -> dict[str, Any]:
    file = save_model(service.storage, model, "import")
    number = service.releases.add_imported(name, NewVersion(file, model.method, report, history))
    service.cache.refresh([name])
    return service.catalog.describe(name, str(number))
