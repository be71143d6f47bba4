"""What training would make of a data set's columns, without training."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import IO, Annotated, TypeVar

import numpy as np
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from nearplane.data import UNLABELLED, Label
from nearplane.errors import InvalidInput
from nearplane_service.api import bodies
from nearplane_service.api.context import Service, TheService
from nearplane_service.api.openapi import request_body
from nearplane_service.api.routes.datasets import DatasetId
from nearplane_service.api.training import make_spec
from nearplane_service.inference.placement import place_for_reading
from nearplane_service.jobs.kinds.train.like import Precedent, find_precedent
from nearplane_service.jobs.kinds.train.spec import DATA, Sent
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.validation import JsonBody, parse_body
from nearplane_service.registry.catalog import MODEL_NAME, REFERENCE
from nearplane_service.registry.report import WarningItem
from nearplane_service.tables.examples import Upload, open_examples
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import TrainingTable, read_training_table

router = APIRouter(prefix="/api/v1/datasets", tags=["data sets"])

Result = TypeVar("Result")


class ColumnRoles(JsonBody):
    """Each field means what it does to train `one_class`, so the rows need no labels."""

    label: str | None = None
    group: str | None = None
    weight: str | None = None
    features: list[str] = Field([])
    ignore: list[str] = Field([])
    categorical: list[str] = Field([])

    def read(self, upload: Upload, limits: Limits, precedent: Precedent | None = None) -> TrainingTable:
        given = self.model_dump(exclude_unset=True)
        spec = make_spec(given, {DATA: Sent()}, precedent)
        categorical = [*self.categorical, *upload.options.categorical]
        columns = spec.label, spec.ignore, spec.features, categorical, spec.group
        roles = Roles(*columns, own=UNLABELLED, weight=spec.weight or None, like=spec.like or None, along_rows=True)
        with open_examples(upload, limits) as examples:
            return read_training_table(examples, roles, limits)


class ClassRows(BaseModel):
    class_: Label = Field(serialization_alias="class")
    rows: int


class Review(BaseModel):
    classes: list[ClassRows]
    features: list[str]
    unused: list[str] = Field(description="Those of the features that look like ids or clocks.")
    group: str | None = Field(description="Whether it was named or found.")
    warnings: list[WarningItem]


async def work_on_dataset(
    service: Service, request: Request, dataset: str, task: Callable[[IO[bytes], Upload, Limits], Result]
) -> Result:
    """The task gets the JSON body and the data set."""
    bodies.choose_media_type(request, bodies.JSON)
    with await bodies.read_body(request, service.settings) as body, tempfile.TemporaryFile() as file:
        upload = await run_in_threadpool(service.datasets.fetch, dataset, file)
        work = partial(task, body, upload, service.settings)
        return await service.runner.run(work, place_for_reading(body, upload), request.is_disconnected)


@router.post("/{id}/review", response_model=Review, openapi_extra=request_body({bodies.JSON: ColumnRoles}))
async def review_dataset(
    service: TheService,
    request: Request,
    dataset: DatasetId,
    model: Annotated[str | None, Query(pattern=MODEL_NAME, description="The model of `like`.")] = None,
    like: Annotated[str | None, Query(pattern=REFERENCE, description="A version to follow, as to train.")] = None,
) -> Review:
    """Read the data set as training would, with its refusals and its warnings about the columns."""
    bodies.refuse_unknown_query(request, "model", "like")
    if (model is None) != (like is None):
        raise InvalidInput("invalid_request", "model and like go together")
    precedent = await run_in_threadpool(find_precedent, service.database, model, like) if model and like else None
    return await work_on_dataset(service, request, dataset, partial(_review, precedent))


def _review(precedent: Precedent | None, body: IO[bytes], upload: Upload, limits: Limits) -> Review:
    table = parse_body(ColumnRoles, body, limits).read(upload, limits, precedent)
    data = table.data
    counts = np.bincount(data.targets, minlength=len(data.classes)).tolist()
    return Review(
        classes=[ClassRows(class_=label, rows=rows) for label, rows in zip(data.classes, counts, strict=True)],
        features=[feature.name for feature in data.features],
        unused=[data.features[at].name for at in data.unused],
        group=table.special.get("group"),
        warnings=[WarningItem(**asdict(warning)) for warning in table.warnings],
    )
