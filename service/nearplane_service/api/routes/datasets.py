"""Data sets: upload a file once, see how it reads and what training would make of it, and use it by its id."""

import tempfile
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Response
from starlette.concurrency import run_in_threadpool

from nearplane.errors import InvalidInput, Notice
from nearplane_service.api.requests import DATA, FILES, Call, Reader
from nearplane_service.api.routes import Page, Paging, TheService, takes
from nearplane_service.api.routes.monitoring import find_period
from nearplane_service.api.routes.training import add_base_version
from nearplane_service.jobs.kinds.train.dry_run import draw_spectra, review_columns
from nearplane_service.monitoring.feedback import write_examples
from nearplane_service.registry.datasets import profile_upload
from nearplane_service.schemas.answers import ColumnAdvice, Dataset, Spectra
from nearplane_service.schemas.options import DatasetOptions, ReviewOptions, SpectraOptions

router = APIRouter(prefix="/api/v1/datasets", tags=["data sets"])

DatasetId = Annotated[str, Path(alias="id", description="The `id` that the upload answered with.")]


@router.post("", status_code=201, response_model=Dataset)
@takes(Reader(DatasetOptions, FILES, needs_data=False), {"Logged": {"feedback": "xor"}})
async def upload_dataset(service: TheService, call: Call[DatasetOptions], response: Response) -> dict[str, Any]:
    """Store a file, which is read whole so that any fault in it shows now, or the labelled rows of a model's log."""
    options, warnings = call.options, list[Notice]()
    if bool(options.feedback) == bool(call.parts):
        raise InvalidInput("invalid_request", "give either a file (with curl: -F file=@PATH) or feedback")
    if options.feedback:
        period = await run_in_threadpool(find_period, service, options.feedback, options)
        file = call.files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        call.parts[DATA], warnings = await run_in_threadpool(write_examples, service, period, file)
    profile = await call.run(partial(profile_upload, options.lenient, service.settings))
    profile["warnings"] += map(asdict, warnings)
    dataset = await run_in_threadpool(service.datasets.add, call.uploads[DATA], profile, options.feedback)
    response.headers["Location"] = f"{router.prefix}/{dataset['id']}"
    return dataset


@router.get("", response_model=Page[Dataset])
def list_datasets(service: TheService, paging: Paging) -> dict[str, Any]:
    """The newest first."""
    return paging.page(service.datasets.newest)


@router.get("/{id}", response_model=Dataset)
def get_dataset(service: TheService, dataset: DatasetId) -> dict[str, Any]:
    return service.datasets.describe(dataset)


@router.delete("/{id}", status_code=204)
def delete_dataset(service: TheService, dataset: DatasetId) -> None:
    """Models and jobs that came from it are not affected."""
    service.datasets.delete(dataset)


@router.post("/{id}/review", response_model=ColumnAdvice)
@takes(Reader(ReviewOptions), {"Defaults": {}})
async def review_dataset(service: TheService, call: Call[ReviewOptions], dataset: DatasetId) -> ColumnAdvice:
    """Read the data set as training would, with its refusals and its warnings about the columns."""
    await call.add_dataset(DATA, dataset)
    base = await add_base_version(call, call.options.model or "")
    return await call.run(partial(review_columns, call.options, base, service.settings))


@router.post("/{id}/spectra", response_model=Spectra)
@takes(Reader(SpectraOptions), {"SNV": {"preprocess": [{"step": "snv"}]}})
async def preview_spectra(service: TheService, call: Call[SpectraOptions], dataset: DatasetId) -> Spectra:
    """Up to 60 rows, taken evenly from the classes. Missing values are filled with the column's median."""
    await call.add_dataset(DATA, dataset)
    return await call.run(partial(draw_spectra, call.options, service.settings))
