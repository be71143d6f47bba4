"""What training would make of a data set's columns, without training."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Annotated, TypeVar

import numpy as np
from fastapi import APIRouter, Query, Request
from msgspec.structs import replace
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from nearplane.data import UNLABELLED
from nearplane.errors import InvalidInput
from nearplane_service.api import bodies
from nearplane_service.api.context import Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.datasets import DatasetId
from nearplane_service.api.training import make_spec
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.jobs.kinds.train.inputs import read_training
from nearplane_service.jobs.kinds.train.like import Precedent, find_precedent
from nearplane_service.jobs.kinds.train.spec import DATA, KEPT, Sent
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import JsonBody, parse_body
from nearplane_service.schemas.answers import Review, list_warnings
from nearplane_service.schemas.options import MODEL_NAME, REFERENCE
from nearplane_service.tables.examples import Upload
from nearplane_service.tables.roles.training import TrainingTable

router = APIRouter(prefix="/api/v1/datasets", tags=["data sets"])

Result = TypeVar("Result")
_Followed = Annotated[str | None, Query(pattern=REFERENCE, description="A version to follow, as to train.")]


class ColumnRoles(JsonBody):
    """Each field means what it does to train `one_class`, so the rows need no labels."""

    label: str | None = None
    group: str | None = None
    weight: str | None = None
    features: list[str] = Field([])
    ignore: list[str] = Field([])
    categorical: list[str] = Field([])

    def read(
        self, uploads: Mapping[str, Upload], limits: Limits, precedent: Precedent | None = None, **fields: object
    ) -> TrainingTable:
        """`fields` are more of a train request's."""
        given = self.model_dump(include=set(ColumnRoles.model_fields), exclude_unset=True) | fields
        spec = replace(make_spec(given, {DATA: Sent()}, precedent), categorical=tuple(self.categorical))
        return read_training(spec, uploads, UNLABELLED, limits, None, None)


async def work_on_datasets(
    service: Service,
    request: Request,
    datasets: Mapping[str, str],
    task: Callable[[IO[bytes], Mapping[str, Upload], Limits], Result],
) -> Result:
    """The task gets the JSON body, and the data set of each part."""
    bodies.choose_media_type(request, bodies.JSON)
    with await bodies.read_body(request, service.settings) as body, ExitStack() as files:
        uploads = {
            part: await run_in_threadpool(service.datasets.fetch, dataset, files.enter_context(TemporaryFile()))
            for part, dataset in datasets.items()
        }
        work = partial(task, body, uploads, service.settings)
        return await service.runner.run(work, place_for_reading(body, *uploads.values()), request.is_disconnected)


@router.post("/{id}/review", response_model=Review, openapi_extra=request_body({bodies.JSON: ColumnRoles}))
async def review_dataset(
    service: TheService,
    request: Request,
    dataset: DatasetId,
    model: Annotated[str | None, Query(pattern=MODEL_NAME, description="The model of `like` or `extend`.")] = None,
    like: _Followed = None,
    extend: _Followed = None,
) -> Review:
    """Read the data set as training would, with its refusals and its warnings about the columns."""
    bodies.refuse_unknown_query(request, "model", "like", "extend")
    reference, datasets, precedent = like or extend, {DATA: dataset}, None
    if (like and extend) or bool(model) != bool(reference):
        raise InvalidInput("invalid_request", "model goes with one of like and extend")
    if model and reference:
        precedent = await run_in_threadpool(find_precedent, service.database, model, reference, bool(extend))
        datasets |= {KEPT: precedent.kept} if precedent.kept else {}
    return await work_on_datasets(service, request, datasets, partial(_review, precedent, extend))


def _review(
    precedent: Precedent | None, extend: str | None, body: IO[bytes], uploads: Mapping[str, Upload], limits: Limits
) -> Review:
    table = parse_body(ColumnRoles, body, limits).read(uploads, limits, precedent, extend=extend)
    data = table.data
    counts = np.bincount(data.targets, minlength=len(data.classes)).tolist()
    return Review(
        classes=[{"class": label, "rows": rows} for label, rows in zip(data.classes, counts, strict=True)],
        features=[feature.name for feature in data.features],
        unused=[data.features[at].name for at in data.unused],
        group=table.special.get("group"),
        warnings=list_warnings(table.warnings),
    )
