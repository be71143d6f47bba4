"""Data sets: upload a file once, see how it reads, and train on it by its id."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from nearplane.errors import Notice
from nearplane_service.api import bodies
from nearplane_service.api.bodies import TableForm
from nearplane_service.api.context import Limit, NumberCursor, Page, Service, TheService, paginate
from nearplane_service.api.openapi import request_body
from nearplane_service.api.periods import PeriodQuery
from nearplane_service.api.sources import read_json
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.monitoring.feedback import write_examples
from nearplane_service.platform.errors import UnsupportedMediaType
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import JsonBody
from nearplane_service.schemas.answers import Dataset
from nearplane_service.schemas.options import MODEL_NAME
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.files import open_table
from nearplane_service.tables.profile import profile_table

router = APIRouter(prefix="/api/v1/datasets", tags=["data sets"])

DatasetId = Annotated[str, Path(alias="id", description="The `id` that the upload answered with.")]


class DatasetForm(TableForm):
    lenient: bool = Field(False, description="Take the file even if some columns can't be features. See their `fault`.")


class FromFeedback(PeriodQuery, JsonBody):
    feedback: str = Field(pattern=MODEL_NAME, description="The model whose logged rows to take, if they have labels.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_data(cls, body: object) -> object:
        if not (isinstance(body, dict) and "feedback" in body):
            detail = f'send a file as {bodies.FORM} (with curl: -F file=@PATH); JSON is for {{"feedback": "MODEL"}}'
            raise UnsupportedMediaType("unsupported_media_type", detail)
        return body


def _profile(upload: Upload, limits: Limits, lenient: bool) -> dict[str, Any]:
    with open_table(upload.file, upload.options, limits, name=upload.name) as table:
        return profile_table(table, upload.options.categorical, lenient)


async def _add(
    service: Service, request: Request, upload: Upload, warnings: Sequence[Notice] = (), *, lenient: bool = False
) -> dict[str, Any]:
    task = partial(_profile, upload, service.settings, lenient)
    profile = await service.runner.run(task, place_for_reading(upload), request.is_disconnected)
    profile["warnings"] += map(asdict, warnings)
    return await run_in_threadpool(service.datasets.add, upload, upload.name, profile)


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    openapi_extra=request_body({bodies.FORM: DatasetForm, bodies.JSON: FromFeedback}, {"Logged": {"feedback": "xor"}}),
)
async def upload_dataset(service: TheService, request: Request, response: Response) -> dict[str, Any]:
    """From a file, which is read whole so that any fault in it shows now, or from a model's prediction log."""
    if bodies.choose_media_type(request, bodies.FORM, bodies.JSON) == bodies.FORM:
        bodies.refuse_unknown_query(request, *DatasetForm.model_fields)
        async with bodies.read_form(request, DatasetForm, service.settings) as form:
            dataset = await _add(service, request, form.upload(), lenient=form.lenient)
    else:
        bodies.refuse_unknown_query(request)
        asked = await read_json(service, request, FromFeedback)
        period = await run_in_threadpool(asked.period, service, asked.feedback)
        with tempfile.TemporaryFile() as file:
            dataset = await _add(service, request, *await run_in_threadpool(write_examples, service, period, file))
    response.headers["Location"] = f"{router.prefix}/{dataset['id']}"
    return dataset


@router.get("", response_model=Page[Dataset])
def list_datasets(service: TheService, limit: Limit = 100, cursor: NumberCursor = None) -> dict[str, Any]:
    """The newest first."""
    return paginate(partial(service.datasets.newest, int(cursor) if cursor else None), limit, "number")


@router.get("/{id}", response_model=Dataset)
def get_dataset(service: TheService, dataset: DatasetId) -> dict[str, Any]:
    return service.datasets.describe(dataset)


@router.delete("/{id}", status_code=204)
def delete_dataset(service: TheService, dataset: DatasetId) -> None:
    """Models and jobs that came from it are not affected."""
    service.datasets.delete(dataset)
